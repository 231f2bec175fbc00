"""The linear SVM that separates one speaker from many impostors.

With one positive example, the weights point from the nearest point of the impostors' convex hull to the speaker, and
the cost only limits their length. That point is found by moving weight from one impostor to another, as libsvm does.
"""

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import LANES, at_least, largest, load, lowest_bit, maximum, splat, store

EXCLUDED = np.float32(1e30)  # the slope of an impostor that may get no share
_EMPTY = 4 * EXCLUDED  # taken off the slope of one that has no share to give
_TOLERANCE = 1e-6  # of the differences between slopes, relative to the largest kernel
_MOST_STEPS = 1_000_000


@kernel
def solve(gram: np.ndarray, own: float, kernels: np.ndarray, cost: float, work: np.ndarray) -> tuple[float, float]:
    """The speaker's coefficient and the bias. The impostors' coefficients replace the `kernels`.

    `gram` (K, padded K) has the impostors' kernels, `own` is the speaker's, and `kernels` (K,) are between the two;
    -EXCLUDED leaves an impostor out. `work` has two rows like those of `gram`.
    """
    count, slopes, emptiness = len(kernels), work[0], work[1]
    shares, first = np.zeros(count), 0
    for i in range(count):  # numba's argmax and max would load SciPy
        first = i if kernels[i] > kernels[first] else first
    slopes[:], emptiness[:] = EXCLUDED, _EMPTY
    slopes[:count] = gram[first, :count] - kernels
    shares[first], emptiness[first] = 1, 0
    taker, giver, step = first, first, 0.0
    tolerance = _TOLERANCE * max(own, gram[first, first])
    for _ in range(_MOST_STEPS):
        taker, giver = _moved(gram, taker, giver, step, work)
        gap = slopes[giver] - slopes[taker]
        if not gap > tolerance:
            break
        curvature = np.float64(gram[taker, taker]) + gram[giver, giver] - 2 * np.float64(gram[taker, giver])
        step = min(gap / max(curvature, 1e-30), shares[giver])
        shares[taker], shares[giver] = shares[taker] + step, shares[giver] - step
        emptiness[taker], emptiness[giver] = 0, 0 if shares[giver] > 0 else _EMPTY

    # The unscaled weights give an impostor minus its slope, and the speaker `reach`.
    level, reach, next_slope, most = 0.0, own, np.inf, 0.0
    for i in range(count):
        if shares[i]:
            level, reach = level + shares[i] * slopes[i], reach - shares[i] * kernels[i]
            most = max(most, shares[i])
        else:
            next_slope = min(next_slope, slopes[i])
    length = min(cost, 2 / max(reach + level, 1e-30))
    bias = length * level - 1
    if length == cost and most >= 1 - 1e-12:  # both support vectors are at the cost, so any bias in a range will do
        bias = (bias + min(1 - length * reach, length * next_slope - 1)) / 2
    kernels[:] = -length * shares
    return length, bias


@inlined
def _moved(gram: np.ndarray, taker: int, giver: int, step: float, work: np.ndarray) -> tuple[int, int]:
    """Move a share, and find the impostor with the least slope and, among those with a share, the greatest."""
    size, lowest, highest = splat(np.float32(step)), splat(-EXCLUDED), splat(-EXCLUDED)
    for i in range(0, work.shape[1], LANES):
        slopes = load(work, (0, i)) + size * (load(gram, (taker, i)) - load(gram, (giver, i)))
        store(work, (0, i), slopes)
        lowest, highest = maximum(lowest, splat(0) - slopes), maximum(highest, slopes - load(work, (1, i)))
    lowest, highest = splat(-largest(lowest)), splat(largest(highest))
    for i in range(0, work.shape[1], LANES):
        bits = at_least(lowest, load(work, (0, i)))
        if bits:
            taker = i + lowest_bit(bits)
            break
    for i in range(0, work.shape[1], LANES):
        bits = at_least(load(work, (0, i)) - load(work, (1, i)), highest)
        if bits:
            giver = i + lowest_bit(bits)
            break
    return taker, giver
