"""I-vectors: the factors of one subspace, T, that is trained as if every recording had a speaker of its own."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints, total
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.em import EmSettings, Sums, fit
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.parallel import ordered_map
from sjfa_tools.progress import track
from sjfa_tools.settings import setting

_HELD_OUT_SHARE = 0.999  # of a fold's sums; the rest covers float32 rounding at Gaussians that only this fold saw


@dataclass(frozen=True, kw_only=True)
class ExtractorSettings(EmSettings):
    rank: int = setting(
        200, "Rank of the total variability matrix T, which is the dimension of an i-vector.", low=2, high=1000
    )
    folds: int = setting(
        15,
        "Number of cross-validation folds. LDA and PLDA are trained on i-vectors from a T that has not seen their "
        "speaker; 1 uses the final T.",
        low=1,
    )
    seed: int = setting(0, "Random seed for the initial matrix.")


def train_extractor(
    corpus: Corpus, settings: ExtractorSettings, checkpoints: Checkpoints = NO_CHECKPOINTS
) -> tuple[Subspace, np.ndarray]:
    """T, and the i-vectors (recordings, R) of the corpus for training what follows it.

    T fits its own training speakers far better than new ones. So each fold of speakers gets its i-vectors from one
    more M step, without that fold's sums. The others' factors stay fixed, and so all folds share T's coordinates.
    Those factors came from the whole T, so this removes most of the excess fit, and not all.
    """
    initial = Subspace.random((corpus.shape[0], corpus.shape[1]), settings.rank, np.random.default_rng(settings.seed))
    matrix = fit(initial, corpus.blocks(), settings, corpus.log_likelihood, "T", checkpoints)
    if settings.folds == 1:
        return matrix, _ivectors(matrix, corpus)

    everyone = checkpoints.summed("T, for the folds", lambda block: matrix.expect(block()), corpus.blocks())
    fold_of = np.argsort(np.argsort(-corpus.sizes, kind="stable")) % settings.folds  # deals out the largest first
    vectors, folds = np.empty((len(corpus), settings.rank), np.float32), int(fold_of.max()) + 1
    for fold in track(range(folds), "folds", folds):
        held_out = corpus.only(fold_of == fold)
        own = total(ordered_map(lambda block: matrix.expect(block()), held_out.blocks()))
        others = Sums(*(whole - _HELD_OUT_SHARE * part for whole, part in zip(everyone, own, strict=True)))
        without = matrix.maximised(others, minimum_divergence=False)
        vectors[fold_of[corpus.speaker_of] == fold] = _ivectors(without, held_out)
    return matrix, vectors


def _ivectors(matrix: Subspace, corpus: Corpus) -> np.ndarray:
    return np.vstack(list(ordered_map(lambda block: matrix.factors(block()), corpus.blocks())))
