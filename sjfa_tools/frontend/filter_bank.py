"""The compiled loop from samples to filter outputs. Each of a vector's lanes works through its own run of frames."""

from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.fourier import RealFft, power_spectra
from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import LANES, load, load_apart, padded_zeros, splat, square_root, store

_RUN = 8  # frames of a lane, whose overlapping samples are fetched once


class Framing(NamedTuple):
    shift: int
    scale: float  # on the samples
    remove_dc: bool
    preemphasis: float
    emphasis_crosses_frames: bool
    raw_energy: bool  # measured before the emphasis and the window


class FilterBank(NamedTuple):
    fft: RealFft
    weights: np.ndarray  # (filters, bins)
    spans: np.ndarray  # (filters, 2): the first bin with a weight, and the one after the last
    takes_power: bool  # and not magnitudes

    @classmethod
    def of(cls, triangles: np.ndarray, takes_power: bool) -> FilterBank:
        """From weights (bins, filters)."""
        used, bins = triangles.T != 0, len(triangles)
        spans = np.stack([used.argmax(axis=1), bins - used[:, ::-1].argmax(axis=1)], axis=1)
        return cls(RealFft.of(2 * (bins - 1)), np.ascontiguousarray(triangles.T, np.float32), spans, takes_power)


def filter_frames(
    samples: np.ndarray, first: int, count: int, framing: Framing, window: np.ndarray, bank: FilterBank
) -> np.ndarray:
    """The outputs (filters + 2, count) for frames from sample `first` on.

    The last two rows are the energy, and the energy that the bins up to half the sample rate hold.
    """
    out = np.empty((len(bank.weights) + 2, count), np.float32)
    size, streamed = len(bank.fft.rows), 1 + (_RUN - 1) * framing.shift + len(window)
    buffers = np.split(padded_zeros(streamed + 2 * size + len(out), LANES), np.cumsum([streamed, size, size]))
    outside = samples[: len(window)].mean(dtype=float) if framing.remove_dc else 0.0
    _filter_frames(samples, first, outside, framing, window * np.float32(framing.scale), bank, *buffers, out)
    return out


@kernel
def _filter_frames(
    samples: np.ndarray,
    first: int,
    outside: float,
    framing: Framing,
    window: np.ndarray,
    bank: FilterBank,
    stream: np.ndarray,
    values: np.ndarray,
    power: np.ndarray,
    outputs: np.ndarray,
    out: np.ndarray,
) -> None:
    count = out.shape[1]
    for block in range(0, count, _RUN * LANES):
        run = min(_RUN, -((block - count) // LANES))
        _fetch(samples, first + block * framing.shift - 1, run * framing.shift, outside, stream)
        for step in range(run):
            store(outputs, (len(outputs) - 2, 0), _shape(stream, step * framing.shift, framing, window, bank, values))
            power_spectra(bank.fft, values, power)
            _filter(bank, power, outputs)
            for lane, t in enumerate(range(block + step, min(block + run * LANES, count), run)):
                for row in range(len(outputs)):
                    out[row, np.uint64(t)] = outputs[row, np.uint64(lane)]


@inlined
def _fetch(samples: np.ndarray, start: int, stride: int, outside: float, stream: np.ndarray) -> None:
    """Each lane gets samples from `stride` after the last one's. `outside` stands for those that do not exist."""
    if start >= 0 and start + (LANES - 1) * stride + len(stream) <= len(samples):
        for row in range(len(stream)):
            store(stream, (row, 0), load_apart(samples, start + row, stride))
        return
    for lane in range(LANES):
        for row in range(len(stream)):
            position = start + lane * stride + row
            stream[row, lane] = samples[position] if 0 <= position < len(samples) else outside


@inlined
def _shape(
    stream: np.ndarray, before: int, framing: Framing, window: np.ndarray, bank: FilterBank, values: np.ndarray
) -> object:
    """Fill `values` with the emphasised and windowed frames that follow row `before`, and return their energies."""
    length, first = len(window), load(stream, (before + 1, 0))
    mean = raw = windowed = splat(0)
    if framing.remove_dc:
        for i in range(length):
            mean = mean + (load(stream, (before + 1 + i, 0)) - first)  # exact for a constant, which must be silence
        mean = first + mean / splat(length)
    previous = (load(stream, (before, 0)) if framing.emphasis_crosses_frames else first) - mean
    for i in range(length):
        sample = load(stream, (before + 1 + i, 0)) - mean
        value = (sample - splat(framing.preemphasis) * previous) * splat(window[i])
        store(values, (bank.fft.rows[i], 0), value)
        raw, windowed, previous = raw + sample * sample, windowed + value * value, sample
    for i in range(length, len(values)):
        store(values, (bank.fft.rows[np.uint64(i)], 0), splat(0))
    return raw * splat(framing.scale**2) if framing.raw_energy else windowed


@inlined
def _filter(bank: FilterBank, power: np.ndarray, outputs: np.ndarray) -> None:
    whole = splat(0)
    for k in range(bank.weights.shape[1]):
        whole = whole + load(power, (k, 0))
        if not bank.takes_power:
            store(power, (k, 0), square_root(load(power, (k, 0))))
    store(outputs, (len(outputs) - 1, 0), whole / splat(len(bank.fft.rows)))
    for band in range(len(bank.weights)):
        output = splat(0)
        for k in range(bank.spans[band, 0], bank.spans[band, 1]):
            output = output + splat(bank.weights[band, np.uint64(k)]) * load(power, (k, 0))
        store(outputs, (band, 0), output)
