"""Mel-frequency cepstra, as python_speech_features or HTK computes them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.frontend.cosine import CosineAnalysis, CosineSettings
from sjfa_tools.frontend.settings import with_default
from sjfa_tools.settings import setting


@dataclass(frozen=True, kw_only=True)
class MfccSettings(CosineSettings):
    """The defaults of the static columns are those of `python_speech_features.mfcc`."""

    name = "MFCC"

    sample_rate: int = with_default("sample_rate", 0)
    window_ms: float = with_default("window_ms", 25.0)
    hamming: bool = with_default("hamming", False)
    filters: int = with_default("filters", 26)
    low_freq: float = with_default("low_freq", 0.0)
    cepstra: int = with_default("cepstra", 12)
    convention: str = setting(
        "psf",
        "Follow the framing, filters and column order of python_speech_features ('psf', with the energy first) or of "
        "HTK.",
        choices=("psf", "htk"),
    )

    @property
    def energy_first(self) -> bool:
        return self.convention == "psf"

    @property
    def htk_base(self) -> str:
        return "USER" if self.convention == "psf" else "FBANK" if self.fbank else "MFCC"


class PsfMfcc(CosineAnalysis):
    """python_speech_features is slow to import, so only the methods that need it do."""

    emphasis_crosses_frames = pads_last_frame = energy_from_spectrum = True
    band_floor = energy_floor = float(np.finfo(float).eps)

    def samples_in(self, milliseconds: float) -> int:
        return math.floor(milliseconds / 1000 * self.rate + 0.5)

    def triangles(self) -> np.ndarray:
        from python_speech_features import get_filterbanks

        weights = get_filterbanks(self.settings.filters, self.fft_size, self.rate, *self.settings.band(self.rate))
        return weights.T / (self.fft_size if self.settings.power else 1)

    def lifter(self) -> np.ndarray:
        from python_speech_features import lifter

        return lifter(np.ones((1, self.settings.cepstra + 1)), self.settings.lifter)[0, 1:]

    @cached_property
    def transform(self) -> np.ndarray:
        """c0 comes first, and is scaled as in an orthonormal transform."""
        rows = super().transform
        return np.vstack([rows[-1] / np.sqrt(2), rows[:-1]]) if self.settings.c0 else rows
