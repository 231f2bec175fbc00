"""JFA training: V, D and U, one after another, each on what the earlier ones leave."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.corpus import BLOCK_ROWS, Corpus, whole_groups
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.em import EmSettings, Term, fit
from sjfa_tools.factors.jfa import Jfa, RelevanceSettings
from sjfa_tools.factors.metric import learned_metric
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.progress import log
from sjfa_tools.settings import setting

_HELD_OUT_EVERY = 5


@dataclass(frozen=True, kw_only=True)
class JfaSettings(EmSettings, RelevanceSettings):
    speaker_rank: int = setting(
        100, "Rank of the speaker matrix V; 0 gives inter-session variability modelling (ISV).", high=1000
    )
    session_rank: int = setting(50, "Rank of the session matrix U.", high=1000)
    order: str = setting(
        "uvd",
        "Order in which U, V and D are trained. The Structural JFA paper uses vdu.",
        choices=("uvd", "vdu", "vud"),
    )
    diagonal: str = setting(
        "relevance",
        "'relevance' sets the diagonal matrix D from the relevance factor. 'em' trains it.",
        choices=("relevance", "em"),
    )
    speaker_weight: float = setting(
        0.0,
        "Scale the speaker offset Vy by this factor, which is at most 1; 0 estimates the factor on held-out speakers.",
        high=1,
    )
    rescale_sessions: bool = setting(
        True,
        "Enlarge U to make up for the session variability that the speaker term Dz absorbed during training.",
        formerly=True,
    )
    metric: bool = setting(
        True, "Learn a full matrix that weights the feature dimensions in linear and SVM scores.", formerly=False
    )
    saturation: float = setting(
        4.0,
        "Limit the influence of any one Gaussian on a linear score: its n test frames count as n / (1 + n / "
        "saturation). 0 turns this off.",
        high=1e6,
        formerly=0.0,
    )
    seed: int = setting(0, "Random seed for the initial matrices.")


def train_jfa(
    ubm: Gmm, corpus: Corpus, settings: JfaSettings, checkpoints: Checkpoints = NO_CHECKPOINTS, quiet: bool = False
) -> Jfa:
    settings = within_reach(settings, corpus)
    random = np.random.default_rng(settings.seed)
    model = replace(Jfa.relevance_map(ubm, settings.relevance), saturation=settings.saturation)
    speakers = corpus.by_speaker(checkpoints, "speakers")

    def trained[T: Term](term: T, data: Corpus, name: str) -> T:
        blocks = data.blocks(term.rank if isinstance(term, Subspace) else 0)
        return fit(term, blocks, settings, data.log_likelihood, "" if quiet else name, checkpoints)

    def kept(name: str, compute: Callable[..., Any], *arguments: Any) -> np.ndarray:
        return checkpoints.kept(name, lambda: {"values": np.atleast_1d(compute(*arguments))})["values"]

    for step, matrix in enumerate(settings.order, 1):
        if matrix == "v" and settings.speaker_rank:
            speaker, weight = Subspace.random(ubm.shape, settings.speaker_rank, random), settings.speaker_weight
            if not weight and (held_out := held_out_speakers(corpus.sizes)).any():
                speaker = trained(speaker, speakers.only(~held_out), "V without held-out speakers")
                weight = kept("weight", _best_weight, model, speaker, corpus.only(held_out)).item()
                if not quiet:
                    log.info("weight of Vy, from %d held-out speakers: %.3f", held_out.sum(), weight)
            model = replace(model, speaker=trained(speaker, speakers, "V"), speaker_weight=weight or 1.0)
        elif matrix == "d" and settings.diagonal == "em":
            left = speakers.without(kept("Vy", speakers.offsets, model.low_rank_offsets))
            start = Diagonal.of_relevance(len(ubm.weights), settings.relevance)
            model = replace(model, residual=trained(start, left, "D"))
        elif matrix == "u" and settings.session_rank:
            left = corpus.without(kept("Vy + Dz", speakers.offsets, model.speaker_offsets))
            session = trained(Subspace.random(ubm.shape, settings.session_rank, random), left, "U")
            del left
            if settings.rescale_sessions:
                session = session.scaled(_session_share_left(model, speakers, corpus.sizes) ** -0.5)
            model = replace(model, session=session)
            if step < len(settings.order) and (settings.speaker_rank or settings.diagonal == "em"):
                speakers = corpus.mapped(model.compensated).by_speaker(checkpoints, "speakers without Ux")
    return replace(model, metric=learned_metric(model, corpus)) if settings.metric else model


def held_out_speakers(sizes: np.ndarray) -> np.ndarray:
    """A mask of every fifth speaker who has several recordings."""
    held_out = np.zeros(len(sizes), bool)
    held_out[np.flatnonzero(sizes > 1)[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]] = True
    return held_out


def within_reach[S: JfaSettings](settings: S, corpus: Corpus) -> S:
    """The settings with no rank above the number of directions that the data can show."""
    speakers, size = len(corpus.sizes), int(np.prod(corpus.shape))
    if settings.session_rank and len(corpus) == speakers:
        raise SjfaError("U needs speakers with several recordings, and each has one; add some or use --session-rank 0")
    reachable = replace(
        settings,
        speaker_rank=min(settings.speaker_rank, speakers - 1, size),
        session_rank=min(settings.session_rank, len(corpus) - speakers, size),
    )
    if reachable != settings:
        log.warning(
            f"{speakers} speakers with {len(corpus)} recordings are too few for the ranks asked for; "
            f"using speaker rank {reachable.speaker_rank} and session rank {reachable.session_rank}"
        )
    return reachable


def _session_share_left(model: Jfa, speakers: Corpus, sizes: np.ndarray) -> float:
    """The share of the session variance that is left once each speaker's offsets are removed.

    Dz takes a share s of the mean of a speaker's H session offsets, which leaves 1 - (2s - s^2) / H of their variance.
    """
    counts = np.concatenate([block().n for block in speakers.blocks()])
    taken = model.residual.shrinkage(counts)
    return 1 - float(np.sum(np.average(taken * (2 - taken), axis=1, weights=counts + 1e-10)) / sizes.sum())


def _best_weight(model: Jfa, speaker: Subspace, held_out: Corpus) -> float:
    """The factor on Vy with which each recording best predicts the other recordings of its speaker.

    The adapted offsets are linear in the factor, so the log-likelihood of the others is a parabola in it.
    """
    model = replace(model, speaker=speaker.uncached())

    def slope_and_curvature(run: tuple[slice, np.ndarray]) -> np.ndarray:
        sizes = held_out.sizes[run[0]]
        n, f = own = model.compensated(held_out.read(run[1]))
        pooled = own.pooled(sizes)
        others = Statistics(np.repeat(pooled.n, sizes, axis=0) - n, np.repeat(pooled.f, sizes, axis=0) - f)
        without_v = model.residual.estimate(own)
        change = model.speaker_offsets(own) - without_v
        slope = np.sum(change * others.without(without_v).f, dtype=np.float64)
        return np.array([slope, np.sum(others.n * np.vecdot(change, change), dtype=np.float64)])

    slope, curvature = np.sum(list(map(slope_and_curvature, whole_groups(held_out.sizes, BLOCK_ROWS // 8))), 0)
    return float(np.clip(slope / curvature, 0.01, 1)) if curvature > 0 else 1.0
