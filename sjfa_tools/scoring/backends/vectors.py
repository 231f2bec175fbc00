"""Back ends for i-vectors and embeddings: the cosine and PLDA."""

from dataclasses import dataclass, replace

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.progress import log
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.plda import Lda, Plda, PldaSettings, unit_length
from sjfa_tools.scoring.scorers import Models, ProductScorer
from sjfa_tools.settings import setting

MAX_COLUMNS = 4096
_MIN_SPEAKERS = 3
_MIN_REPEATS = 2


@dataclass(frozen=True, kw_only=True)
class BackendSettings(PldaSettings):
    kind: str = setting("plda", "Score by cosine similarity, or by Gaussian PLDA.", choices=("cosine", "plda"))
    wccn: bool = setting(True, "Whiten the within-speaker covariance (WCCN). --no-wccn only centres the vectors.")
    lda_rank: int = setting(0, "Maximum number of dimensions that LDA keeps; 0 keeps all.", high=MAX_COLUMNS)
    rescale: bool = setting(False, "Scale each vector to the length that PLDA expects, as Kaldi does by default.")


@dataclass(frozen=True)
class CosineBackend(Backend):
    """A model is the direction of the sum of its vectors, each after the `lda`."""

    lda: Lda

    name, has_biases, takes_vectors = "cosine", False, True
    scorer = ProductScorer(are_cosines=True)

    def evidence(self, encoded: Statistics) -> Statistics:
        return Statistics.of_vectors(self.lda(self.embeddings(encoded)))

    def models(self, sums: Statistics) -> Models:
        return Models.unbiased(self.self_tests(sums))

    def tests(self, encoded: Statistics) -> np.ndarray:
        return self.lda(self.embeddings(encoded))

    def self_tests(self, sums: Statistics) -> np.ndarray:
        return unit_length(sums.f[:, 0])

    @property
    def columns(self) -> int:
        return len(self.lda.mean)

    def embeddings(self, encoded: Statistics) -> np.ndarray:
        return encoded.f[:, 0]


@dataclass(frozen=True)
class PldaBackend(CosineBackend):
    plda: Plda

    name, has_biases = "plda", True
    scorer = ProductScorer()

    def models(self, sums: Statistics) -> Models:
        return self.plda.models(sums.f[:, 0] / sums.n, sums.n[:, 0])

    def tests(self, encoded: Statistics) -> np.ndarray:
        return self.plda.tests(super().tests(encoded))

    def self_tests(self, sums: Statistics) -> np.ndarray:
        return self.plda.tests(sums.f[:, 0] / sums.n)


def train_backend(vectors: np.ndarray, sizes: np.ndarray, settings: BackendSettings) -> CosineBackend:
    """From vectors (N, R) in order of speaker: the first `sizes[0]` are one speaker's, and so on."""
    columns = vectors.shape[1]
    if columns > MAX_COLUMNS:
        raise SjfaError(f"the vectors have {columns:,} columns, and the limit is {MAX_COLUMNS:,}; use shorter ones")
    if settings.wccn or settings.kind == "plda":
        require_repeats(sizes)
    if settings.wccn:
        lda = Lda.of(vectors, sizes, _reachable_rank(settings.lda_rank, columns, sizes), settings.lda_smoothing)
    else:
        lda = Lda(vectors.mean(axis=0, dtype=np.float64), np.eye(columns))
    if settings.kind == "cosine":
        return CosineBackend(lda)
    return PldaBackend(lda, replace(Plda.of(lda(vectors), sizes, settings.plda_smoothing), rescale=settings.rescale))


def require_repeats(sizes: np.ndarray) -> None:
    if len(sizes) < _MIN_SPEAKERS or sizes.sum() - len(sizes) < _MIN_REPEATS:
        needed = f"at least {_MIN_SPEAKERS} speakers, and {_MIN_REPEATS} more recordings than speakers"
        raise SjfaError(f"{len(sizes)} speakers with {sizes.sum()} recordings are too few; LDA and PLDA need {needed}")


def _reachable_rank(rank: int, columns: int, sizes: np.ndarray) -> int:
    """An LDA that drops dimensions can tell no more of them than the speakers less one."""
    if len(sizes) <= rank < columns:
        log.warning(f"{len(sizes)} speakers are too few for the rank asked for; using LDA rank {len(sizes) - 1}")
        return len(sizes) - 1
    return rank or columns
