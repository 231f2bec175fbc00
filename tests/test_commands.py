"""What the commands compute, read back through convert and checked against plain equations."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import (
    contents,
    converted,
    make,
    plain_normalised,
    plain_ratio,
    plain_statistics,
    relative_error,
    rows_in,
    sjfa,
    write_rows,
)

from sjfa_tools.formats.toolkits.htk import read_htk, write_htk
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.parallel import available_cores

TRIALS = "corpus/dev/trials"
two_cores = pytest.mark.skipif(available_cores() < 2, reason="needs two cores")


def scores_of(line):
    """The scores that a command prints, by (model, test)."""
    rows = map(str.split, sjfa(line).stdout.splitlines())
    return {(model, test): float(score) for model, test, score in rows}


def by_id(path, name):
    arrays = converted(path)
    return dict(zip(arrays["ids"], arrays[name], strict=True))


def frames_of(name):
    return read_htk(Path(f"feats/{name}.htk"))


def speaker_of(name):
    return name.split("-")[0]


@pytest.mark.parametrize(("options", "tolerance"), [("", 0.005), ("--beam 0", 1e-5)])
def test_statistics_match_float64(work, options, tolerance):
    make("stats", options)
    ubm, stats = Gmm(**converted("ubm")), converted("stats")
    assert list(stats["ids"]) == [name for name, _ in rows_in("corpus/dev/wav.scp")]
    n, f, _ = zip(*(plain_statistics(ubm, frames_of(name)) for name in stats["ids"]), strict=True)
    assert relative_error(stats["n"], np.array(n)) < tolerance
    assert relative_error(stats["f"], np.array(f)) < tolerance


def test_map_pools_the_recordings_of_each_model(work):
    Path("enrol").write_text("b d003-2 d000-1\na d001-0\nb d002-0\n")
    sjfa("adapt ubm stats map --enrol enrol --relevance 5")
    means, n, f, found = converted("ubm")["means"], by_id("stats", "n"), by_id("stats", "f"), by_id("map", "means")
    assert sorted(found) == ["a", "b"]
    for model, names in {"a": ["d001-0"], "b": ["d003-2", "d000-1", "d002-0"]}.items():
        expected = (sum(map(f.get, names)) + 5 * means) / (sum(map(n.get, names))[:, None] + 5)
        np.testing.assert_allclose(found[model], expected, atol=1e-4)


def test_linear_scores_follow_their_formula(work):
    sjfa("adapt ubm stats map --enrol corpus/dev/enrol")
    ubm, means, n, f = Gmm(**converted("ubm")), by_id("map", "means"), by_id("stats", "n"), by_id("stats", "f")
    found = scores_of(f"score map stats {TRIALS} - --method linear --norm none")
    assert list(found) == [(model, test) for model, test, _ in rows_in(TRIALS)]
    for (model, test), score in found.items():
        centred = f[test] - n[test][:, None] * ubm.means
        expected = np.sum((means[model] - ubm.means) / ubm.variances * centred) / n[test].sum()
        assert score == pytest.approx(expected, abs=1e-4)


def test_frame_scores_follow_their_formula(work):
    sjfa("adapt ubm stats map --enrol corpus/dev/enrol")
    ubm, means = Gmm(**converted("ubm")), by_id("map", "means")
    found = scores_of(f"score map feats {TRIALS} - --method frames --top 3 --norm none")
    speakers = {model: Gmm(ubm.weights, own, ubm.variances) for model, own in means.items()}
    expected = {
        (model, test): plain_ratio(ubm, speakers[model], frames_of(test), 3) for model, test, _ in rows_in(TRIALS)
    }
    assert found == pytest.approx(expected, abs=1e-4)


def test_an_svm_separates_its_speaker_from_all_other_recordings(work):
    sjfa("svm-train impostors impostors own --cost 1000")
    names = list(by_id("impostors", "means"))
    write_rows("all", [(model, test) for model in names for test in names])
    found = scores_of("score own impostors all - --norm none")
    assert [found[name, name] for name in names] == pytest.approx([1] * 36, abs=0.01)
    assert max(score for (model, test), score in found.items() if model != test) == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize(
    ("models", "tests"), [("svms", "each"), ("svms", "feats"), ("speakers", "feats --method linear")]
)
def test_the_form_of_the_tests_leaves_the_scores_alone(work, models, tests):
    sjfa("adapt jfa stats each")
    expected = scores_of(f"score {models} stats {TRIALS} -")
    assert len(expected) == len(rows_in(TRIALS))
    assert scores_of(f"score {models} {tests} {TRIALS} -") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("norm", ["z", "t", "zt", "tz"])
@pytest.mark.parametrize("cohort", ["all", "by gender", "one a speaker"])
def test_normalised_scores_match_a_plain_version(work, norm, cohort):
    """The trials are among the cohort's own recordings, so each must leave its speaker out."""
    names, genders = list(by_id("impostors", "means")), dict(rows_in("corpus/background/spk2gender"))
    write_rows("all", [(model, test) for model in names for test in names])
    raw = scores_of("score impostors stats-bg all - --norm none")
    trials = [("b003-1", "b005-2"), ("b000-0", "b000-1"), ("b004-2", "b003-0")]
    write_rows("some", trials)
    options = {"all": "", "by gender": "--by-gender corpus/background", "one a speaker": "--cohort-per-speaker 1"}[
        cohort
    ]
    listed = "--cohort stats-bg --cohort-list corpus/background/utt2spk --cohort-per-speaker 0"
    found = scores_of(f"score impostors stats-bg some - --norm {norm} {listed} {options}")
    for model, test in trials:
        alike = [name for name in names if genders[speaker_of(name)] == genders[speaker_of(model)]]
        members = {"all": names, "by gender": alike, "one a speaker": names[::3]}[cohort]
        expected = plain_normalised(norm, lambda *pair: raw[pair], model, test, members, speaker_of)
        assert found[model, test] == pytest.approx(expected, abs=1e-3)


def test_labels_play_no_part_in_scores(work):
    write_rows("unlabelled", [row[:2] for row in rows_in(TRIALS)])
    assert sjfa("score speakers stats unlabelled -").stdout == contents("scores.txt")


def test_the_order_of_utt2spk_plays_no_part_in_the_model(work):
    write_rows("corpus/background/utt2spk", rows_in("corpus/background/utt2spk")[::-1])
    make("jfa", to="again")
    assert contents("again") == contents("jfa")


def test_speaker_rank_0_gives_isv(work):
    make("jfa", "--speaker-rank 0")
    facts = json.loads(sjfa("info jfa --json").stdout)
    assert (facts["speaker_rank"], facts["session_rank"]) == (0, 2)


def test_ubm_training_logs_a_rising_likelihood_unless_quiet(work):
    result = make("ubm", "--iterations 4 --beam 0")
    lines = [line for line in result.stderr.splitlines() if line.startswith("iteration") and "likelihood" in line]
    values = [float(line.partition("log-likelihood")[2].split()[0]) for line in lines]
    assert (len(values), result.stdout) == (4, "")
    assert values == sorted(values)
    assert make("ubm", "--iterations 3 --quiet").output == ""


@two_cores
def test_features_do_not_depend_on_the_cores(work):
    make("feats-bg", "-j 1", to="one")
    make("feats-bg", "-j 2", to="two")
    assert contents("one") == contents("two")


@two_cores
def test_models_and_scores_do_not_depend_on_the_cores(empty, random):
    """There are enough frames and recordings for every step to be cut into several pieces."""
    names = [f"s{speaker:03d}-{take}" for speaker in range(150) for take in range(4)]
    Path("feats").mkdir()
    for name in names:
        write_htk(Path(f"feats/{name}.htk"), random.normal(random.normal(size=5), 1, (90, 5)), 100000, "USER")
    write_rows("utt2spk", [(name, speaker_of(name)) for name in names])
    write_rows("trials", zip(names, random.permutation(names), strict=True))
    write_rows("cohort", [[name] for name in names[::30]])
    steps = {
        "ubm": "train-ubm feats {} --gaussians 4 --iterations 2 --split-iterations 2",
        "stats": "accumulate-stats 1/ubm feats {}",
        "jfa": "train-jfa 1/ubm 1/stats utt2spk {} --speaker-rank 3 --session-rank 2 --iterations 2 --diagonal em",
        "speakers": "adapt 1/jfa 1/stats {} --estimate jointly",
        "svms": "svm-train 1/speakers 1/speakers {}",
        "linear.txt": "score 1/speakers 1/stats trials {} --norm tz --cohort 1/stats",
        "frames.txt": "score 1/speakers feats trials {} --top 2",
        "svm.txt": "score 1/svms 1/stats trials {} --norm zt --cohort 1/stats --cohort-list cohort",
    }
    for output, line in steps.items():
        for cores in 1, 2:
            sjfa(line.format(f"{cores}/{output}"), "-j", cores)
        assert contents(f"1/{output}") == contents(f"2/{output}"), output


def test_adapt_can_take_the_first_recordings_of_each_listed_speaker(work):
    write_rows("some", rows_in("corpus/background/utt2spk")[5::-1])
    sjfa("adapt jfa stats-bg few --only some --per-speaker 2")
    few, everyone = converted("few"), converted("impostors")
    assert few["ids"].tolist() == ["b000-0", "b000-1", "b001-0", "b001-1"]
    np.testing.assert_allclose(few["means"], everyone["means"][[0, 1, 3, 4]], atol=1e-5)
