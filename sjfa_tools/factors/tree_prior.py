"""The term Dz with a prior that follows a tree: equation 11 with each node's D, and its exact posterior.

Every node adds an independent zero-mean offset to its parent's, and every Gaussian adds one to its node's. So a
Gaussian with few frames borrows from its neighbours, by as much as the evidence warrants and with no threshold.
Models that were stored before 0.7.0 may have it; none is trained any more.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel, read_only
from sjfa_tools.compiled.simd import LANES, load, padded_zeros, splat, store
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.gmm.tree import Tree

_PRECISION, _INFORMATION, _MEAN = range(3)  # a node's rows of working memory


class _Nodes(NamedTuple):
    """Parents come before their children, and the Gaussians last."""

    parents: np.ndarray
    levels: np.ndarray
    variances: np.ndarray  # by level, padded


@dataclass(frozen=True)
class TreePrior:
    """`variances` (levels + 1, D), in float32, are those of the offsets added at each inner level and at the leaves."""

    tree: Tree
    variances: np.ndarray

    @cached_property
    def _nodes(self) -> _Nodes:
        sizes = [*self.tree.sizes, self.tree.ancestors.shape[1]]
        variances = padded_zeros(*self.variances.shape)
        variances[:, : self.variances.shape[1]] = self.variances
        return _Nodes(
            self.tree.parents.astype(np.uint32), np.arange(len(sizes), dtype=np.uint32).repeat(sizes), variances
        )

    def _arguments(self, statistics: Statistics) -> tuple[_Nodes, np.ndarray, np.ndarray, np.ndarray]:
        if statistics.f.shape[1:] != (self.tree.ancestors.shape[1], self.variances.shape[1]):
            raise ValueError(f"statistics of shape {statistics.f.shape} do not fit this tree")
        work = padded_zeros(len(self._nodes.parents), 3, self.variances.shape[1])
        return self._nodes, read_only(statistics.n), read_only(statistics.f), work

    def shrinkage(self, n: np.ndarray) -> np.ndarray:
        evidence = n * self.variances.sum(axis=0).mean()
        return evidence / (1 + evidence)

    def estimate(self, statistics: Statistics) -> np.ndarray:
        """Posterior means of the Gaussians' offsets (B, G, D)."""
        return _posterior_means(*self._arguments(statistics))


@inlined
def _two_passes(nodes: _Nodes, n: np.ndarray, f: np.ndarray, work: np.ndarray) -> None:
    """For one row of statistics, fill in what each node passes to its parent, and its posterior mean.

    Going up, a node with precision p, information h and variance v passes on both times 1 / (1 + pv).
    """
    parents, levels, variances = nodes
    inner, width = len(parents) - len(n), variances.shape[1]
    for node in range(inner):
        for d in range(0, width, LANES):
            store(work, (node, _PRECISION, d), splat(0))
            store(work, (node, _INFORMATION, d), splat(0))
    for g in range(len(n)):
        for d in range(0, width, LANES):
            store(work, (inner + g, _PRECISION, d), splat(n[g]))
        for d in range(f.shape[1]):
            work[np.uint64(inner + g), _INFORMATION, d] = f[g, d]
    for node in range(len(parents) - 1, -1, -1):
        for d in range(0, width, LANES):
            passed = splat(1) / (splat(1) + load(work, (node, _PRECISION, d)) * load(variances, (levels[node], d)))
            for part in _PRECISION, _INFORMATION:
                message = load(work, (node, part, d)) * passed
                store(work, (node, part, d), message)
                if node:
                    store(work, (parents[node], part, d), load(work, (parents[node], part, d)) + message)
    for node in range(len(parents)):
        for d in range(0, width, LANES):
            above = load(work, (parents[node], _MEAN, d)) if node else splat(0)
            surprise = load(work, (node, _INFORMATION, d)) - load(work, (node, _PRECISION, d)) * above
            store(work, (node, _MEAN, d), above + load(variances, (levels[node], d)) * surprise)


@kernel
def _posterior_means(nodes: _Nodes, n: np.ndarray, f: np.ndarray, work: np.ndarray) -> np.ndarray:
    means, inner = np.empty(f.shape, np.float32), len(work) - f.shape[1]
    for row in range(len(f)):
        _two_passes(nodes, n[row], f[row], work)
        for g in range(f.shape[1]):
            for d in range(f.shape[2]):
                means[row, g, d] = work[np.uint64(inner + g), _MEAN, d]
    return means
