"""A tree over the UBM's Gaussians, built top-down by k-means on the symmetric KL divergence."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.settings import Settings, setting

_RESTARTS = 4
_MAX_PASSES = 50
_MOVEMENT_COMPONENTS = 40
_LEAST_MEMBERS = 2


@dataclass(frozen=True)
class Tree:
    """`ancestors[level, g]` is the node above Gaussian g at each inner level. Level 0 is the root.

    Nodes are numbered from 0 within their level. A Gaussian hangs from its lowest node, and has -1 below that.
    """

    ancestors: np.ndarray

    @property
    def depth(self) -> int:
        """The number of inner levels."""
        return len(self.ancestors)

    @property
    def sizes(self) -> list[int]:
        """The nodes at each inner level."""
        return (self.ancestors.max(axis=1) + 1).tolist()

    @property
    def firsts(self) -> np.ndarray:
        """Where each level starts when the nodes are numbered from the root down, and then the Gaussians."""
        return np.cumsum([0, *self.sizes])

    @cached_property
    def parents(self) -> np.ndarray:
        """The parent of every node and Gaussian in that numbering. The root is its own."""
        paths = np.where(self.ancestors < 0, -1, self.ancestors + self.firsts[:-1, None])
        parents, exists = np.zeros(self.firsts[-1], np.int64), paths[1:] >= 0
        parents[paths[1:][exists]] = paths[:-1][exists]
        return np.concatenate([parents, paths.max(axis=0)])

    def members(self, level: int) -> np.ndarray:
        """(nodes, G): 1 where a Gaussian is below a node of this level, and else 0."""
        return (self.ancestors[level] == np.arange(self.sizes[level])[:, None]).astype(np.float32)

    def nodes(self, ubm: Gmm, level: int) -> Gmm:
        """The nodes of a level, each the moment-matched merge of its Gaussians."""
        return _merged(ubm, self.ancestors[level])


@dataclass(frozen=True, kw_only=True)
class TreeSettings(Settings):
    shape: str = setting(
        "auto",
        "Number of children of a node at each level, such as 15/15. 'auto' uses as much of 8/4/4/4 as the UBM's size "
        "allows.",
    )
    by: str = setting(
        "divergence",
        "'divergence' groups Gaussians that are close in KL divergence. 'movement' groups those whose means a JFA "
        "model's speaker matrix V moves together.",
        choices=("divergence", "movement"),
    )
    seed: int = setting(0, "Random seed for the clustering.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shape != "auto":
            parse_shape(self.shape)


def tree_of(mixture: Gmm, settings: TreeSettings, speaker_loadings: np.ndarray | None = None) -> Tree:
    points = mixture
    if settings.by == "movement":
        if speaker_loadings is None or not speaker_loadings.size:
            raise SjfaError("has no speaker matrix V, which --by movement needs; give a model from train-jfa")
        points = movements(mixture.weights, speaker_loadings)
    shape = usual_shape(len(mixture.weights)) if settings.shape == "auto" else parse_shape(settings.shape)
    return build_tree(points, shape, settings.seed)


def parse_shape(text: str) -> list[int]:
    """'8/4/4' gives the root 8 children, each of those 4, and each of those 4."""
    parts = text.strip().split("/")
    if not all(part.strip().isdecimal() and len(part) < 9 and int(part) >= 2 for part in parts):
        raise SjfaError(
            "a shape gives the numbers of children at each level, each at least 2, such as 8/4/4/4 or 15/15; not "
            f"'{text}'"
        )
    return [int(part) for part in parts]


def usual_shape(gaussians: int) -> list[int]:
    """The levels of the paper's 8/4/4/4 that can always be built on this many Gaussians."""
    shape = [8, 4, 4, 4] if gaussians > 8 else [2]
    return [children for level, children in enumerate(shape) if math.prod(shape[:level]) < gaussians]


def movements(weights: np.ndarray, loadings: np.ndarray) -> Gmm:
    """The Gaussians as points that are near if speakers move them alike, for `build_tree`. Loadings are (G, D, R).

    The points are unit vectors whose dot products follow the main components of the loadings' correlations.
    """
    directions = _unit_rows(loadings.reshape(len(loadings), -1))
    values, vectors = np.linalg.eigh((directions @ directions.T).astype(np.float64))
    main = slice(-min(_MOVEMENT_COMPONENTS, len(values) // 4 + 1), None)
    points = _unit_rows(vectors[:, main] * np.sqrt(np.maximum(values[main] - 1, 0)))
    return Gmm(weights, points, np.ones(points.shape))


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20)


def build_tree(ubm: Gmm, shape: list[int], seed: int = 0) -> Tree:
    """A node with no more Gaussians than it may have children is not split, and no node has only one Gaussian."""
    gaussians, random = len(ubm.weights), np.random.default_rng(seed)
    levels = [np.zeros(gaussians, np.int64)]
    for depth, branching in enumerate(shape):
        if math.prod(shape[:depth]) >= gaussians or shape[0] > gaussians:
            raise SjfaError(
                f"the shape {'/'.join(map(str, shape))} cannot be built on {gaussians} Gaussians, which run out at "
                f"level {depth + 1}; use fewer levels or fewer children, with --shape or a recipe's --shapes"
            )
        below = np.full(gaussians, -1)
        for node in range(levels[-1].max() + 1):
            members = np.flatnonzero(levels[-1] == node)
            if len(members) > branching and (children := min(branching, len(members) // _LEAST_MEMBERS)) > 1:
                part = Gmm(ubm.weights[members], ubm.means[members], ubm.variances[members])
                below[members] = below.max() + 1 + _clusters(part, children, random)
        levels.append(below)
    return Tree(np.array([level for level in levels if level.max() >= 0]))


def divergences(a: Gmm, b: Gmm) -> np.ndarray:
    """KL(a || b) + KL(b || a) for every pair of their Gaussians, (len(a), len(b))."""
    centre = a.means.mean(axis=0)

    def one_way(p: Gmm, q: Gmm) -> np.ndarray:
        p_means, q_means = p.means - centre, q.means - centre
        squares = (p.variances + p_means**2) @ (1 / q.variances).T - 2 * p_means @ (q_means / q.variances).T
        return squares + np.sum(q_means**2 / q.variances, axis=1)

    return np.maximum((one_way(a, b) + one_way(b, a).T) / 2 - a.shape[1], 0)


def _merged(gmm: Gmm, cluster: np.ndarray) -> Gmm:
    shares = (cluster == np.arange(cluster.max() + 1)[:, None]) * gmm.weights
    weights = shares.sum(axis=1)
    shares /= weights[:, None]
    means = shares @ gmm.means
    return Gmm(weights, means, shares @ (gmm.variances + (gmm.means - means[cluster]) ** 2))


def _clusters(gmm: Gmm, count: int, random: np.random.Generator) -> np.ndarray:
    """A cluster for each Gaussian, none of them with only one: the best of a few runs of k-means."""
    return min((_k_means(gmm, count, random) for _ in range(_RESTARTS)), key=lambda run: run[1])[0]


def _k_means(gmm: Gmm, count: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
    size = len(gmm.weights)
    seeds = random.choice(size, count, replace=False, p=gmm.weights / gmm.weights.sum())
    centres, cluster = Gmm(gmm.weights[seeds], gmm.means[seeds], gmm.variances[seeds]), np.full(size, -1)
    for _ in range(_MAX_PASSES):
        distances = divergences(gmm, centres)
        nearest, distance = distances.argmin(axis=1), distances.min(axis=1)
        while (sizes := np.bincount(nearest, minlength=count)).min() < _LEAST_MEMBERS:
            small = sizes.argmin()
            reluctance = distances[:, small] - distance if sizes[small] else -distance
            nearest[np.argmin(np.where(sizes[nearest] > _LEAST_MEMBERS, reluctance, np.inf))] = small
        if np.array_equal(nearest, cluster):
            break
        centres, cluster = _merged(gmm, nearest), nearest
    return cluster, float(gmm.weights @ distances[np.arange(size), cluster])
