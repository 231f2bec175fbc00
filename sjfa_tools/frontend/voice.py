"""Choosing the frames of speech: by their energy, by the ETSI detector, or from labelled regions."""

import numpy as np
import soxr

from sjfa_tools.errors import NoSpeech
from sjfa_tools.frontend import etsi
from sjfa_tools.frontend.settings import Regions
from sjfa_tools.frontend.spectrum import Analysis
from sjfa_tools.frontend.syllables import near_clear_syllables, near_syllables

_SILENT = "no speech: the audio is silent; check the recording and its channel"
_STEADY = "no speech: the audio is steady, like noise, hum or a tone; check its channel, or keep it with --vad none"
_NOISE_QUANTILE, _SPEECH_QUANTILE = 0.05, 0.99
_DEEPEST_NOISE = np.log(1e5)  # 50 dB under the speech: a cleaner background does not lower the threshold further
_ORDINARY = 0.7  # if this share of the loud frames is near a syllable, all of them stay


def speech_frames(
    samples: np.ndarray, bands: np.ndarray, log_energy: np.ndarray, analysis: Analysis, regions: Regions | None
) -> np.ndarray:
    """Indices of the frames that the detector keeps and, if there are regions, that start in one. Raises if none."""
    settings, kept = analysis.settings, np.ones(len(log_energy), bool)
    if settings.vad != "none":
        kept = log_energy >= analysis.silence
        if not kept.any():
            raise NoSpeech(_SILENT)
        kept = _detected_frames(samples, bands, log_energy, kept, analysis)
    if regions is not None:
        labelled = _labelled_frames(regions, analysis, len(kept))
        if not labelled.any():
            raise NoSpeech("no speech: its labels cover no frame")
        kept &= labelled
        if not kept.any():
            raise NoSpeech("no speech: the voice detector keeps none of its labelled frames; --vad none keeps them all")
    return np.flatnonzero(kept)


def _detected_frames(
    samples: np.ndarray, bands: np.ndarray, log_energy: np.ndarray, audible: np.ndarray, analysis: Analysis
) -> np.ndarray:
    """Both detectors keep the peaks of steady noise. If those are many, the energy one looks only near syllables."""
    by_energy = analysis.settings.vad == "energy"

    def loud_among(frames: np.ndarray) -> np.ndarray:
        return frames & (log_energy >= _threshold(log_energy[frames], analysis.settings.vad_threshold))

    def is_ordinary(near: np.ndarray) -> bool:
        return bool(np.count_nonzero(loud & near) >= _ORDINARY * np.count_nonzero(loud))

    loud = loud_among(audible)
    kept = loud if by_energy else audible & _etsi_frames(samples, analysis, len(audible))
    if not kept.any():
        raise NoSpeech("the ETSI detector finds no speech; if there is some, try --vad energy")
    if is_ordinary(near_clear_syllables(samples, bands, audible, analysis)):
        return kept
    near = audible & near_syllables(samples, analysis, len(audible))
    if not near.any():
        raise NoSpeech(_STEADY)
    return loud_among(near) if by_energy and not is_ordinary(near) else kept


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


def near_frames(frames: np.ndarray, reach: int, count: int) -> np.ndarray:
    """Which of `count` frames are at most `reach` from one of these, whose numbers are in order."""
    every = np.arange(count)
    return np.searchsorted(frames, every + reach, "right") > np.searchsorted(frames, every - reach)


def _labelled_frames(regions: Regions, analysis: Analysis, count: int) -> np.ndarray:
    labelled, frame_rate = np.zeros(count, bool), analysis.rate / analysis.shift
    for start, end in regions:
        labelled[round(start * frame_rate) : round(end * frame_rate)] = True
    return labelled
