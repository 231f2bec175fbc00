"""The empirical lower and upper bounds of likelihood ratios (ELUB; Vergeer and others, 2016)."""

import numpy as np

_STEP = np.log(10) / 100


def empirical_bounds(targets: np.ndarray, nontargets: np.ndarray) -> tuple[float, float]:
    """The range of thresholds around 0 at which deciding by these natural-log ratios costs no more than ignoring them.

    Each class is given one further trial, which misleads at every threshold.
    """
    lowest = max(min(targets.min(), nontargets.min()), -np.log(len(targets) + 1))
    highest = min(max(targets.max(), nontargets.max()), np.log(len(nontargets) + 1))
    thresholds = _STEP * np.arange(min(lowest // _STEP, 0), max(highest // _STEP + 1, 0) + 1)
    misses, rejections = (np.sort(llrs).searchsorted(thresholds, "right") for llrs in (targets, nontargets))
    costs = (misses + 1) / (len(targets) + 1) + np.exp(thresholds) * (1 - rejections / (len(nontargets) + 1))
    useless = thresholds[costs > np.exp(np.minimum(thresholds, 0))]
    lower = np.max(useless[useless <= 0] + _STEP, initial=thresholds[0])
    upper = np.min(useless[useless >= 0] - _STEP, initial=thresholds[-1])
    return min(float(lower), 0.0), max(float(upper), 0.0)
