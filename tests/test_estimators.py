"""The estimators and the functions for arrays give what the commands give."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import converted, rows_in, sjfa, write_rows
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sjfa_tools.api import SjfaError, det_plot, error_rates, features
from sjfa_tools.errors import NoSpeech
from sjfa_tools.estimators import JFA, PLDA, UBM, IVectors, StructuralJFA
from sjfa_tools.parallel import use_cores

FRONT_END = {"cepstra": np.int64(15), "energy": np.True_, "c0": False, "deltas": np.uint8(2)}
RANKS = {"speaker_rank": np.int32(4), "session_rank": 2, "iterations": 3}
TRAINING = "stats-bg corpus/background/utt2spk new"


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """As in the commands. More threads round otherwise."""
    with use_cores():
        yield


@pytest.fixture(scope="module")
def arrays(chain):
    """The features of the background and of dev, the background's speakers, and a UBM."""
    sets = [rows_in(chain / f"corpus/{name}/utt2spk") for name in ("background", "dev")]
    background, dev = (
        [features(chain / f"corpus/{name}/audio/{row[0]}.wav", **FRONT_END) for row in rows]
        for name, rows in zip(("background", "dev"), sets, strict=True)
    )
    ubm = UBM(gaussians=np.int64(8), iterations=2, split_iterations=2).fit(background)
    return background, dev, [row[1] for row in sets[0]], ubm


def commands_scores(model, options=""):
    """Of every pair of dev's recordings."""
    ids = [row[0] for row in rows_in("corpus/dev/utt2spk")]
    Path("pairs").write_text("".join(f"{a} {b}\n" for a in ids for b in ids))
    sjfa(f"adapt {model} stats each")
    lines = sjfa(f"score each stats pairs - {options}").stdout.splitlines()
    return np.reshape([float(line.split()[2]) for line in lines], (len(ids), -1))


def test_the_features_and_the_ubm_are_those_of_the_commands(work, arrays):
    background, _, _, ubm = arrays
    np.testing.assert_array_equal(np.vstack(background), converted("feats-bg")["features"])
    np.testing.assert_array_equal(ubm.gmm_.means, converted("ubm")["means"])
    np.testing.assert_array_equal(ubm.transform(background)[3:].n, converted("stats-bg")["n"][3:])


@pytest.mark.parametrize(
    ("estimator", "lines"),
    [
        (JFA(**RANKS), [f"train-jfa ubm {TRAINING} --speaker-rank 4 --session-rank 2 --iterations 3"]),
        (IVectors(rank=5, iterations=2), [f"train-ivectors ubm {TRAINING} --rank 5 --iterations 2"]),
        (
            StructuralJFA(shape="2/2", **RANKS),
            [
                "build-tree jfa tree --by movement --shape 2/2",
                f"train-sjfa ubm tree {TRAINING} --speaker-rank 4 --session-rank 2 --iterations 3",
            ],
        ),
    ],
)
def test_a_model_scores_and_embeds_as_that_of_the_commands(work, arrays, estimator, lines):
    background, dev, speakers, ubm = arrays
    for line in lines:
        sjfa(line)
    cohort, tests = ubm.transform(background), ubm.transform(dev)
    model = pickle.loads(pickle.dumps(clone(estimator).fit(cohort, speakers)))
    np.testing.assert_allclose(model.compare(tests, tests), commands_scores("new"), 1e-3, 1e-4)
    found = model.compare(tests[:5], tests, cohort=cohort, norm="as", top=np.int64(9))
    np.testing.assert_allclose(
        found, commands_scores("new", "--norm as --cohort-top 9 --cohort stats-bg")[:5], 1e-3, 1e-3
    )
    sjfa("embed new corpus/dev vectors")
    np.testing.assert_allclose(model.transform(tests), converted("vectors")["vectors"], atol=1e-4)


def test_a_pipeline_of_scikit_learns_gives_the_plda_of_train_backend(work, arrays):
    background, dev, speakers, ubm = arrays
    numbers = np.unique(speakers, return_inverse=True)[1]
    pipeline = make_pipeline(clone(ubm), JFA(**RANKS), PLDA()).set_params(plda__lda_rank=3).fit(background, numbers)
    assert pipeline.transform(dev).shape == (len(dev), 3)
    for name in "background", "dev":
        sjfa(f"embed jfa corpus/{name} {name}")
    sjfa("train-backend background corpus/background/utt2spk plda --lda-rank 3")
    lines = sjfa("score plda dev corpus/dev/trials - --enrol corpus/dev/enrol").stdout.splitlines()
    vectors, ids = pipeline[:-1].transform(dev), converted("dev")["ids"].tolist()
    scores = pipeline[-1].compare(vectors, vectors)
    for model, test, score in map(str.split, lines):
        assert scores[ids.index(f"{model}-0"), ids.index(test)] == pytest.approx(float(score), abs=1e-3)


def test_statistics_can_be_split_by_scikit_learn(arrays):
    background, _, speakers, ubm = arrays
    statistics = clone(ubm).fit_transform(iter(background))
    first, _, rows, _ = train_test_split(statistics, np.arange(len(speakers)), random_state=0)
    np.testing.assert_array_equal(first.f, statistics.f[rows])


def test_the_error_rates_are_those_of_eval(work):
    scores, labels = (
        [float(row[2]) for row in rows_in("scores.txt")],
        [row[2] == "target" for row in rows_in("corpus/dev/trials")],
    )
    write_rows("copy.txt", rows_in("scores.txt"))
    printed = json.loads(sjfa("eval corpus/dev/trials copy.txt --p-target 0.3 --json").stdout)
    assert error_rates(scores, labels, p_target=np.float64(0.3)).items() <= printed.items()
    figure = det_plot({"ours": scores, "reversed": scores[::-1]}, np.array(labels, int))
    assert [text.get_text()[:4] for text in figure.axes[0].get_legend().get_texts()][:2] == ["ours", "reve"]


def test_slips_are_refused_with_their_cause(arrays):
    background, _, speakers, ubm = arrays
    statistics, vectors = ubm.transform(background), np.array([frames[:9].mean(axis=0) for frames in background])
    jfa = JFA(**RANKS).fit(statistics, speakers)
    slips = {
        "did you mean 'gaussians'": lambda: UBM(gausians=8),
        "must be a whole number": lambda: UBM(gaussians=np.float32(8)).fit(background),
        "call fit first": lambda: PLDA().transform(vectors),
        "a speaker for each of the 36": lambda: JFA().fit(statistics, speakers[1:]),
        "as UBM.transform gives them": lambda: JFA().fit(background, speakers),
        "another UBM": lambda: jfa.transform(UBM(gaussians=8, iterations=1).fit_transform(background)),
        "recording 1 must have the shape": lambda: ubm.transform([background[0], background[1][:, 1:]]),
        "row 2 of the vectors": lambda: PLDA().fit(np.insert(vectors[1:], 2, np.nan, axis=0), speakers),
        "cohort together with a norm": lambda: jfa.compare(statistics, statistics, norm="tz"),
        "top must be at least 2": lambda: jfa.compare(statistics, statistics, cohort=statistics, norm="as", top=0),
        "None or NaN": lambda: PLDA().fit(vectors, [None, *speakers[1:]]),
        "an array of numbers": lambda: PLDA().fit(speakers, vectors),
        "did you mean 'p_target'": lambda: error_rates([1, 2], [0, 1], ptarget=0.5),
        "a label must be": lambda: error_rates([1, 2], ["target", "nontarget"]),
        "both targets and non-targets": lambda: error_rates([1, 2], [1, 1]),
    }
    for message, slip in slips.items():
        with pytest.raises(SjfaError, match=message):
            slip()
    with pytest.raises(NoSpeech, match="samples: "):
        features((np.zeros(8000), 8000))
