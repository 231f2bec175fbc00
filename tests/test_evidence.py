"""The steps from scores to a ratio: the fit to conditions, caution, and the bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sjfa_tools.evaluation.bootstrap import resampled_cllr
from sjfa_tools.evaluation.llr import cllr
from sjfa_tools.scoring.bounds import empirical_bounds
from sjfa_tools.scoring.evidence import DECLINED
from sjfa_tools.scoring.evidence_training import Development, train_llr_function
from sjfa_tools.sound.quality import PROFILE_SIZE


def normal_llrs(seed, targets, nontargets, mean, spread=1.0):
    random, deviation = np.random.default_rng(seed), spread * np.sqrt(2 * mean)
    return random.normal(mean, deviation, targets), random.normal(-mean, deviation, nontargets)


@pytest.mark.parametrize(
    ("case", "bounds", "cost"),
    [
        ((0, 300, 5000, 4), (-1.71, 2.92), 0.2857337),
        ((1, 40, 400, 12), (-1.59, 2.54), 0.0422042),
        ((2, 1000, 1000, 1), (-1.59, 1.41), 0.6831455),
        ((3, 500, 3000, 5, 1.8), (-0.86, 0.77), 0.9455857),
        ((4, 10, 10, 0.2), (-0.0, 0.03), 1.0193423),
    ],
)
def test_bounds_and_cllr_are_those_of_the_lir_package(case, bounds, cost):
    """The figures are from lir 1.8.0's elub and cllr, in powers of ten."""
    classes = normal_llrs(*case)
    np.testing.assert_allclose(np.divide(empirical_bounds(*classes), np.log(10)), bounds, atol=1e-9)
    assert cllr(*classes) == pytest.approx(cost, abs=1e-6)


@given(st.integers(0, 99), st.integers(1, 300), st.integers(1, 300), st.floats(0.1, 30))
def test_bounds_hold_no_more_than_the_trials_can_show(seed, targets, nontargets, mean):
    lower, upper = empirical_bounds(*normal_llrs(seed, targets, nontargets, mean))
    assert -np.log(targets + 1) - 0.03 <= lower <= 0 <= upper <= np.log(nontargets + 1) + 0.03


def test_the_interval_of_cllr_is_wide_when_one_speaker_has_the_errors(random):
    speakers = random.integers(10, size=(2, 4000))
    labels = speakers[0] == speakers[1]
    llrs = np.where(labels & (speakers[0] > 0), 5.0, -5.0)
    draws = resampled_cllr(llrs, labels, speakers)
    assert draws.mean() == pytest.approx(cllr(llrs[labels], llrs[~labels]), rel=0.15)
    assert np.mean(draws < 0.02) == pytest.approx(0.9**10, abs=0.05)  # the draws without that speaker


def qualities(random, noise, seconds=15.0, shift=0.0):
    profiles = random.normal(shift, 1, (len(noise), PROFILE_SIZE)) + 3 * np.sign(noise)[:, None]
    means = np.column_stack([np.ones(len(noise)), noise, np.zeros((len(noise), 4)), profiles])
    return np.column_stack([np.tile([seconds, 0, 1], (len(noise), 1)), seconds * means])


@pytest.fixture(scope="module")
def planted():
    """Scores of unit variance: targets lie at 4 and the others at 0. If both sides are noisy, they lie at 5 and 3."""
    random = np.random.default_rng(0)
    speakers, versions = np.repeat(np.arange(40), 16), np.tile([0, 2], 320)
    pairs = np.array(np.triu_indices(len(speakers), 1))
    same, noisy = np.equal(*speakers[pairs]), versions[pairs].all(axis=0)
    scores = random.normal(np.where(noisy, 3 + 2 * same, 4 * same))
    dev = Development(qualities(random, 0.35 * versions), versions, speakers, 0 * speakers, pairs, scores[None])
    return train_llr_function(dev, np.ones(1))


@pytest.mark.parametrize(("noise", "slope", "middle"), [((0, 0), 4, 2), ((0, 0.7), 4, 2), ((0.7, 0.7), 2, 4)])
def test_the_fit_recovers_the_planted_ratios(planted, random, noise, slope, middle):
    scores, sides = middle + np.linspace(-1, 1, 5), planted[0].sides(qualities(random, np.array(noise)))
    np.testing.assert_allclose(
        planted[0].fitted(scores[None], sides[:1], sides[1:]), slope * (scores - middle), rtol=0.1, atol=0.3
    )


def test_the_validation_is_held_to_the_bounds(planted):
    function, targets, nontargets = planted
    assert (nontargets.min(), targets.max()) == function.bounds
    assert function.reach == pytest.approx(4 * 3, rel=0.15)
    assert cllr(targets, nontargets) == pytest.approx(cllr(*normal_llrs(0, 10**5, 10**5, 8)), abs=0.02)


def test_evidence_shrinks_with_the_distance_from_the_calibration(planted, random):
    function, found = planted[0], []
    for shift in 0, -0.6, -3:
        sides = function.sides(qualities(random, np.zeros(400), shift=shift))
        llrs = function(np.full((1, 200), 3.5), sides[:200], sides[200:])
        np.testing.assert_array_equal(llrs, function(np.full((1, 200), 3.5), sides[200:], sides[:200]))
        found.append((np.median(llrs), np.mean(sides[:, -1] >= DECLINED)))
    assert found[0] == (pytest.approx(6, abs=0.5), 0)
    assert 0 < found[1][0] < 2
    assert found[2][1] == 1
