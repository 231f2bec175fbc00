"""Choosing the frames of speech: by their energy, by the ETSI detector, or from labelled regions."""

from collections.abc import Sequence

import numpy as np
import soxr

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend import etsi
from sjfa_tools.frontend.spectrum import Analysis

Regions = Sequence[tuple[float, float]]  # starts and ends in seconds

_NOISE_QUANTILE, _SPEECH_QUANTILE = 0.05, 0.99
_DEEPEST_NOISE = np.log(1e5)  # 50 dB under the speech: a cleaner background does not lower the threshold further


def speech_frames(
    samples: np.ndarray, log_energy: np.ndarray, analysis: Analysis, regions: Regions | None
) -> np.ndarray:
    """Indices of the frames that the detector keeps and, if there are regions, that start in one. Raises if none."""
    settings, kept = analysis.settings, np.ones(len(log_energy), bool)
    if settings.vad != "none":
        kept = log_energy >= np.log(analysis.length)  # frames quieter than one 16-bit step are digital silence
        if not kept.any():
            raise SjfaError("the audio is silent")
    if settings.vad == "energy":
        kept &= log_energy >= _threshold(log_energy[kept], settings.vad_threshold)
    elif settings.vad == "etsi":
        kept &= _etsi_frames(samples, analysis, len(kept))
        if not kept.any():
            raise SjfaError("the ETSI detector finds no speech; if there is some, try --vad energy")
    if regions is not None:
        labelled = _labelled_frames(regions, analysis, len(kept))
        if not labelled.any():
            raise SjfaError("its labels cover no frame")
        kept &= labelled
        if not kept.any():
            raise SjfaError("the voice detector keeps none of its labelled frames; --vad none keeps them all")
    return np.flatnonzero(kept)


def _threshold(log_energy: np.ndarray, share: float) -> float:
    """The log energy that is `share` of the way from the noise level to the speech level."""
    levels = np.sort(log_energy)
    speech = levels[int(_SPEECH_QUANTILE * len(levels))]
    noise = max(levels[int(_NOISE_QUANTILE * len(levels))], speech - _DEEPEST_NOISE)
    return noise + share * (speech - noise)


def _etsi_frames(samples: np.ndarray, analysis: Analysis, count: int) -> np.ndarray:
    """Each frame takes the decision whose centre is nearest to its own."""
    rate = analysis.rate
    decisions = etsi.etsi_decisions(samples if rate == etsi.RATE else soxr.resample(samples, rate, etsi.RATE))
    if not len(decisions):
        return np.zeros(count, bool)
    centres = np.arange(count) * analysis.shift + (analysis.length + 1) // 2
    return decisions.take(centres * 100 // rate - 1, mode="clip")


def _labelled_frames(regions: Regions, analysis: Analysis, count: int) -> np.ndarray:
    labelled, frame_rate = np.zeros(count, bool), analysis.rate / analysis.shift
    for start, end in regions:
        labelled[round(start * frame_rate) : round(end * frame_rate)] = True
    return labelled
