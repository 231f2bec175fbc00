"""AS-norm's statistics for vectors of length 1, against a large cohort.

Such vectors fit 16-bit integers, which processors multiply twice as fast as floats. A cosine is then off by about
1e-5. The highest are found by halving an interval, since counting the scores above a value is quicker than moving them.
"""

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import (
    LANES,
    add_pair_products,
    count_below,
    load,
    maximum,
    padded_zeros,
    splat,
    store,
    to_floats,
    total,
)
from sjfa_tools.scoring.scorers import OwnSpeakers

_SCALE = 32767
_LEFT_OUT = -2.0  # below every cosine
_ROWS = 4  # whose sums stay in registers
_ROWS_AT_ONCE = 32  # whose scores stay in the cache
_HALVINGS = 26


class NearestCosines:
    """A cohort's vectors (C, N), with the number (C,) of each one's speaker."""

    def __init__(self, vectors: np.ndarray, speakers: np.ndarray, top: int) -> None:
        pairs = _as_pairs(vectors, LANES)
        self._strips = padded_zeros(len(pairs) // LANES, pairs.shape[1], LANES)
        self._strips[:] = pairs.reshape(-1, LANES, pairs.shape[1]).transpose(0, 2, 1)
        self._speakers, self._top = speakers, top

    def moments(self, vectors: np.ndarray, own: OwnSpeakers) -> np.ndarray:
        """The count, mean and variance (3, B) of the highest cosines of each vector with other speakers'."""
        pairs, found = _as_pairs(vectors, _ROWS_AT_ONCE), np.empty((len(vectors), 3))
        scores = padded_zeros(_ROWS_AT_ONCE, count := len(self._speakers))
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            _multiply(pairs[rows], self._strips, scores)
            scores[:, count:] = _LEFT_OUT
            for row, speakers in zip(scores, own[rows], strict=False):
                for speaker in speakers:
                    row[:count][self._speakers == speaker] = _LEFT_OUT
            _highest(scores, self._top, found[rows])
        return found.T


def _as_pairs(vectors: np.ndarray, multiple: int) -> np.ndarray:
    """Two integers in the bits of each float32, with rows of zeros up to a `multiple`."""
    count, columns = vectors.shape
    integers = np.zeros((-(-count // multiple) * multiple, columns + columns % 2), np.int16)
    integers[:count, :columns] = np.rint(vectors * np.float32(_SCALE))
    return integers.view(np.float32)


@kernel
def _multiply(pairs: np.ndarray, strips: np.ndarray, scores: np.ndarray) -> None:
    unit = splat(1 / _SCALE**2)
    for strip in range(len(strips)):
        for row in range(0, len(pairs), _ROWS):
            a = b = c = e = splat(0)
            for d in range(pairs.shape[1]):
                members = load(strips, (strip, d, 0))
                a = add_pair_products(a, splat(pairs[row, d]), members)
                b = add_pair_products(b, splat(pairs[row + 1, d]), members)
                c = add_pair_products(c, splat(pairs[row + 2, d]), members)
                e = add_pair_products(e, splat(pairs[row + 3, d]), members)
            store(scores, (row, strip * LANES), to_floats(a) * unit)
            store(scores, (row + 1, strip * LANES), to_floats(b) * unit)
            store(scores, (row + 2, strip * LANES), to_floats(c) * unit)
            store(scores, (row + 3, strip * LANES), to_floats(e) * unit)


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
