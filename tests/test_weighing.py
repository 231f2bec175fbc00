"""The weights of progressive adaptation, against a loop over trials and on planted lists."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit, logit

from sjfa_tools.scoring.progressive import agreement
from sjfa_tools.scoring.target_share import TALLY_SIZE, running_log_odds
from sjfa_tools.scoring.weighing import WINDOW, Past, WeighingSettings, weigh

GRID = np.linspace(-9, 3, TALLY_SIZE)


def calibrated(random, labels):
    """Gaussian scores with a variance of twice their mean are their own log-likelihood ratios."""
    return random.normal(np.where(labels, 8, -8), 4)


def weighed(pairs, llrs, table=None, protocol="shared"):
    """`table` has the log ratio of any two items."""
    compare = None if table is None else lambda items: table[*items]
    pairs = np.array(pairs)
    return weigh(
        pairs, np.array(llrs, float), WeighingSettings(protocol=protocol), Past.blank(pairs[0].max() + 1), compare
    )


def plain_weights(pairs, llrs, table, protocol):
    """After each trial, the weight of each trial so far."""
    tallies, candidates, best = defaultdict(lambda: -(((GRID - logit(0.03)) / 1.5) ** 2) / 2), defaultdict(list), {}
    weights = np.zeros(len(llrs))
    for trial, (model, test) in enumerate(pairs.T.tolist()):
        owner = model if protocol == "independent" else None
        tallies[owner] += np.log(expit(GRID) * np.exp(llrs[trial] - 1) + expit(-GRID))
        if llrs[trial] >= -1:
            odds = np.average(GRID, weights=np.exp(tallies[owner] - tallies[owner].max()))
            best[test] = max(best.get(test, (-np.inf, 0)), (llrs[trial], model))
            candidates[model].append(trial)
            own = {earlier: llrs[earlier] for earlier in candidates[model][-WINDOW:]}
            for earlier in own if protocol == "shared" else ():
                claim, rival = best[pairs[1, earlier]]
                own[earlier] -= np.log1p(np.exp(claim) / 9 * expit(-table[~model, ~rival] - 2)) * (rival != model)
            for one, llr in own.items():
                others = [other for other in own if other != one]
                votes = [min(table[*pairs[1, sorted([one, other])]], own[other] + 3) for other in others]
                log_odds = (
                    np.average([llr, *votes], weights=[1, *(expit(own[other] + odds) for other in others)]) + odds
                )
                rarest = logit(1 / 50 if protocol == "shared" else 1 / 400)
                weights[one] = expit(log_odds) * (log_odds + odds >= -5 and odds >= rarest)
        yield weights.copy()


@pytest.mark.parametrize("protocol", ["shared", "independent"])
@pytest.mark.parametrize("seed", range(4))
def test_the_lessons_add_up_to_the_weights_of_a_loop_over_the_trials(protocol, seed):
    random = np.random.default_rng(seed)
    pairs = random.permutation(np.indices((5, 40)).reshape(2, -1), axis=1)
    llrs, table = calibrated(random, random.random(200) < 0.4), random.normal(2, 5, (45, 45))
    found, held = weighed(pairs, llrs, table, protocol), np.zeros((5, 40))
    for trial, expected in enumerate(plain_weights(pairs, llrs, table, protocol)):
        now = found.lessons.trials == trial
        held[pairs[0, trial], found.lessons.items[now]] += found.lessons.changes[now]
        np.testing.assert_allclose(held[*pairs], expected, atol=1e-9)
    np.testing.assert_allclose(found.weights, expected, atol=1e-9)
    assert (found.lessons.changes < -0.1).any()


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5])
def test_a_planted_share_of_targets_is_found(random, share):
    llrs = calibrated(random, random.random(20_000) < share)
    (found,) = running_log_odds(llrs, np.zeros(20_000, int), np.zeros((1, TALLY_SIZE)), 0.03, np.array([19_999]))
    assert found == pytest.approx(logit(share), abs=0.5)


def test_nothing_is_learned_once_targets_have_proved_absent(random):
    llrs = np.append(calibrated(random, np.zeros(5000, bool)), 12)
    pairs = [np.arange(5001) // 100, np.arange(5001)]
    assert not weighed(pairs, llrs).weights[2000:].any()
    assert weighed(pairs, llrs, protocol="paper").weights[-1] > 0.99


@pytest.mark.parametrize(("share", "learns"), [(0.01, False), (0.04, True)])
def test_even_a_sure_test_teaches_nothing_where_targets_are_as_rare_as_nists(random, share, learns):
    llrs = np.append(calibrated(random, random.random(5000) < share), 12)
    assert (weighed([np.arange(5001) // 100, np.arange(5001)], llrs).weights[-1] > 0.99) == learns


def test_one_score_weighs_more_where_targets_are_common(random):
    def weight(share):
        llrs = np.append(calibrated(random, random.random(3000) < share), 3)
        return weighed([np.zeros(3001, int), np.arange(3001)], llrs).weights[-1]

    assert weight(0.01) == 0 < 0.5 < weight(0.1) < weight(0.5)


@pytest.mark.parametrize(("likeness", "least", "most"), [(12, 0.9, 1), (-8, 0, 0.05)])
def test_a_doubtful_test_follows_its_likeness_to_a_sure_one_that_comes_later(likeness, least, most):
    assert 0.1 < weighed([[0], [0]], [3], np.zeros((3, 3))).weights[0] < 0.6
    assert least <= weighed([[0, 0], [0, 1]], [3, 12], np.full((3, 3), likeness)).weights[0] <= most


def test_a_test_that_another_speakers_model_explains_better_is_not_learned():
    def weight(between_models, protocol="shared"):
        return weighed([[1, 0], [0, 0]], [15, 6], np.full((3, 3), between_models), protocol).weights[1]

    assert weight(-8) == 0
    assert min(weight(20), weight(-8, "independent")) > 0.9


@pytest.mark.parametrize("recordings", [2, 5, 20])
def test_the_correction_undoes_most_of_what_planted_targets_gain(random, recordings):
    vectors = random.normal(0, 0.4, 40_000) + random.normal(size=(recordings + 20, 40_000))
    initial, current, tests = vectors[0], vectors[:recordings].mean(axis=0), vectors[recordings:]
    before, after = (np.mean(tests @ model) / np.linalg.norm(model) for model in (initial, current))
    assert after > 1.25 * before
    assert after * agreement(initial, current) == pytest.approx(before * (after / before) ** 0.2, rel=0.05)
