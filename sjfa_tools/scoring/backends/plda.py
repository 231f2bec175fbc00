"""From vectors to log-likelihood ratios: centring, LDA, length normalisation and Gaussian PLDA."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.factors.em import EmSettings, fit
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Statistics, group_sums
from sjfa_tools.parallel import in_blocks, rows_at
from sjfa_tools.scoring.scorers import Models
from sjfa_tools.settings import Settings, setting

_EM = EmSettings(iterations=10, tolerance=0)
_BLOCK_ROWS = 4096
_MIN_WITHIN = 1e-8  # a smaller share of the variance is rounding error


@dataclass(frozen=True, kw_only=True)
class PldaSettings(Settings):
    lda_rank: int = setting(200, "Maximum number of dimensions that LDA keeps.", low=2, high=1000)
    lda_smoothing: float = setting(
        0.5, "Shrink LDA's within-speaker covariance towards a spherical one by this fraction.", high=1
    )
    plda_smoothing: float = setting(
        0.25, "Shrink PLDA's between-speaker covariance towards a spherical one by this fraction.", high=1
    )


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-20)[:, None]


@dataclass(frozen=True)
class Lda:
    """A `mean` (R,) and a `projection` (R, K), after which vectors are scaled to length 1 unless they `keep_length`.

    One that keeps every dimension is within-class covariance normalisation (WCCN).
    """

    mean: np.ndarray
    projection: np.ndarray
    keep_length: bool = False

    @classmethod
    def of(cls, vectors: np.ndarray, sizes: np.ndarray, rank: int, smoothing: float) -> Lda:
        """From vectors (N, R) in order of speaker. Each speaker counts once in the mean and between the speakers."""
        means, whitening = _means_and_whitening(vectors, sizes, smoothing)
        between = (means - means.mean(axis=0)) @ whitening
        return cls(means.mean(axis=0), whitening @ np.linalg.eigh(between.T @ between)[1][:, ::-1][:, :rank])

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        def project(rows: np.ndarray) -> np.ndarray:
            projected = self._projection(rows_at(vectors, rows))
            return projected if self.keep_length else unit_length(projected)

        return in_blocks(project, len(vectors), _BLOCK_ROWS)

    @cached_property
    def _projection(self) -> _Affine:
        return _Affine(self.mean, self.projection)


@dataclass(frozen=True)
class Plda:
    """After `mean` (K,) and `transform` (K, K), speakers have the variances `between` (K,), and sessions 1.

    With `rescale`, a vector or a mean of several is then given the length that those variances lead one to expect.
    """

    mean: np.ndarray
    transform: np.ndarray
    between: np.ndarray
    rescale: bool = False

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

    def models(self, means: np.ndarray, counts: np.ndarray) -> Models:
        """Weights (M, 2K) and biases (M,) of speakers, from the means (M, K) of their `counts` (M,) vectors.

        The score is the log-density of a test given the speaker's vectors, less that given none.
        """
        counts = (counts[:1] if (counts == counts[0]).all() else counts).astype(np.float64)
        uncertainty, anyone = self.between / (1 + counts[:, None] * self.between), 1 + self.between
        own, size = 1 + uncertainty, len(anyone)
        expected = self._placed(means, counts) * (counts[:, None] * uncertainty).astype(np.float32)
        weights = np.empty((len(means), 2 * size), np.float32)
        weights[:, :size], weights[:, size:] = expected / own.astype(np.float32), (1 / anyone - 1 / own) / 2
        biases = np.log(anyone / own).sum(axis=1) - np.vecdot(weights[:, :size], expected)
        return Models(weights, (biases / 2).astype(np.float32))

    def tests(self, vectors: np.ndarray) -> np.ndarray:
        """(B, K) to the vectors (B, 2K) that the weights multiply."""
        placed = self._placed(vectors, np.ones(1))
        return np.hstack([placed, placed**2])

    def _placed(self, vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        placed = self._transform(vectors)
        if self.rescale:
            shares = 1 / np.add(self.between, 1 / counts[:, None], dtype=np.float32) / len(self.between)
            placed /= np.sqrt(np.maximum(np.vecdot(placed**2, shares), 1e-20))[:, None]
        return placed

    @cached_property
    def _transform(self) -> _Affine:
        return _Affine(self.mean, self.transform)


class _Affine:
    """(vectors - mean) @ matrix, in float32."""

    def __init__(self, mean: np.ndarray, matrix: np.ndarray) -> None:
        self._mean, self._matrix = mean.astype(np.float32), np.ascontiguousarray(matrix, np.float32)
        self._is_identity = np.array_equal(matrix, np.eye(len(matrix)))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        centred = np.subtract(vectors, self._mean, dtype=np.float32)
        return centred if self._is_identity else centred @ self._matrix


def _means_and_whitening(vectors: np.ndarray, sizes: np.ndarray, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """The speakers' means (S, K), and the matrix (K, K) that whitens the covariance within speakers.

    Where there are few recordings for its size, that covariance is smoothed whatever was asked for.
    """
    size, freedom = vectors.shape[1], len(vectors) - len(sizes)
    means, scatter = np.empty((len(sizes), size)), np.zeros((size, size))
    for speakers, rows in whole_groups(sizes, _BLOCK_ROWS):
        sessions = vectors[rows].astype(np.float64)
        means[speakers] = group_sums(sessions, sizes[speakers]) / sizes[speakers, None]
        sessions -= np.repeat(means[speakers], sizes[speakers], axis=0)
        scatter += sessions.T @ sessions
    if np.trace(scatter) <= _MIN_WITHIN * sizes @ np.vecdot(means, means):
        raise SjfaError("each speaker's recordings are all alike; LDA and PLDA need different recordings of a speaker")
    variances, axes = np.linalg.eigh(scatter / freedom)
    share = max(smoothing, size**2 / (size**2 + freedom**2))
    return means, axes / np.sqrt((1 - share) * np.maximum(variances, 0) + share * variances.mean())
