"""The compiled steps of PLP: loudness, and the cepstrum of an all-pole model."""

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, exp, load, log, maximum, splat, store

_BLOCK = 128


@kernel
def loudness(intensities: np.ndarray, exponent: float) -> np.ndarray:
    """max(intensities, 1) to this power, in float64, for a flat array of float32."""
    result, some = np.empty(len(intensities)), np.ones(_BLOCK, np.float32)
    for start in range(0, len(result), _BLOCK):
        source, target = intensities[start : start + _BLOCK], result[start : start + _BLOCK]
        for i in range(len(source)):
            some[i] = source[i]
        for i in range(0, len(source), LANES):
            store(some, i, log(maximum(load(some, i), splat(1))))
        for i in range(0, len(source), LANES):
            store(some, i, exp(splat(exponent) * load(some, i)))
        for i in range(len(source)):
            target[i] = some[i]
    return result


@kernel
def all_pole_cepstra(autocorrelation: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Levinson's recursion, then the cepstral one. Innermost loops run over frames, so that they vectorise."""
    order, frames = autocorrelation.shape[0] - 1, autocorrelation.shape[1]
    all_cepstra, all_errors = np.empty((count, frames), np.float32), np.empty(frames, np.float32)
    lags, predictor, previous = np.ones((order + 1, _BLOCK)), np.empty((order, _BLOCK)), np.empty((order, _BLOCK))
    cepstra, error, reflection = np.empty((count, _BLOCK)), np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, frames, _BLOCK):
        size = min(_BLOCK, frames - start)
        for i in range(order + 1):
            source = autocorrelation[i, start:]
            for t in range(size):
                lags[i, t] = source[t]
        for t in range(size):
            error[t] = lags[0, t]
        for i in range(order):
            for t in range(size):
                reflection[t] = lags[i + 1, t]
            for j in range(i):
                for t in range(size):
                    reflection[t] -= previous[j, t] * lags[i - j, t]
            for t in range(size):
                reflection[t] /= error[t]
                error[t] *= 1 - reflection[t] * reflection[t]
                predictor[i, t] = reflection[t]
            for j in range(i):
                for t in range(size):
                    predictor[j, t] = previous[j, t] - reflection[t] * previous[i - 1 - j, t]
            predictor, previous = previous, predictor
        for n in range(count):
            for t in range(size):
                cepstra[n, t] = previous[n, t]
            for i in range(n):
                weight = (n - i) / (n + 1)
                for t in range(size):
                    cepstra[n, t] += weight * previous[i, t] * cepstra[n - 1 - i, t]
            target = all_cepstra[n, start:]
            for t in range(size):
                target[t] = cepstra[n, t]
        target = all_errors[start:]
        for t in range(size):
            target[t] = error[t]
    return all_cepstra, all_errors
