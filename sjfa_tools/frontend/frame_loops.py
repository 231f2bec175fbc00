"""The compiled loops on either side of the FFT."""

import numpy as np

from sjfa_tools.compiled.kernels import kernel


@kernel
def cut_frames(
    samples: np.ndarray,
    first: int,
    shift: int,
    window: np.ndarray,
    scale: np.float32,
    remove_dc: bool,
    preemphasis: np.float32,
    emphasis_crosses_frames: bool,
    raw_energy: bool,
    frames: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fill `frames` (T, FFT size) with scaled, emphasised and windowed frames from number `first` on."""
    zero = np.float32(0)
    for t in range(len(energy)):
        start = (first + t) * shift
        source, frame = samples[start : start + len(window)], frames[t]
        length = len(source)
        if length < len(window):  # a padded last frame
            frame[:] = energy[t] = zero
            if not length:
                continue
        mean = zero
        if remove_dc:
            for i in range(length):
                mean += source[i] - source[0]  # exact for a constant frame, which must come out as silence
            mean = source[0] + mean / np.float32(length)
        raw = windowed = zero
        for i in range(length):
            raw += (source[i] - mean) * (source[i] - mean)
        offset = mean - preemphasis * mean
        before = (samples[start - 1] if start else mean) if emphasis_crosses_frames else source[0]
        frame[0] = (source[0] - preemphasis * before - offset) * scale * window[0]
        for i in range(length - 1):
            frame[i + 1] = (source[i + 1] - preemphasis * source[i] - offset) * scale * window[i + 1]
        if not raw_energy:
            for i in range(length):
                windowed += frame[i] * frame[i]
        energy[t] = raw * scale * scale if raw_energy else windowed


@kernel
def squared_magnitude(spectrum: np.ndarray, power: np.ndarray) -> None:
    for i in range(len(spectrum)):
        power[i] = spectrum[i].real * spectrum[i].real + spectrum[i].imag * spectrum[i].imag
