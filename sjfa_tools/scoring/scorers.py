"""Raw scores of models against tests, in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from sjfa_tools.parallel import blocks, ordered_map, rows_at
from sjfa_tools.scoring.rounding import products

MODEL_BLOCK = 256
_DENSE = 0.03  # from this share of the pairs on, one matrix product beats a dot product for each
_MAX_GATHERED = 2048  # longer vectors are multiplied where they lie, since a copy costs more than a call
_PAIRS_AT_ONCE = 64
_TILE_VALUES = 1 << 22

type OwnSpeakers = Sequence[Sequence[int]]  # for each row, the cohort's speakers that it has recordings of


class Models(NamedTuple):
    """A score is a row of `weights` (M, N) times a test's vector, plus one of the `biases` (M,)."""

    weights: np.ndarray
    biases: np.ndarray

    @classmethod
    def unbiased(cls, weights: np.ndarray) -> Models:
        return cls(weights.reshape(len(weights), -1), np.zeros(len(weights), np.float32))

    def rows(self, index: np.ndarray) -> Models:
        return Models(rows_at(self.weights, index), self.biases[index])


@dataclass(frozen=True)
class Rows:
    """Models, tests or statistics that are read when they are needed."""

    count: int
    read: Callable[[np.ndarray], Any]
    speakers: OwnSpeakers = ()  # none, if no row is of a speaker of the cohort
    whole: Any = None  # all of them, if they are in memory

    @classmethod
    def of(cls, whole: Any, speakers: OwnSpeakers = ()) -> Rows:
        """An array, models or statistics that are in memory."""
        if isinstance(whole, np.ndarray):
            return cls(len(whole), lambda rows: rows_at(whole, rows), speakers)
        return cls(len(whole[0]), whole.rows, speakers, whole)

    def only(self, kept: np.ndarray, speakers: OwnSpeakers = ()) -> Rows:
        return Rows(len(kept), lambda rows: self.read(kept[rows]), speakers)

    def mapped(self, change: Callable[[Any], Any]) -> Rows:
        return Rows(self.count, lambda rows: change(self.read(rows)), self.speakers)

    def block(self, cut: slice) -> tuple[Any, OwnSpeakers]:
        return self.read(np.arange(cut.start, cut.stop)), self.speakers[cut]


class Scorer(Protocol):
    test_block: int
    are_cosines: bool  # models and tests are the same vectors of length 1

    def matrix(self, models: Models, tests: Any) -> np.ndarray:
        """Scores (models, tests), in an array that the caller may overwrite."""

    def pairs(self, models: Models, tests: Any, pairs: np.ndarray) -> np.ndarray:
        """Scores (P,) of pairs (2, P) of a model's row and a test's row."""


class ProductScorer:
    """For tests that are vectors (B, N)."""

    test_block = 256

    def __init__(self, are_cosines: bool = False) -> None:
        self.are_cosines = are_cosines

    def matrix(self, models: Models, tests: np.ndarray) -> np.ndarray:
        """Each row of the shorter side has its scores together in memory. The longer side is cut into tiles."""
        by_model = len(models.weights) <= len(tests)
        short, long = (models.weights, tests) if by_model else (tests, models.weights)
        scores = np.empty((len(short), len(long)), np.float32)
        tiles = blocks(len(long), max(_TILE_VALUES // long.shape[1], MODEL_BLOCK))
        list(ordered_map(lambda tile: products(short, long, tile, scores[:, tile]), tiles))
        scores = scores if by_model else scores.T
        return np.add(scores, models.biases[:, None], out=scores) if models.biases.any() else scores

    def pairs(self, models: Models, tests: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        weights, (owners, others) = models.weights, pairs
        if not len(owners):
            return np.zeros(0)
        if len(owners) >= _DENSE * len(weights) * len(tests):
            found = (weights @ tests.T)[owners, others]
        elif tests.shape[1] <= _MAX_GATHERED:
            cuts = blocks(len(owners), _PAIRS_AT_ONCE)
            found = np.concatenate(
                [np.vecdot(weights.take(owners[cut], 0), tests.take(others[cut], 0)) for cut in cuts]
            )
        else:
            found = np.array([weights[model] @ tests[test] for model, test in pairs.T.tolist()])
        return found + models.biases[owners]


def pair_scores(scorer: Scorer, models: Rows, tests: Any, pairs: np.ndarray) -> np.ndarray:
    """Scores of pairs (2, P) of a model's row and a position among tests that have been read."""
    if models.whole is not None:
        return scorer.pairs(models.whole, tests, pairs)
    order = np.argsort(pairs[0])
    used, starts, positions = np.unique(pairs[0, order], return_index=True, return_inverse=True)
    scores = np.empty(len(order))
    for start, stop in pairwise([*starts[::MODEL_BLOCK].tolist(), len(order)]):
        first, own = positions[start], order[start:stop]
        local = np.array([positions[start:stop] - first, pairs[1, own]])
        scores[own] = scorer.pairs(models.read(used[first : first + MODEL_BLOCK]), tests, local)
    return scores
