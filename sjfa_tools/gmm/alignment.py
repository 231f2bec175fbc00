"""Frames against a mixture: likelihoods, pruned posteriors and their sums."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.parallel import blocks
from sjfa_tools.settings import Settings, setting
from sjfa_tools.simd import (
    LANES,
    at_least,
    exp,
    inlined,
    kernel,
    largest,
    load,
    lowest_bit,
    maximum,
    padded_zeros,
    splat,
    store,
    total,
)

IMPOSSIBLE = -1e30  # the log-likelihood of padding
OUT_OF_RANGE = "some frames are too far from the mixture to have a likelihood; check the features"
_SPAN = 4 * LANES  # Gaussians whose comparisons fit in one word
_BLOCK_VALUES = 1 << 17  # a block's likelihoods stay in the cache
_FLOAT32_FRAMES = 1 << 14  # sums move to float64 this often
_WIDEST_BEAM = 60.0  # posteriors below e^-60 vanish in any sum


@dataclass(frozen=True, kw_only=True)
class AlignmentSettings(Settings):
    beam: float = setting(7.0, "Prune Gaussians this far below a frame's best log-likelihood; 0 turns pruning off.")


class Moments(NamedTuple):
    """Float64 counts (G,), sums (G, order x D) of standardised frames and their squares, and the log-likelihood."""

    counts: np.ndarray
    sums: np.ndarray
    log_likelihood: float


class Aligner:
    """A mixture packed so that the log-likelihoods of a block of frames are one product with [x, x^2, 1].

    Frames are first standardised by the whole mixture's mean and deviation, which makes float32 squares safe.
    """

    def __init__(self, gmm: Gmm, beam: float = AlignmentSettings.beam) -> None:
        self.gmm = gmm
        self.beam = np.float32(min(beam or math.inf, _WIDEST_BEAM))
        gaussians, columns = gmm.shape
        mean, variance = gmm.merged()
        self.centre, self.scale = mean.astype(np.float32), (variance**-0.5).astype(np.float32)
        self.means = (gmm.means - self.centre) * self.scale
        precisions = 1 / (gmm.variances * self.scale.astype(np.float64) ** 2)
        self.inverse_deviations = np.sqrt(precisions)

        self.packed = padded_zeros(2 * columns + 1, -(-gaussians // _SPAN) * _SPAN)
        self.packed[:-1, :gaussians] = np.hstack([self.means * precisions, -precisions / 2]).T
        normaliser = np.sum(np.log(2 * np.pi * gmm.variances) + self.means**2 * precisions, axis=1) / 2
        self.packed[-1, :gaussians] = np.log(gmm.weights) - normaliser
        self.packed[-1, gaussians:] = IMPOSSIBLE

    def likelihoods(self, recordings: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block of frames, its rows [x, x^2, 1] and their weighted log-likelihoods, in reused buffers."""
        terms, gaussians = self.packed.shape
        size = min(max(_BLOCK_VALUES // gaussians, 128), 1024)
        expanded, scores = padded_zeros(size, terms), padded_zeros(size, gaussians)
        for frames in recordings:
            if frames.shape[1:] != self.centre.shape:
                raise ValueError(f"frames of shape {frames.shape} do not fit a mixture of shape {self.gmm.shape}")
            frames = np.ascontiguousarray(frames, np.float32)
            for block in blocks(len(frames), size):
                used = block.stop - block.start
                _expand(frames[block], self.centre, self.scale, expanded)
                yield expanded[:used], np.matmul(expanded[:used, :terms], self.packed, out=scores[:used])

    def moments(self, recordings: Iterable[np.ndarray], order: int) -> Moments:
        """Posterior-weighted sums up to the first or second order, over all frames of the recordings."""
        gaussians, columns = self.gmm.shape
        counts, sums = np.zeros(gaussians), np.zeros((gaussians, order * columns))
        recent, recent_frames, log_likelihood = padded_zeros(gaussians, order * columns), 0, 0.0
        for expanded, scores in self.likelihoods(recordings):
            log_likelihood += _accumulate(expanded, scores, self.beam, counts, recent)
            recent_frames += len(scores)
            if recent_frames >= _FLOAT32_FRAMES:
                _flush(recent, sums)
                recent_frames = 0
        if not math.isfinite(log_likelihood):
            raise SjfaError(OUT_OF_RANGE)
        _flush(recent, sums)
        return Moments(counts, sums, log_likelihood)

    def statistics(self, frames: np.ndarray) -> tuple[Statistics, float]:
        """The statistics (one row) and log-likelihood of a recording's frames (T, D)."""
        counts, sums, log_likelihood = self.moments([frames], order=1)
        whitened = _whitened(counts, sums, self.means, self.inverse_deviations)
        return Statistics(counts.astype(np.float32)[None], whitened[None]), log_likelihood


@kernel
def _expand(frames: np.ndarray, centre: np.ndarray, scale: np.ndarray, expanded: np.ndarray) -> None:
    columns = frames.shape[1]
    whole = columns - columns % LANES
    for t in range(len(frames)):
        for d in range(0, whole, LANES):
            values = (load(frames, (t, d)) - load(centre, d)) * load(scale, d)
            store(expanded, (t, d), values)
            store(expanded, (t, columns + d), values * values)
        for d in range(whole, columns):
            value = (frames[t, d] - centre[d]) * scale[d]
            expanded[t, d], expanded[t, columns + d] = value, value * value
        expanded[t, 2 * columns] = 1


@inlined
def collect(scores: np.ndarray, t: int, floor: float, chosen: np.ndarray, values: np.ndarray) -> int:
    """List the Gaussians whose score on frame t reaches the floor, with their scores; pad those to a whole vector."""
    count, floors = 0, splat(floor)
    for first in range(0, scores.shape[1], _SPAN):
        bits = 0
        for lane in range(0, _SPAN, LANES):
            bits |= at_least(load(scores, (t, first + lane)), floors) << lane
        while bits:
            gaussian = np.uint64(first + lowest_bit(bits))
            chosen[np.uint64(count)], values[np.uint64(count)] = gaussian, scores[t, gaussian]
            count += 1
            bits &= bits - 1
    store(values, count, splat(IMPOSSIBLE))
    return count


@kernel
def _accumulate(expanded: np.ndarray, scores: np.ndarray, beam: float, counts: np.ndarray, sums: np.ndarray) -> float:
    chosen, posteriors = np.empty(scores.shape[1], np.uint32), np.empty(scores.shape[1] + LANES, np.float32)
    log_likelihood = 0.0
    for t in range(len(scores)):
        tops = splat(IMPOSSIBLE)
        for g in range(0, scores.shape[1], _SPAN):
            low = maximum(load(scores, (t, g)), load(scores, (t, g + LANES)))
            high = maximum(load(scores, (t, g + 2 * LANES)), load(scores, (t, g + 3 * LANES)))
            tops = maximum(tops, maximum(low, high))
        best = largest(tops)
        if not IMPOSSIBLE / 2 < best < np.inf:
            return np.nan
        kept = collect(scores, t, best - beam, chosen, posteriors)
        masses = splat(0)
        for i in range(0, kept, LANES):
            relative = exp(load(posteriors, i) - splat(best))
            store(posteriors, i, relative)
            masses = masses + relative
        mass = total(masses)
        log_likelihood += best + math.log(mass)
        share = np.float32(1) / mass
        for i in range(kept):
            gaussian, posterior = chosen[i], posteriors[i] * share
            counts[gaussian] += posterior
            for d in range(0, sums.shape[1], LANES):
                store(sums, (gaussian, d), load(sums, (gaussian, d)) + splat(posterior) * load(expanded, (t, d)))
    return log_likelihood


@kernel
def _flush(recent: np.ndarray, sums: np.ndarray) -> None:
    for g in range(len(sums)):
        for d in range(sums.shape[1]):
            sums[g, d] += recent[g, d]
        for d in range(0, recent.shape[1], LANES):
            store(recent, (g, d), splat(0))


@kernel
def _whitened(counts: np.ndarray, sums: np.ndarray, means: np.ndarray, inverse_deviations: np.ndarray) -> np.ndarray:
    whitened = np.empty(sums.shape, np.float32)
    for g in range(len(sums)):
        for d in range(sums.shape[1]):
            whitened[g, d] = (sums[g, d] - counts[g] * means[g, d]) * inverse_deviations[g, d]
    return whitened
