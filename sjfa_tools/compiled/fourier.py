"""The FFT of 16 frames at once, one in each lane. For short frames this is several times faster than one at a time."""

from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import inlined
from sjfa_tools.compiled.simd import load, splat, store


class RealFft(NamedTuple):
    """The tables for N real values, which are transformed as N/2 complex ones. N is a power of two, at least 4."""

    rows: np.ndarray  # (N,) where each value goes before the transform: pairs, in bit-reversed order
    cosines: np.ndarray  # (N/2,) the real part of exp(-2 pi i k / N)
    sines: np.ndarray  # and the imaginary part

    @classmethod
    def of(cls, size: int) -> RealFft:
        reversed_pairs = np.arange(size // 2).reshape((2,) * (size.bit_length() - 2)).T.ravel()
        roots = np.exp(-2j * np.pi * np.arange(size // 2) / size)
        rows = 2 * reversed_pairs[:, None] + [0, 1]
        return cls(rows.ravel(), roots.real.astype(np.float32), roots.imag.astype(np.float32))


@inlined
def power_spectra(fft: RealFft, values: np.ndarray, power: np.ndarray) -> None:
    """Fill `power` (N/2 + 1, 16) with squared magnitudes. `values` (N, 16) is in `fft.rows`' order, and is spoilt."""
    half = len(fft.cosines)
    _transform(fft, values)
    for k in range(half // 2 + 1):
        # Bins k and N/2 - k come from the spectra of the even and of the odd values, which are separated here.
        (a, b), (c, d) = _complex(values, k), _complex(values, (half - k) & (half - 1))
        odd = _times((b + d, c - a), fft.cosines[k], fft.sines[k])
        low, high = _butterfly((a + c, b - d), odd)
        store(power, (k, 0), (low[0] * low[0] + low[1] * low[1]) * splat(0.25))
        store(power, (half - k, 0), (high[0] * high[0] + high[1] * high[1]) * splat(0.25))


@inlined
def _transform(fft: RealFft, values: np.ndarray) -> None:
    """Cooley and Tukey's decimation in time, two stages in each pass over the values."""
    count, span = len(fft.cosines), 1
    if not count & 0x5555_5555:  # an odd number of stages
        for i in range(0, count, 2):
            _put_pair(values, i, 1, _butterfly(_complex(values, i), _complex(values, i + 1)))
        span = 2
    while span < count:
        for k in range(span):
            root = k * (count // (2 * span))
            cosine, sine = fft.cosines[root], fft.sines[root]
            double_cosine, double_sine = fft.cosines[2 * root], fft.sines[2 * root]
            for i in range(k, count, 4 * span):
                c, d = _joined(values, i + 2 * span, span, double_cosine, double_sine)
                a, b = _joined(values, i, span, double_cosine, double_sine)
                _put_pair(values, i, 2 * span, _butterfly(a, _times(c, cosine, sine)))
                _put_pair(values, i + span, 2 * span, _butterfly(b, _times(d, sine, -cosine)))
        span *= 4


@inlined
def _joined(values: np.ndarray, index: int, span: int, cosine: float, sine: float) -> tuple:
    return _butterfly(_complex(values, index), _times(_complex(values, index + span), cosine, sine))


@inlined
def _butterfly(a: tuple, b: tuple) -> tuple:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _times(value: tuple, real: float, imaginary: float) -> tuple:
    return value[0] * splat(real) - value[1] * splat(imaginary), value[0] * splat(imaginary) + value[1] * splat(real)


@inlined
def _complex(values: np.ndarray, index: int) -> tuple:
    return load(values, (2 * index, 0)), load(values, (2 * index + 1, 0))


@inlined
def _put_pair(values: np.ndarray, index: int, span: int, pair: tuple) -> None:
    store(values, (2 * index, 0), pair[0][0])
    store(values, (2 * index + 1, 0), pair[0][1])
    store(values, (2 * (index + span), 0), pair[1][0])
    store(values, (2 * (index + span) + 1, 0), pair[1][1])
