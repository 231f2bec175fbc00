"""Kaldi's log mel filter bank, which pretrained networks take."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.frontend.cosine import CosineAnalysis, CosineSettings
from sjfa_tools.frontend.settings import with_default
from sjfa_tools.frontend.spectrum import SAMPLE_SCALE, mel
from sjfa_tools.settings import setting


@dataclass(frozen=True, kw_only=True)
class FbankSettings(CosineSettings):
    """The defaults are those of 3D-Speaker's networks."""

    name = "Kaldi FBANK"

    sample_rate: int = with_default("sample_rate", 16000)
    window_ms: float = with_default("window_ms", 25.0)
    remove_dc: bool = with_default("remove_dc", True)
    raw_energy: bool = with_default("raw_energy", True)
    filters: int = with_default("filters", 80)
    low_freq: float = with_default("low_freq", 20.0)
    energy: bool = with_default("energy", False)
    deltas: int = with_default("deltas", 0)
    normalise: str = with_default("normalise", "mean")
    fbank: bool = setting(True, "Give the logarithms of the filter outputs.")
    fft_size: int = setting(0, "Least length of the FFT.")
    povey: bool = setting(True, "Use Povey's window in place of Hamming's.")
    unit_samples: bool = setting(True, "Take samples to lie between -1 and 1, and not on the 16-bit scale.")

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / int(self.shift_ms * self.sample_rate / 1000)

    def mel_points(self, rate: int) -> np.ndarray:
        """The lower edge, each filter's centre, and the upper edge."""
        low, high = self.band(rate)
        return np.linspace(mel(low), mel(high), self.filters + 2)


class KaldiFbank(CosineAnalysis):
    settings: FbankSettings
    band_floor = float(np.finfo(np.float32).eps)

    def hamming(self) -> np.ndarray:
        return np.hanning(self.length) ** 0.85 if self.settings.povey else super().hamming()

    def triangles(self) -> np.ndarray:
        points = self.settings.mel_points(self.rate)
        distance = np.abs(mel(np.fft.rfftfreq(self.fft_size, 1 / self.rate))[:, None] - points[1:-1])
        scale = SAMPLE_SCALE**-2 if self.settings.unit_samples else 1
        return scale * np.maximum(1 - distance / (points[1] - points[0]), 0)
