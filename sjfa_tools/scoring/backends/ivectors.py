"""Training of an i-vector extractor together with its back end."""

from dataclasses import dataclass, replace

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.ivectors import ExtractorSettings, train_extractor
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.progress import log
from sjfa_tools.scoring.backends.plda import PldaSettings
from sjfa_tools.scoring.backends.vectors import BackendSettings, CosineBackend, require_repeats, train_backend

_MAX_RANK_PER_SPEAKER = 4  # above this, held-out i-vectors did more harm than good


@dataclass(frozen=True, kw_only=True)
class IvectorSettings(PldaSettings, ExtractorSettings):
    pass


def train_ivector_model(
    corpus: Corpus, settings: IvectorSettings, checkpoints: Checkpoints = NO_CHECKPOINTS
) -> tuple[Subspace, CosineBackend]:
    """T, and the PLDA back end of its i-vectors."""
    settings = _within_reach(settings, corpus)
    matrix, vectors = train_extractor(corpus, settings, checkpoints)
    return matrix, train_backend(vectors, corpus.sizes, BackendSettings.from_table(settings.table()))


def _within_reach(settings: IvectorSettings, corpus: Corpus) -> IvectorSettings:
    """The settings with no rank above the number of directions that the data can show."""
    speakers, repeats = len(corpus.sizes), len(corpus) - len(corpus.sizes)
    found = f"{speakers} speakers with {len(corpus)} recordings are too few"
    require_repeats(corpus.sizes)
    rank = min(settings.rank, repeats, int(np.prod(corpus.shape)))
    lda_rank = min(settings.lda_rank, speakers - 1) if settings.lda_rank < rank else settings.lda_rank
    if (rank, lda_rank) != (settings.rank, settings.lda_rank):
        log.warning(f"{found} for the ranks asked for; using rank {rank} and LDA rank {min(rank, lda_rank)}")
    if settings.folds > 1 and rank > _MAX_RANK_PER_SPEAKER * speakers:
        log.info("%d speakers are too few to hold any out at rank %d; using --folds 1", speakers, rank)
        settings = replace(settings, folds=1)
    return replace(settings, rank=rank, lda_rank=lda_rank)
