"""Posteriors without pruning. Every Gaussian then matters, so matrix products beat the screening."""

import math

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, count_below, exp, largest, load, maximum, splat, store, to_floats, total
from sjfa_tools.gmm.screening import IMPOSSIBLE, LARGEST_UNIT, PackedMixture
from sjfa_tools.parallel import even_blocks

_FRAMES_AT_ONCE = 384


def accumulate_densely(
    table: PackedMixture, frames: np.ndarray, beam: np.float32, counts: np.ndarray, sums: np.ndarray
) -> float:
    """Add to counts (G,) and padded sums (G, order x D). The result is the log-likelihood."""
    log_likelihood, (gaussians, terms), columns = 0.0, sums.shape, frames.shape[1]
    for block in even_blocks(len(frames), _FRAMES_AT_ONCE):
        expanded = np.zeros((block.stop - block.start, 2, len(table.centre)), np.float32)
        with np.errstate(all="ignore"):
            expanded[:, 0, :columns] = (frames[block] - table.centre[:columns]) * table.scale[:columns]
            np.square(expanded[:, 0], out=expanded[:, 1])
            if not expanded.max() < LARGEST_UNIT:
                return math.nan
        posteriors = (expanded := expanded.reshape(len(expanded), -1)) @ table.exact.T
        log_likelihood += _into_posteriors(posteriors, table.constants, beam, totals := np.zeros_like(table.constants))
        counts += totals[:gaussians]
        sums += (posteriors.T @ expanded[:, :terms])[:gaussians]
    return log_likelihood


@kernel
def _into_posteriors(scores: np.ndarray, constants: np.ndarray, beam: float, totals: np.ndarray) -> float:
    """Those more than the `beam` below a frame's best become 0, which keeps denormal numbers out of the sums."""
    log_likelihood = 0.0
    for t in range(len(scores)):
        tops, masses = splat(IMPOSSIBLE), splat(0)
        for g in range(0, len(constants), LANES):
            tops = maximum(tops, load(scores, (t, g)) + load(constants, g))
        best = largest(tops)
        for g in range(0, len(constants), LANES):
            relative = load(scores, (t, g)) + load(constants, g) - splat(best)
            relative = exp(relative) * (splat(1) - to_floats(count_below(splat(0), relative, splat(-beam))))
            store(scores, (t, g), relative)
            masses = masses + relative
        mass = total(masses)
        log_likelihood += best + math.log(mass)
        for g in range(0, len(constants), LANES):
            posteriors = load(scores, (t, g)) * splat(np.float32(1) / mass)
            store(scores, (t, g), posteriors)
            store(totals, g, load(totals, g) + posteriors)
    return log_likelihood
