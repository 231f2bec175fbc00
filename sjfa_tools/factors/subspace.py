"""The low-rank term of equation 1, V or U alike: posteriors of its factors, and its EM steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.factors import symmetric
from sjfa_tools.factors.em import Sums
from sjfa_tools.factors.precisions import Precisions, SharedBasisPrecisions
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import blocks

_INITIAL_DEVIATION = 0.1  # of the offsets that random loadings give
_GAUSSIANS_AT_ONCE = 64
_RIDGE = 1e-5  # covers float32 rounding in the M step


@dataclass(frozen=True)
class Subspace:
    """Offsets are `loadings` (G, D, R), in float32, times standard normal factors. The rank may be 0."""

    loadings: np.ndarray

    @classmethod
    def random(cls, shape: tuple[int, int], rank: int, random: np.random.Generator) -> Subspace:
        return cls(random.standard_normal((*shape, rank), np.float32) * (_INITIAL_DEVIATION / max(rank, 1) ** 0.5))

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> Subspace:
        return cls(np.zeros((*shape, 0), np.float32))

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @property
    def _matrix(self) -> np.ndarray:
        return self.loadings.reshape(self.loadings.shape[0] * self.loadings.shape[1], self.rank)

    @cached_property
    def _products(self) -> np.ndarray:
        """V_g' V_g of every Gaussian, packed."""
        products = np.zeros((len(self.loadings), self.rank * (self.rank + 1) // 2), np.float32)
        symmetric.add_products(products, self.loadings)
        return products

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self._matrix.T @ self._matrix)

    def uncached(self) -> Subspace:
        """The same loadings. What it caches, which is as large as an E step's sums, is freed with it."""
        return Subspace(self.loadings)

    def scaled(self, factor: float) -> Subspace:
        return Subspace(self.loadings * np.float32(factor))

    def with_rank(self, rank: int) -> Subspace:
        """The first `rank` columns, with zeros for any that there are not."""
        return Subspace(np.pad(self.loadings[..., :rank], [(0, 0), (0, 0), (0, max(rank - self.rank, 0))]))

    def precisions(self, n: np.ndarray) -> Precisions | SharedBasisPrecisions:
        """Equation 8: the factors' posterior precision for each row of counts (B, G)."""
        return (
            SharedBasisPrecisions(n, *self._spectrum) if n.shape[1] == 1 else Precisions(n, self._products, self.rank)
        )

    def project(self, f: np.ndarray) -> np.ndarray:
        """Equation 9: (B, G, D) to (B, R)."""
        return f.reshape(len(f), -1) @ self._matrix

    def factors(self, statistics: Statistics) -> np.ndarray:
        """Equation 7: posterior means (B, R)."""
        projected = self.project(statistics.f)
        return self.precisions(statistics.n).solve(projected) if self.rank else projected

    def offsets(self, factors: np.ndarray) -> np.ndarray:
        """(B, R) to (B, G, D)."""
        return (factors @ self._matrix.T).reshape(len(factors), *self.loadings.shape[:2])

    def removed(self, statistics: Statistics, factors: np.ndarray) -> Statistics:
        """The statistics less what the factors explain."""
        return statistics.without(self.offsets(factors), overwrite=True) if self.rank else statistics

    def expect(self, statistics: Statistics) -> Sums:
        n, f = statistics
        projected, precisions = self.project(f), self.uncached().precisions(n)
        factors = precisions.solve(projected)
        objective = (np.sum(factors * projected, dtype=np.float64) - precisions.log_determinant()) / 2
        weighted_moments, moments = precisions.second_moments(factors)
        correlations = (f.reshape(len(f), -1).T @ factors).reshape(self.loadings.shape)
        return Sums(len(n), objective, correlations, weighted_moments, moments.astype(np.float64))

    def maximised(self, sums: Sums, minimum_divergence: bool) -> Subspace:
        """Equation 10. A Gaussian that saw no frames gets zero loadings. The sums are overwritten."""
        diagonal = symmetric.diagonal(self.rank)
        sums.weighted_moments[:, diagonal] *= 1 + _RIDGE
        sums.weighted_moments[:, diagonal] += _RIDGE
        loadings = sums.correlations.astype(np.float32, copy=False)
        if minimum_divergence:
            spread = np.linalg.cholesky(symmetric.unpacked(sums.moments / sums.rows, self.rank)).astype(np.float32)
        for some in blocks(len(loadings), _GAUSSIANS_AT_ONCE):
            solved = symmetric.Cholesky(sums.weighted_moments[some], self.rank).solve(loadings[some])
            loadings[some] = solved @ spread if minimum_divergence else solved
        return Subspace(loadings)
