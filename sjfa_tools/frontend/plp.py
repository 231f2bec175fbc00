"""HTK's perceptual linear prediction: filter-bank outputs to cepstra."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.frontend.spectrum import Analysis, hertz
from sjfa_tools.settings import setting


@dataclass(frozen=True, kw_only=True)
class PlpSettings(FrontEndSettings):
    name = "PLP"

    lpc_order: int = setting(15, "Order of the all-pole model.", low=1, high=128)
    compression: float = setting(
        0.33, "Exponent of the power law that turns intensity into loudness.", low=0.01, high=1
    )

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
        sensitivity = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
        # The autocorrelation is the inverse FFT of the outputs with the first and last repeated: a fixed matrix.
        repeat_edges = np.pad(np.eye(settings.filters), ((1, 1), (0, 0)), "edge")
        inverse_fft = np.fft.irfft(repeat_edges, axis=0)[: settings.lpc_order + 1]
        self.to_autocorrelation = inverse_fft * sensitivity**settings.compression
        self.gains = (settings.cepstral_scale * self.lifter()).astype(np.float32)[:, None]

    def coefficients(self, bands: np.ndarray, out: np.ndarray) -> None:
        from sjfa_tools.frontend.all_pole import all_pole_cepstra, loudness  # loads numba

        compressed = loudness(bands.ravel(), float(self.settings.compression)).reshape(bands.shape)
        cepstra, error = all_pole_cepstra(self.to_autocorrelation @ compressed, self.settings.cepstra)
        np.multiply(cepstra, self.gains, out=out[: len(cepstra)])
        if self.settings.c0:
            out[-1] = self.settings.cepstral_scale * np.log(error)
