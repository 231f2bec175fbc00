"""The whole front end: samples to normalised feature vectors."""

from functools import lru_cache

import numpy as np
import soxr

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.differences import with_differences
from sjfa_tools.frontend.normalisation import normalised
from sjfa_tools.frontend.plp import Plp, PlpSettings
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.frontend.spectrum import FilterBank
from sjfa_tools.frontend.voice import loud_frames

_LOG_ZERO = -1e10  # HTK's log energy of an all-zero frame
_LOUDEST_SAMPLE = 1e5  # admits float audio on the 16-bit scale; far beyond it, float32 spectra overflow


def extract_features(samples: np.ndarray, rate: int, settings: PlpSettings) -> np.ndarray:
    """Features (T, D) of one channel of samples between -1 and 1. Raises if no frame is left."""
    samples = np.ascontiguousarray(samples, np.float32)
    if len(samples) and not -_LOUDEST_SAMPLE <= samples.min() <= samples.max() <= _LOUDEST_SAMPLE:
        raise SjfaError("the audio has samples that are NaN, infinite or far beyond full scale")
    if settings.sample_rate not in (0, rate):
        settings.band(rate)  # resampling cannot supply a band that the audio lacks
        samples, rate = soxr.resample(samples, rate, settings.sample_rate), settings.sample_rate

    filter_bank, to_cepstra = _analysis(settings, rate)
    bands, energy = filter_bank(samples)
    log_energy = np.log(energy, out=np.full_like(energy, _LOG_ZERO), where=energy > 0)
    kept = np.arange(len(energy))
    if settings.vad == "energy":
        kept = loud_frames(log_energy, filter_bank.length, settings.vad_threshold)
        if not len(kept):
            raise SjfaError("the audio is silent")

    statics = _statics(*to_cepstra(bands), log_energy, settings)
    windows = [settings.delta_window, settings.acceleration_window, settings.acceleration_window][: settings.deltas]
    return normalised(with_differences(statics.T, windows, kept), settings)


@lru_cache(maxsize=8)
def _analysis(settings: PlpSettings, rate: int) -> tuple[FilterBank, Plp]:
    filter_bank = FilterBank(settings, rate)
    return filter_bank, Plp(settings, filter_bank.centres)


def _statics(cepstra: np.ndarray, c0: np.ndarray, log_energy: np.ndarray, settings: FrontEndSettings) -> np.ndarray:
    """Static features (statics, T) in HTK's order: liftered cepstra, c0, energy."""
    statics = np.empty((settings.statics, len(c0)), np.float32)
    lifter = 1 + settings.lifter / 2 * np.sin(np.pi * np.arange(1, len(cepstra) + 1) / (settings.lifter or 1))
    np.multiply(cepstra, (settings.cepstral_scale * lifter).astype(np.float32)[:, None], out=statics[: len(cepstra)])
    if settings.c0:
        statics[len(cepstra)] = settings.cepstral_scale * c0
    if settings.energy and settings.normalise_energy:
        below_loudest = np.minimum(log_energy.max() - log_energy, settings.silence_floor * np.log(10) / 10)
        statics[-1] = 1 - settings.energy_scale * below_loudest
    elif settings.energy:
        statics[-1] = log_energy
    return statics
