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
        if not len(targets) or not len(nontargets):
            raise SjfaError(f"error rates need both classes: {len(targets)} targets, {len(nontargets)} non-targets")
        targets, nontargets = np.sort(targets), np.sort(nontargets)
        if np.isnan(targets[-1]) or np.isnan(nontargets[-1]):
            raise SjfaError("a score is NaN")
        thresholds = np.unique(targets)

        def share_rejected(scores: np.ndarray) -> np.ndarray:
            at_and_above = np.column_stack([scores.searchsorted(thresholds), scores.searchsorted(thresholds, "right")])
            return np.concatenate([[0], at_and_above.ravel() / len(scores), [1]])

        return cls(share_rejected(targets), 1 - share_rejected(nontargets))

    @cached_property
    def hull(self) -> "Roc":
        """The convex hull: the rates that choosing at random between two thresholds can reach."""
        corners: list[tuple[float, float]] = []
        for miss, false_alarm in zip(self.misses.tolist(), self.false_alarms.tolist(), strict=True):
            while len(corners) > 1:
                (miss_a, alarm_a), (miss_b, alarm_b) = corners[-2:]
                if (miss_b - miss_a) * (false_alarm - alarm_a) > (alarm_b - alarm_a) * (miss - miss_a):
                    break
                corners.pop()
            corners.append((miss, false_alarm))
        return Roc(*np.array(corners).T)

    def eer(self) -> float:
        """The equal error rate on the convex hull."""
        return float(np.interp(0, self.hull.misses - self.hull.false_alarms, self.hull.misses))

    def dcf(self, costs: Costs) -> np.ndarray:
        """The detection cost at each corner, not normalised."""
        return costs.weights[0] * self.misses + costs.weights[1] * self.false_alarms
