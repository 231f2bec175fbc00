"""Finding the Gaussians that matter to a frame.

A log-likelihood is a dot product of [x, x^2] with a row of coefficients, plus a constant. Every Gaussian is scored
roughly, in 16-bit integers, which processors multiply twice as fast as floats. The few that come near the best are then
scored again in float32.
"""

import math
from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import inlined
from sjfa_tools.compiled.simd import (
    LANES,
    add_pair_products,
    at_least,
    load,
    lowest_bit,
    pack_pairs,
    padded,
    padded_zeros,
    splat,
    store,
    to_floats,
    total,
)

IMPOSSIBLE = -1e30  # the log-likelihood of padding
LARGEST_UNIT = 1e18  # a frame with a larger unit, or NaN, could score as low as the padding
SPAN = 4 * LANES  # Gaussians whose comparisons fit in one word
BLOCK = 16  # frames screened at once: their scores stay in the nearest cache
_NORM = 32000  # rows are scaled to this length, so that no dot product overflows 32 bits


class PackedMixture(NamedTuple):
    """A mixture in the forms that the kernels read. Frames are first standardised, which keeps their squares small."""

    centre: np.ndarray  # (D,), padded like all rows here
    scale: np.ndarray  # (D,)
    exact: np.ndarray  # (G, 2D): the coefficients of x, then those of x^2
    constants: np.ndarray  # (G,)
    rough: np.ndarray  # (G / 32, D, 32): the two coefficients of a column as a pair of 16-bit integers
    unit: np.float32  # what 1 stands for in `rough`
    slack: np.float32  # the most that rounding can change the difference of two integer dot products

    @classmethod
    def of(
        cls, centre: np.ndarray, scale: np.ndarray, linear: np.ndarray, quadratic: np.ndarray, constants: np.ndarray
    ) -> PackedMixture:
        gaussians, columns = linear.shape
        count, width = -(-gaussians // SPAN) * SPAN, padded(columns)
        standardiser, exact, all_constants = (
            padded_zeros(2, columns),
            padded_zeros(count, 2, columns),
            padded_zeros(count),
        )
        standardiser[:, :columns] = centre, scale
        exact[:gaussians, 0, :columns], exact[:gaussians, 1, :columns] = linear, quadratic
        all_constants[:gaussians], all_constants[gaussians:] = constants, IMPOSSIBLE
        unit = np.sqrt(np.einsum("gkd,gkd->g", exact, exact).max()) / np.float32(_NORM)
        pairs = np.rint(exact[..., :columns] / unit).astype(np.int16).reshape(-1, 2 * LANES, 2, columns)
        slack = np.float32(2 * _NORM * math.sqrt(2 * columns))  # a row's rounding is at most root(2D) / 2 long
        rough = padded_zeros(len(pairs), columns, 2 * LANES)
        rough.view(np.int16).reshape(*rough.shape, 2)[:] = pairs.transpose(0, 3, 1, 2)
        return cls(standardiser[0], standardiser[1], exact.reshape(count, 2 * width), all_constants, rough, unit, slack)


class Screen(NamedTuple):
    """Working memory for one block of frames."""

    expanded: np.ndarray  # (BLOCK, 2D): x, then x^2
    pairs: np.ndarray  # (BLOCK, D): both as a pair of 16-bit integers
    units: np.ndarray  # (BLOCK,): what 1 stands for in the frame's integer dot products
    scores: np.ndarray  # (BLOCK, G): rough log-likelihoods
    chosen: np.ndarray  # Gaussians, from `collect`
    values: np.ndarray  # and their exact log-likelihoods

    @classmethod
    def of(cls, table: PackedMixture) -> Screen:
        gaussians, terms = table.exact.shape
        frames = padded_zeros(BLOCK, terms), padded_zeros(BLOCK, terms // 2), padded_zeros(BLOCK)
        return cls(*frames, padded_zeros(BLOCK, gaussians), np.empty(gaussians, np.uint32), padded_zeros(gaussians + 1))


@inlined
def screen_block(table: PackedMixture, screen: Screen, frames: np.ndarray, start: int) -> int:
    """Fill the screen with the frames from `start` on. Returns how many it took."""
    expanded, pairs, units, scores, rough = screen.expanded, screen.pairs, screen.units, screen.scores, table.rough
    count, columns, width = min(BLOCK, len(frames) - start), frames.shape[1], len(table.centre)
    whole = columns - columns % LANES
    for t in range(count):
        for d in range(0, whole, LANES):
            store(expanded, (t, d), load(frames, (start + t, d)))
        for d in range(whole, columns):
            expanded[t, d] = frames[start + t, d]
    for t in range(count):
        squares = splat(1e-3)
        for d in range(0, width, LANES):
            x = (load(expanded, (t, d)) - load(table.centre, d)) * load(table.scale, d)
            store(expanded, (t, d), x)
            store(expanded, (t, width + d), x * x)
            squares = squares + x * x * (x * x + splat(1))
        unit = np.sqrt(total(squares)) / np.float32(_NORM)
        units[t], steps = unit * table.unit, splat(np.float32(1) / unit)
        for d in range(0, width, LANES):
            store(pairs, (t, d), pack_pairs(load(expanded, (t, d)) * steps, load(expanded, (t, width + d)) * steps))

    for strip in range(len(rough)):
        for t in range(0, count, 4):
            a = b = c = e = (splat(0), splat(0))  # four frames by two vectors of Gaussians stay in registers
            for d in range(columns):
                coefficients = load(rough, (strip, d, 0)), load(rough, (strip, d, LANES))
                a, b = _add(a, pairs[t, d], coefficients), _add(b, pairs[t + 1, d], coefficients)
                c, e = _add(c, pairs[t + 2, d], coefficients), _add(e, pairs[t + 3, d], coefficients)
            for half in range(2):
                g = (2 * strip + half) * LANES
                constants = load(table.constants, g)
                store(scores, (t, g), to_floats(a[half]) * splat(units[t]) + constants)
                store(scores, (t + 1, g), to_floats(b[half]) * splat(units[t + 1]) + constants)
                store(scores, (t + 2, g), to_floats(c[half]) * splat(units[t + 2]) + constants)
                store(scores, (t + 3, g), to_floats(e[half]) * splat(units[t + 3]) + constants)
    return count


@inlined
def _add(sums: tuple, pair: np.float32, coefficients: tuple) -> tuple:
    pairs = splat(pair)
    return add_pair_products(sums[0], pairs, coefficients[0]), add_pair_products(sums[1], pairs, coefficients[1])


@inlined
def collect(table: PackedMixture, screen: Screen, t: int, floor: float) -> int:
    """List the Gaussians that may reach a rough score on frame t, with their exact scores padded to whole vectors."""
    count, floors = 0, splat(floor - table.slack * screen.units[t])
    for first in range(0, screen.scores.shape[1], SPAN):
        bits = 0
        for lane in range(0, SPAN, LANES):
            bits |= at_least(load(screen.scores, (t, first + lane)), floors) << lane
        while bits:
            screen.chosen[np.uint64(count)] = first + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    width = len(table.centre)
    for i in range(count):
        g, linear, quadratic = screen.chosen[i], splat(0), splat(0)
        for d in range(0, width, LANES):
            linear = linear + load(table.exact, (g, d)) * load(screen.expanded, (t, d))
            quadratic = quadratic + load(table.exact, (g, width + d)) * load(screen.expanded, (t, width + d))
        screen.values[i] = total(linear + quadratic) + table.constants[g]
    store(screen.values, count, splat(IMPOSSIBLE))
    return count
