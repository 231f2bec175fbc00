"""WMAP: the probability that a score is a target's (equation 1 of McLaren et al.)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.scoring.target_share import log_odds, probability

_KNOTS = 4001
_REACH = 8  # deviations beyond the outermost Gaussians that the knots cover
_MIN_SLOPE = 0.1  # as a share of the slope that two equally wide Gaussians would give


@dataclass(frozen=True)
class Wmap:
    """Mixtures over one column for the scores of each class, and the prior probability of a target."""

    targets: Gmm
    impostors: Gmm
    prior: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Posteriors, which never fall as the score rises."""
        return probability(self.llrs(scores) + log_odds(self.prior))

    def llrs(self, scores: np.ndarray) -> np.ndarray:
        knots, ratios, least_slope = self._curve
        return np.interp(scores, knots, ratios) + least_slope * (scores - np.clip(scores, knots[0], knots[-1]))

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Scores, their log-likelihood ratios, and the least slope.

        A ratio of mixtures turns back where the wider class takes over. So the curve is followed outwards from midway
        between the classes, and is never allowed to be flatter than the least slope.
        """
        (target, target_variance), (impostor, impostor_variance) = self.targets.merged(), self.impostors.merged()
        least_slope = float(_MIN_SLOPE * 2 * (target - impostor)[0] / (target_variance + impostor_variance)[0])
        middle, classes = (target + impostor)[0] / 2, (self.targets, self.impostors)
        reach = max(float((np.abs(gmm.means - middle) + _REACH * gmm.deviations).max()) for gmm in classes)
        knots = middle + np.linspace(-reach, reach, _KNOTS)
        ratios = _log_density(self.targets, knots) - _log_density(self.impostors, knots)
        rising = np.concatenate([[0], np.cumsum(np.maximum(np.diff(ratios), least_slope * np.diff(knots)))])
        return knots, rising + (ratios - rising)[_KNOTS // 2], least_slope


def _log_density(gmm: Gmm, scores: np.ndarray) -> np.ndarray:
    squares = (scores - gmm.means) ** 2 / gmm.variances
    return np.logaddexp.reduce(np.log(gmm.weights)[:, None] - (np.log(2 * np.pi * gmm.variances) + squares) / 2)
