"""Error rates of a detector. A score at or above the threshold is accepted, so tied scores move together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class Costs(Settings):
    c_miss: float = setting(10.0, "Cost of a miss, which is rejecting the true speaker.", low=1e-9)
    c_fa: float = setting(1.0, "Cost of a false alarm, which is accepting another speaker.", low=1e-9)
    p_target: float = setting(0.01, "Prior probability of a target.", low=1e-9, high=1 - 1e-6)

    @property
    def weights(self) -> tuple[float, float]:
        """What the DCF multiplies the miss and false-alarm rates by."""
        return self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)


@dataclass(frozen=True)
class Roc:
    """Miss and false-alarm rates as the threshold rises from accepting all to rejecting all, at the curve's corners."""

    misses: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, targets: np.ndarray, nontargets: np.ndarray) -> Roc:
        return Ranking(targets, nontargets).plain_roc()

    @cached_property
    def hull(self) -> Roc:
        """The convex hull: the rates that choosing at random between two thresholds can reach."""
        points = np.array([self.misses, self.false_alarms])
        points = points[:, np.diff(points, prepend=-1).any(axis=0)]
        while True:
            misses, false_alarms = np.diff(points)
            turns = misses[:-1] * false_alarms[1:] > false_alarms[:-1] * misses[1:]
            if turns.all():
                return Roc(*points)
            points = points[:, np.concatenate([[True], turns, [True]])]

    def eer(self) -> float:
        """The equal error rate on the convex hull."""
        return float(np.interp(0, self.hull.misses - self.hull.false_alarms, self.hull.misses))

    def dcf(self, costs: Costs) -> np.ndarray:
        """The detection cost at each corner, not normalised."""
        return costs.weights[0] * self.misses + costs.weights[1] * self.false_alarms


class Ranking:
    """Scores sorted once, for curves under any weights of the trials."""

    def __init__(self, targets: np.ndarray, nontargets: np.ndarray) -> None:
        if not len(targets) or not len(nontargets):
            raise SjfaError(f"error rates need both classes: {len(targets)} targets, {len(nontargets)} non-targets")
        if np.isnan(targets).any() or np.isnan(nontargets).any():
            raise SjfaError("a score is NaN")
        thresholds, self._scores, self._rejected = np.unique(targets), (targets, nontargets), []
        for scores in map(np.sort, self._scores):
            at, above = scores.searchsorted(thresholds), scores.searchsorted(thresholds, "right")
            self._rejected.append(np.concatenate([[0], np.column_stack([at, above]).ravel(), [len(scores)]]))

    def plain_roc(self) -> Roc:
        """With all trials weighted alike."""
        return _roc(*self._rejected)

    def best_threshold(self, costs: Costs) -> float:
        """The highest threshold of minimum DCF: a target's score, or just above all scores."""
        corner, thresholds = int(np.argmin(self.plain_roc().dcf(costs))), np.unique(self._scores[0])
        if (index := corner // 2) < len(thresholds):
            return float(thresholds[index])
        return float(np.nextafter(max(scores.max() for scores in self._scores), np.inf))

    def roc(self, target_weights: np.ndarray, nontarget_weights: np.ndarray) -> Roc:
        classes = zip(self._orders, self._rejected, [target_weights, nontarget_weights], strict=True)
        return _roc(*(np.concatenate([[0], np.cumsum(weights[order])])[at] for order, at, weights in classes))

    @cached_property
    def _orders(self) -> list[np.ndarray]:
        return [np.argsort(scores) for scores in self._scores]


def _roc(misses: np.ndarray, rejections: np.ndarray) -> Roc:
    return Roc(misses / misses[-1], 1 - rejections / rejections[-1])
