"""Stretches of time, as arrays (N, 2) of starts and ends."""

from collections.abc import Iterable, Sequence

import numpy as np

type Span = tuple[float, float]

NO_SPANS = np.empty((0, 2))


def union(spans: Iterable[Sequence[float]]) -> np.ndarray:
    """In order, with those that touch joined."""
    ordered = np.array(sorted((start, end) for start, end in spans if start < end), float).reshape(-1, 2)
    ends = np.maximum.accumulate(ordered[:, 1])
    is_first = ordered[:, 0] > np.append(-np.inf, ends[:-1])
    return np.column_stack([ordered[is_first, 0], ends[np.roll(is_first, -1)]])


def covers(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time is in a union."""
    return np.searchsorted(spans.ravel(), times, "right") % 2 == 1


def without(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What one union has and another lacks."""
    edges = np.unique(np.concatenate([spans, others]))
    return edges[runs((covers(spans, edges) & ~covers(others, edges))[:-1])]


def within(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    return without(spans, without(spans, others))


def duration(spans: np.ndarray) -> float:
    return float(np.sum(spans[:, 1] - spans[:, 0]))


def rounded(spans: np.ndarray) -> tuple[Span, ...]:
    return tuple(map(tuple, spans.round(2).tolist()))


def runs(mask: np.ndarray) -> np.ndarray:
    """The first frame of each run of true ones, and the one after its last (N, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def bridged(mask: np.ndarray, longest: float) -> np.ndarray:
    """With the gaps between its runs filled, up to that many frames."""
    gaps, filled = runs(mask).ravel()[1:-1].reshape(-1, 2), mask.copy()
    for first, last in gaps[gaps[:, 1] - gaps[:, 0] <= longest].tolist():
        filled[first:last] = True
    return filled
