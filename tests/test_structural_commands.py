"""Trees and every structural variant through the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import contents, converted, file_states, make, refused, relative_error, rows_in, sjfa
from test_commands import TRIALS, scores_of, two_cores

from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.structural import SjfaSettings, train_sjfa
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.store.shards import Shards

COMMON = {"speaker_rank": 4, "session_rank": 2, "iterations": 3}
VARIANTS = {
    "levels": {"variant": "levels"},
    "speaker-priors": {"variant": "speaker-priors", "node_speaker_rank": 2, "node_session_rank": 1},
    "scaled": {"variant": "back-off", "min_count": 900},
    "printed": {"variant": "back-off", "back_off": "printed", "min_count": 15, "node_speaker_rank": 2},
}
TRAIN = "train-sjfa ubm tree stats-bg corpus/background/utt2spk"
every_variant = pytest.mark.parametrize("variant", VARIANTS)


@pytest.fixture(autouse=True)
def tree(work):
    sjfa("build-tree ubm tree --shape 2/2 --by divergence")


def train(variant, options="", to="model"):
    given = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in (COMMON | VARIANTS[variant]).items())
    return sjfa(f"{TRAIN} {to} {given} {options}")


def facts(path):
    return json.loads(sjfa("info --json", path).stdout)


@every_variant
def test_a_saved_model_adapts_as_the_trained_one(variant):
    ubm, nodes = Gmm(**converted("ubm")), Tree(converted("tree")["ancestors"])
    background, tests = (Shards(Path(name), "statistics") for name in ("stats-bg", "stats"))
    corpus = Corpus.of(background.statistics(np.arange(36)), np.full(12, 3))
    train(variant, "--tolerance 0")
    sjfa("adapt model stats each")
    model = train_sjfa(ubm, nodes, corpus, SjfaSettings(**COMMON, **VARIANTS[variant], tolerance=0))
    found = (converted("each")["means"] - ubm.means) / ubm.deviations
    assert relative_error(found, model.adapt(tests.statistics(np.arange(len(tests))))[:, :8]) < 1e-3


@every_variant
def test_every_kind_of_score_favours_the_targets(variant):
    train(variant)
    sjfa("adapt model stats-bg others")
    sjfa("adapt model stats own --enrol corpus/dev/enrol")
    sjfa("adapt model stats each")
    sjfa("svm-train own others machines")
    targets = np.array([label == "target" for _, _, label in rows_in(TRIALS)])
    found = {}
    for line in [
        "own stats {} --norm none",
        "own feats {} --method frames --norm none",
        "own stats {} --norm tz --cohort stats-bg",
        "machines stats {} --norm none",
        "machines each {} --norm none",
        "machines stats {} --norm zt --cohort stats-bg",
    ]:
        found[line] = scores = np.array(list(scores_of("score " + line.format(f"{TRIALS} -")).values()))
        assert scores[targets].mean() > scores[~targets].mean(), line
    np.testing.assert_allclose(*(found[f"machines {tests} {{}} --norm none"] for tests in ("stats", "each")), atol=1e-4)
    assert "adaptation" in refused("svm-train own impostors mixed")


@every_variant
def test_info_and_convert_show_the_tree_of_a_model(variant):
    train(variant)
    ancestors, model = converted("tree")["ancestors"], facts("model")
    np.testing.assert_array_equal(converted("model")["ancestors"], ancestors)
    assert model["nodes_by_level"] == facts("tree")["nodes_by_level"] == [len(set(level) - {-1}) for level in ancestors]
    assert model["settings"]["variant"] == VARIANTS[variant]["variant"]


@every_variant
def test_a_rerun_trains_again_only_for_another_tree(variant):
    train(variant)
    before, result = file_states("model"), contents("model")
    assert "up to date" in sjfa("build-tree ubm tree --shape 2/2 --by divergence").stderr
    assert "up to date" in train(variant).stderr
    assert file_states("model") == before
    sjfa("build-tree ubm tree --shape 3")
    train(variant)
    assert contents("model") != result


@two_cores
@every_variant
def test_a_model_does_not_depend_on_the_cores(variant):
    train(variant, "-j 1", to="one")
    train(variant, "-j 2", to="two")
    assert contents("one") == contents("two")


def test_a_tree_by_movement_serves_the_ubm_of_its_model():
    sjfa("build-tree jfa tree --shape 3 --by movement")
    train("levels")
    assert facts("model")["nodes_by_level"] == [1, 3]


def test_a_tree_is_drawn_with_weights_or_with_counts():
    train("levels")
    sjfa("info tree --draw weights.svg")
    sjfa("info model --draw counts.svg --stats stats --recording d001-2")
    assert "Share of the UBM" in Path("weights.svg").read_text()
    assert "Frames of d001-2" in Path("counts.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("build-tree ubm new --shape 9", "8 Gaussians"),
        ("build-tree ubm new --shape 8/2", "level 2"),
        ("build-tree ubm new --by movement", "no speaker matrix"),
        ("info jfa --draw new.png", "holds no tree"),
        ("info tree --draw new.png --stats stats --recording nobody", "no recording 'nobody'"),
        ("train-sjfa ubm jfa stats-bg corpus/background/utt2spk new", "tree"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(line, message):
    assert message in refused(line)


def test_a_malformed_shape_is_a_usage_error():
    assert "8/4/4/4" in refused("build-tree ubm new --shape 2x2", status=2)


def test_movement_needs_more_than_isv():
    make("jfa", "--speaker-rank 0")
    assert "no speaker matrix" in refused("build-tree jfa new --by movement")


def test_the_tree_of_another_ubm_is_refused():
    make("ubm", "--iterations 1", to="other")
    sjfa("build-tree other tree --shape 2/2")
    assert "UBM" in refused(f"{TRAIN} new")
    assert "UBM" in refused("info tree --draw new.png --stats stats")


@pytest.mark.parametrize("variant", ["speaker-priors", "scaled", "printed"])
def test_the_papers_variants_refuse_joint_estimation(variant):
    train(variant)
    assert "in-turn" in refused("adapt model stats speakers --estimate jointly")


@pytest.mark.parametrize("seconds", [0.75, 60])
def test_max_seconds_equals_cutting_the_audio(seconds):
    samples, rate = soundfile.read("corpus/dev/audio/d000-0.wav", dtype="int16")
    for folder, part in ("whole", samples), ("cut", samples[: round(seconds * rate)]):
        Path(folder).mkdir()
        soundfile.write(f"{folder}/a.wav", part, rate)
    sjfa("extract-plp whole found")
    sjfa(f"extract-plp whole found --max-seconds {seconds}")
    sjfa("extract-plp cut expected")
    assert contents("found") == contents("expected")
