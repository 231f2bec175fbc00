"""Samples to frames to filter-bank outputs, as HTK computes them."""

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.parallel import blocks
from sjfa_tools.simd import kernel

SAMPLE_SCALE = 32768  # HTK's floors assume samples on the 16-bit scale
_BLOCK_SAMPLES = 1 << 17  # one block of frames and its spectra stay in the cache


def mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


class FilterBank:
    """Framing, window and mel filters for one sample rate."""

    def __init__(self, settings: FrontEndSettings, rate: int) -> None:
        self.settings = settings
        self.length = int(settings.window_ms * rate / 1000 + 1e-6)
        self.shift = int(settings.shift_ms * rate / 1000 + 1e-6)
        if self.length < 4 or self.shift < 1:
            raise SjfaError(f"a frame has too few samples at {rate} Hz; check the sample rate and --window-ms")
        self.fft_size = 1 << (self.length - 1).bit_length()
        self.window = (np.hamming if settings.hamming else np.ones)(self.length).astype(np.float32)
        self.filters, self.centres = self._mel_filters(rate)
        # NumPy's FFT stays in float32 only when it scales its result, so the filters undo that scale.
        self.filters *= self.fft_size ** (2 if settings.power else 1)

    def _mel_filters(self, rate: int) -> tuple[np.ndarray, np.ndarray]:
        """Weights (bins, filters), and each filter's centre in Hz."""
        low, high = self.settings.band(rate)
        bin_width = 1e7 / (10**7 // rate) / self.fft_size  # HTK cuts the sample period to whole 100 ns
        if not self.settings.high_freq:
            high = bin_width * self.fft_size / 2
        points = np.linspace(mel(low), mel(high), self.settings.filters + 2)
        bins = np.arange(self.fft_size // 2 + 1)
        distance = np.abs(mel(bins * bin_width)[:, None] - points[1:-1])
        weights = np.maximum(1 - distance / (points[1] - points[0]), 0)
        weights[: int(low / bin_width + 1.5)] = 0
        weights[min(int(high / bin_width + 0.5), self.fft_size // 2) :] = 0
        return weights.astype(np.float32), 700 * np.expm1(points[1:-1] / 1127)

    def __call__(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filter outputs (T, filters) and frame energies (T,) of float32 samples between -1 and 1."""
        count = (len(samples) - self.length) // self.shift + 1
        if count < 1:
            raise SjfaError(f"the audio is shorter than one frame of {self.settings.window_ms:g} ms")
        bands = np.empty((count, self.settings.filters), np.float32)
        energy = np.empty(count, np.float32)
        size = min(count, max(_BLOCK_SAMPLES // self.fft_size, 1))
        frames = np.zeros((size, self.fft_size), np.float32)
        spectra: np.ndarray = np.empty((size, len(self.filters)), np.complex64)
        power = np.empty(spectra.shape, np.float32)
        shaping = self.settings.remove_dc, np.float32(self.settings.preemphasis), self.settings.raw_energy
        for block in blocks(count, size):
            used = block.stop - block.start
            _cut_frames(samples[block.start * self.shift :], self.shift, self.window, *shaping, frames, energy[block])
            _squared_magnitude(np.fft.rfft(frames[:used], norm="forward", out=spectra[:used]).ravel(), power.ravel())
            np.matmul(power[:used] if self.settings.power else np.sqrt(power[:used]), self.filters, out=bands[block])
        return bands, energy


@kernel
def _cut_frames(
    samples: np.ndarray,
    shift: int,
    window: np.ndarray,
    remove_dc: bool,
    preemphasis: np.float32,
    raw_energy: bool,
    frames: np.ndarray,
    energy: np.ndarray,
) -> None:
    length, scale, zero = len(window), np.float32(SAMPLE_SCALE), np.float32(0)
    for t in range(len(energy)):
        source, frame = samples[t * shift : t * shift + length], frames[t]
        mean = zero
        if remove_dc:
            for i in range(length):
                mean += source[i] - source[0]  # exact for a constant frame, which must come out as silence
            mean = source[0] + mean / np.float32(length)
        raw = windowed = zero
        for i in range(length):
            raw += (source[i] - mean) * (source[i] - mean)
        offset = mean - preemphasis * mean
        frame[0] = (source[0] - preemphasis * source[0] - offset) * scale * window[0]
        for i in range(length - 1):
            frame[i + 1] = (source[i + 1] - preemphasis * source[i] - offset) * scale * window[i + 1]
        if not raw_energy:
            for i in range(length):
                windowed += frame[i] * frame[i]
        energy[t] = raw * scale * scale if raw_energy else windowed


@kernel
def _squared_magnitude(spectrum: np.ndarray, power: np.ndarray) -> None:
    for i in range(len(spectrum)):
        power[i] = spectrum[i].real * spectrum[i].real + spectrum[i].imag * spectrum[i].imag
