"""WMAP against equation 1, and train-wmap against planted mixtures."""

import json

import numpy as np
import pytest
from conftest import converted, file_states, refused, sjfa, write_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.scoring.wmap import Wmap

# A mixture is rows of weight, mean and deviation.
TARGETS, IMPOSTORS = [(0.4, 3, 1.2), (0.6, 8, 1.5)], [(0.7, -1.5, 0.6), (0.3, 1, 0.8)]


def wmap_of(targets, impostors, prior):
    def mixture(rows):
        weights, means, deviations = np.transpose(rows).astype(float)
        return Gmm(weights / weights.sum(), means[:, None], deviations[:, None] ** 2)

    return Wmap(mixture(targets), mixture(impostors), prior)


def equation_1(targets, impostors, prior, scores):
    target, impostor = (sum(w * norm.pdf(scores, m, d) for w, m, d in rows) for rows in (targets, impostors))
    return prior * target / (prior * target + (1 - prior) * impostor)


def write_scores(targets, impostors):
    scores = [*targets, *impostors]
    write_rows("key", [("m", i, "target" if i < len(targets) else "nontarget") for i in range(len(scores))])
    write_rows("scores.txt", [("m", i, score) for i, score in enumerate(scores)][::-1])


def draw(random, rows, count):
    weights, means, deviations = np.transpose(rows)
    chosen = random.choice(len(rows), count, p=weights)
    return random.normal(means[chosen], deviations[chosen])


def facts(path):
    return json.loads(sjfa("info --json", path).stdout)


@pytest.mark.parametrize("prior", [0.001, 0.1, 0.9])
@pytest.mark.parametrize(
    ("targets", "impostors"),
    [([(1, 4, 1)], [(1, 0, 1)]), ([(1, 4, 1.6)], [(1, 0, 1)]), ([(1, 4, 0.7)], [(1, 0, 1)]), (TARGETS, IMPOSTORS)],
    ids=["equal", "wide targets", "wide impostors", "mixtures"],
)
def test_wmap_is_equation_1_between_the_class_means(targets, impostors, prior):
    scores = np.linspace(*(sum(w * m for w, m, _ in rows) for rows in (impostors, targets)), 97)
    found = wmap_of(targets, impostors, prior)(scores)
    np.testing.assert_allclose(found, equation_1(targets, impostors, prior, scores), rtol=1e-3)


components = st.lists(st.tuples(st.floats(0.01, 1), st.floats(-4, 4), st.floats(0.05, 6)), min_size=1, max_size=3)


@given(components, components, st.floats(0.1, 20), st.floats(1e-6, 1 - 1e-6))
def test_weights_rise_from_0_to_1_whatever_the_mixtures(targets, impostors, gap, prior):
    def mean(rows):
        return np.average([m for _, m, _ in rows], weights=[w for w, _, _ in rows])

    targets = [(w, m - mean(targets) + mean(impostors) + gap, d) for w, m, d in targets]
    tail = np.geomspace(80, 1e30, 300)
    weights = wmap_of(targets, impostors, prior)(np.r_[-tail[::-1], np.linspace(-79, 79, 5001), tail])
    assert np.diff(weights).min() >= 0
    assert (weights[0], weights[-1]) == (0, 1)


def test_a_very_low_score_gets_no_weight_where_equation_1_would_give_it_all():
    classes, low = ([(1, 4, 2.5)], [(1, 0, 1)], 0.1), np.array([-10.0])
    assert equation_1(*classes, low) > 0.99
    assert wmap_of(*classes)(low) < 0.01


def test_training_recovers_planted_mixtures_and_info_shows_them(empty, random):
    write_scores(draw(random, TARGETS, 4000), draw(random, IMPOSTORS, 6000))
    assert "--trust-wmap" in sjfa("train-wmap key scores.txt wmap").stderr
    shown, arrays = facts("wmap"), converted("wmap")
    for name, planted in ("target", TARGETS), ("impostor", IMPOSTORS):
        found = np.transpose([shown[f"{name}_mixture"][part] for part in ("weights", "means", "deviations")])
        assert (np.abs(found[np.argsort(found[:, 1])] - planted) < [0.03, 0.15, 0.1]).all()
        np.testing.assert_allclose(arrays[f"{name}_means"].ravel(), found[:, 1])
    assert (shown["kind"], shown["prior"]) == ("wmap", 0.1)
    np.testing.assert_allclose(shown["weights"], equation_1(TARGETS, IMPOSTORS, 0.1, shown["scores"]), atol=0.04)
    assert "target mixture" in sjfa("info wmap").stdout


def test_few_scores_get_one_gaussian_and_the_prior_is_the_one_asked_for(empty, random):
    targets, impostors = random.normal(3, 1, 25), random.normal(0, 1, 39)
    write_scores(targets, impostors)
    sjfa("train-wmap key scores.txt wmap --prior 0.4")
    shown, classes = facts("wmap"), [[(1, each.mean(), each.std())] for each in (targets, impostors)]
    np.testing.assert_allclose(shown["weights"], equation_1(*classes, 0.4, shown["scores"]), atol=1e-3)


def test_a_rerun_trains_only_after_a_change(empty, random):
    targets, impostors = random.normal([[3], [0]], 1, (2, 10))
    write_scores(targets, impostors)
    sjfa("train-wmap key scores.txt wmap")
    before, first = file_states("wmap"), facts("wmap")
    sjfa("train-wmap key scores.txt wmap")
    assert file_states("wmap") == before
    write_scores(targets + 1, impostors)
    sjfa("train-wmap key scores.txt wmap")
    assert facts("wmap")["target_mixture"]["means"] == pytest.approx([first["target_mixture"]["means"][0] + 1])


@pytest.mark.parametrize(
    ("targets", "impostors", "message"),
    [(range(5, 9), range(9), "has 4 targets and 9 non-targets"), (range(9), range(5, 14), "check the labels")],
)
def test_scores_that_cannot_give_a_wmap_are_refused(empty, targets, impostors, message):
    write_scores(targets, impostors)
    assert message in refused("train-wmap key scores.txt wmap")


@pytest.mark.parametrize("name", ["key", "scores.txt"])
def test_an_input_is_not_overwritten(empty, name):
    write_scores(range(5, 14), range(9))
    assert name in refused("train-wmap key scores.txt", name)
