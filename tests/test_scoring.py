"""SVMs, top-C likelihood ratios and score normalisation."""

import numpy as np
import pytest
from conftest import draw_frames, plain_normalised, plain_ratio, random_gmm, relative_error
from libsvm.svmutil import svm_train

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.scoring.backends.svm_training import SvmTrainer
from sjfa_tools.scoring.backends.top_gaussians import likelihood_ratios
from sjfa_tools.scoring.normalisation import Cohort, CohortStatistics, Normaliser, score_trials
from sjfa_tools.scoring.scorers import Models, ProductScorer, Rows
from sjfa_tools.scoring.supervectors import KernelSettings, Supervectors


def libsvm_solution(speaker, impostors, cost):
    """Weights and bias from libsvm's linear kernel, on the whole problem."""
    vectors = np.vstack([speaker, impostors]).astype(np.float64)
    model = svm_train([1] + [-1] * len(impostors), vectors.tolist(), f"-t 0 -c {cost} -e 1e-7 -q")
    return np.ravel(model.get_sv_coef()) @ vectors[np.array(model.get_sv_indices()) - 1], -model.rho[0]


@pytest.mark.parametrize(
    ("count", "size", "cost"), [(1, 5, 1), (3, 4, 0.01), (30, 20, 10), (700, 60, 10), (700, 60, 0.5), (1100, 150, 100)]
)
def test_svms_equal_libsvms_solution_of_the_whole_problem(random, count, size, cost):
    # One strong direction makes an impostor's nearness to the speaker a poor guide to its being a support vector.
    vectors = random.normal(size=(count + 2, size)) * np.r_[size**0.5, np.ones(size - 1)]
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    speakers, impostors = vectors[:2], vectors[2:]
    weights, biases = SvmTrainer(impostors, float(cost)).train(speakers, [[], []])
    for speaker, weight, bias in zip(speakers, weights, biases, strict=True):
        expected, expected_bias = libsvm_solution(speaker, impostors, cost)
        assert relative_error(weight, expected) < 0.01
        assert bias == pytest.approx(expected_bias, abs=0.01)


def test_impostors_that_are_left_out_play_no_part(random):
    impostors = random.normal(0, 0.2, (300, 40)).astype(np.float32)
    weights, _ = SvmTrainer(impostors, 10.0).train(impostors[[5, 299]], [[5, 6], [299]])
    for weight, left_out in zip(weights, [[5, 6], [299]], strict=True):
        expected, _ = libsvm_solution(impostors[left_out[0]], np.delete(impostors, left_out, 0), 10)
        assert relative_error(weight, expected) < 0.01


def test_a_speaker_without_impostors_is_refused():
    vectors = np.ones((1, 4), np.float32)
    with pytest.raises(SjfaError, match="no impostors"):
        SvmTrainer(vectors, 1.0).train(vectors, [[0]])


def test_supervector_distance_is_twice_the_bound_on_the_kl_divergence(random):
    ubm, offsets = random_gmm(random, 5, 3), random.normal(size=(2, 5, 3)).astype(np.float32)
    model = Jfa.relevance_map(ubm, 14)
    a, b = Supervectors(model, KernelSettings(unit_length=False))(offsets)
    difference = ubm.shifted(offsets[0]).means - ubm.shifted(offsets[1]).means
    assert np.sum((a - b) ** 2) == pytest.approx(ubm.weights @ (difference**2 / ubm.variances).sum(1), rel=1e-5)
    np.testing.assert_allclose(Supervectors(model, KernelSettings())(offsets)[0], a / np.linalg.norm(a), rtol=1e-5)


@pytest.mark.parametrize(
    ("gaussians", "columns", "count", "models", "top"),
    [
        (1, 1, 1, 1, 10),
        (5, 3, 50, 2, 1),
        (37, 17, 131, 16, 5),
        (20, 7, 40, 64, 3),
        (8, 5, 30, 130, 8),
        (70, 39, 500, 3, 70),
        (130, 4, 77, 2, 33),
        (512, 48, 200, 2, 10),
        (16, 6, 7000, 2, 10),
    ],
)
def test_top_c_ratios_match_float64(random, gaussians, columns, count, models, top):
    ubm = random_gmm(random, gaussians, columns, spread=0.5)
    frames, offsets = draw_frames(random, ubm, count), random.normal(0, 0.3, (models + 2, *ubm.shape))
    rows = random.permutation(models + 2)[:models]
    expected = [plain_ratio(ubm, ubm.shifted(offsets[row]), frames, top) for row in rows]
    np.testing.assert_allclose(likelihood_ratios(Aligner(ubm), frames, offsets, rows, top), expected, atol=1e-4)


def test_ratios_of_a_distant_speaker_and_of_the_ubm_itself(random):
    ubm = random_gmm(random, 12, 20)
    frames, offsets = draw_frames(random, ubm, 60), np.array([np.full(ubm.shape, 20.0), np.zeros(ubm.shape)])
    expected = [plain_ratio(ubm, ubm.shifted(offsets[0]), frames, 4), 0]
    assert likelihood_ratios(Aligner(ubm), frames, offsets, np.arange(2), 4) == pytest.approx(expected, 1e-5, 1e-6)


def test_tied_gaussians_give_the_ratio_of_one(random):
    ubm, offset = Gmm(np.full(40, 1 / 40), np.zeros((40, 3)), np.ones((40, 3))), np.full((1, 40, 3), 0.5)
    frames = draw_frames(random, ubm, 30)
    expected = np.mean(np.sum(0.5 * frames - 0.125, axis=1))
    assert likelihood_ratios(Aligner(ubm), frames, offset, np.arange(1), 5) == pytest.approx([expected], abs=1e-5)


class Recordings:
    """Random vectors that serve as models and as tests, each with its number as an id."""

    def __init__(self, random, count, columns=6):
        self.weights, self.vectors = random.normal(0, (6 / columns) ** 0.5, (2, count, columns)).astype(np.float32)
        self.biases = random.normal(size=count).astype(np.float32)

    def scores(self, ids, pairs, norm="none", members=None, speakers=None, own=(), top=200):
        cohort = None if members is None else Cohort(self._models(members), self.vectors[members], speakers)
        sides = Rows.of(self._models(ids), own), Rows.of(self.vectors[ids], own)
        return score_trials(Normaliser(norm, cohort, top), *sides, pairs)

    def _models(self, ids):
        return Models(self.weights[ids], self.biases[ids])

    def score(self, model, test):
        return self.weights[model].astype(np.float64) @ self.vectors[test] + self.biases[model]


@pytest.mark.parametrize("trials", [1, 500, 9000], ids=["one", "sparse", "dense"])
@pytest.mark.parametrize("columns", [6, 2100])
def test_scores_come_in_the_order_of_the_trials(random, trials, columns):
    data, ids, pairs = (
        Recordings(random, 600, columns),
        np.arange(600),
        random.integers([[300], [600]], size=(2, trials)),
    )
    found = data.scores(ids, pairs)
    np.testing.assert_allclose(found, [data.score(*pair) for pair in pairs.T], atol=1e-5)


@pytest.mark.parametrize("norm", ["z", "t", "zt", "tz"])
@pytest.mark.parametrize("overlap", [False, True], ids=["strangers", "own speaker in the cohort"])
def test_normalisation_matches_a_plain_version(random, norm, overlap):
    data, ids, members = Recordings(random, 312), np.arange(300), np.arange(300, 312)
    speaker_of = np.r_[ids % 10 + (0 if overlap else 6), np.arange(12) // 2]
    own = [[speaker] if speaker < 6 else [] for speaker in speaker_of[ids]]
    pairs = random.integers(300, size=(2, 40))
    found = data.scores(ids, pairs, norm, members, speaker_of[members], own)
    expected = [plain_normalised(norm, data.score, *pair, members, speaker_of.__getitem__) for pair in pairs.T]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("norm", "top"), [("s", 5), ("as", 5), ("as", 290), ("as", 1000)])
def test_symmetric_normalisation_matches_a_plain_version(random, norm, top):
    data, ids, members = Recordings(random, 900), np.arange(300), np.arange(300, 900)
    speaker_of = np.r_[ids % 10, np.arange(600) % 6]
    own = [[speaker] if speaker < 6 else [] for speaker in speaker_of[ids]]
    pairs = random.integers(300, size=(2, 12))
    found = data.scores(ids, pairs, norm, members, speaker_of[members], own, top)
    for score, (model, test) in zip(found, pairs.T, strict=True):
        z = sorted(data.score(model, other) for other in members if speaker_of[other] != speaker_of[model])
        t = sorted(data.score(other, test) for other in members if speaker_of[other] != speaker_of[test])
        sides = [side[-top:] if norm == "as" else side for side in (z, t)]
        expected = np.mean([(data.score(model, test) - np.mean(side)) / np.std(side) for side in sides])
        assert score == pytest.approx(expected, 1e-4, 1e-4)


def test_the_spread_of_the_highest_scores_of_a_matrix():
    spread = CohortStatistics.of(np.array([[5.0, -9, 1, 0], [-2, -8, -20, -30]]), top=2)
    assert (spread.mean.tolist(), spread.deviation.tolist()) == ([3, -5], [2, 3])


@pytest.mark.parametrize("norm", ["z", "t", "s", "as"])
@pytest.mark.parametrize(("members", "message"), [([1], "at least two"), ([1, 1, 1], "all alike")])
def test_a_cohort_without_spread_is_refused(random, norm, members, message):
    data, ids, members = Recordings(random, 2), np.arange(1), np.array(members)
    with pytest.raises(SjfaError, match=message):
        data.scores(ids, np.zeros((2, 1), int), norm, members, np.arange(len(members)))


@pytest.mark.parametrize(("columns", "top", "copies"), [(256, 200, 1), (33, 5, 3), (1, 1001, 1), (64, 1000, 1)])
def test_cosines_against_a_large_cohort_get_the_statistics_of_a_float64_sort(random, columns, top, copies):
    """One speaker has over half of the cohort, which leaves their own rows fewer scores than `top`."""
    members, vectors = (random.normal(0.1, 1, (count, columns)) for count in (2011, 45))
    members, vectors = (
        part / np.linalg.norm(part, axis=1, keepdims=True) for part in (members.repeat(copies, 0), vectors)
    )
    speakers, own = np.maximum(np.arange(len(members)) - 1100, 0), [[0], [], [7, 8]] * 15
    tests = members.astype(np.float32)
    normaliser = Normaliser("as", Cohort(Models.unbiased(tests), tests, speakers), top, ProductScorer(are_cosines=True))
    highest = [
        np.sort((members @ vector)[~np.isin(speakers, its)])[-top:] for vector, its in zip(vectors, own, strict=True)
    ]
    if columns == 1:  # most of the cohort is the very same vector
        with pytest.raises(SjfaError, match="all alike"):
            normaliser.t(vectors.astype(np.float32))
        return
    for found in (
        normaliser.t(vectors.astype(np.float32), own),
        normaliser.z(Models.unbiased(vectors.astype(np.float32)), own),
    ):
        np.testing.assert_allclose(found, [list(map(np.mean, highest)), list(map(np.std, highest))], atol=3e-5)
