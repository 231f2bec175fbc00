"""Frames against a mixture: likelihoods, pruned posteriors and their sums."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import (
    LANES,
    count_below,
    exp,
    largest,
    load,
    maximum,
    padded,
    padded_zeros,
    splat,
    store,
    to_floats,
    total,
)
from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.dense import accumulate_densely
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.gmm.screening import BLOCK, IMPOSSIBLE, LARGEST_UNIT, SPAN, PackedMixture, Screen, collect, screen_block
from sjfa_tools.parallel import blocks
from sjfa_tools.settings import Settings, setting

OUT_OF_RANGE = "some frames are too far from the mixture to have a likelihood; check the features"
_FLOAT32_FRAMES = 1 << 14  # sums move to float64 this often
_FARTHEST = 30.0  # deviations from the nearest Gaussian, in the root mean square over a recording
_WIDEST_BEAM = 60.0  # posteriors below e^-60 vanish in any sum


@dataclass(frozen=True, kw_only=True)
class AlignmentSettings(Settings):
    beam: float = setting(
        7.0, "Ignore the Gaussians whose log-likelihood for a frame is this far below the best; 0 turns pruning off."
    )


class Moments(NamedTuple):
    """Float64 counts (G,), sums (G, order x D) of standardised frames and their squares, and the log-likelihood."""

    counts: np.ndarray
    sums: np.ndarray
    log_likelihood: float


class Aligner:
    """A mixture made ready for frames. `means` and `inverse_deviations` apply to (frame - centre) x scale."""

    def __init__(self, gmm: Gmm, beam: float = AlignmentSettings.beam) -> None:
        self.gmm = gmm
        self.is_dense = not beam
        self.beam = np.float32(min(beam or math.inf, _WIDEST_BEAM))
        mean, variance = gmm.merged()
        self.centre, self.scale = mean.astype(np.float32), (variance**-0.5).astype(np.float32)
        self.means = (gmm.means - self.centre) * self.scale
        precisions = 1 / (gmm.variances * self.scale.astype(np.float64) ** 2)
        self.inverse_deviations = np.sqrt(precisions)
        normaliser = np.sum(np.log(2 * np.pi * gmm.variances) + self.means**2 * precisions, axis=1) / 2
        constants = np.log(gmm.weights) - normaliser
        self._least_likelihood = -np.sum(np.log(2 * np.pi * variance) + _FARTHEST**2) / 2
        self.table = PackedMixture.of(self.centre, self.scale, self.means * precisions, -precisions / 2, constants)

    def checked(self, frames: np.ndarray) -> np.ndarray:
        """Frames (T, D) as the kernels need them."""
        if frames.shape[1:] != self.centre.shape:
            raise ValueError(f"frames of shape {frames.shape} do not fit a mixture of shape {self.gmm.shape}")
        return np.ascontiguousarray(frames, np.float32)

    def moments(self, recordings: Iterable[np.ndarray], order: int) -> Moments:
        """Posterior-weighted sums up to the first or second order, over all frames of the recordings."""
        gaussians, columns = self.gmm.shape
        counts, sums, screen = np.zeros(gaussians), np.zeros((gaussians, order * columns)), Screen.of(self.table)
        recent, recent_frames, log_likelihood = padded_zeros(gaussians, order * padded(columns)), 0, 0.0
        for frames in map(self.checked, recordings):
            for block in blocks(len(frames), _FLOAT32_FRAMES):
                if recent_frames >= _FLOAT32_FRAMES:
                    _flush(recent, sums, order)
                    recent_frames = 0
                if self.is_dense:
                    log_likelihood += accumulate_densely(self.table, frames[block], self.beam, counts, recent)
                else:
                    log_likelihood += _accumulate(self.table, screen, frames[block], self.beam, counts, recent)
                recent_frames += block.stop - block.start
        if not math.isfinite(log_likelihood):
            raise SjfaError(OUT_OF_RANGE)
        _flush(recent, sums, order)
        return Moments(counts, sums, log_likelihood)

    def statistics(self, frames: np.ndarray) -> tuple[Statistics, float]:
        """The statistics (one row) and log-likelihood of a recording's frames (T, D)."""
        counts, sums, log_likelihood = self.moments([frames], order=1)
        if log_likelihood < self._least_likelihood * len(frames):
            raise SjfaError(
                "the frames lie too far from the mixture for a score to mean anything; check their front end, "
                "and that the UBM's training data varied in every column"
            )
        whitened = _whitened(counts, sums, self.means, self.inverse_deviations)
        return Statistics(counts.astype(np.float32)[None], whitened[None]), log_likelihood


@kernel
def _accumulate(
    table: PackedMixture, screen: Screen, frames: np.ndarray, beam: float, counts: np.ndarray, sums: np.ndarray
) -> float:
    scores, posteriors, log_likelihood = screen.scores, screen.values, 0.0
    for start in range(0, len(frames), BLOCK):
        for t in range(screen_block(table, screen, frames, start)):
            tops = splat(IMPOSSIBLE)
            for g in range(0, scores.shape[1], SPAN):
                low = maximum(load(scores, (t, g)), load(scores, (t, g + LANES)))
                high = maximum(load(scores, (t, g + 2 * LANES)), load(scores, (t, g + 3 * LANES)))
                tops = maximum(tops, maximum(low, high))
            if not screen.units[t] < LARGEST_UNIT:
                return np.nan
            kept = collect(table, screen, t, largest(tops) - beam)
            tops, masses = splat(IMPOSSIBLE), splat(0)
            for i in range(0, kept, LANES):
                tops = maximum(tops, load(posteriors, i))
            best = largest(tops)
            for i in range(0, kept, LANES):
                relative = load(posteriors, i) - splat(best)
                relative = exp(relative) * (splat(1) - to_floats(count_below(splat(0), relative, splat(-beam))))
                store(posteriors, i, relative)
                masses = masses + relative
            mass = total(masses)
            log_likelihood += best + math.log(mass)
            share = np.float32(1) / mass
            for i in range(kept):
                g, posterior = screen.chosen[i], posteriors[i] * share
                counts[g] += posterior
                for d in range(0, sums.shape[1], LANES):
                    store(sums, (g, d), load(sums, (g, d)) + splat(posterior) * load(screen.expanded, (t, d)))
    return log_likelihood


@kernel
def _flush(recent: np.ndarray, sums: np.ndarray, order: int) -> None:
    """Move padded float32 sums into the float64 ones."""
    columns, width = sums.shape[1] // order, recent.shape[1] // order
    for g in range(len(sums)):
        for power in range(order):
            for d in range(columns):
                sums[g, np.uint64(power * columns + d)] += recent[g, np.uint64(power * width + d)]
        for d in range(0, recent.shape[1], LANES):
            store(recent, (g, d), splat(0))


@kernel
def _whitened(counts: np.ndarray, sums: np.ndarray, means: np.ndarray, inverse_deviations: np.ndarray) -> np.ndarray:
    whitened = np.empty(sums.shape, np.float32)
    for g in range(len(sums)):
        for d in range(sums.shape[1]):
            whitened[g, d] = (sums[g, d] - counts[g] * means[g, d]) * inverse_deviations[g, d]
    return whitened
