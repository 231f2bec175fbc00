"""The third step: agglomerative clustering of the pieces.

Short pieces are noisy, which lowers their cosines. So each vector is lengthened by what its weight predicts. The
product of two groups' weighted means, their likeness, is then near 1 for one speaker, however little speech they have.
"""

import numpy as np

from sjfa_tools.diarisation.embedding import Embeddings
from sjfa_tools.parallel import blocks

_PIECES_AT_ONCE = 256  # groups form within such blocks first, which keeps the time linear
_LEAST_WEIGHT = 1.0  # the mean of a lighter group is more noise than voice
_SPLIT_ROUNDS = 5


def cluster(embeddings: Embeddings, speakers: int | None = None) -> np.ndarray:
    """A speaker's number for each piece. With `speakers`, there are that many, if there are that many pieces.

    Groups are joined while their likeness reaches the threshold. A small group then joins another unless their likeness
    falls short by more than the doubt times its standard error, so that a new speaker needs evidence.
    """
    unit_vectors, weights, threshold, doubt, _ = embeddings
    vectors = unit_vectors * np.sqrt(1 + 1 / weights, dtype=np.float32)[:, None]
    labels = np.arange(len(weights))
    for block in blocks(len(weights), _PIECES_AT_ONCE):
        labels[block] = block.start + _agglomerated(vectors[block], weights[block], threshold)
    labels = _numbered(labels)
    labels = _numbered(_agglomerated(*_groups(vectors, weights, labels), threshold))[labels]
    labels = _numbered(_absorbed(*_groups(vectors, weights, labels), threshold, doubt))[labels]
    if not speakers:
        return labels
    labels = _numbered(_agglomerated(*_groups(vectors, weights, labels), -np.inf, doubt, speakers))[labels]
    while labels.max() + 1 < min(speakers, len(labels)):
        members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        splits = [(*_halved(unit_vectors[rows], weights[rows]), rows) for rows in members if len(rows) > 1]
        _, half, rows = max(splits, key=lambda split: split[0])
        labels[rows[half]] = len(members)
    return labels


def _numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _groups(vectors: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their weighted means (K, R) and their weights (K,)."""
    totals = np.bincount(labels, weights)
    means = np.zeros((len(totals), vectors.shape[1]), np.float32)
    np.add.at(means, labels, vectors * (weights / totals[labels]).astype(np.float32)[:, None])
    return means, totals


class _Groups:
    def __init__(self, means: np.ndarray, weights: np.ndarray) -> None:
        self.means, self.weights = means.astype(np.float64), weights.copy()
        self.owners, self.is_left = np.arange(len(weights)), np.ones(len(weights), bool)

    def likeness(self, group: int) -> np.ndarray:
        """To each other group that is left."""
        found = np.where(self.is_left, self.means @ self.means[group], -np.inf)
        found[group] = -np.inf
        return found

    def errors(self, group: int) -> np.ndarray:
        return np.sqrt(1 / self.weights + 1 / self.weights[group])

    def join(self, group: int, other: int) -> None:
        self.means[other] = np.average(self.means[[group, other]], 0, self.weights[[group, other]])
        self.weights[other] += self.weights[group]
        self.owners[self.owners == group], self.is_left[group] = other, False


def _agglomerated(
    means: np.ndarray, weights: np.ndarray, threshold: float, doubt: float = 0.0, fewest: int = 1
) -> np.ndarray:
    """Join the likeliest pair until none reaches the threshold. Return the group that each has become part of."""
    groups = _Groups(means, weights)
    scores = np.array([groups.likeness(group) + doubt * groups.errors(group) for group in range(len(weights))])
    for _ in range(len(weights) - fewest):
        group, other = divmod(int(scores.argmax()), len(scores))
        if scores[group, other] < threshold:
            break
        groups.join(group, other)
        scores[group] = scores[:, group] = -np.inf
        scores[other] = scores[:, other] = groups.likeness(other) + doubt * groups.errors(other)
    return groups.owners


def _absorbed(means: np.ndarray, weights: np.ndarray, threshold: float, doubt: float) -> np.ndarray:
    """From the smallest up, each group joins the likeliest of those from which it does not clearly differ."""
    groups, left = _Groups(means, weights), 0
    while left != (left := groups.is_left.sum()):
        for group in np.argsort(groups.weights, kind="stable"):
            if groups.is_left[group]:
                likeness = groups.likeness(group)
                bounds = likeness + doubt * groups.errors(group)
                if (may_be := bounds > (threshold if groups.weights[group] >= _LEAST_WEIGHT else -np.inf)).any():
                    groups.join(group, int(np.where(may_be, likeness, -np.inf).argmax()))
    return groups.owners


def _halved(vectors: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Two means, begun along the principal axis. Return the scatter that they explain, and the members of one."""
    centred = vectors - np.average(vectors, 0, weights)
    along = centred @ np.linalg.eigh(centred.T * weights @ centred)[1][:, -1]
    half = np.arange(len(along)) == along.argmax() if (along > 0).all() or (along <= 0).all() else along > 0
    for _ in range(_SPLIT_ROUNDS):
        means, totals = _groups(centred, weights, half.astype(int))
        nearer = (centred - means.mean(axis=0)) @ (means[1] - means[0]) > 0
        half = nearer if 0 < nearer.sum() < len(nearer) else half
    return float(totals @ np.vecdot(means, means)), half
