"""Normalisation of a recording's features."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import LANES, count_below, load, padded_zeros, splat, store, to_floats
from sjfa_tools.frontend.settings import FrontEndSettings


def normalised(features: np.ndarray, settings: FrontEndSettings) -> np.ndarray:
    """Normalise features (T, D) as the settings say. The argument may be overwritten."""
    if settings.normalise == "warp":
        return warped(features, round(settings.warp_seconds * 1000 / settings.shift_ms))
    if settings.normalise != "none":
        features = np.ascontiguousarray(features, np.float32)
        columns = settings.coefficient_columns if settings.normalise == "static-mean" else slice(None)
        _standardise(features, *columns.indices(features.shape[1])[:2], settings.normalise == "mean-variance")
    return features


@kernel
def _standardise(features: np.ndarray, first: int, end: int, divide: bool) -> None:
    """Give the columns from `first` to before `end` a mean of 0 and, if `divide`, a deviation of 1 unless constant."""
    frames, columns = features.shape
    sums, squares = np.zeros(columns), np.zeros(columns)
    for t in range(frames):
        for column in range(columns):
            sums[column] += features[t, column]
    means, deviations = np.zeros(columns, np.float32), np.ones(columns, np.float32)
    for column in range(first, end):
        means[column] = sums[column] / frames
    for t in range(frames):
        for column in range(columns):
            features[t, column] -= means[column]
            squares[column] += np.float64(features[t, column]) * np.float64(features[t, column])
    if divide:
        for column in range(first, end):
            deviation = math.sqrt(squares[column] / frames)
            if deviation > 1e-6:
                deviations[column] = deviation
        for t in range(frames):
            for column in range(columns):
                features[t, column] /= deviations[column]


def warped(features: np.ndarray, window: int) -> np.ndarray:
    """Replace each value of features (T, D) by the normal quantile of its rank among `window` frames around it.

    Near either end the window stops sliding and keeps its length (Pelecanos and Sridharan, 2001).
    """
    frames, columns = features.shape
    result = np.empty((frames, columns), np.float32)
    features = np.ascontiguousarray(features, np.float32)
    _warp(features, _quantiles(min(window, frames)), *padded_zeros(2, frames + 1, LANES), result)
    return result


@lru_cache(maxsize=16)
def _quantiles(window: int) -> np.ndarray:
    normal = NormalDist()
    return np.array([normal.inv_cdf((rank + 0.5) / window) for rank in range(window)], np.float32)


@kernel
def _warp(features: np.ndarray, quantiles: np.ndarray, strip: np.ndarray, ranks: np.ndarray, out: np.ndarray) -> None:
    frames, columns = features.shape
    window = len(quantiles)
    for first in range(0, columns, LANES):
        width = min(LANES, columns - first)
        for t in range(frames):
            for lane in range(width):
                strip[t, lane] = features[t, np.uint64(first + lane)]
        for t in range(0, frames, 2):  # two frames share each load, as their windows differ by one frame at most
            start, next_start = _start(t, window, frames), _start(t + 1, window, frames)
            value, next_value = load(strip, (t, 0)), load(strip, (t + 1, 0))
            count = next_count = splat(0)
            for other in range(next_start, start + window):
                count = count_below(count, load(strip, (other, 0)), value)
                next_count = count_below(next_count, load(strip, (other, 0)), next_value)
            if next_start > start:
                count = count_below(count, load(strip, (start, 0)), value)
                next_count = count_below(next_count, load(strip, (start + window, 0)), next_value)
            store(ranks, (t, 0), to_floats(count))
            store(ranks, (t + 1, 0), to_floats(next_count))
        for t in range(frames):
            for lane in range(width):
                out[t, np.uint64(first + lane)] = quantiles[np.uint32(ranks[t, lane])]


@inlined
def _start(frame: int, window: int, frames: int) -> int:
    return min(max(frame - window // 2, 0), frames - window)
