"""Statistics up a tree, and offsets down it."""

from dataclasses import astuple

import numpy as np
from scipy.sparse import csr_array

from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.gmm.tree import Tree


class Hierarchy:
    """A UBM's tree, with its inner nodes numbered level by level from the root.

    A node's statistics are the sums of its Gaussians' (equation 2). Like theirs, its statistics and offsets are
    measured in its own deviations.
    """

    def __init__(self, ubm: Gmm, tree: Tree) -> None:
        self.ubm, self.tree = ubm, tree
        self.levels = [range(first, first + size) for first, size in zip(tree.firsts, tree.sizes, strict=False)]
        self.parents, self.lowest = np.split(tree.parents, [tree.firsts[-1]])  # of the nodes, and of the Gaussians
        merged = [tree.nodes(ubm, level) for level in range(tree.depth)]
        self.nodes = Gmm(*(np.concatenate(parts) for parts in zip(*map(astuple, merged), strict=True)))
        self.deviations, self._leaf_deviations = self.nodes.deviations.astype("f"), ubm.deviations.astype("f")
        self._below = csr_array(np.vstack([tree.members(level) for level in range(tree.depth)]))

    def __len__(self) -> int:
        return len(self.parents)

    def summed(self, gaussians: Statistics) -> Statistics:
        """(B, G) and (B, G, D) to (B, nodes) and (B, nodes, D)."""
        sums = np.empty((len(gaussians.f), *self.deviations.shape), np.float32)
        for total, f in zip(sums, gaussians.f, strict=True):
            np.divide(self._below @ (f * self._leaf_deviations), self.deviations, out=total)
        return Statistics(np.ascontiguousarray((self._below @ gaussians.n.T).T), sums)

    def joined(self, gaussians: Statistics, nodes: Statistics) -> Statistics:
        """The statistics of the Gaussians, followed by those of the nodes: (B, G + nodes, D)."""
        return Statistics(*map(np.hstack, zip(gaussians, nodes, strict=True)))

    def apart(self, both: Statistics) -> tuple[Statistics, Statistics]:
        count = self.ubm.shape[0]
        return both.gaussians(slice(count)), both.gaussians(slice(count, None))

    def at_gaussians(self, offsets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """From offsets (B, nodes, D), give each Gaussian that of a node, (G,) or (B, G). The result is (B, G, D)."""
        result = np.empty((len(offsets), *self.ubm.shape), np.float32)
        for row, own, chosen in zip(result, offsets, np.broadcast_to(nodes, result.shape[:2]), strict=True):
            np.divide((own * self.deviations).take(chosen, axis=0), self._leaf_deviations, out=row)
        return result
