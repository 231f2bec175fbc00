"""Many symmetric matrices of one size, each packed into a row in LAPACK's rectangular full packed form.

A row holds each distinct entry once, so weighted sums of the matrices are plain matrix products at half the cost, and
LAPACK factorises a row where it lies.
"""

from functools import cache
from types import ModuleType

import numpy as np

from sjfa_tools.errors import SjfaError


@cache
def _lapack() -> ModuleType:
    """SciPy takes a fifth of a second to import, which scoring vectors does without."""
    from scipy.linalg import lapack

    return lapack


def packed(matrix: np.ndarray) -> np.ndarray:
    return _lapack().strttf(matrix)[0]


@cache
def diagonal(size: int) -> np.ndarray:
    """Where a packed row keeps the diagonal."""
    return np.flatnonzero(packed(np.eye(size)))


def unpacked(row: np.ndarray, size: int) -> np.ndarray:
    upper = np.triu(_lapack().dtfttr(size, row.astype(np.float64))[0])
    return upper + np.triu(upper, 1).T


def add_products(rows: np.ndarray, matrices: np.ndarray) -> None:
    """Add M'M to each packed row, for matrices M (rows, K, size)."""
    _, depth, size = matrices.shape
    for row, matrix in zip(rows, matrices, strict=True):
        _lapack().ssfrk(size, depth, 1.0, matrix.T, 1.0, row, overwrite_c=True)


class Cholesky:
    """The factors of packed positive definite matrices, computed in place."""

    def __init__(self, rows: np.ndarray, size: int) -> None:
        self.packed, self.size = rows, size
        for row in rows:
            if _lapack().spftrf(size, row, overwrite_a=True)[1]:
                raise SjfaError(f"the statistics are too extreme for a subspace of rank {size}; check the features")

    def solve(self, sides: np.ndarray) -> np.ndarray:
        """Solve each matrix for its own right-hand sides, (rows, size) or (rows, K, size)."""
        solutions = np.array(sides, np.float32, order="C")
        for row, side in zip(self.packed, solutions.reshape(len(sides), -1, self.size), strict=True):
            _lapack().spftrs(self.size, row, side.T, overwrite_b=True)
        return solutions

    def log_determinant(self) -> float:
        """Summed over the matrices."""
        return 2 * np.log(self.packed[:, diagonal(self.size)], dtype=np.float64).sum()

    def into_inverses(self) -> np.ndarray:
        """The packed inverses, which overwrite the factors."""
        for row in self.packed:
            _lapack().spftri(self.size, row, overwrite_a=True)
        return self.packed
