"""The inner nodes of a tree as JFA models of one Gaussian each, trained from the root down (equation 11)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Arrays, Checkpoints
from sjfa_tools.factors.corpus import BLOCK_ROWS, Corpus
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.factors.training import JfaSettings, train_jfa
from sjfa_tools.gmm.hierarchy import Hierarchy
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.parallel import blocks, for_each, ordered_map, scratch
from sjfa_tools.progress import log

_MIN_FRAMES = 1.0  # a node that saw less in training adds nothing to its parent


@dataclass(frozen=True)
class Nodes:
    """V, D and U of every inner node, as rows in the hierarchy's order. Each node has factors of its own."""

    hierarchy: Hierarchy
    speaker: Subspace
    residual: Diagonal
    session: Subspace

    @property
    def trained(self) -> np.ndarray:
        return self.residual.variances.max(axis=1) > 0

    @cached_property
    def _models(self) -> list[Jfa]:
        def model(row: slice) -> Jfa:
            speaker, session = (Subspace(term.loadings[row]) for term in (self.speaker, self.session))
            return Jfa(_gaussian(self.hierarchy, row.start), speaker, Diagonal(self.residual.variances[row]), session)

        return [model(row) for row in blocks(len(self.hierarchy), 1)]

    def speaker_means(self, nodes: Statistics, remove_sessions: bool = False) -> np.ndarray:
        """Equation 11 without Ux: each row's mean at every Gaussian's parent, as offsets (B, G, D).

        The nodes' statistics are free of sessions or, with `remove_sessions`, are made so in place.
        """
        hierarchy, sizes = self.hierarchy, np.ones(len(nodes.n), int)
        means = np.zeros((len(hierarchy), len(sizes), hierarchy.ubm.shape[1]), np.float32)
        for node, model in enumerate(self._models):
            means[node] = _inherited(hierarchy, node, means)
            own = _centred(nodes.n[:, node], nodes.f[:, node], means[node], sizes)
            if remove_sessions:
                own = model.compensated(own)
                nodes.f[:, node] = own.f[:, 0] + own.n * means[node]
            means[node] += model.speaker_offsets(own)[:, 0]
        return hierarchy.at_gaussians(means.swapaxes(0, 1), hierarchy.lowest)


def train_nodes(
    hierarchy: Hierarchy, corpus: Corpus, settings: JfaSettings, checkpoints: Checkpoints = NO_CHECKPOINTS
) -> tuple[Nodes, np.ndarray]:
    """The nodes, and the training speakers' means (nodes, speakers, D)."""
    if not (state := checkpoints.load("nodes")):
        state = _trained(hierarchy, corpus, settings)
        checkpoints.save("nodes", state)
    return Nodes(hierarchy, Subspace(state["V"]), Diagonal(state["D"]), Subspace(state["U"])), state["means"]


def _trained(hierarchy: Hierarchy, corpus: Corpus, settings: JfaSettings) -> Arrays:
    """The nodes of a level train in parallel."""
    columns, sizes = hierarchy.ubm.shape[1], corpus.sizes
    n, f = scratch(len(hierarchy), len(corpus)), scratch(len(hierarchy), len(corpus), columns)
    means = scratch(len(hierarchy), len(sizes), columns)

    def sum_up(cut: slice) -> None:
        summed = hierarchy.summed(corpus.read(np.arange(cut.start, cut.stop)))
        n[:, cut], f[:, cut] = summed.n.T, summed.f.swapaxes(0, 1)

    def train(node: int) -> Jfa:
        means[node] = _inherited(hierarchy, node, means)
        own, gaussian = _centred(n[node], f[node], means[node], sizes), _gaussian(hierarchy, node)
        frames = float(own.n.sum())
        if frames < _MIN_FRAMES:
            none = Subspace.empty(gaussian.shape)
            return Jfa(gaussian, none, Diagonal(np.zeros((1, 1), np.float32)), none)
        share = corpus.log_likelihood * frames / total_frames
        model = train_jfa(gaussian, Corpus.of(own, sizes, share), settings, quiet=True)
        means[node] += model.adapt(own, sizes)[:, 0]
        return model

    for_each(sum_up, blocks(len(corpus), BLOCK_ROWS // 2), "summing up the tree")
    total_frames, models = float(n[0].sum()), list[Jfa]()
    for depth, level in enumerate(hierarchy.levels):
        models += ordered_map(train, level, f"level {depth}", ahead=4)
        log.info("level %d: trained %d nodes", depth, len(level))

    def stacked(terms: list[Subspace]) -> np.ndarray:
        rank = max(term.rank for term in terms)
        return np.concatenate([term.with_rank(rank).loadings for term in terms])

    variances = np.concatenate([np.broadcast_to(model.residual.variances, (1, columns)) for model in models])
    speaker, session = stacked([model.speaker for model in models]), stacked([model.session for model in models])
    return {"V": speaker, "D": variances, "U": session, "means": means}


def _gaussian(hierarchy: Hierarchy, node: int) -> Gmm:
    return Gmm(np.ones(1), hierarchy.nodes.means[node, None], hierarchy.nodes.variances[node, None])


def _inherited(hierarchy: Hierarchy, node: int, means: np.ndarray) -> np.ndarray | float:
    """The parent's speaker means, in the node's deviations. The root starts from 0."""
    parent = hierarchy.parents[node]
    return means[parent] * (hierarchy.deviations[parent] / hierarchy.deviations[node]) if node else 0


def _centred(n: np.ndarray, f: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> Statistics:
    """One node's statistics of every recording, less its speaker's mean."""
    return Statistics(np.ascontiguousarray(n)[:, None], f[:, None]).without(
        np.repeat(means, sizes, axis=0)[:, None], True
    )
