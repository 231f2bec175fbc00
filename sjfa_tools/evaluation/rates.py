"""Error rates of a detector. A score at or above the threshold is accepted, so tied scores move together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class Costs(Settings):
    c_miss: float = setting(10.0, "Cost of a miss.", low=1e-9)
    c_fa: float = setting(1.0, "Cost of a false alarm.", low=1e-9)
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
    def of(cls, targets: np.ndarray, nontargets: np.ndarray) -> "Roc":
        return Ranking(targets, nontargets).roc(np.ones(len(targets)), np.ones(len(nontargets)))

    @cached_property
    def hull(self) -> "Roc":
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
        thresholds, self._classes = np.unique(targets), []
        for scores in targets, nontargets:
            order = np.argsort(scores)
            at, above = scores[order].searchsorted(thresholds), scores[order].searchsorted(thresholds, "right")
            self._classes.append((order, np.concatenate([[0], np.column_stack([at, above]).ravel(), [len(scores)]])))

    def roc(self, target_weights: np.ndarray, nontarget_weights: np.ndarray) -> Roc:
        misses, rejections = (
            np.concatenate([[0], np.cumsum(weights[order])])[rejected]
            for (order, rejected), weights in zip(self._classes, [target_weights, nontarget_weights], strict=True)
        )
        return Roc(misses / misses[-1], 1 - rejections / rejections[-1])
