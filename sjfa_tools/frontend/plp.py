"""HTK's perceptual linear prediction: filter-bank outputs to cepstra."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.frontend.spectrum import Analysis, hertz
from sjfa_tools.settings import setting

_BLOCK = 128


@dataclass(frozen=True, kw_only=True)
class PlpSettings(FrontEndSettings):
    name = "PLP"

    lpc_order: int = setting(15, "Order of the all-pole model.", low=1, high=128)
    compression: float = setting(0.33, "Exponent from intensity to loudness.", low=0.01, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.cepstra <= self.lpc_order <= self.filters + 1:
            raise SjfaError(
                f"lpc-order ({self.lpc_order}) must be at least cepstra ({self.cepstra}) "
                f"and at most filters + 1 ({self.filters + 1})"
            )

    @property
    def htk_base(self) -> str:
        return "PLP"


class Plp(Analysis):
    """Equal loudness, compression, an all-pole model and its cepstrum."""

    settings: PlpSettings

    def __init__(self, settings: PlpSettings, rate: int) -> None:
        super().__init__(settings, rate)
        square = hertz(self.mel_points()[1:-1]) ** 2
        loudness = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
        # The autocorrelation is the inverse FFT of the outputs with the first and last repeated: a fixed matrix.
        repeat_edges = np.pad(np.eye(settings.filters), ((1, 1), (0, 0)), "edge")
        inverse_fft = np.fft.irfft(repeat_edges, axis=0)[: settings.lpc_order + 1]
        self.to_autocorrelation = inverse_fft * loudness**settings.compression
        self.gains = (settings.cepstral_scale * self.lifter()).astype(np.float32)[:, None]

    def coefficients(self, bands: np.ndarray, out: np.ndarray) -> None:
        np.maximum(bands, 1, out=bands)
        np.power(bands, np.float32(self.settings.compression), out=bands)
        cepstra, error = _all_pole_cepstra(self.to_autocorrelation @ bands.astype(np.float64).T, self.settings.cepstra)
        np.multiply(cepstra, self.gains, out=out[: len(cepstra)])
        if self.settings.c0:
            out[-1] = self.settings.cepstral_scale * np.log(error)


@kernel
def _all_pole_cepstra(autocorrelation: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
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
