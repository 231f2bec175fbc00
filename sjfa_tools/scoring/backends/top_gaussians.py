"""Frame-by-frame log-likelihood ratios, over the Gaussians that the UBM ranks highest on each frame."""

import math
from typing import Any

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel, read_only
from sjfa_tools.compiled.simd import LANES, at_least, bit_count, exp, load, maximum, padded_zeros, splat, store
from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.alignment import OUT_OF_RANGE, Aligner
from sjfa_tools.gmm.screening import BLOCK, IMPOSSIBLE, LARGEST_UNIT, PackedMixture, Screen, collect, screen_block
from sjfa_tools.parallel import blocks

_BLOCK_FRAMES = 4096
_WIDTH = 2 * LANES  # the UBM and this many models, less one, are scored side by side
_EMPTY_SUM = np.array([[IMPOSSIBLE] * _WIDTH, [0] * _WIDTH], np.float32)


def likelihood_ratios(
    ubm: Aligner, frames: np.ndarray, offsets: np.ndarray, models: np.ndarray, top: int
) -> np.ndarray:
    """The mean log-likelihood ratio over frames (T, D) for the given rows of offsets (speakers, G, D).

    Moving a mean by d deviations adds d.u - d.d / 2 to the log-likelihood of a frame that is u deviations from it.
    """
    frames, top, size = ubm.checked(frames), min(top, len(ubm.means)), min(len(frames), _BLOCK_FRAMES)
    means, inverse_deviations = ubm.means.astype(np.float32), ubm.inverse_deviations.astype(np.float32)
    chosen, relative = np.empty((size, top), np.uint32), np.empty((size, top), np.float32)
    standardised, running = padded_zeros(size, frames.shape[1]), padded_zeros(size, 2, _WIDTH)
    screen, totals, moves = Screen.of(ubm.table), np.zeros(len(models)), padded_zeros(frames.shape[1] + 1, _WIDTH)
    for block in blocks(len(frames), size):
        count = block.stop - block.start
        if not _select(ubm.table, screen, frames[block], standardised, chosen, relative):
            raise SjfaError(OUT_OF_RANGE)
        starts, frame, base = _by_gaussian(chosen[:count], relative, len(means))
        for some in blocks(len(models), _WIDTH - 1):
            running[:] = _EMPTY_SUM
            speakers = read_only(offsets), models[some], means, inverse_deviations
            _add_gaussians(standardised, starts, frame, base, *speakers, moves, running)
            sums = _summed_logarithms(running[:count], min(int(80 / math.log(top + 1)), 32))
            totals[some] += sums[1 : 1 + some.stop - some.start] - sums[0]
    return totals / len(frames)


@inlined
def _nth_largest(values: np.ndarray, count: int, n: int) -> np.float32:
    """Among the first `count` values, which are padded to whole vectors."""
    answer = np.float32(IMPOSSIBLE)
    for i in range(count):
        reached, value = 0, splat(values[i])
        for j in range(0, count, LANES):
            reached += bit_count(at_least(load(values, j), value))
        answer = max(answer, values[i] if reached >= n else np.float32(IMPOSSIBLE))
    return answer


@kernel
def _select(
    table: PackedMixture,
    screen: Screen,
    frames: np.ndarray,
    standardised: np.ndarray,
    chosen: np.ndarray,
    relative: np.ndarray,
) -> bool:
    """Each frame's best Gaussians, and their scores above the last of them. False if a frame is out of range."""
    scores, candidates, values = screen.scores, screen.chosen, screen.values
    top, gaussians = chosen.shape[1], scores.shape[1]
    groups = min(-(-3 * top // 2 // LANES) * LANES, gaussians)
    for start in range(0, len(frames), BLOCK):
        for t in range(screen_block(table, screen, frames, start)):
            if not screen.units[t] < LARGEST_UNIT:
                return False
            # The top-th largest of some groups' maxima is a floor that few Gaussians reach, and all the best do.
            for lane in range(0, groups, LANES):
                tops = splat(IMPOSSIBLE)
                for g in range(lane, gaussians, groups):
                    tops = maximum(tops, load(scores, (t, g)))
                store(values, lane, tops)
            count = collect(table, screen, t, _nth_largest(values, groups, top))
            floor, ties, kept = _nth_largest(values, count, top), top, 0
            for i in range(count):
                ties -= values[i] > floor
            for i in range(count):
                candidates[kept], values[kept], value = candidates[i], values[i], values[i]
                kept += (value > floor) | ((value == floor) & (ties > 0))
                ties -= value == floor
            for c in range(top):
                chosen[start + t, c], relative[start + t, c] = candidates[c], values[c] - floor
            for d in range(0, standardised.shape[1], LANES):
                store(standardised, (start + t, d), load(screen.expanded, (t, d)))
    return True


@kernel
def _by_gaussian(chosen: np.ndarray, scores: np.ndarray, gaussians: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the chosen pairs by Gaussian: where each Gaussian's pairs start, and each pair's frame and score."""
    starts = np.zeros(gaussians + 1, np.int64)
    for gaussian in chosen.ravel():
        starts[gaussian + 1] += 1
    for gaussian in range(gaussians):
        starts[gaussian + 1] += starts[gaussian]
    free, frame, score = (
        starts.astype(np.uint32),
        np.zeros(chosen.size + 3, np.uint32),
        np.empty(chosen.size, np.float32),
    )
    for t in range(len(chosen)):
        for c in range(chosen.shape[1]):
            place = free[chosen[t, c]]
            frame[place], score[place] = t, scores[t, c]
            free[chosen[t, c]] += 1
    return starts, frame, score


@kernel
def _add_gaussians(
    frames: np.ndarray,
    starts: np.ndarray,
    frame: np.ndarray,
    base: np.ndarray,
    offsets: np.ndarray,
    models: np.ndarray,
    means: np.ndarray,
    inverse_deviations: np.ndarray,
    moves: np.ndarray,
    running: np.ndarray,
) -> None:
    """Add every pair's likelihood to its frame's, under the UBM (lane 0) and each model.

    A frame's sum is kept as its largest log-likelihood, and the total relative to that.
    """
    columns = means.shape[1]
    for g in range(len(means)):
        if starts[g] == starts[g + 1]:
            continue
        for lane in range(len(models)):
            model = np.uint64(models[lane])
            for d in range(columns):
                moves[d, lane + 1] = offsets[model, g, d]
        for first in range(0, _WIDTH, LANES):  # the gain as a linear function of the standardised frame
            constant = splat(0)
            for d in range(columns):
                move = load(moves, (d, first))
                slope = move * splat(inverse_deviations[g, d])
                constant = constant - (slope * splat(means[g, d]) + move * move * splat(0.5))
                store(moves, (d, first), slope)
            store(moves, (columns, first), constant)
        for pair in range(starts[g], starts[g + 1], 4):
            t, u, v, w = frame[pair], frame[pair + 1], frame[pair + 2], frame[pair + 3]
            a = b = c = e = (load(moves, (columns, 0)), load(moves, (columns, LANES)))
            for d in range(columns):
                slopes = load(moves, (d, 0)), load(moves, (d, LANES))
                a, b = _add(a, frames[t, d], slopes), _add(b, frames[u, d], slopes)
                c, e = _add(c, frames[v, d], slopes), _add(e, frames[w, d], slopes)
            for i in range(min(4, starts[g + 1] - pair)):
                gains = (a, b, c, e)[i]
                _log_add(running, frame[pair + i], 0, gains[0] + splat(base[pair + i]))
                _log_add(running, frame[pair + i], LANES, gains[1] + splat(base[pair + i]))
        for d in range(columns):  # lanes without a model must not grow from one Gaussian to the next
            store(moves, (d, 0), splat(0))
            store(moves, (d, LANES), splat(0))


@inlined
def _add(sums: tuple, value: np.float32, slopes: tuple) -> tuple:
    return sums[0] + splat(value) * slopes[0], sums[1] + splat(value) * slopes[1]


@inlined
def _log_add(running: np.ndarray, t: int, lane: int, scores: Any) -> None:
    earlier = load(running, (t, 0, lane))
    peak = maximum(earlier, scores)
    store(running, (t, 0, lane), peak)
    store(running, (t, 1, lane), load(running, (t, 1, lane)) * exp(earlier - peak) + exp(scores - peak))


@kernel
def _summed_logarithms(running: np.ndarray, run: int) -> np.ndarray:
    """Each lane's log-likelihood. One logarithm serves a run of frames, short enough for its product to fit."""
    sums, part = np.zeros(_WIDTH), np.empty((2, LANES), np.float32)
    for start in range(0, len(running), run):
        for first in range(0, _WIDTH, LANES):
            peaks, product = splat(0), splat(1)
            for t in range(start, min(start + run, len(running))):
                peaks, product = peaks + load(running, (t, 0, first)), product * load(running, (t, 1, first))
            store(part, (0, 0), peaks)
            store(part, (1, 0), product)
            for lane in range(LANES):
                sums[first + lane] += part[0, lane] + math.log(part[1, lane])
    return sums
