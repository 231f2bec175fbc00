"""Cllr, minimum Cllr and actual DCF, and how eval shows them."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import sjfa, write_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri

from sjfa_tools.evaluation.llr import actual_dcf, bayes_costs, cllr, min_cllr
from sjfa_tools.evaluation.rates import Costs, Roc

tied_scores = st.lists(st.integers(-6, 6), min_size=1, max_size=40).map(lambda values: np.array(values, float))
NORMAL = ndtri((np.arange(20000) + 0.5) / 20000)


@pytest.mark.parametrize("distance", [0.5, 2, 4])
def test_true_ratios_of_gaussian_scores(distance):
    mean = distance**2 / 2
    targets, nontargets = mean + distance * NORMAL, -mean + distance * NORMAL
    bits = quad(lambda z: np.log2(1 + np.exp(-mean - distance * z)) * np.exp(-(z**2) / 2), -10, 10)[0]
    assert cllr(targets, nontargets) == pytest.approx(bits / np.sqrt(2 * np.pi), abs=1e-4)
    assert min_cllr(Roc.of(5 * targets + 3, 5 * nontargets + 3)) == pytest.approx(bits / np.sqrt(2 * np.pi), abs=1e-3)
    misses, false_alarms = ndtr((np.log(9.9) - mean) / distance), ndtr((-mean - np.log(9.9)) / distance)
    assert actual_dcf(targets, nontargets, Costs()) == pytest.approx(0.1 * misses + 0.99 * false_alarms, abs=1e-4)


@given(tied_scores, tied_scores, st.integers(0, 6))
def test_minimum_cllr_is_that_of_isotonic_regression(targets, nontargets, lead):
    targets = targets + lead
    values = np.unique([*targets, *nontargets])
    ours, theirs = ((scores == values[:, None]).mean(1) for scores in (targets, nontargets))
    posteriors = isotonic_regression(ours / (ours + theirs), weights=ours + theirs).x
    costs = (
        -np.log2(posteriors[values.searchsorted(targets)]),
        -np.log2(1 - posteriors[values.searchsorted(nontargets)]),
    )
    assert min_cllr(Roc.of(targets, nontargets)) == pytest.approx((costs[0].mean() + costs[1].mean()) / 2, abs=1e-9)


@given(tied_scores, tied_scores, st.floats(0.01, 0.99))
def test_the_calibration_plot_has_the_normalised_costs(targets, nontargets, prior):
    costs = Costs(c_miss=1, p_target=prior)
    found = np.ravel(bayes_costs(targets, nontargets, np.log([(1 - prior) / prior]))) * min(prior, 1 - prior)
    assert found == pytest.approx(
        [actual_dcf(targets, nontargets, costs), Roc.of(targets, nontargets).dcf(costs).min()]
    )


def test_limits():
    assert cllr(np.zeros(3), np.zeros(5)) == pytest.approx(1)
    assert min_cllr(Roc.of(np.zeros(3), np.zeros(5))) == 1
    assert cllr(np.array([1e4]), np.array([-1e4])) == min_cllr(Roc.of(np.ones(1), np.zeros(1))) == 0
    assert cllr(np.array([-1e4]), np.array([1e4])) == pytest.approx(1e4 / np.log(2))


def test_json_has_the_measures_and_a_tie_with_the_threshold_is_accepted(empty):
    write_rows("key", [("m", "a", "target"), ("m", "b", "target"), ("m", "c", "nontarget")])
    write_rows("llr.txt", [("m", "a", 0), ("m", "b", np.log(1 / 3)), ("m", "c", np.log(1 / 7))])
    result = json.loads(sjfa("eval key llr.txt --json --c-miss 1 --p-target 0.5").stdout)
    found = [result[name] for name in ("act_dcf", "act_dcf_norm", "cllr", "min_cllr")]
    assert found == pytest.approx([0.25, 0.5, (1.5 + np.log2(8 / 7)) / 2, 0])


def test_the_table_has_no_actual_costs_for_scores_not_known_to_be_calibrated(work):
    key = "corpus/dev/trials"
    sjfa(f"train-calibration {key} scores.txt cal")
    sjfa("calibrate cal scores.txt llr.txt")
    Path("foreign.txt").write_text(Path("scores.txt").read_text())
    alone = sjfa(f"eval {key} scores.txt").stdout
    assert ("actual" in alone, alone.count("Cllr")) == (False, 1)
    line = f"eval {key} scores.txt llr.txt foreign.txt"
    raw, fitted, copy = map(json.loads, sjfa(f"{line} --json").stdout.splitlines())
    assert [each["calibrated"] for each in (raw, fitted, copy)] == [False, True, None]
    assert raw["cllr"] is raw["act_dcf"] is None
    assert copy["cllr"] > fitted["cllr"] >= raw["min_cllr"]
    cells = [[f"{each['act_dcf']:.4f}", f"{each['cllr']:.3f}"] for each in (fitted, copy)]
    for option, last in ("", ["raw", "raw"]), ("--calibrated", cells[1]):
        shown = [row.split()[4:6] for row in sjfa(f"{line} {option}").stdout.splitlines()[1:-1]]
        assert shown == [["raw", "raw"], cells[0], last]
