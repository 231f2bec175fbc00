"""From i-vectors to log-likelihood ratios: centring, LDA, length normalisation and Gaussian PLDA."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.em import EmSettings, fit
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Statistics, group_sums
from sjfa_tools.settings import Settings, setting

_EM = EmSettings(iterations=10, tolerance=0)
_MIN_WITHIN = 1e-8  # a smaller share of the variance is rounding error


@dataclass(frozen=True, kw_only=True)
class PldaSettings(Settings):
    lda_rank: int = setting(200, "Most dimensions that LDA keeps.", low=2, high=1000)
    lda_smoothing: float = setting(0.5, "Share of LDA's within-speaker covariance that is made spherical.", high=1)
    plda_smoothing: float = setting(0.25, "Share of PLDA's between-speaker covariance that is made spherical.", high=1)


@dataclass(frozen=True)
class Lda:
    """A `mean` (R,) and a `projection` (R, K), after which vectors are scaled to length 1."""

    mean: np.ndarray
    projection: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, sizes: np.ndarray, rank: int, smoothing: float) -> Lda:
        """From vectors (N, R) in order of speaker. Each speaker counts once in the mean and between the speakers."""
        means, whitening = _means_and_whitening(vectors, sizes, smoothing)
        between = (means - means.mean(axis=0)) @ whitening
        return cls(means.mean(axis=0), whitening @ np.linalg.eigh(between.T @ between)[1][:, ::-1][:, :rank])

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        projected = (vectors - self.mean) @ self.projection
        return projected / np.maximum(np.linalg.norm(projected, axis=1, keepdims=True), 1e-20)


@dataclass(frozen=True)
class Plda:
    """After `mean` (K,) and `transform` (K, K), speakers have the variances `between` (K,), and sessions 1."""

    mean: np.ndarray
    transform: np.ndarray
    between: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, sizes: np.ndarray, smoothing: float) -> Plda:
        """From vectors (N, K) in order of speaker.

        With the sessions whitened, this is a speaker subspace of full rank over one Gaussian, whose frames they are.
        """
        means, whitening = _means_and_whitening(vectors, sizes, 0)
        mean, counts, size = means.mean(axis=0), sizes[:, None].astype(np.float32), vectors.shape[1]
        speakers = Statistics(counts, (counts * (means - mean) @ whitening).astype(np.float32)[:, None])
        loadings = fit(Subspace(np.eye(size, dtype=np.float32)[None]), [lambda: speakers], _EM).loadings[0]
        axes, deviations, _ = np.linalg.svd(loadings.astype(np.float64))
        return cls(mean, whitening @ axes, (1 - smoothing) * deviations**2 + smoothing * np.mean(deviations**2))

    def models(self, means: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights (M, 2K) and biases (M,) of speakers, from the means (M, K) of their `counts` (M,) vectors.

        The score is the log-density of a test given the speaker's vectors, less that given none.
        """
        uncertainty = self.between / (1 + counts[:, None] * self.between)
        expected, own, anyone = counts[:, None] * uncertainty * self._placed(means), 1 + uncertainty, 1 + self.between
        weights = np.hstack([expected / own, (1 / anyone - 1 / own) / 2])
        return weights, np.sum(np.log(anyone / own) - expected**2 / own, axis=1) / 2

    def tests(self, vectors: np.ndarray) -> np.ndarray:
        """(B, K) to the vectors (B, 2K) that the weights multiply."""
        placed = self._placed(vectors)
        return np.hstack([placed, placed**2])

    def _placed(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.transform


def _means_and_whitening(vectors: np.ndarray, sizes: np.ndarray, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """The speakers' means (S, K), and the matrix (K, K) that whitens the covariance within speakers.

    Where there are few recordings for its size, that covariance is smoothed whatever was asked for.
    """
    vectors, size, freedom = vectors.astype(np.float64), vectors.shape[1], len(vectors) - len(sizes)
    means = group_sums(vectors, sizes) / sizes[:, None]
    sessions = vectors - np.repeat(means, sizes, axis=0)
    if np.sum(sessions**2) <= _MIN_WITHIN * np.sum(vectors**2):
        raise SjfaError("each speaker's recordings are all alike; LDA and PLDA need different recordings of a speaker")
    variances, axes = np.linalg.eigh(sessions.T @ sessions / freedom)
    share = max(smoothing, size**2 / (size**2 + freedom**2))
    return means, axes / np.sqrt((1 - share) * np.maximum(variances, 0) + share * variances.mean())
