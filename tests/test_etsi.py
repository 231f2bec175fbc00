"""The ETSI detector against the decisions of its reference program."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.etsi import etsi_decisions
from sjfa_tools.frontend.etsi_spectra import power_spectra
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.plp import PlpSettings

DETECTING = PlpSettings(vad="etsi", normalise="none", deltas=0, sample_rate=0)


@pytest.fixture
def gaps(shared):
    """Speech in noise, and the program's decisions."""
    made = shared / "samples/made"
    return soundfile.read(made / "gaps8k.wav", dtype="float32")[0], np.loadtxt(made / "gaps8k.etsi-vad.txt") > 0


def kept_frames(samples, rate, settings):
    everything, kept = (extract_features(samples, rate, each) for each in (replace(settings, vad="none"), settings))
    return np.isin(everything[:, 0], kept[:, 0])


@pytest.mark.parametrize("count", [1, 256, 257, 600])
def test_spectra_are_those_of_numpys_fft(random, count):
    samples = random.normal(0, 0.1, 80 * (count + 2)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.append(np.zeros(20), samples), 200)[::80][:count]
    power = np.abs(np.fft.rfft(32768 * frames * (0.5 - 0.5 * np.cos(np.pi * np.arange(1, 400, 2) / 200)), 256)) ** 2
    expected = np.column_stack([(power[:, :128:2] + power[:, 1::2]) / 2, power[:, 128]])
    found = np.vstack([part[:, :65].copy() for part in power_spectra(samples, count)])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6 * expected.mean())


@pytest.mark.parametrize("silent_blocks", [0, 37])
def test_decisions_are_the_programs(gaps, silent_blocks):
    samples, expected = gaps
    found = etsi_decisions(np.pad(samples, (80 * silent_blocks, 0)))
    np.testing.assert_array_equal(found, np.pad(expected, (silent_blocks, 0)))


@pytest.mark.parametrize("window", [20, 25, 30])
def test_usual_frames_take_the_decision_of_their_own_number(gaps, window):
    samples, expected = gaps
    np.testing.assert_array_equal(kept_frames(samples, 8000, replace(DETECTING, window_ms=window))[:631], expected)


@pytest.mark.parametrize(("rate", "shift"), [(8000, 20), (16000, 10), (22050, 5)])
def test_decisions_keep_their_times_at_any_rate_and_shift(gaps, rate, shift):
    samples, expected = gaps
    found = kept_frames(soxr.resample(samples, 8000, rate), rate, replace(DETECTING, shift_ms=shift))
    starts = np.arange(len(found)) * int(rate * shift / 1000) / rate
    # Resampling narrows the noise, which moves the false alarm at the end.
    assert np.mean((found == expected.take(np.round(starts * 100).astype(int), mode="clip"))[starts < 5.5]) > 0.98


def test_digital_silence_is_never_speech(shared, gaps):
    side = soundfile.read(shared / "samples/sphere/kajx.sph", dtype="float32")[0][:, 0]
    features = extract_features(side, 8000, replace(DETECTING, normalise_energy=False))
    assert 300 < len(features) < 560
    assert np.abs(features).max() < 100
    samples, _ = gaps
    decisions = etsi_decisions(np.concatenate([samples, np.zeros(480_000, np.float32), samples]))
    assert not decisions[750:6600].any()
    assert decisions[-530:-400].all()


@pytest.mark.parametrize("count", [240, 1000, 1039])
def test_audio_too_short_for_a_decision_is_refused(random, count):
    with pytest.raises(SjfaError, match="finds no speech"):
        extract_features(random.normal(0, 0.1, count), 8000, DETECTING)
