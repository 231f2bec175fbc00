"""Training of the three variants of Structural JFA."""

from dataclasses import dataclass, fields, replace

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.factors.back_off import BackOff, PrintedBackOff
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.em import fit
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.metric import learned_metric
from sjfa_tools.factors.nodes import Nodes, train_nodes
from sjfa_tools.factors.speaker_priors import SpeakerPriors
from sjfa_tools.factors.training import JfaSettings, train_jfa, within_reach
from sjfa_tools.gmm.hierarchy import Hierarchy
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.settings import setting

_INITIAL_VARIANCE = 0.005
_LARGEST_RATIO = 10  # of a node's variance to a Gaussian's, which little data can leave near 0


@dataclass(frozen=True, kw_only=True)
class SjfaSettings(JfaSettings):
    variant: str = setting("tree-prior", "How the tree is used.", choices=("tree-prior", "back-off", "speaker-priors"))
    node_weight: float = setting(0.015, "tree-prior: factor on the inner nodes' learned variances.", high=100)
    metric: bool = setting(True, "tree-prior: learn a full matrix over the columns, for linear and SVM scores.")
    min_count: float = setting(1.0, "back-off: a Gaussian with fewer frames uses an ancestor; the paper has 5.")
    back_off: str = setting(
        "residual", "back-off: for z alone, or for x, y and z as the paper prints it.", choices=("residual", "printed")
    )
    back_off_weight: float = setting(0.25, "back-off for z alone: factor on an ancestor's offset.", high=100)
    node_speaker_rank: int = setting(5, "Columns of V at inner nodes, for the paper's variants.", high=1000)
    node_session_rank: int = setting(5, "Columns of U at inner nodes, for the paper's variants.", high=1000)


def leaf_settings(settings: SjfaSettings) -> JfaSettings | None:
    """Those of the plain JFA that a variant starts from. Speaker priors have none: their V and U learn what is left."""
    if settings.variant == "speaker-priors":
        return None
    plain = JfaSettings.from_table(settings.table())
    return replace(plain, diagonal="relevance") if settings.variant == "tree-prior" else plain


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
    if leaves and settings.variant == "tree-prior":
        return _with_tree_prior(leaves, tree, corpus, settings, checkpoints)

    hierarchy = Hierarchy(ubm, tree)
    nodes, means = train_nodes(hierarchy, corpus, _node_settings(settings, corpus), checkpoints)

    def centred(rows: np.ndarray) -> Statistics:
        speakers, position = np.unique(corpus.speaker_of[rows], return_inverse=True)
        priors = hierarchy.at_gaussians(means[:, speakers].swapaxes(0, 1), hierarchy.lowest)
        return corpus.read(rows).without(priors[position], overwrite=True)

    return with_nodes(leaves or train_jfa(ubm, replace(corpus, read=centred), settings, checkpoints), nodes, settings)


def with_nodes(leaves: Jfa, nodes: Nodes, settings: SjfaSettings) -> Jfa:
    """One of the paper's variants, from the JFA of the Gaussians and those of the inner nodes."""
    parts = {part.name: getattr(leaves, part.name) for part in fields(Jfa)}
    if settings.variant == "speaker-priors":
        return SpeakerPriors(**parts, nodes=nodes)
    if settings.back_off == "printed":
        return PrintedBackOff(**parts, nodes=nodes, min_count=settings.min_count)
    return BackOff(**parts, nodes=nodes, min_count=settings.min_count, node_weight=settings.back_off_weight)


def _with_tree_prior(model: Jfa, tree: Tree, corpus: Corpus, settings: SjfaSettings, checkpoints: Checkpoints) -> Jfa:
    """V and U are JFA's. The tree learns how each speaker's Gaussians move together once sessions are removed.

    V stays in those statistics: it fits its own training speakers so well that nothing would be left to learn from.
    """
    from sjfa_tools.factors.tree_prior import TreePrior  # loads numba

    speakers = corpus.mapped(model.compensated).by_speaker(checkpoints, "speakers for the tree")
    start = TreePrior(tree, np.full((tree.depth + 1, model.ubm.shape[1]), _INITIAL_VARIANCE, np.float32))
    variances = fit(start, speakers.blocks(), settings, corpus.log_likelihood, "tree", checkpoints).variances
    if settings.diagonal == "relevance":
        variances = np.minimum(variances / variances[-1], _LARGEST_RATIO) / settings.relevance
    variances[:-1] *= settings.node_weight
    model = replace(model, residual=TreePrior(tree, variances))
    return replace(model, metric=learned_metric(model, corpus)) if settings.metric else model


def _node_settings(settings: SjfaSettings, corpus: Corpus) -> JfaSettings:
    """A node has one Gaussian, so no rank above the number of columns."""
    speakers, columns = len(corpus.sizes), corpus.shape[1]
    speaker_rank = min(settings.node_speaker_rank, columns, speakers - 1)
    session_rank = min(settings.node_session_rank, columns, len(corpus) - speakers)
    if settings.variant == "back-off":  # nodes share the Gaussians' factors, or use none
        printed = settings.back_off == "printed"
        speaker_rank = min(speaker_rank, settings.speaker_rank) if printed else 0
        session_rank = min(session_rank, settings.session_rank) if printed else 0
    return replace(settings, speaker_rank=speaker_rank, session_rank=session_rank, speaker_weight=1)
