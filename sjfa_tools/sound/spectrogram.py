"""The one spectrogram from which speech is detected, quality is measured and landmarks are taken."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soxr

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, largest, load, maximum, splat, store
from sjfa_tools.frontend.samples import as_floats, checked_samples
from sjfa_tools.parallel import blocks

RATE, SHIFT, LENGTH = 8000, 128, 512
BINS = LENGTH // 2
FRAME_RATE = RATE / SHIFT
CONTEXT = 16  # frames on each side of a block
_FRAMES_AT_ONCE = 2048  # an even number
_CACHED_FRAMES = 64
_RUMBLE_BINS = 4
_WINDOW = np.hanning(LENGTH).astype(np.float32)


class Block(NamedTuple):
    """Frames from `first` on, with CONTEXT more on each side. Frame t is centred on sample t x SHIFT."""

    first: int
    power: np.ndarray  # (T, BINS)
    amplitudes: np.ndarray  # (T,): the largest absolute sample of each shift


def spectrogram(samples: np.ndarray, rate: int) -> Iterator[Block]:
    """Of one channel of int16 or of floats, a block at a time. There is always an even number of frames."""
    frames = 2 * int(np.ceil(len(samples) / rate * FRAME_RATE / 2))
    windowed, spectra = (
        np.empty((_CACHED_FRAMES, LENGTH), np.float32),
        np.empty((_CACHED_FRAMES, BINS + 1), np.complex64),
    )
    for block in blocks(frames, _FRAMES_AT_ONCE):
        start, count = (block.start - CONTEXT) * SHIFT - LENGTH // 2, block.stop - block.start + 2 * CONTEXT
        padded = np.zeros((count - 1) * SHIFT + LENGTH, np.float32)
        own = samples[round(max(start, 0) * rate / RATE) : round((start + len(padded)) * rate / RATE)]
        own = checked_samples(as_floats(own))
        own = (own if rate == RATE else soxr.resample(own, rate, RATE, "MQ"))[: len(padded) + min(start, 0)]
        padded[max(-start, 0) :][: len(own)] = own
        power, amplitudes = np.empty((count, BINS), np.float32), np.empty(count, np.float32)
        for rows in blocks(count, _CACHED_FRAMES):
            _cut(padded[rows.start * SHIFT :], used := windowed[: rows.stop - rows.start], amplitudes[rows])
            _square(np.fft.rfft(used, norm="forward", out=spectra[: len(used)]), power[rows])
        yield Block(block.start, power, amplitudes)


@kernel
def _cut(samples: np.ndarray, windowed: np.ndarray, amplitudes: np.ndarray) -> None:
    for frame in range(len(windowed)):
        start, highest = frame * SHIFT, splat(0)
        for i in range(0, LENGTH, LANES):
            store(windowed, (frame, i), load(samples, (start + i,)) * load(_WINDOW, (i,)))
        for i in range(start + (LENGTH - SHIFT) // 2, start + (LENGTH + SHIFT) // 2, LANES):
            highest = maximum(highest, maximum(load(samples, (i,)), splat(0) - load(samples, (i,))))
        amplitudes[frame] = largest(highest)


@kernel
def _square(spectra: np.ndarray, power: np.ndarray) -> None:
    for frame in range(len(power)):
        spectrum, row = spectra[frame], power[frame]
        for i in range(BINS):
            row[i] = spectrum[i].real * spectrum[i].real + spectrum[i].imag * spectrum[i].imag
        row[:_RUMBLE_BINS] = 0
