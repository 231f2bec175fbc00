"""What MFCC and LFCC share: the cosine transform of the logarithms of the filter outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.settings import FrontEndSettings, with_default
from sjfa_tools.frontend.spectrum import Analysis
from sjfa_tools.settings import setting


@dataclass(frozen=True, kw_only=True)
class CosineSettings(FrontEndSettings):
    remove_dc: bool = with_default("remove_dc", False)
    raw_energy: bool = with_default("raw_energy", False)
    normalise_energy: bool = with_default("normalise_energy", False)
    normalise: str = with_default("normalise", "mean-variance")
    fft_size: int = setting(
        512, "Minimum length of the FFT. A longer one is used if the window needs it.", high=1 << 16
    )
    fbank: bool = setting(False, "Write log filter-bank outputs in place of cepstra.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fft_size & (self.fft_size - 1):
            raise SjfaError(
                f"fft-size must be a power of two, or 0 for the shortest that holds a frame, not {self.fft_size}"
            )
        if self.fbank and self.c0:
            raise SjfaError("fbank gives no cepstra, so it has no c0; turn one of them off")
        if self.cepstra >= self.filters and not self.fbank:
            raise SjfaError(f"cepstra ({self.cepstra}) must be fewer than filters ({self.filters})")

    @property
    def coefficients(self) -> int:
        return self.filters if self.fbank else super().coefficients


class CosineAnalysis(Analysis):
    """On its own, this is HTK's MFCC."""

    settings: CosineSettings
    band_floor = 1.0

    @cached_property
    def fft_size(self) -> int:
        return max(super().fft_size, self.settings.fft_size)

    @cached_property
    def transform(self) -> np.ndarray:
        """Rows (coefficients, filters) that give the liftered cepstra, then c0."""
        settings = self.settings
        orders = np.append(np.arange(1, settings.cepstra + 1), 0)[:, None]
        cosines = np.cos(np.pi * orders * (np.arange(settings.filters) + 0.5) / settings.filters)
        gains = settings.cepstral_scale * np.sqrt(2 / settings.filters) * np.append(self.lifter(), 1)
        return (gains[:, None] * cosines)[: settings.coefficients]

    def coefficients(self, bands: np.ndarray, out: np.ndarray) -> None:
        logs = np.log(np.maximum(bands, np.float32(self.band_floor), out=bands), out=bands)
        out[:] = logs if self.settings.fbank else self.transform @ logs.astype(np.float64)
