"""The power spectra of the ETSI detector. The FFT runs on 16 frames at once, one in each lane of a vector."""

from collections.abc import Iterator

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, load, padded_zeros, splat, store
from sjfa_tools.frontend.spectrum import SAMPLE_SCALE

BLOCK, BINS = 80, 65
_LENGTH, _LEAD = 200, 20  # a block's window starts before it
_HALF = 128  # the real FFT of 256 points is a complex one of half as many
_RUN = 16  # each lane takes consecutive frames, so that they share the samples that were moved into it
_SPAN = BLOCK * (_RUN - 1) + _LENGTH
_WINDOW = (SAMPLE_SCALE * np.sin(np.pi * (np.arange(_LENGTH) + 0.5) / _LENGTH) ** 2).astype(np.float32)
_COSINES = np.cos(np.pi * np.arange(_HALF + 1) / _HALF).astype(np.float32)
_SINES = np.sin(np.pi * np.arange(_HALF + 1) / _HALF).astype(np.float32)
_BIT_REVERSED = np.array([int(f"{index:07b}"[::-1], 2) for index in range(_HALF)])


def power_spectra(samples: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The spectra (frames, 65 and padding) of the first `count` blocks, some at a time. Each overwrites the last."""
    spectra = padded_zeros(LANES * _RUN, BINS)
    signal, points, bins = padded_zeros(_SPAN, LANES), padded_zeros(_HALF, 2 * LANES), padded_zeros(_HALF + 1, LANES)
    size = BLOCK * (len(spectra) - 1) + _LENGTH
    for first in range(0, count, len(spectra)):
        start = BLOCK * first - _LEAD
        part = samples[max(start, 0) : start + size]
        if len(part) < size:
            part = np.concatenate([np.zeros(max(-start, 0), np.float32), part, np.zeros(size, np.float32)])
        _spectra(part, signal, points, bins, spectra)
        yield spectra[: count - first]


@kernel
def _spectra(samples: np.ndarray, signal: np.ndarray, points: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
    for i in range(_SPAN):
        for lane in range(LANES):
            signal[i, lane] = samples[np.uint64(lane * _RUN * BLOCK + i)]
    for frame in range(_RUN):
        for i in range(_HALF):
            even = odd = splat(0)
            if 2 * i < _LENGTH:
                even = load(signal, (BLOCK * frame + 2 * i, 0)) * splat(_WINDOW[2 * i])
                odd = load(signal, (BLOCK * frame + 2 * i + 1, 0)) * splat(_WINDOW[2 * i + 1])
            store(points, (_BIT_REVERSED[i], 0), even)
            store(points, (_BIT_REVERSED[i], LANES), odd)
        _butterflies(points)
        _real_power(points, bins)
        for i in range(BINS - 1):
            store(bins, (i, 0), (load(bins, (2 * i, 0)) + load(bins, (2 * i + 1, 0))) * splat(0.5))
        store(bins, (BINS - 1, 0), load(bins, (_HALF, 0)))
        for lane in range(LANES):
            row = out[lane * _RUN + frame]
            for i in range(BINS):
                row[i] = bins[i, lane]


@kernel
def _butterflies(points: np.ndarray) -> None:
    """The FFT, in place, of points in bit-reversed order. A row holds the real parts, then the imaginary ones."""
    for level in range(7):
        gap = 1 << level
        for k in range(gap):
            cosine, sine = splat(_COSINES[k * (_HALF >> level)]), splat(_SINES[k * (_HALF >> level)])
            for group in range(_HALF >> (level + 1)):
                i = k + 2 * gap * group
                real, imaginary = load(points, (i + gap, 0)), load(points, (i + gap, LANES))
                turned_real, turned_imaginary = real * cosine + imaginary * sine, imaginary * cosine - real * sine
                real, imaginary = load(points, (i, 0)), load(points, (i, LANES))
                store(points, (i, 0), real + turned_real)
                store(points, (i, LANES), imaginary + turned_imaginary)
                store(points, (i + gap, 0), real - turned_real)
                store(points, (i + gap, LANES), imaginary - turned_imaginary)


@kernel
def _real_power(points: np.ndarray, bins: np.ndarray) -> None:
    """The power of a real signal, from the FFT of its even samples plus i times its odd ones."""
    for k in range(_HALF // 2 + 1):
        mirror = -k % _HALF
        a, b = load(points, (k, 0)), load(points, (k, LANES))
        c, d = load(points, (mirror, 0)), load(points, (mirror, LANES))
        cosine, sine = splat(_COSINES[k]), splat(_SINES[k])
        odd_real, odd_imaginary = (b + d) * cosine + (c - a) * sine, (c - a) * cosine - (b + d) * sine
        real, imaginary = a + c + odd_real, b - d + odd_imaginary
        store(bins, (k, 0), (real * real + imaginary * imaginary) * splat(0.25))
        real, imaginary = a + c - odd_real, b - d - odd_imaginary
        store(bins, (_HALF - k, 0), (real * real + imaginary * imaginary) * splat(0.25))
