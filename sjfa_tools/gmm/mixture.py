"""The diagonal Gaussian mixture and the statistics of recordings under it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError


@dataclass(frozen=True)
class Gmm:
    """Weights (G,), means (G, D) and variances (G, D), in float64."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.variances.shape != self.shape or self.weights.shape != self.shape[:1]:
            raise SjfaError("the mixture's weights, means and variances differ in shape")
        finite = all(np.isfinite(part).all() for part in (self.weights, self.means, self.variances))
        if not (finite and (self.weights > 0).all() and (self.variances > 0).all()):
            raise SjfaError("a mixture needs finite means, and positive weights and variances")

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.shape

    @property
    def deviations(self) -> np.ndarray:
        return np.sqrt(self.variances)

    def merged(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean (D,) and variance (D,) of the whole mixture."""
        mean = np.average(self.means, axis=0, weights=self.weights)
        return mean, np.average(self.variances + (self.means - mean) ** 2, axis=0, weights=self.weights)

    def shifted(self, offset: np.ndarray) -> Gmm:
        """The mixture with its means moved by an offset (G, D), given in deviations."""
        return Gmm(self.weights, self.means + offset * self.deviations, self.variances)


class Statistics(NamedTuple):
    """Equation 2, in float32: counts `n` (B, G), and sums `f` (B, G, D) of (frame - mean) / deviation."""

    n: np.ndarray
    f: np.ndarray

    @classmethod
    def of_vectors(cls, vectors: np.ndarray) -> Statistics:
        """A vector is the statistics of one Gaussian: a count of 1, and itself as the sum."""
        return cls(np.ones((len(vectors), 1), np.float32), np.asarray(vectors, np.float32)[:, None])

    def plus(self, other: Statistics) -> Statistics:
        return Statistics(self.n + other.n, self.f + other.f)

    def rows(self, index: int | slice | np.ndarray) -> Statistics:
        return Statistics(self.n[index], self.f[index])

    def gaussians(self, some: slice) -> Statistics:
        return Statistics(self.n[:, some], self.f[:, some])

    def without(self, offsets: np.ndarray, overwrite: bool = False) -> Statistics:
        """The statistics centred on means that are moved by offsets (B, G, D): equations 4 to 6.

        With `overwrite`, the result takes the place of the offsets.
        """
        explained = np.multiply(offsets, self.n[..., None], out=offsets if overwrite else None)
        return Statistics(self.n, np.subtract(self.f, explained, out=explained))

    def weighted(self, weights: np.ndarray) -> Statistics:
        """Each row times its weight (B,): equations 5 and 6 of McLaren et al."""
        scale = np.asarray(weights, np.float32)[:, None]
        return Statistics(self.n * scale, self.f * scale[..., None])

    def pooled(self, sizes: np.ndarray) -> Statistics:
        """Sums over consecutive groups of rows, such as each speaker's recordings."""
        return Statistics(group_sums(self.n, sizes), group_sums(self.f, sizes))


def group_sums(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Sums over consecutive groups of rows, of the given sizes."""
    if len(sizes) == len(rows):
        return rows
    sums = np.empty((len(sizes), *rows.shape[1:]), rows.dtype)
    for total, group in zip(sums, np.split(rows, np.cumsum(sizes)[:-1]), strict=True):
        group.sum(axis=0, out=total)
    return sums
