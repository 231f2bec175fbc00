"""The levels of a tree as coarser mixtures, whose statistics follow from those of the UBM."""

from collections.abc import Sequence

import numpy as np

from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.gmm.tree import Tree

_LEAST_GAUSSIANS_A_NODE = 3  # a finer level only repeats the Gaussians


def coarse_levels(tree: Tree) -> list[int]:
    """The levels below the root that hold most of the Gaussians, in far fewer nodes."""
    held = (tree.ancestors >= 0).sum(axis=1)
    least = [max(_LEAST_GAUSSIANS_A_NODE * nodes, held[0] / 2) for nodes in tree.sizes]
    return [level for level in range(1, tree.depth) if held[level] >= least[level]]


class CoarseMixtures:
    """A frame belongs to a node as much as it belongs to the node's Gaussians together.

    The sums are centred on the node's own mean, so they also tell which of its Gaussians a speaker uses most.
    """

    def __init__(self, ubm: Gmm, tree: Tree, levels: Sequence[int]) -> None:
        from scipy.sparse import csr_array

        self.numbers, self.gmms = list(levels), [tree.nodes(ubm, level) for level in levels]
        centre = ubm.merged()[0]
        self._scales, self._centres = _in_float32(ubm, centre)
        self._nodes = [_in_float32(gmm, centre) for gmm in self.gmms]
        self._members = csr_array(np.vstack([tree.members(level) for level in [0, *levels]]))  # the root comes first

    def statistics(self, gaussians: Statistics) -> list[Statistics]:
        """(B, G, D) to (B, nodes, D) for each level."""
        counts = (self._members @ gaussians.n.T).T
        sums = np.empty((*counts.shape, gaussians.f.shape[2]), np.float32)
        for total, n, f in zip(sums, *gaussians, strict=True):
            total[:] = self._members @ (f * self._scales + n[:, None] * self._centres)
        levels, end = [], 1
        for scales, centres in self._nodes:
            nodes = slice(end, end := end + len(scales))
            n = np.ascontiguousarray(counts[:, nodes])
            levels.append(Statistics(n, (sums[:, nodes] - n[..., None] * centres) / scales))
        return levels


def _in_float32(gmm: Gmm, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return gmm.deviations.astype(np.float32), (gmm.means - centre).astype(np.float32)
