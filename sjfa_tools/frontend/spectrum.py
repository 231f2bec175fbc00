"""Samples to frames, filter-bank outputs and static features."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sjfa_tools.errors import NoSpeech, SjfaError
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.parallel import blocks

SAMPLE_SCALE = 32768  # the floors of every front end assume samples on the 16-bit scale
_BLOCK_SAMPLES = 1 << 17  # one block of frames and its spectra stay in the cache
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
    filter_type: type[np.floating] = np.float32

    def __init__(self, settings: FrontEndSettings, rate: int) -> None:
        self.settings, self.rate = settings, rate
        self.length, self.shift = self.samples_in(settings.window_ms), self.samples_in(settings.shift_ms)
        if self.length < 4 or self.shift < 1:
            raise SjfaError(f"a frame has too few samples at {rate} Hz; check the sample rate and --window-ms")
        self.silence = np.log(self.length)  # the log energy of one 16-bit step; any less is digital silence
        self.window = (self.hamming() if settings.hamming else np.ones(self.length)).astype(np.float32)
        # NumPy's FFT stays in float32 only when it scales its result, so the filters undo that scale.
        self.filters = np.ascontiguousarray(self.triangles(), self.filter_type)
        self.filters *= self.fft_size ** (2 if settings.power else 1)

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
        """Fill `out` (coefficients, T) from filter outputs (T, filters), which may be overwritten."""

    def spectra(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filter outputs (T, filters) and plain log energies (T,) of float32 samples between -1 and 1."""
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

    def _filter_outputs(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filter outputs (T, filters) and frame energies (T,)."""
        from sjfa_tools.frontend.frame_loops import cut_frames, squared_magnitude  # loads numba

        settings, spare = self.settings, len(samples) - self.length
        count = (
            max(-(-spare // self.shift), 0) + 1 if self.pads_last_frame and len(samples) else spare // self.shift + 1
        )
        if count < 1:
            raise NoSpeech(f"no speech: the audio is shorter than one frame of {settings.window_ms:g} ms")
        bands = np.empty((count, settings.filters), np.float32)
        energy = np.empty(count, np.float32)
        size = min(count, max(_BLOCK_SAMPLES // self.fft_size, 1))
        frames = np.zeros((size, self.fft_size), np.float32)
        spectra: np.ndarray = np.empty((size, len(self.filters)), np.complex64)
        power = np.empty(spectra.shape, np.float32)
        bin_weights = np.full(len(self.filters), self.fft_size, np.float32)
        shaping = (
            np.float32(SAMPLE_SCALE),
            settings.remove_dc,
            np.float32(settings.preemphasis),
            self.emphasis_crosses_frames,
            settings.raw_energy,
        )
        for block in blocks(count, size):
            used = block.stop - block.start
            cut_frames(samples, block.start, self.shift, self.window, *shaping, frames, energy[block])
            squared_magnitude(np.fft.rfft(frames[:used], norm="forward", out=spectra[:used]).ravel(), power.ravel())
            np.matmul(power[:used] if settings.power else np.sqrt(power[:used]), self.filters, out=bands[block])
            if self.energy_from_spectrum and not settings.raw_energy:
                np.matmul(power[:used], bin_weights, out=energy[block])
        return bands, energy
