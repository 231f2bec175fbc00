"""Mixtures, matrices and vectors of HTK, ALIZE, Kaldi and LIBSVM."""

import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import contents, converted, make, refused, relative_error, rows_in, sjfa
from libsvm.svmutil import svm_read_problem

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.alize_matrix import read_matrix
from sjfa_tools.store.mixtures import open_ubm

TINY = {
    "weights": np.array([0.1, 0.2, 0.3, 0.4]),
    "means": np.array([[0, 1, -2], [1.5, -0.5, 0.25], [-3, 2, 0.75], [4, -1.25, 3]]),
    "variances": np.array([[1, 2, 0.5], [0.25, 4, 1.5], [3, 0.8, 1.25], [0.1, 5, 2.5]]),
}
PEERS = {
    "alize": "alize-raw.gmm",
    "alize-xml": "alize-xml.gmm",
    "kaldi": "kaldi-binary.dubm",
    "kaldi-text": "kaldi-text.dubm",
}
MMF = """~o<VecSize> 1<MFCC_D_E><DiagC> ~v varFloor1 <Variance> 1 0.01 ~v "tied" <Variance> 1 2
~h "a<b>"<BeginHMM><NumStates>3<State>2<NumMixes>3
<Mixture>1 0.25<Mean>1 -1<Variance>1 4<Mixture>3 0.75<Mean>1 1 ~v "tied"
<TransP>3 0 1 0 0 0.9 0.1 0 0 0<EndHMM>"""


def assert_same(found, expected, tolerance=1e-6):
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], tolerance, err_msg=name)


def scores_in(path):
    return np.array([float(row[2]) for row in rows_in(path)])


@pytest.mark.parametrize("to", PEERS)
def test_we_read_and_write_what_the_real_programs_write(shared, empty, to):
    real = shared / "samples/peers" / PEERS[to]
    assert_same(converted(real), TINY)
    np.savez("tiny.npz", **TINY)
    sjfa(f"convert tiny.npz tiny --to {to}")
    ours, theirs = Path("tiny").read_bytes(), real.read_bytes()
    if to == "alize":
        layout = [("first", "<f8", 2), ("flag", "u1"), ("rest", "<f8", 6)]
        assert ours[:40] == theirs[:40]
        found, expected = (np.frombuffer(data, layout, offset=40) for data in (ours, theirs))
        assert_same(found, {name: expected[name] for name in expected.dtype.names}, 1e-12)
    elif to == "kaldi":
        assert (len(ours), ours[:30], ours[46:]) == (len(theirs), theirs[:30], theirs[46:])
    else:
        found, expected = (re.split(rb"(-?\d[\d.e-]*)", data) for data in (ours, theirs))
        assert found[::2] == expected[::2]
        np.testing.assert_allclose(list(map(float, found[1::2])), list(map(float, expected[1::2])), 1e-6)


@pytest.mark.parametrize(
    ("name", "shape", "weight"),
    [
        ("alize/Speech_64.gmm", (64, 39), 0.0184945),
        ("alize/wld", (128, 32), 0.0003165),
        ("alize/wld.validate", (10, 32), 0.1457922),
        ("made/gmm3.mmf", (3, 2), 0.4),
    ],
)
def test_sample_mixtures(shared, name, shape, weight):
    facts = json.loads(sjfa("info --json", shared / "samples" / name).stdout)
    assert (facts["kind"], facts["gaussians"], facts["columns"]) == ("ubm", *shape)
    assert converted(shared / "samples" / name)["weights"][0] == pytest.approx(weight, abs=1e-7)


def test_the_sample_that_is_a_byte_short(shared, empty):
    assert re.search("68,743.*68,744.*truncated", refused("info", shared / "samples/alize/test1.validate.gmm"))


@pytest.mark.parametrize("order", "<>")
def test_raw_mixture_with_variances(empty, order):
    parts = [struct.pack(f"{order}2I4d", 4, 3, *TINY["weights"])]
    for flag, mean, variance in zip([1, 0, 1, 1], TINY["means"], TINY["variances"], strict=True):
        parts.append(struct.pack(f"{order}2dB{6 + 3 * flag}d", 0, 0, flag, *variance[: 3 * flag], *1 / variance, *mean))
    Path("wld").write_bytes(b"".join(parts))
    assert_same(converted("wld"), TINY)


def test_mmf_with_gaps_macros_and_no_spaces(empty):
    Path("m").write_text(MMF)
    assert_same(converted("m"), {"weights": [0.25, 0.75], "means": [[-1], [1]], "variances": [[4], [2]]})
    assert open_ubm(Path("m")).record.lineage["front end"]["kind"] == "MFCC_E_D"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MMF.replace("<NumStates>3", "<NumStates>5"), "3 emitting states"),
        (MMF.replace("DiagC", "FullC"), "full covariances"),
        (MMF.replace("<Mean>1 -1", "<Mean>2 -1"), "line 3"),
        (MMF.replace("0.75", "0.25"), "sum to 0.5"),
        (MMF.replace("<Variance>1 4", "<Variance>1 0"), "positive"),
        (MMF.replace(' 1 ~v "tied"', ' 1 ~v "other"'), "not defined"),
        (MMF + MMF[MMF.index("<Begin") :], "2 models"),
        ('<!DOCTYPE a [<!ENTITY b "1">]><MixtureGD distribCount="&b;"/>', "entities"),
        ('<MixtureGD distribCount="999999999999" vectSize="3"/>', "promises"),
        ("<MixtureGF/>", "full covariances"),
        ("<FullGMM> ", "full covariances"),
        ("<DiagGMM> <WEIGHTS> [ 1 ] </DiagGMM>", "MEANS_INVVARS"),
    ],
)
def test_faulty_mixtures(empty, text, message):
    Path("m").write_text(text)
    assert message in refused("info m")


@pytest.mark.parametrize("to", ["htk", *PEERS])
def test_a_mixture_cut_anywhere_is_refused(empty, to):
    np.savez("tiny.npz", **TINY)
    sjfa(f"convert tiny.npz m --to {to}")
    data = Path("m").read_bytes().rstrip()
    for size in range(0, len(data), 3):
        Path("m").write_bytes(data[:size])
        with pytest.raises(SjfaError):
            open_ubm(Path("m"))


@pytest.mark.parametrize("to", ["htk", "alize", "alize-xml"])
def test_a_converted_ubm_stands_in_for_ours(work, to):
    sjfa(f"convert jfa other --to {to}")
    sjfa("adapt other stats map --enrol corpus/dev/enrol")
    sjfa("adapt ubm stats ours --enrol corpus/dev/enrol")
    assert contents("map") == contents("ours")
    sjfa("score map feats corpus/dev/trials map.txt")
    sjfa("build-tree other tree --shape 2")
    sjfa("train-ubm feats more --initial other --iterations 1")
    sjfa(
        "train-sjfa other tree stats-bg corpus/background/utt2spk new --speaker-rank 1 --session-rank 1 --iterations 1"
    )
    sjfa("convert more other --to", to)
    assert "fingerprint" in refused("adapt other stats map")


@pytest.mark.parametrize("to", ["htk", *PEERS])
def test_speakers_go_out_and_come_back(work, to):
    Path("enrol").write_text("../007 d000-0\n1.50 d001-0")
    sjfa("adapt ubm stats map --enrol enrol")
    sjfa(f"convert map out --to {to}")
    assert len(list(Path("out").iterdir())) == 2
    sjfa("convert out back --to sjfa --ubm ubm")
    found, expected = converted("back"), converted("map")
    assert list(found["ids"]) == ["../007", "1.50"]
    assert relative_error(found["means"], expected["means"]) < 1e-6
    sjfa("svm-train back map new")
    make("ubm", "--seed 3", to="other")
    assert "only in its means" in refused("convert out wrong --to sjfa --ubm other")


def test_sample_matrices(shared, empty):
    expected, real = [[1, -2.5, 0.1], [0.00001, 12345.678, 0]], shared / "samples/peers"
    for name in "db", "dt":
        assert converted(real / f"alize-{name}.mat")["matrix"].tolist() == expected
    sjfa("convert --to alize-dt", real / "alize-db.mat", "text")
    sjfa("convert text m.npz")
    sjfa("convert m.npz binary --to alize-db")
    assert Path("binary").read_bytes() == (real / "alize-db.mat").read_bytes()
    large = converted(shared / "samples/alize/mce_matrix.mat.ref")["matrix"]
    assert (large.shape, large.sum()) == ((128, 128), 740)
    for name in "text", "binary":
        Path(name).write_bytes(Path(name).read_bytes()[:-8])
        assert re.search("truncated|line 3", refused("info", name))


@pytest.mark.parametrize("to", ["alize-db", "alize-dt"])
def test_jfa_in_the_units_of_the_features(work, to):
    assert "no metric" in sjfa(f"convert jfa out --to {to}").stderr
    make("jfa", "--no-metric --saturation 0")
    make("speakers")
    sjfa("score speakers stats corpus/dev/trials scores.txt")
    assert "no metric" not in sjfa(f"convert jfa out --to {to}").stderr
    model = converted("jfa")
    deviations = np.sqrt(model["variances"])
    np.testing.assert_allclose(
        read_matrix(Path("out/V.mat"))[1], (model["speaker_loadings"][..., 1] * deviations).ravel()
    )
    np.testing.assert_allclose(read_matrix(Path("out/D.mat")), deviations.reshape(1, -1) / 14**0.5, 1e-6)
    matrices = "--eigenvoices out/V.mat --eigenchannels out/U.mat --diagonal out/D.mat"
    sjfa(f"convert out/world.gmm back --to sjfa {matrices} --speaker-weight", model["speaker_weight"][0])
    sjfa("adapt back stats again --enrol corpus/dev/enrol")
    sjfa("score again stats corpus/dev/trials again.txt")
    assert relative_error(scores_in("again.txt"), scores_in("scores.txt")) < 1e-4
    sjfa(f"convert stats sums --to {to}")
    statistics = converted("stats")
    np.testing.assert_allclose(read_matrix(Path("sums/N.mat")), statistics["n"])
    np.testing.assert_allclose(read_matrix(Path("sums/F.mat")), statistics["f"].reshape(12, -1), 1e-6)
    assert "12 x 8" in refused("convert ubm new --to sjfa --eigenvoices sums/N.mat")


def test_libsvm_gets_the_vectors_of_our_kernel(work):
    sjfa("adapt jfa stats tests")
    sjfa("convert tests vectors --to libsvm")
    vectors, svms = svm_read_problem("vectors", return_scipy=True)[1].toarray(), converted("svms")
    np.testing.assert_allclose(converted("vectors")["vectors"], vectors, 1e-6)
    table = svms["weights"].reshape(4, -1) @ vectors.T + svms["biases"][:, None]
    ids = Path("vectors.ids").read_text().split()
    expected = [table[list(svms["ids"]).index(row[0]), ids.index(row[1])] for row in rows_in("corpus/dev/trials")]
    sjfa("convert vectors back --to sjfa --ubm jfa")
    for tests in "tests", "back":
        sjfa(f"score svms {tests} corpus/dev/trials svm.txt")
        assert relative_error(scores_in("svm.txt"), np.array(expected)) < 1e-4


def test_sparse_libsvm_lines(empty):
    Path("a").write_text("+1 1:0.5 3:-2 # note\n-1\n-1 2:1e-3\n")
    sjfa("convert a a.npz")
    sjfa("convert a.npz b --to libsvm")
    assert_same(converted("b"), {"labels": [1, -1, -1], "vectors": [[0.5, 0, -2], [0, 0, 0], [0, 1e-3, 0]]})
    for line in "1 2:1 1:1", "1 0:1", "1 1:", "1 1:x", "1 99999999999:1":
        Path("a").write_text(f"1 1:1\n{line}")
        assert "line 2" in refused("info a")


@pytest.mark.parametrize(
    ("line", "message"),
    [("ubm new --to wav", "alize-xml"), ("ubm jfa --to sjfa", "jfa: exists")],
)
def test_what_cannot_be_converted_is_explained(work, line, message):
    assert message in refused(f"convert {line}")
