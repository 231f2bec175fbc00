"""Training of the three variants of Structural JFA."""

from dataclasses import dataclass, replace

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.factors.back_off import PrintedBackOff
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.level_training import train_levels
from sjfa_tools.factors.metric import learned_metric
from sjfa_tools.factors.nodes import train_nodes
from sjfa_tools.factors.speaker_priors import SpeakerPriors
from sjfa_tools.factors.training import JfaSettings, train_jfa, within_reach
from sjfa_tools.gmm.hierarchy import Hierarchy
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.settings import setting


@dataclass(frozen=True, kw_only=True)
class SjfaSettings(JfaSettings):
    variant: str = setting(
        "levels",
        "How the tree is used. 'levels' trains a JFA model for each level. 'back-off' and 'speaker-priors' are the "
        "two methods of the Structural JFA paper.",
        choices=("levels", "back-off", "speaker-priors"),
    )
    min_count: float = setting(
        5.0, "With --variant back-off, a Gaussian that has fewer frames than this backs off to an ancestor in the tree."
    )
    back_off: str = setting(
        "scaled",
        "With --variant back-off, 'scaled' takes --min-count to be for two minutes of speech, and scales it with the "
        "recording's length. 'printed' keeps it fixed, as in the paper.",
        choices=("scaled", "printed"),
    )
    node_speaker_rank: int = setting(
        5, "Rank of V at the tree's inner nodes, for --variant back-off and speaker-priors.", high=1000
    )
    node_session_rank: int = setting(
        5, "Rank of U at the tree's inner nodes, for --variant back-off and speaker-priors.", high=1000
    )


def leaf_settings(settings: SjfaSettings) -> JfaSettings | None:
    """Those of the plain JFA that a variant starts from. Speaker priors have none: their V and U learn what is left."""
    return None if settings.variant == "speaker-priors" else JfaSettings.from_table(settings.table())


def train_sjfa(
    ubm: Gmm,
    tree: Tree,
    corpus: Corpus,
    settings: SjfaSettings,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    leaves: Jfa | None = None,
) -> Jfa:
    """`leaves` is the JFA that `leaf_settings` give on this corpus, if it has been trained already."""
    settings = within_reach(settings, corpus)
    if plain := leaf_settings(settings):
        leaves = leaves or train_jfa(ubm, corpus, plain, checkpoints)
    if leaves and settings.variant == "levels":
        return train_levels(leaves, tree, corpus, settings)

    hierarchy = Hierarchy(ubm, tree)
    nodes, means = train_nodes(hierarchy, corpus, _node_settings(settings, corpus), checkpoints)
    if leaves:
        is_scaled = settings.back_off == "scaled"
        return PrintedBackOff(**leaves.terms(), nodes=nodes, min_count=settings.min_count, is_scaled=is_scaled)

    def centred(rows: np.ndarray) -> Statistics:
        speakers, position = np.unique(corpus.speaker_of[rows], return_inverse=True)
        priors = hierarchy.at_gaussians(means[:, speakers].swapaxes(0, 1), hierarchy.lowest)
        return corpus.read(rows).without(priors[position], overwrite=True)

    leaves = train_jfa(ubm, replace(corpus, read=centred), replace(settings, metric=False), checkpoints)
    metric = learned_metric(leaves, corpus) if settings.metric else None
    return SpeakerPriors(**replace(leaves, metric=metric).terms(), nodes=nodes)


def _node_settings(settings: SjfaSettings, corpus: Corpus) -> JfaSettings:
    """A node has one Gaussian, so no rank above the number of columns."""
    speakers, columns = len(corpus.sizes), corpus.shape[1]
    speaker_rank = min(settings.node_speaker_rank, columns, speakers - 1)
    session_rank = min(settings.node_session_rank, columns, len(corpus) - speakers)
    if settings.variant == "back-off":  # nodes share the Gaussians' factors
        speaker_rank, session_rank = min(speaker_rank, settings.speaker_rank), min(session_rank, settings.session_rank)
    return replace(settings, speaker_rank=speaker_rank, session_rank=session_rank, speaker_weight=1, metric=False)
