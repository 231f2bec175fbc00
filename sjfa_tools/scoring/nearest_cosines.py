"""AS-norm's statistics for vectors of length 1, against a large cohort.

Such vectors fit 16-bit integers, which most processors multiply faster than floats. A cosine is then off by about
1e-5. The highest are found by halving an interval, since counting the scores above a value is quicker than moving them.
"""

import numpy as np

from sjfa_tools.compiled.integers import LONGEST, IntegerMatrix, multiply, pack_rows
from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import (
    LANES,
    count_below,
    load,
    maximum,
    padded_zeros,
    splat,
    to_floats,
    total,
)
from sjfa_tools.parallel import blocks
from sjfa_tools.scoring.scorers import OwnSpeakers

_LEFT_OUT = -2.0  # below every cosine
_ROWS_AT_ONCE = 48  # whose scores stay in the cache
_HALVINGS = 26


class NearestCosines:
    """A cohort's vectors (C, N), with the number (C,) of each one's speaker."""

    def __init__(self, vectors: np.ndarray, speakers: np.ndarray, top: int) -> None:
        self._members, self._speakers, self._top = IntegerMatrix.of(vectors), speakers, top

    def moments(self, vectors: np.ndarray, own: OwnSpeakers) -> np.ndarray:
        """The count, mean and variance (3, B) of the highest cosines of each vector with other speakers'."""
        run, found = self._members.strips.shape[1], np.empty((len(vectors), 3))
        starts, pairs = run * np.arange(len(vectors)), np.empty(run * len(vectors), np.float32)
        widened = np.pad(vectors, [(0, 0), (0, 2 * run - vectors.shape[1])])
        pack_rows(widened, np.full(2 * run, LONGEST, np.float32), np.zeros(2 * run, np.float32), -np.inf, starts, pairs)
        scores = padded_zeros(_ROWS_AT_ONCE, count := len(self._speakers))
        for rows in blocks(len(vectors), _ROWS_AT_ONCE):
            multiply(pairs, starts[rows], np.zeros(1, int), 1 / LONGEST, self._members, -np.inf, False, scores)
            scores[:, count:] = _LEFT_OUT
            for row, speakers in zip(scores, own[rows], strict=False):
                for speaker in speakers:
                    row[:count][self._speakers == speaker] = _LEFT_OUT
            _highest(scores, self._top, found[rows])
        return found.T


@kernel
def _highest(scores: np.ndarray, top: int, found: np.ndarray) -> None:
    for row in range(len(found)):
        low, high = np.float32(-1.25), np.float32(1.25)
        wanted, above = min(top, _count_above(scores, row, low)), 0
        for _ in range(_HALVINGS):
            if above == wanted:
                break
            middle = (low + high) / np.float32(2)
            count = _count_above(scores, row, middle)
            if count > wanted:
                low = middle
            else:
                high, above = middle, count
        # Scores that tie for the last places count as `high` itself.
        sums, squares, floor = splat(0), splat(0), splat(high)
        for member in range(0, scores.shape[1], LANES):
            excess = maximum(load(scores, (row, member)) - floor, splat(0))
            sums, squares = sums + excess, squares + excess * excess
        mean = np.float64(total(sums)) / wanted
        found[row, 0], found[row, 1], found[row, 2] = wanted, high + mean, np.float64(total(squares)) / wanted - mean**2


@inlined
def _count_above(scores: np.ndarray, row: int, floor: np.float32) -> int:
    counts = splat(0)
    for member in range(0, scores.shape[1], LANES):
        counts = count_below(counts, splat(floor), load(scores, (row, member)))
    return int(total(to_floats(counts)))
