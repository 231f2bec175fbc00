"""How good scores are as natural-log likelihood ratios: Cllr, and the cost of Bayes decisions."""

import numpy as np

from sjfa_tools.evaluation.rates import Costs, Roc


def cllr(targets: np.ndarray, nontargets: np.ndarray) -> float:
    """The mean of the two classes' logarithmic costs, in bits. Ratios that are all 1 cost 1."""
    costs = (np.logaddexp(0, errors) / (2 * len(errors)) for errors in (-targets, nontargets))
    return float(sum(cost.sum() for cost in costs) / np.log(2))


def min_cllr(roc: Roc) -> float:
    """Cllr after the best rising map of the scores, which gives each edge of the hull its slope as the ratio."""
    shares = np.abs(np.diff([roc.hull.misses, roc.hull.false_alarms]))
    shares = shares[:, shares.all(axis=0)]  # an edge of one class costs nothing
    return float(np.sum(shares * np.log2(shares.sum(axis=0) / shares)) / 2)


def bayes_threshold(costs: Costs) -> float:
    """The log-likelihood ratio from which accepting costs no more than rejecting."""
    return float(np.log(costs.weights[1] / costs.weights[0]))


def actual_dcf(targets: np.ndarray, nontargets: np.ndarray, costs: Costs) -> float:
    """The detection cost at the Bayes threshold, not normalised."""
    threshold = bayes_threshold(costs)
    return float(np.dot(costs.weights, [np.mean(targets < threshold), np.mean(nontargets >= threshold)]))


def rates_at(targets: np.ndarray, nontargets: np.ndarray, thresholds: np.ndarray) -> Roc:
    misses, rejections = (np.sort(scores).searchsorted(thresholds) / len(scores) for scores in (targets, nontargets))
    return Roc(misses, 1 - rejections)


def bayes_costs(targets: np.ndarray, nontargets: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Actual and minimum normalised DCF (thresholds,) under the costs that have each of these Bayes thresholds."""
    miss, false_alarm = np.exp(np.maximum(-thresholds, 0)), np.exp(np.maximum(thresholds, 0))
    actual, hull = rates_at(targets, nontargets, thresholds), Roc.of(targets, nontargets).hull
    least = (np.outer(hull.misses, miss) + np.outer(hull.false_alarms, false_alarm)).min(axis=0)
    return miss * actual.misses + false_alarm * actual.false_alarms, least
