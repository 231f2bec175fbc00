"""Voice detection from frame energies."""

import numpy as np

_NOISE_QUANTILE, _SPEECH_QUANTILE = 0.05, 0.99
_DEEPEST_NOISE = np.log(1e5)  # 50 dB under the speech: a cleaner background does not lower the threshold further


def loud_frames(log_energy: np.ndarray, frame_length: int, threshold: float) -> np.ndarray:
    """Indices of the frames whose log energy is `threshold` of the way from the noise level to the speech level.

    Frames quieter than one 16-bit step are digital silence. They are never speech and take no part in either level.
    """
    audible = log_energy >= np.log(frame_length)
    levels = np.sort(log_energy[audible])
    if not len(levels):
        return np.flatnonzero(audible)
    speech = levels[int(_SPEECH_QUANTILE * len(levels))]
    noise = max(levels[int(_NOISE_QUANTILE * len(levels))], speech - _DEEPEST_NOISE)
    return np.flatnonzero(audible & (log_energy >= noise + threshold * (speech - noise)))
