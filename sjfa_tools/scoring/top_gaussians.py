"""Frame-by-frame log-likelihood ratios, over the Gaussians that the UBM ranks highest on each frame."""

import math

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.alignment import IMPOSSIBLE, OUT_OF_RANGE, Aligner, collect
from sjfa_tools.parallel import blocks
from sjfa_tools.simd import LANES, at_least, bit_count, exp, inlined, kernel, load, maximum, splat, store

_BLOCK_PAIRS = 1 << 15  # pairs of a frame and a Gaussian in one block
_BLOCK_ROWS = 128
_BLOCK_MODELS = 63  # with the UBM, four vectors


def likelihood_ratios(
    ubm: Aligner, frames: np.ndarray, offsets: np.ndarray, models: np.ndarray, top: int
) -> np.ndarray:
    """The mean log-likelihood ratio over frames (T, D) for the given rows of offsets (speakers, G, D).

    Moving a mean by d deviations adds d.u - d.d / 2 to the log-likelihood of a frame that is u deviations from it.
    """
    top = min(top, len(ubm.means))
    means, inverse_deviations = ubm.means.astype(np.float32), ubm.inverse_deviations.astype(np.float32)
    offsets = np.ascontiguousarray(offsets, np.float32).view()
    offsets.flags.writeable = False  # one compiled version serves mapped files and arrays alike
    totals = np.zeros(len(models))
    for block in blocks(len(frames), max(_BLOCK_PAIRS // top, 1)):
        count, done = block.stop - block.start, 0
        chosen, relative = np.empty((count, top), np.uint32), np.empty((count, top), np.float32)
        for _, scores in ubm.likelihoods([frames[block]]):
            if not _select(scores, chosen[done:], relative[done:]):
                raise SjfaError(OUT_OF_RANGE)
            done += len(scores)
        standardised = (frames[block].astype(np.float32, copy=False) - ubm.centre) * ubm.scale
        starts, frame, place = _by_gaussian(chosen, len(means))
        for some in blocks(len(models), _BLOCK_MODELS):
            gains = _gains(standardised, means, inverse_deviations, starts, frame, offsets, models[some])
            sums = _summed_log_likelihoods(gains, place, relative, 1 + some.stop - some.start)
            totals[some] += sums[1:] - sums[0]
    return totals / len(frames)


@inlined
def _nth_largest(values: np.ndarray, count: int, n: int) -> np.float32:
    """Among the first `count` values, which are padded to whole vectors."""
    answer = np.float32(IMPOSSIBLE)
    for i in range(count):
        reached, value = 0, splat(values[i])
        for j in range(0, count, LANES):
            reached += bit_count(at_least(load(values, j), value))
        answer = max(answer, values[i] if reached >= n else answer)
    return answer


@kernel
def _select(scores: np.ndarray, chosen: np.ndarray, relative: np.ndarray) -> bool:
    """Each frame's best Gaussians, and their scores above the last of them. False if a score is out of range."""
    top, gaussians = chosen.shape[1], scores.shape[1]
    groups = min(-(-3 * top // 2 // LANES) * LANES, gaussians)
    candidates, values = np.empty(gaussians, np.uint32), np.empty(gaussians + LANES, np.float32)
    for t in range(len(scores)):
        # The top-th largest of some groups' maxima is a floor that few Gaussians reach, and all the best do.
        for lane in range(0, groups, LANES):
            tops = splat(IMPOSSIBLE)
            for g in range(lane, gaussians, groups):
                tops = maximum(tops, load(scores, (t, g)))
            store(values, lane, tops)
        count = collect(scores, t, _nth_largest(values, groups, top), candidates, values)
        floor, ties, kept = _nth_largest(values, count, top), top, 0
        for i in range(count):
            ties -= values[i] > floor
        for i in range(count):
            candidates[kept], values[kept], value = candidates[i], values[i], values[i]
            kept += (value > floor) | ((value == floor) & (ties > 0))
            ties -= value == floor
        if kept < top or not IMPOSSIBLE / 2 < floor < np.inf:
            return False
        for c in range(top):
            chosen[t, c], relative[t, c] = candidates[c], values[c] - floor
    return True


@kernel
def _by_gaussian(chosen: np.ndarray, gaussians: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the pairs by Gaussian: where each Gaussian's pairs start, each pair's frame, and each pair's place."""
    starts = np.zeros(gaussians + 1, np.int64)
    for gaussian in chosen.ravel():
        starts[gaussian + 1] += 1
    for gaussian in range(gaussians):
        starts[gaussian + 1] += starts[gaussian]
    free, frame, place = starts.copy(), np.empty(chosen.size, np.uint32), np.empty(chosen.shape, np.uint32)
    for t in range(len(chosen)):
        for c in range(chosen.shape[1]):
            place[t, c] = free[chosen[t, c]]
            frame[place[t, c]] = t
            free[chosen[t, c]] += 1
    return starts, frame, place


@kernel
def _gains(
    frames: np.ndarray,
    means: np.ndarray,
    inverse_deviations: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    offsets: np.ndarray,
    models: np.ndarray,
) -> np.ndarray:
    """For each sorted pair, a row of what the UBM (nothing) and each model add to its log-likelihood."""
    width, columns = 1 + len(models), frames.shape[1]
    gains = np.empty(len(frame) * width + LANES, np.float32)
    gains[-LANES:] = 0
    distances = np.ones((_BLOCK_ROWS, columns + 1), np.float32)
    moves = np.zeros((width, columns + 1), np.float32)
    for g in range(len(means)):
        if starts[g] == starts[g + 1]:
            continue
        for m in range(len(models)):
            model, square = np.uint64(models[m]), np.float32(0)
            for d in range(columns):
                moves[m + 1, d] = offsets[model, g, d]
                square += offsets[model, g, d] * offsets[model, g, d]
            moves[m + 1, columns] = -square / 2
        for first in range(starts[g], starts[g + 1], _BLOCK_ROWS):
            rows = min(_BLOCK_ROWS, starts[g + 1] - first)
            for row in range(rows):
                t, whole = frame[first + row], columns - columns % LANES
                for d in range(0, whole, LANES):
                    distance = (load(frames, (t, d)) - load(means, (g, d))) * load(inverse_deviations, (g, d))
                    store(distances, (row, d), distance)
                for d in range(whole, columns):
                    distances[row, d] = (frames[t, d] - means[g, d]) * inverse_deviations[g, d]
            np.dot(distances[:rows], moves.T, gains[first * width : (first + rows) * width].reshape(rows, width))
    return gains


@kernel
def _summed_log_likelihoods(gains: np.ndarray, place: np.ndarray, relative: np.ndarray, width: int) -> np.ndarray:
    """Over the frames, for the UBM and each model. A logarithm is taken only of the product of several frames."""
    frames, top = place.shape
    run = min(int(80 / math.log(top + 1)), 16)
    sums, peaks, products = np.zeros(width), np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for first in range(0, width, LANES):
        for start in range(0, frames, run):
            peak_sum, product = splat(0), splat(1)
            for t in range(start, min(start + run, frames)):
                peak, mass = splat(IMPOSSIBLE), splat(0)
                for c in range(top):
                    peak = maximum(peak, load(gains, place[t, c] * width + first) + splat(relative[t, c]))
                for c in range(top):
                    mass = mass + exp(load(gains, place[t, c] * width + first) + splat(relative[t, c]) - peak)
                peak_sum, product = peak_sum + peak, product * mass
            store(peaks, 0, peak_sum)
            store(products, 0, product)
            for lane in range(min(LANES, width - first)):
                sums[first + lane] += peaks[lane] + math.log(products[lane])
    return sums
