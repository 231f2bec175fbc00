"""Where a sound has a pitch, as vowels do. Breath, rustling and knocks have none, however much they rise and fall."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE = 8000
_LENGTH, _SHIFT, _FFT_SIZE = 320, 160, 512
_BINS = slice(10, 128)  # 150 to 2,000 Hz, which is above rumble and has the clearest harmonics
_LAGS = slice(10, 65)  # pitches from 400 down to 60 Hz, at half the sample rate
_LEAST_PEAK, _LEAST_FRAMES = 0.22, 3  # noise does not keep up such a peak for so long


def voiced_times(samples: np.ndarray) -> np.ndarray:
    """In seconds, of samples at 8 kHz. It takes the autocorrelation of the amplitude spectrum, which a formant sways
    less than that of the power.
    """
    if len(samples) < _LENGTH + (_LEAST_FRAMES - 1) * _SHIFT:
        return np.empty(0)
    frames = sliding_window_view(samples, _LENGTH)[::_SHIFT] * np.hanning(_LENGTH).astype(np.float32)
    amplitudes = np.zeros((len(frames), _BINS.stop + 1), np.float32)
    amplitudes[:, _BINS] = np.abs(np.fft.rfft(frames, _FFT_SIZE, norm="forward")[:, _BINS])
    correlations = np.fft.irfft(amplitudes)
    has_peak = correlations[:, _LAGS].max(axis=1) > _LEAST_PEAK * correlations[:, 0]
    firsts = np.flatnonzero(sliding_window_view(has_peak, _LEAST_FRAMES).all(axis=1))
    return ((firsts + _LEAST_FRAMES // 2) * _SHIFT + _LENGTH / 2) / RATE
