"""Linear-frequency cepstra, as SPro's sfbcep computes them."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.frontend.cosine import CosineAnalysis, CosineSettings
from sjfa_tools.frontend.settings import with_default
from sjfa_tools.frontend.spectrum import hertz, mel
from sjfa_tools.settings import setting


@dataclass(frozen=True, kw_only=True)
class LfccSettings(CosineSettings):
    """The defaults are those of `sfbcep -p 19 -e -D -A -i 300 -u 3400`, then of ALIZE's normalisation."""

    name = "LFCC"

    window_ms: float = with_default("window_ms", 20.0)
    preemphasis: float = with_default("preemphasis", 0.95)
    power: bool = with_default("power", False)
    filters: int = with_default("filters", 24)
    low_freq: float = with_default("low_freq", 300.0)
    high_freq: float = with_default("high_freq", 3400.0)
    cepstra: int = with_default("cepstra", 19)
    lifter: int = with_default("lifter", 0)
    spacing: str = setting(
        "linear", "Spacing of the filters; 'mel' is the same as sfbcep's -m.", choices=("linear", "mel")
    )


class Lfcc(CosineAnalysis):
    settings: LfccSettings
    emphasis_crosses_frames = True
    energy_floor = 1.0

    def hamming(self) -> np.ndarray:
        return np.hamming(self.length + 1)[:-1]

    def triangles(self) -> np.ndarray:
        """Corners are rounded to bins, on a scale that is one bin short, and each foot is one bin further out."""
        low, high = self.settings.band(self.rate)
        count = self.settings.filters + 2
        on_mel = self.settings.spacing == "mel"
        points = hertz(np.linspace(mel(low), mel(high), count)) if on_mel else np.linspace(low, high, count)
        corners = np.floor(points * (self.fft_size - 2) / self.rate + 0.5 + 1e-9)
        bins = np.arange(self.fft_size // 2 + 1)[:, None]
        left, peak, right = corners[:-2] - 1, corners[1:-1], corners[2:] + 1
        return np.maximum(np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak)), 0)
