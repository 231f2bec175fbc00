"""Samples to frames, filter-bank outputs and static features."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sjfa_tools.errors import NoSpeech, SjfaError
from sjfa_tools.frontend.settings import FrontEndSettings

if TYPE_CHECKING:
    from sjfa_tools.frontend.filter_bank import FilterBank

SAMPLE_SCALE = 32768  # the floors of every front end assume samples on the 16-bit scale
_LOG_ZERO = -1e10  # HTK's log energy of an all-zero frame


def mel(frequency: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(frequency) / 700)


def hertz(mels: np.ndarray) -> np.ndarray:
    return 700 * np.expm1(mels / 1127)


class Analysis(ABC):
    """The static features at one sample rate. Each step is HTK's, unless a subclass follows another program."""

    emphasis_crosses_frames = False
    pads_last_frame = False
    energy_from_spectrum = False  # unless it is raw
    energy_floor = 0.0

    def __init__(self, settings: FrontEndSettings, rate: int) -> None:
        self.settings, self.rate = settings, rate
        self.length, self.shift = self.samples_in(settings.window_ms), self.samples_in(settings.shift_ms)
        if self.length < 4 or self.shift < 1:
            raise SjfaError(f"a frame has too few samples at {rate} Hz; check the sample rate and --window-ms")
        self.silence = np.log(self.length)  # the log energy of one 16-bit step; any less is digital silence
        self.window = (self.hamming() if settings.hamming else np.ones(self.length)).astype(np.float32)
        self.filters = self.triangles()

    def samples_in(self, milliseconds: float) -> int:
        return int(milliseconds * self.rate / 1000 + 1e-6)

    @cached_property
    def fft_size(self) -> int:
        return 1 << (self.length - 1).bit_length()

    def hamming(self) -> np.ndarray:
        return np.hamming(self.length)

    def triangles(self) -> np.ndarray:
        """Weights (bins, filters)."""
        low, high, bin_width = self._band()
        points, bins = self.mel_points(), np.arange(self.fft_size // 2 + 1)
        distance = np.abs(mel(bins * bin_width)[:, None] - points[1:-1])
        weights = np.maximum(1 - distance / (points[1] - points[0]), 0)
        weights[: int(low / bin_width + 1.5)] = 0
        weights[min(int(high / bin_width + 0.5), self.fft_size // 2) :] = 0
        return weights

    def mel_points(self) -> np.ndarray:
        """The lower edge of HTK's filter bank, each filter's centre, and the upper edge."""
        low, high, _ = self._band()
        return np.linspace(mel(low), mel(high), self.settings.filters + 2)

    def lifter(self) -> np.ndarray:
        """The factor on each cepstrum from c1 on."""
        length = self.settings.lifter
        return 1 + length / 2 * np.sin(np.pi * np.arange(1, self.settings.cepstra + 1) / (length or 1))

    @abstractmethod
    def coefficients(self, bands: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` (coefficients, T) from filter outputs (filters, T), which may be overwritten."""

    def spectra(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filter outputs (filters, T) and plain log energies (T,) of float32 samples between -1 and 1."""
        bands, energy = self._filter_outputs(samples)
        np.maximum(energy, np.float32(self.energy_floor), out=energy)
        return bands, np.log(energy, out=np.full_like(energy, _LOG_ZERO), where=energy > 0)

    def statics(self, bands: np.ndarray, log_energy: np.ndarray) -> np.ndarray:
        """Static features (T, statics) from what `spectra` gives. The filter outputs are overwritten."""
        settings = self.settings
        statics = np.empty((settings.statics, len(log_energy)), np.float32)
        self.coefficients(bands, statics[settings.coefficient_columns])
        row = 0 if settings.energy_first else -1
        if settings.energy and settings.normalise_energy:
            below_loudest = np.minimum(log_energy.max() - log_energy, settings.silence_floor * np.log(10) / 10)
            statics[row] = 1 - settings.energy_scale * below_loudest
        elif settings.energy:
            statics[row] = log_energy
        return statics.T

    def _band(self) -> tuple[float, float, float]:
        """The edges of the filter bank and the width of a bin, in Hz. HTK cuts the sample period to whole 100 ns."""
        low, high = self.settings.band(self.rate)
        bin_width = 1e7 / (10**7 // self.rate) / self.fft_size
        return low, high if self.settings.high_freq else bin_width * self.fft_size / 2, bin_width

    @cached_property
    def _bank(self) -> FilterBank:
        from sjfa_tools.frontend.filter_bank import FilterBank  # loads numba

        return FilterBank.of(self.filters, self.settings.power)

    def _filter_outputs(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filter outputs (filters, T) and frame energies (T,)."""
        from sjfa_tools.frontend.filter_bank import Framing, filter_frames

        settings = self.settings
        whole = max((len(samples) - self.length) // self.shift + 1, 0)
        covered = (whole - 1) * self.shift + self.length if whole else 0
        count = whole + (self.pads_last_frame and covered < len(samples))
        if not count:
            raise NoSpeech(f"no speech: the audio is shorter than one frame of {settings.window_ms:g} ms")
        framing = Framing(
            self.shift,
            SAMPLE_SCALE,
            settings.remove_dc,
            float(settings.preemphasis),
            self.emphasis_crosses_frames,
            settings.raw_energy,
        )
        outputs = filter_frames(samples, 0, count, framing, self.window, self._bank)
        if count > whole:
            start = whole * self.shift
            window = self.window[: max(len(samples) - start, 0)]
            outputs[:, whole:] = filter_frames(samples, start, 1, framing, window, self._bank) if len(window) else 0
        return outputs[:-2], outputs[-1 if self.energy_from_spectrum and not settings.raw_energy else -2]
