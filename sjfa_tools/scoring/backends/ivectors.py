"""The whole i-vector model, from statistics to PLDA's vectors, and its training."""

from dataclasses import dataclass, replace

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.ivectors import ExtractorSettings, train_extractor
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.progress import log
from sjfa_tools.scoring.backends.plda import Lda, Plda, PldaSettings

_MIN_SPEAKERS = 3
_MIN_REPEATS = 2
_MAX_RANK_PER_SPEAKER = 4  # above this, held-out i-vectors did more harm than good


@dataclass(frozen=True, kw_only=True)
class IvectorSettings(PldaSettings, ExtractorSettings):
    pass


@dataclass(frozen=True)
class IvectorModel:
    ubm: Gmm
    total: Subspace  # T
    lda: Lda
    plda: Plda

    def normalised(self, recordings: Statistics) -> np.ndarray:
        """The vectors (B, K) that PLDA takes."""
        return self.lda(self.total.factors(recordings))


def train_ivector_model(
    ubm: Gmm, corpus: Corpus, settings: IvectorSettings, checkpoints: Checkpoints = NO_CHECKPOINTS
) -> IvectorModel:
    settings = _within_reach(settings, corpus)
    matrix, vectors = train_extractor(corpus, settings, checkpoints)
    lda = Lda.of(vectors, corpus.sizes, settings.lda_rank, settings.lda_smoothing)
    return IvectorModel(ubm, matrix, lda, Plda.of(lda(vectors), corpus.sizes, settings.plda_smoothing))


def _within_reach(settings: IvectorSettings, corpus: Corpus) -> IvectorSettings:
    """The settings with no rank above the number of directions that the data can show."""
    speakers, repeats = len(corpus.sizes), len(corpus) - len(corpus.sizes)
    found = f"{speakers} speakers with {len(corpus)} recordings are too few"
    if speakers < _MIN_SPEAKERS or repeats < _MIN_REPEATS:
        needed = f"at least {_MIN_SPEAKERS} speakers, and {_MIN_REPEATS} more recordings than speakers"
        raise SjfaError(f"{found}; LDA and PLDA need {needed}")
    rank = min(settings.rank, repeats, int(np.prod(corpus.shape)))
    lda_rank = min(settings.lda_rank, speakers - 1) if settings.lda_rank < rank else settings.lda_rank
    if (rank, lda_rank) != (settings.rank, settings.lda_rank):
        log.warning(f"{found} for the ranks asked for; using rank {rank} and LDA rank {min(rank, lda_rank)}")
    if settings.folds > 1 and rank > _MAX_RANK_PER_SPEAKER * speakers:
        log.info("%d speakers are too few to hold any out at rank %d; using --folds 1", speakers, rank)
        settings = replace(settings, folds=1)
    return replace(settings, rank=rank, lda_rank=lda_rank)
