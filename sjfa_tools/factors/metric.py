"""A full matrix over the columns, shared by all Gaussians, that weighs each direction by what it says of the speaker.

Diagonal covariances miss that the columns are correlated, and that the frames of some are far from independent.
"""

import numpy as np

from sjfa_tools.factors.corpus import BLOCK_ROWS, Corpus, whole_groups
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.mixture import group_sums
from sjfa_tools.parallel import ordered_map

_MIN_SHARE = 0.1  # no eigenvalue counts as less than this share of the mean one, however little data there is


def learned_metric(model: Jfa, corpus: Corpus) -> np.ndarray | None:
    """The root (D, D) of T^-1 B T^-1, scaled to a mean eigenvalue of 1. None if no speaker has two recordings.

    T is the covariance of a recording's Dz, and B its covariance with that of another recording of the same speaker.
    For weak evidence, the log-likelihood ratio of two recordings is their product under this matrix.
    """
    if not (corpus.sizes > 1).any():
        return None
    corpus = corpus.only(corpus.sizes > 1)
    scale, columns = np.sqrt(model.ubm.weights).astype(np.float32)[:, None], model.ubm.shape[1]

    def products(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        flat = (rows * np.sqrt(weights, dtype=np.float32)[:, None, None]).reshape(-1, columns)
        return flat.T @ flat

    def covariances(run: tuple[slice, np.ndarray]) -> np.ndarray:
        """Every speaker weighs the same, however many recordings they have."""
        sizes = corpus.sizes[run[0]]
        offsets = model.residual.estimate(model.compensated(corpus.read(run[1])))
        offsets *= scale
        pairs = 1 / (sizes * (sizes - 1))
        between = products(group_sums(offsets, sizes), pairs) - products(offsets, pairs.repeat(sizes))
        return np.array([products(offsets, (1 / sizes).repeat(sizes)), between], np.float64)

    total, between = np.sum(list(ordered_map(covariances, whole_groups(corpus.sizes, BLOCK_ROWS // 4), "metric")), 0)
    whitening = _power(total, -0.5)
    metric = _power(whitening @ _power(whitening @ between @ whitening, 1) @ whitening, 0.5, floor=0)
    return (metric * columns / np.trace(metric)).astype(np.float32)


def _power(matrix: np.ndarray, exponent: float, floor: float = _MIN_SHARE) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, floor * np.abs(values).mean() + 1e-30) ** exponent @ vectors.T
