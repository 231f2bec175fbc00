"""Vectors from anywhere: their files, their back ends, and Kaldi's PLDA."""

import json
import shutil
import subprocess
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from conftest import REPOSITORY, converted, plain_normalised, refused, rows_in, sjfa, write_rows
from hypothesis import given
from hypothesis import strategies as st

from sjfa_tools.formats.vectors import read_vectors

COLUMNS = 12
IDS = [f"t{speaker}-{take}" for speaker in range(10) for take in range(4)]
TRAINING_IDS = [f"s{speaker}-{take}" for speaker in range(60) for take in range(5)]
SCORE = "score model test.npz trials -"


@pytest.fixture
def vectors(empty, random):
    """Planted speakers, with sessions that vary most in two directions. Gives every vector by its id."""
    mixing, sessions = random.normal(size=(COLUMNS, COLUMNS)), np.r_[6, 4, np.full(COLUMNS - 2, 0.6)]
    found = {}
    for file, ids, takes in ("train.npz", TRAINING_IDS, 5), ("test.npz", IDS, 4):
        speakers = random.normal(size=(len(ids) // takes, COLUMNS)).repeat(takes, axis=0)
        values = (3 + (speakers + sessions * random.normal(size=speakers.shape)) @ mixing).astype(np.float32)
        np.savez(file, ids=ids, vectors=values)
        found |= dict(zip(ids, values, strict=True))
    write_rows("utt2spk", [(name, name.partition("-")[0]) for name in TRAINING_IDS])
    write_rows("trials", [(a, b, "target" if a[:2] == b[:2] else "nontarget") for a in IDS[::4] for b in IDS if a != b])
    sjfa("train-backend train.npz utt2spk model")
    return found


def scores_of(line):
    return np.array([float(row.split()[2]) for row in sjfa(line).stdout.splitlines()])


def eer_of(line):
    sjfa(line.replace("trials -", "trials out.txt"))
    return json.loads(sjfa("eval trials out.txt --json").stdout)["eer"]


def write_in_every_form(ids, values):
    by_id = dict(zip(ids, values, strict=True))
    kaldiio.save_ark("binary.ark", by_id, "binary.scp")
    kaldiio.save_ark("text.ark", by_id, "text.scp", text=True)
    kaldiio.save_ark("double.ark", {name: vector.astype(np.float64) for name, vector in by_id.items()})
    for name, text in ("rows.ark", False), ("text-rows.ark", True):
        kaldiio.save_ark(name, {name: vector[None] for name, vector in by_id.items()}, text=text)
    np.savez_compressed("bytes.npz", ids=np.char.encode(ids), vectors=values[:, None].astype(np.float64))
    Path("windows.scp").write_bytes(b"\xef\xbb\xbf" + Path("binary.scp").read_bytes().replace(b"\n", b"\r\n\r\n"))
    return [*map(str, Path().glob("*.ark")), "binary.scp", "text.scp", "windows.scp", "bytes.npz"]


@given(st.integers(1, 2100), st.integers(1, 9), st.integers(0, 99))
def test_an_archive_gives_back_what_kaldiio_wrote(tmp_path_factory, count, columns, seed):
    values, path = (
        np.random.default_rng(seed).normal(size=(count, columns)).astype(np.float32),
        tmp_path_factory.mktemp("a") / "a",
    )
    ids = [f"é{'x' * (number % 5)}{number}" for number in range(count)]
    kaldiio.save_ark(str(path), dict(zip(ids, values, strict=True)))
    found = read_vectors(path)
    assert (found[0], found[1].tobytes()) == (ids, values.tobytes())


def test_every_form_gives_the_same_scores_and_converts_back(vectors):
    expected, values = scores_of(SCORE), converted("test.npz")["vectors"]
    sjfa("convert test.npz folder --to sjfa")
    sjfa("convert folder ours.scp --to kaldi")
    for name in [*write_in_every_form(IDS, values), "folder", "ours.scp"]:
        np.testing.assert_allclose(scores_of(f"score model {name} trials -"), expected, atol=1e-4, err_msg=name)
        if "rows" in name:  # convert takes matrices for features
            continue
        back = converted(name)
        assert (list(back), back["ids"].tolist()) == (["ids", "vectors"], IDS)
        np.testing.assert_allclose(back["vectors"], values, 1e-6)
    np.testing.assert_array_equal(list(kaldiio.load_scp("ours.scp").values()), values)
    assert "is both an input and the output" in refused("convert binary.scp binary.ark --to kaldi")


def test_an_array_for_each_id_and_further_arrays_are_read_too(vectors):
    np.savez("each.npz", **{name: vectors[name][None] for name in IDS})
    np.savez("more.npz", **converted("test.npz"), speakers=IDS)
    for name in "each.npz", "more.npz":
        np.testing.assert_array_equal(scores_of(f"score model {name} trials -"), scores_of(SCORE))


def test_an_output_neither_belies_its_ending_nor_replaces_an_archive_that_was_not_named(vectors):
    assert "is named for --to kaldi" in refused("convert test.npz out.ark")
    sjfa("convert train.npz out.ark --to kaldi")
    assert "out.ark: exists" in refused("convert test.npz out.scp --to kaldi")


def test_sets_that_are_both_numbered_have_no_recording_in_common(vectors):
    options = "--norm s --cohort train.npz"
    expected, rows = scores_of(f"{SCORE} {options}"), rows_in("trials")
    for name in "train.npz", "test.npz":
        values = converted(name)["vectors"]
        np.savez(name, ids=np.arange(len(values)), vectors=values)
    write_rows("trials", [(IDS.index(a), IDS.index(b), label) for a, b, label in rows])
    np.testing.assert_allclose(scores_of(f"{SCORE} {options}"), expected, atol=1e-5)


def test_the_plain_cosine_is_that_of_the_centred_vectors(vectors):
    sjfa("train-backend train.npz utt2spk model --kind cosine --no-wccn")
    mean = np.mean([vectors[name] for name in TRAINING_IDS], axis=0, dtype=np.float64)
    unit = {name: (vector - mean) / np.linalg.norm(vector - mean) for name, vector in vectors.items()}
    np.testing.assert_allclose(scores_of(SCORE), [unit[a] @ unit[b] for a, b, _ in rows_in("trials")], atol=1e-5)


def test_wccn_whitens_the_covariance_within_speakers(vectors):
    sjfa("train-backend train.npz utt2spk model --kind cosine --lda-smoothing 0")
    training = np.array([vectors[name] for name in TRAINING_IDS], np.float64).reshape(60, 5, -1)
    sessions = (training - training.mean(axis=1, keepdims=True)).reshape(300, -1)
    within, mean = sessions.T @ sessions / 240, training.mean(axis=(0, 1))
    share = COLUMNS**2 / (COLUMNS**2 + 240**2)  # with which few recordings are always smoothed
    metric = np.linalg.inv((1 - share) * within + share * np.trace(within) / COLUMNS * np.eye(COLUMNS))

    def cosine(a, b):
        a, b = vectors[a] - mean, vectors[b] - mean
        return a @ metric @ b / np.sqrt((a @ metric @ a) * (b @ metric @ b))

    np.testing.assert_allclose(scores_of(SCORE), [cosine(a, b) for a, b, _ in rows_in("trials")], atol=1e-4)


def test_training_removes_the_planted_sessions(vectors):
    eers = []
    for options in "--kind cosine --no-wccn", "--kind cosine --lda-smoothing 0", "--lda-smoothing 0":
        sjfa(f"train-backend train.npz utt2spk model {options}")
        eers.append(eer_of(SCORE))
    assert max(eers[1:]) < eers[0] / 2


@pytest.mark.parametrize("kind", ["cosine", "plda"])
@pytest.mark.parametrize("norm", ["tz", "s", "as"])
def test_normalised_scores_are_the_plain_ones_with_or_without_adapt(vectors, kind, norm):
    sjfa(f"train-backend train.npz utt2spk model --kind {kind}")
    members, everyone = TRAINING_IDS[:20], TRAINING_IDS[:20] + IDS
    np.savez("all.npz", ids=everyone, vectors=[vectors[name] for name in everyone])
    write_rows("every-pair", pairs := [(a, b) for a in everyone for b in everyone])
    raw = dict(zip(pairs, scores_of("score model all.npz every-pair -"), strict=True))
    write_rows("members", [(name, name.partition("-")[0]) for name in members])

    def plain(model, test):
        if norm == "tz":
            return plain_normalised(norm, lambda *pair: raw[pair], model, test, members, lambda name: name[:2])
        sides = sorted(raw[model, other] for other in members), sorted(raw[other, test] for other in members)
        kept = [side[-7 if norm == "as" else 0 :] for side in sides]
        return np.mean([(raw[model, test] - np.mean(side)) / np.std(side) for side in kept])

    sjfa("adapt model test.npz speakers")
    options = f"--norm {norm} --cohort train.npz --cohort-list members" + " --cohort-top 7" * (norm == "as")
    for models in "model", "speakers":
        found = scores_of(f"score {models} test.npz trials - {options}")
        np.testing.assert_allclose(found, [plain(a, b) for a, b, _ in rows_in("trials")], 1e-3, 1e-3)


@pytest.mark.parametrize("kind", ["cosine", "plda"])
@pytest.mark.parametrize("norm", ["", "--norm as --cohort train.npz", "--norm tza --shift 0 --cohort train.npz"])
def test_a_model_that_has_learned_is_one_that_was_enrolled_on_those_vectors(vectors, kind, norm):
    sjfa(f"train-backend train.npz utt2spk model --kind {kind}")
    write_rows("first", [("t0-0", "t0-1", "target"), ("t0-0", "t5-1", "nontarget"), ("t0-0", "t0-2", "target")])
    write_rows("later", [("t0-0", "t0-3"), ("t0-0", "t4-0")])
    write_rows("enrol", [("t0-0", "t0-0", "t0-1", "t0-2")])
    sjfa(f"score model test.npz first - --progressive oracle --save saved {norm}")
    unadapted = norm.replace("tza --shift 0", "tz")
    expected = scores_of(f"score model test.npz later - --enrol enrol {unadapted}")
    np.testing.assert_allclose(scores_of(f"score saved test.npz later - {unadapted}"), expected, 1e-4, 1e-4)
    write_rows("later", [("t0-0", "t4-0", "nontarget")])
    assert scores_of(f"score saved test.npz later - --progressive oracle {norm}") == pytest.approx(
        expected[1:], 1e-4, 1e-4
    )


def test_scores_of_vectors_are_calibrated_and_then_weigh_the_tests(vectors):
    sjfa("adapt model test.npz speakers")
    sjfa("score speakers test.npz trials raw.txt")
    sjfa("train-calibration trials raw.txt calibration")
    sjfa("score model test.npz trials direct.txt")
    sjfa("calibrate calibration direct.txt llrs.txt")
    assert np.abs(scores_of(f"{SCORE} --progressive unsupervised --weigh-by llrs.txt") - scores_of(SCORE)).max() > 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ids, values: (ids, values[:, 1:]), "model: columns 12\n  bad.{}: columns 11"),
        (
            lambda ids, values: (ids, np.where(np.arange(40)[:, None] == 5, np.nan, values)),
            "'t1-1' has values that are NaN",
        ),
        (lambda ids, values: (ids, values * (np.arange(40)[:, None] != 6)), "'t1-2' is all zeros"),
        (lambda ids, values: ([*ids[:-1], ids[2]], values), "more than one vector for 't0-2'"),
    ],
)
@pytest.mark.parametrize("ending", ["npz", "ark"])
def test_bad_vectors_are_refused_by_name(vectors, change, message, ending):
    ids, values = change(IDS, converted("test.npz")["vectors"])
    np.savez("bad.npz", ids=ids, vectors=values)
    for name, vector in zip(ids, values, strict=True):
        kaldiio.save_ark("bad.ark", {name: vector}, append=True)
    sjfa("adapt model test.npz speakers")
    for line in (
        "adapt model {} out",
        "score model {} trials out",
        "score speakers test.npz trials out --norm s --cohort {}",
    ):
        assert message.format(ending) in refused(line.format(f"bad.{ending}")).replace("speakers:", "model:")


def test_files_that_hold_no_set_of_vectors_are_refused(vectors):
    kaldiio.save_ark("mixed.ark", {"a": np.ones(3), "b": np.ones(4)}, "mixed.scp")
    kaldiio.save_ark("frames.ark", {"a": np.ones((5, 3))})
    Path("cut.ark").write_bytes(Path("mixed.ark").read_bytes()[:-3])
    Path("piped.scp").write_text("a touch ran |\n")
    np.savez("other.npz", ["a"], np.ones((1, 3)))
    np.savez("short.npz", ids=["a"], vectors=np.ones((2, 3)))
    messages = {
        "mixed.ark": "'b' has 4 values, and 'a' has 3",
        "mixed.scp": "'b' has 4 values, and 'a' has 3",
        "frames.ark": "'a': is a matrix",
        "cut.ark": "'b': is truncated",
        "piped.scp": "line 1: commands in a list are not run",
        "other.npz": "needs the arrays 'ids' and 'vectors'",
        "short.npz": "give a row for each id",
        "model": "found a back end",
        "utt2spk": "line 1: no such file",
    }
    for name, message in messages.items():
        assert message in refused(f"train-backend {name} utt2spk out"), name
    write_rows("lonely", [(name, name) for name in TRAINING_IDS])
    assert "too few" in refused("train-backend train.npz lonely out")


def kaldi_ratio(plda, enrolment, test):
    """Plda::TransformIvector and Plda::LogLikelihoodRatio, as Kaldi's documentation gives them."""
    (mean, transform, psi), count = plda, len(enrolment)

    def transformed(vector, count):
        placed = transform @ (vector - mean)
        return placed * np.sqrt(len(psi) / np.sum(placed**2 / (psi + 1 / count)))

    def log_density(values, variances):
        return -np.sum(np.log(variances) + values**2 / variances) / 2

    known, questioned = transformed(np.mean(enrolment, axis=0), count), transformed(test, 1)
    given_speaker = log_density(questioned - count * psi / (count * psi + 1) * known, 1 + psi / (count * psi + 1))
    return given_speaker - log_density(questioned, 1 + psi)


@pytest.fixture
def groups(vectors):
    """Models of one, two and three vectors, as `enrol`; `trials` has each against others."""
    groups = {"one": IDS[:1], "two": IDS[4:6], "three": IDS[8:11]}
    write_rows("enrol", [(name, *own) for name, own in groups.items()])
    write_rows("trials", [(name, test) for name in groups for test in IDS[3::4]])
    return groups


def test_a_plda_of_kaldis_scores_by_kaldis_equations(vectors, groups, random):
    plda = random.normal(3, 1, COLUMNS), random.normal(0, 0.1, (COLUMNS, COLUMNS)), random.uniform(0, 5, COLUMNS)
    rows = "\n  ".join(" ".join(map(str, row)) for row in plda[1])
    mean, psi = (" ".join(map(str, vector)) for vector in plda[::2])
    Path("plda").write_text(f"<Plda>  [ {mean} ]\n [\n  {rows} ]\n [ {psi} ]\n</Plda> ")
    expected = [kaldi_ratio(plda, [vectors[name] for name in groups[a]], vectors[b]) for a, b in rows_in("trials")]
    sjfa("convert plda ours --to sjfa")
    sjfa("convert ours back --to kaldi")
    for model in "plda", "ours", "back/plda":
        np.testing.assert_allclose(scores_of(f"score {model} test.npz trials - --enrol enrol"), expected, 1e-4, 1e-4)
    Path("cut").write_bytes(Path("back/plda").read_bytes()[:200])
    assert "cut: is truncated" in refused("score cut test.npz trials out")


@pytest.mark.parametrize("form", ["kaldi", "kaldi-text"])
def test_our_plda_comes_back_from_kaldis_files(groups, form):
    sjfa("train-backend train.npz utt2spk model --lda-rank 7 --rescale")
    sjfa(f"convert model folder --to {form}")
    assert json.loads(sjfa("info folder --json").stdout)["lda_dimensions"] == 7
    found, expected = (scores_of(f"score {model} test.npz trials - --enrol enrol") for model in ("folder", "model"))
    np.testing.assert_allclose(found, expected, atol=1e-3)


KALDI_SCRIPT = """
prepared() { ivector-subtract-global-mean $1/mean.vec ark:$2 ark:- | transform-vec $1/transform.mat ark:- ark:- |
  ivector-normalize-length ark:- ark:-; }
mkdir theirs
cut -d' ' -f1 utt2spk | awk -F- '{ l[$1] = l[$1] " " $0 } END { for (s in l) print s l[s] }' | sort >spk2utt
ivector-mean ark:train.ark theirs/mean.vec
ivector-compute-lda --dim=9 ark:train.ark ark:utt2spk theirs/transform.mat
prepared theirs train.ark | ivector-compute-plda ark:spk2utt ark:- theirs/plda
for model in ours theirs; do
  prepared $model test.ark >prepared.ark
  ivector-mean ark:enrol ark:prepared.ark ark:means.ark ark,t:counts
  ivector-plda-scoring --num-utts=ark:counts $model/plda ark:means.ark ark:prepared.ark trials $model.txt
done
"""


def test_kaldis_own_programs_give_the_same_scores(groups, monkeypatch):
    monkeypatch.setenv("PATH", str(REPOSITORY / "work/peers/kaldi/bin"), prepend=":")
    if not shutil.which("ivector-plda-scoring"):
        pytest.skip("needs Kaldi: benchmarks/install-peers work/peers")
    for name in "train", "test":
        sjfa(f"convert {name}.npz {name}.ark --to kaldi")
    sjfa("train-backend train.npz utt2spk model --rescale")
    sjfa("convert model ours --to kaldi")
    subprocess.run(["bash", "-eo", "pipefail", "-c", KALDI_SCRIPT], check=True, capture_output=True)
    for model, theirs in ("model", "ours.txt"), ("theirs", "theirs.txt"):
        expected = [float(row[2]) for row in rows_in(theirs)]
        np.testing.assert_allclose(scores_of(f"score {model} test.ark trials - --enrol enrol"), expected, 1e-4, 1e-3)
