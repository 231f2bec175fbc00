"""Matrix products in 16-bit integers, which most processors multiply faster than floats.

Two integers share the bits of a float32. A sum cannot overflow if the lengths of its vectors multiply to under 2^31.
"""

from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import (
    LANES,
    add_pair_products,
    load,
    maximum,
    pack_pairs,
    padded,
    padded_zeros,
    splat,
    store,
    to_floats,
    total,
)

LONGEST = 32000.0  # of a row of integers; the rest of the range is for rounding
PAIRED = 2 * LANES  # rows are multiples of this, within which values i and i + 16 are a pair
_ROWS = 6  # whose sums stay in registers
_ROWS_AT_ONCE = 8 * _ROWS  # which stay in the cache while the weights pass


class IntegerMatrix(NamedTuple):
    """Weights (outputs, inputs) in strips of 16 outputs, with what 1 stands for in each output, and its bias."""

    strips: np.ndarray
    units: np.ndarray
    biases: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, biases: np.ndarray | float = 0.0) -> IntegerMatrix:
        count, width = weights.shape
        units, offsets = padded_zeros(count), padded_zeros(count)
        units[:count], offsets[:count] = np.maximum(np.linalg.norm(weights, axis=1), 1e-20) / LONGEST, biases
        integers = np.zeros((padded(count), width + -width % PAIRED), np.int16)
        integers[:count, :width] = np.rint(weights / units[:count, None])
        pairs = integers.reshape(len(units) // LANES, LANES, -1, 2, LANES).transpose(0, 2, 4, 1, 3)
        strips = padded_zeros(len(pairs), integers.shape[1] // 2, LANES)
        strips.view(np.int16).reshape(pairs.shape)[:] = pairs
        return cls(strips, units, offsets)


@kernel
def longest_row(values: np.ndarray, gains: np.ndarray, offsets: np.ndarray, floor: float) -> float:
    """A bound on the length of any row of max(gains x values + offsets, floor). Further columns are passed over."""
    highest = splat(0)
    for row in range(len(values)):
        squares = splat(0)
        for column in range(0, len(gains), LANES):
            value = _activated(values, row, column, gains, offsets, floor)
            squares = squares + value * value
        highest = maximum(highest, squares)
    return np.sqrt(total(highest))


@kernel
def pack_rows(
    values: np.ndarray, gains: np.ndarray, offsets: np.ndarray, floor: float, starts: np.ndarray, pairs: np.ndarray
) -> None:
    """Round those rows to integers, and put each at its place among the `pairs`."""
    for row in range(len(values)):
        for column in range(0, len(gains), PAIRED):
            first = _activated(values, row, column, gains, offsets, floor)
            second = _activated(values, row, column + LANES, gains, offsets, floor)
            store(pairs, starts[row] + column // 2, pack_pairs(first, second))


@kernel
def multiply(
    pairs: np.ndarray,
    starts: np.ndarray,
    taps: np.ndarray,
    unit: float,
    matrix: IntegerMatrix,
    floor: float,
    adds: bool,
    out: np.ndarray,
) -> None:
    """Fill a row of `out` for each start with max(product + bias, floor), to which its old value `adds` if asked.

    A row's inputs are equal runs of the `pairs`, from its start plus each of the `taps`. In them, 1 stands for `unit`.
    """
    strips, last, run = matrix.strips, len(starts) - 1, np.uint64(matrix.strips.shape[1] // len(taps))
    for first in range(0, len(starts), _ROWS_AT_ONCE):
        for strip in range(len(strips)):
            column = strip * LANES
            scale, bias = load(matrix.units, column) * splat(unit), load(matrix.biases, column)
            for row in range(first, min(first + _ROWS_AT_ONCE, len(starts)), _ROWS):
                a = b = c = d = e = f = splat(0)
                for tap in range(len(taps)):
                    at = _six_starts(starts, row, last, taps[tap])
                    for i in range(run):
                        weights = load(strips, (strip, np.uint64(tap) * run + i, 0))
                        a = add_pair_products(a, splat(pairs[at[0] + i]), weights)
                        b = add_pair_products(b, splat(pairs[at[1] + i]), weights)
                        c = add_pair_products(c, splat(pairs[at[2] + i]), weights)
                        d = add_pair_products(d, splat(pairs[at[3] + i]), weights)
                        e = add_pair_products(e, splat(pairs[at[4] + i]), weights)
                        f = add_pair_products(f, splat(pairs[at[5] + i]), weights)
                _finish(out, row, last, column, to_floats(a) * scale + bias, floor, adds)
                _finish(out, row + 1, last, column, to_floats(b) * scale + bias, floor, adds)
                _finish(out, row + 2, last, column, to_floats(c) * scale + bias, floor, adds)
                _finish(out, row + 3, last, column, to_floats(d) * scale + bias, floor, adds)
                _finish(out, row + 4, last, column, to_floats(e) * scale + bias, floor, adds)
                _finish(out, row + 5, last, column, to_floats(f) * scale + bias, floor, adds)


@inlined
def _activated(
    values: np.ndarray, row: int, column: int, gains: np.ndarray, offsets: np.ndarray, floor: float
) -> object:
    return maximum(load(values, (row, column)) * load(gains, column) + load(offsets, column), splat(floor))


@inlined
def _six_starts(starts: np.ndarray, row: int, last: int, tap: int) -> tuple:
    """Rows beyond the last repeat it."""
    return (
        np.uint64(starts[row] + tap),
        np.uint64(starts[min(row + 1, last)] + tap),
        np.uint64(starts[min(row + 2, last)] + tap),
        np.uint64(starts[min(row + 3, last)] + tap),
        np.uint64(starts[min(row + 4, last)] + tap),
        np.uint64(starts[min(row + 5, last)] + tap),
    )


@inlined
def _finish(out: np.ndarray, row: int, last: int, column: int, value: object, floor: float, adds: bool) -> None:
    if row <= last:
        store(out, (row, column), maximum(value + load(out, (row, column)) if adds else value, splat(floor)))
