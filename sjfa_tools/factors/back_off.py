"""Structural JFA with back-off: a Gaussian with too few frames uses its nearest ancestor with enough."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.nodes import Nodes
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Statistics

_FRAMES_OF_A_CALL = 12_000  # the paper's have two minutes of speech


@dataclass(frozen=True, kw_only=True)
class BackOff(Jfa):
    """Only z backs off. Stored models may be of this kind, but none is trained any more."""

    nodes: Nodes
    min_count: float
    node_weight: float = 1.0  # scales an ancestor's Dz
    is_scaled: bool = False  # `min_count` is for the paper's calls, and follows the length of others

    can_estimate_jointly = False

    def speaker_offsets(self, speakers: Statistics, y: np.ndarray | None = None) -> np.ndarray:
        offsets = self.low_rank_offsets(speakers, y)
        left = speakers.without(offsets)
        return offsets + self._backed_off_residual(left, self.nodes.hierarchy.summed(left))

    def stand_ins(self, counts: np.ndarray, node_counts: np.ndarray) -> np.ndarray:
        """b(g) of equations 13 and 14, (B, G): an inner node, at worst the root, or -1 for the Gaussian itself."""
        hierarchy = self.nodes.hierarchy
        least = self.min_count * (node_counts[:, :1] / _FRAMES_OF_A_CALL if self.is_scaled else 1)
        enough = (node_counts >= least) & self.nodes.trained
        nearest = np.zeros(node_counts.shape, np.intp)
        for level in map(np.array, hierarchy.levels[1:]):
            nearest[:, level] = np.where(enough[:, level], level, nearest[:, hierarchy.parents[level]])
        return np.where(counts >= least, -1, nearest[:, hierarchy.lowest])

    def _backed_off_residual(self, gaussians: Statistics, nodes: Statistics) -> np.ndarray:
        """Dz of each Gaussian's stand-in, from what y leaves of the statistics of the Gaussians and of the nodes."""
        stand_ins = self.stand_ins(gaussians.n, nodes.n)
        borrowed = self.nodes.hierarchy.at_gaussians(self.node_weight * self.nodes.residual.estimate(nodes), stand_ins)
        own = stand_ins < 0
        borrowed[own] = self.residual.estimate(gaussians)[own]
        return borrowed


@dataclass(frozen=True, kw_only=True)
class PrintedBackOff(BackOff):
    """Equations 13 and 14 as printed, for x, y and z. An ancestor counts once for each Gaussian that uses it."""

    def session_factors(self, recordings: Statistics) -> np.ndarray:
        return self._factors(self._all_session, self._with_nodes(recordings))

    def evidence(self, recordings: Statistics) -> Statistics:
        both = self._with_nodes(recordings)
        return self._all_session.removed(both, self._factors(self._all_session, both))

    def offsets_from(self, sums: Statistics) -> np.ndarray:
        offsets = self._all_speaker.offsets(self.speaker_weight * self._factors(self._all_speaker, sums))
        left = self.nodes.hierarchy.apart(sums.without(offsets))
        return offsets[:, : self.ubm.shape[0]] + self._backed_off_residual(*left)

    @cached_property
    def _all_speaker(self) -> Subspace:
        return _joined(self.speaker, self.nodes.speaker)

    @cached_property
    def _all_session(self) -> Subspace:
        return _joined(self.session, self.nodes.session)

    def _with_nodes(self, gaussians: Statistics) -> Statistics:
        return self.nodes.hierarchy.joined(gaussians, self.nodes.hierarchy.summed(gaussians))

    def _factors(self, term: Subspace, both: Statistics) -> np.ndarray:
        """The sums over b(g) are equations 8 and 9 with each row counted as often as it is chosen."""
        gaussians, nodes = self.nodes.hierarchy.apart(both)
        stand_ins = self.stand_ins(gaussians.n, nodes.n)
        chosen = [np.bincount(row + 1, minlength=1 + nodes.n.shape[1])[1:] for row in stand_ins]
        times = np.hstack([stand_ins < 0, chosen]).astype(np.float32)
        return term.factors(Statistics(both.n * times, both.f * times[..., None]))


def _joined(gaussians: Subspace, nodes: Subspace) -> Subspace:
    return Subspace(np.concatenate([gaussians.loadings, nodes.with_rank(gaussians.rank).loadings]))
