"""The whole front end: samples to normalised feature vectors."""

from functools import lru_cache

import numpy as np
import soxr

from sjfa_tools.frontend.cosine import CosineAnalysis
from sjfa_tools.frontend.differences import with_differences
from sjfa_tools.frontend.fbank import FbankSettings, KaldiFbank
from sjfa_tools.frontend.lfcc import Lfcc, LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings, PsfMfcc
from sjfa_tools.frontend.normalisation import normalised
from sjfa_tools.frontend.plp import Plp, PlpSettings
from sjfa_tools.frontend.samples import checked_samples
from sjfa_tools.frontend.settings import FrontEndSettings, Regions
from sjfa_tools.frontend.spectrum import Analysis
from sjfa_tools.frontend.voice import speech_frames


def extract_features(
    samples: np.ndarray, rate: int, settings: FrontEndSettings, regions: Regions | None = None
) -> np.ndarray:
    """Features (T, D) of one channel of samples between -1 and 1. Raises NoSpeech if no frame is left.

    With `regions`, only the frames that start in one of them can be kept.
    """
    statics, kept = static_features(samples, rate, settings, regions)
    windows = [settings.delta_window, settings.acceleration_window, settings.acceleration_window][: settings.deltas]
    features = normalised(with_differences(statics, windows, kept), settings)
    return features if settings.mask == "all" else features.take(settings.kept_columns, axis=1)


def static_features(
    samples: np.ndarray, rate: int, settings: FrontEndSettings, regions: Regions | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Those (T, statics) of every frame, and the numbers of the frames of speech."""
    samples = checked_samples(samples)
    if settings.sample_rate not in (0, rate):
        settings.band(rate)  # resampling cannot supply a band that the audio lacks
        samples, rate = soxr.resample(samples, rate, settings.sample_rate), settings.sample_rate

    analysis = _analysis(settings, rate)
    bands, log_energy = analysis.spectra(samples)
    kept = speech_frames(samples, bands, log_energy, analysis, regions)
    return analysis.statics(bands, log_energy), kept


@lru_cache(maxsize=8)
def _analysis(settings: FrontEndSettings, rate: int) -> Analysis:
    match settings:
        case PlpSettings():
            return Plp(settings, rate)
        case FbankSettings():
            return KaldiFbank(settings, rate)
        case LfccSettings():
            return Lfcc(settings, rate)
        case MfccSettings(convention="psf"):
            return PsfMfcc(settings, rate)
    return CosineAnalysis(settings, rate)
