"""The posterior precisions L of equation 8, one for each row of counts, factorised."""

import numpy as np

from sjfa_tools.factors import symmetric


class Precisions(symmetric.Cholesky):
    """All rows' matrices are one product of the counts (B, G) with every Gaussian's packed V_g' V_g."""

    def __init__(self, n: np.ndarray, products: np.ndarray, rank: int) -> None:
        packed = n @ products
        packed[:, symmetric.diagonal(rank)] += 1
        super().__init__(packed, rank)
        self._n = n

    def second_moments(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Packed sums of L^-1 + yy': weighted by each Gaussian's counts, and plain. This uses up the factorisation."""
        moments = self.into_inverses()
        symmetric.add_products(moments, factors[:, None])
        return self._n.T @ moments, moments.sum(axis=0)


class SharedBasisPrecisions:
    """The same for one Gaussian, such as a node of a tree: every row's matrix has the eigenvectors of V'V."""

    def __init__(self, n: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> None:
        self._n, self._vectors, self._variances = n, vectors, 1 / (1 + n * np.maximum(values, 0))

    def solve(self, sides: np.ndarray) -> np.ndarray:
        return (sides @ self._vectors * self._variances) @ self._vectors.T

    def log_determinant(self) -> float:
        return -np.log(self._variances).sum(dtype=np.float64)

    def second_moments(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def summed(weights: np.ndarray) -> np.ndarray:
            covariance = self._vectors * (weights @ self._variances) @ self._vectors.T
            return symmetric.packed(covariance + factors.T * weights @ factors)

        return summed(self._n[:, 0])[None], summed(np.ones(len(factors), np.float32))
