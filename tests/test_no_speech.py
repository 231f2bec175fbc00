"""Audio without speech is refused by name, in every front end, and audio with some is not."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from sjfa_tools.corpora.synthetic import SyntheticSettings, synthetic_calls
from sjfa_tools.errors import NoSpeech, SjfaError
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.frontend.plp import PlpSettings

front_ends = pytest.mark.parametrize("settings", [PlpSettings(), LfccSettings(), MfccSettings()], ids=lambda s: s.name)


def noise(random, length, slope):
    """Of unit variance, with power that falls as frequency ** -slope."""
    spectrum = np.fft.rfft(random.normal(size=length))
    samples = np.fft.irfft(np.append(0, spectrum[1:] / np.arange(1, len(spectrum)) ** (slope / 2)), length)
    return samples / samples.std()


def sines(length, *frequencies):
    return np.sin(2 * np.pi * np.outer(np.arange(length) / 8000, frequencies)).sum(axis=1)


def voices(random, count, seconds):
    return synthetic_calls(list("mf"), SyntheticSettings(seconds=seconds, recordings=max(count // 2, 2)), random)


STEADY = {
    "white": lambda random, n: noise(random, n, 0),
    "pink": lambda random, n: noise(random, n, 1),
    "brown": lambda random, n: noise(random, n, 2),
    "hum": lambda random, n: sines(n, 49.9),
    "buzz": lambda random, n: sines(n, 60.02, 120.04, 180.06, 300.1),
    "tone": lambda random, n: sines(n, 1004),
    "dial tone": lambda random, n: sines(n, 350, 440),
    "offset and dither": lambda random, n: 3 + random.triangular(-1, 0, 1, n) / 3276.8,
    "noise and a click": lambda random, n: noise(random, n, 0) / 10 + 9 * (np.arange(n) == n // 2),
    "noise that steps up": lambda random, n: noise(random, n, 0) * np.where(np.arange(n) < n // 2, 0.1, 1),
    "noise with dropouts": lambda random, n: noise(random, n, 1) * (np.arange(n) // 5000 % 3 > 0),
}


@front_ends
@pytest.mark.parametrize("vad", ["energy", "etsi"])
@pytest.mark.parametrize("kind", STEADY)
def test_steady_sound_is_no_speech(random, settings, vad, kind):
    for seconds in 5, 30:
        samples = np.round(3276.8 * STEADY[kind](random, 8000 * seconds)) / 32768
        with pytest.raises(NoSpeech, match="no speech"):
            extract_features(samples, 8000, replace(settings, vad=vad))
    assert np.isfinite(extract_features(samples, 8000, replace(settings, vad="none"))).all()


@front_ends
@pytest.mark.parametrize("rate", [8000, 44100])
def test_silence_and_next_to_no_audio_are_no_speech(settings, rate):
    for samples in np.zeros(rate), np.full(rate, 0.3), np.zeros(10), np.zeros(0):
        with pytest.raises(NoSpeech, match="no speech"):
            extract_features(samples, rate, settings)


@front_ends
def test_a_second_of_a_synthetic_voice_is_speech(random, settings):
    assert all(len(extract_features(voice, 8000, settings)) > 20 for voice in voices(random, 40, 1))


@front_ends
def test_a_second_of_real_speech_and_speech_as_loud_as_its_noise_are_speech(shared, random, settings):
    speech = soundfile.read(shared / "samples/made/speech8k.wav")[0]
    for start in range(0, len(speech) - 8000, 2000):
        assert len(extract_features(speech[start : start + 8000], 8000, settings)) > 10
    for slope in 0, 1, 2:
        noisy = speech + speech.std() * noise(random, len(speech), slope)
        assert len(extract_features(noisy, 8000, settings)) > len(speech) / 80 / 4


@front_ends
@pytest.mark.parametrize("slope", [0, 1, 2])
def test_of_a_few_words_in_minutes_of_noise_the_words_are_kept(random, settings, slope):
    words = next(voices(random, 2, 3))
    samples = words.std() / 3 * noise(random, 8000 * 180, slope)
    samples[8000 * 100 :][: len(words)] += words
    kept, inside = (len(extract_features(samples, 8000, settings, regions)) for regions in (None, [(100, 103)]))
    assert inside > max(0.85 * kept, 150)


@front_ends
@pytest.mark.parametrize("normalise", ["warp", "mean-variance", "none"])
def test_spoilt_speech_gives_finite_features(random, settings, normalise):
    voice = next(voices(random, 2, 3))
    gaps = np.concatenate([np.zeros(9000), voice, np.zeros(9000)])
    for samples in np.sign(voice), np.clip(30 * voice, -1, 1), voice + 0.5, gaps, gaps + 0.5, voice * 32768:
        features = extract_features(samples, 8000, replace(settings, normalise=normalise))
        assert len(features) > 100
        assert np.isfinite(features).all()


@front_ends
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e30])
def test_a_sample_that_is_no_number_is_damage_and_not_lack_of_speech(random, settings, value):
    with pytest.raises(SjfaError, match="NaN, infinite") as caught:
        extract_features(np.insert(next(voices(random, 2, 1)), 4000, value), 8000, settings)
    assert not isinstance(caught.value, NoSpeech)
