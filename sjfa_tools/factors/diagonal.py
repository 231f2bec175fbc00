"""The term Dz of equation 1: an independent offset for every mean."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.factors.em import Sums
from sjfa_tools.gmm.mixture import Statistics

_MIN_VARIANCE = 1e-8


@dataclass(frozen=True)
class Diagonal:
    """Prior variances (G, D), in float32: the squares of D's diagonal. (G, 1) gives all columns the same."""

    variances: np.ndarray

    @classmethod
    def of_relevance(cls, gaussians: int, relevance: float) -> Diagonal:
        """The prior whose posterior mean is relevance MAP."""
        return cls(np.full((gaussians, 1), 1 / relevance, np.float32))

    def shrinkage(self, n: np.ndarray) -> np.ndarray:
        evidence = n * self.variances.mean(axis=1)
        return evidence / (1 + evidence)

    def estimate(self, statistics: Statistics) -> np.ndarray:
        """Posterior means of the offsets (B, G, D): equations 7 to 9 for z, times D."""
        return statistics.f * (self.variances / (1 + statistics.n[..., None] * self.variances))

    def expect(self, statistics: Statistics) -> Sums:
        objective, (correlations, weighted_moments, moments) = 0.0, np.zeros((3, *statistics.f.shape[1:]))
        deviations = np.sqrt(self.variances)
        for n, f in zip(statistics.n[..., None], statistics.f, strict=True):
            precisions = 1 + n * self.variances
            z = deviations * f / precisions
            objective += np.sum(deviations * f * z - np.log(precisions), dtype=np.float64) / 2
            second_moments = 1 / precisions + z * z
            correlations += f * z
            weighted_moments += n * second_moments
            moments += second_moments
        return Sums(len(statistics.n), objective, correlations, weighted_moments, moments)

    def maximised(self, sums: Sums, minimum_divergence: bool) -> Diagonal:
        """Equation 10 for D. A Gaussian that saw no frames keeps its prior."""
        seen = sums.weighted_moments > 0
        variances = np.where(seen, (sums.correlations / np.where(seen, sums.weighted_moments, 1)) ** 2, self.variances)
        if minimum_divergence:
            variances *= sums.moments / sums.rows
        return Diagonal(np.maximum(variances, _MIN_VARIANCE).astype(np.float32))
