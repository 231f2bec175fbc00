"""Nuisance attribute projection: the directions in which one speaker's supervectors differ most."""

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.em import EmSettings, fit
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.progress import log

_EM = EmSettings(iterations=20, tolerance=0)
_SIGNAL_TO_NOISE = 1e3


def nuisance_basis(vectors: np.ndarray, speakers: np.ndarray, rank: int) -> np.ndarray:
    """Orthonormal rows (at most `rank`, N), from supervectors (K, N) and the number (K,) of each one's speaker.

    They span a session subspace over one Gaussian. With so little noise, EM tends to the principal components.
    """
    sizes, size = np.unique(speakers, return_counts=True)[1], vectors.shape[1]
    if len(sizes) == len(vectors):
        raise SjfaError("NAP needs speakers with several recordings, and each has one; give adapt --only a utt2spk")
    if (reachable := min(rank, len(vectors) - len(sizes), size - 1)) < rank:
        log.warning(f"{len(sizes)} speakers with {len(vectors)} recordings are too few; using NAP rank {reachable}")
    order = np.argsort(speakers, kind="stable")
    scale = np.float32((_SIGNAL_TO_NOISE * size / max(np.vecdot(vectors, vectors).mean(), 1e-20)) ** 0.5)

    def read(rows: np.ndarray) -> Statistics:
        return Statistics.of_vectors(scale * vectors[order[rows]])

    corpus = Corpus(sizes, read).only(sizes > 1)
    sessions = corpus.without(corpus.by_speaker().offsets(lambda sums: sums.f / sums.n[..., None]))
    initial = Subspace.random((1, size), reachable, np.random.default_rng(0)).scaled(_SIGNAL_TO_NOISE**0.5)
    loadings = fit(initial, sessions.blocks(), _EM).loadings[0]
    axes, deviations, _ = np.linalg.svd(loadings, full_matrices=False)
    return np.ascontiguousarray(axes.T[deviations > 1])  # what is weaker than the noise is no direction of the data
