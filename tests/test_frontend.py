"""Differences, normalisation, voice detection and resampling."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import ndtri

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.all_pole import loudness
from sjfa_tools.frontend.differences import with_differences
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.filter_bank import FilterBank, Framing, filter_frames
from sjfa_tools.frontend.normalisation import normalised, warped
from sjfa_tools.frontend.plp import PlpSettings

FRAMING = {"sample_rate": 8000, "window_ms": 30, "shift_ms": 10}
RAW = PlpSettings(**FRAMING, cepstra=15, energy=True, c0=False, deltas=2, vad="none", normalise="none")
DETECTING = replace(RAW, vad="energy", vad_threshold=0.3)
NORMALISATIONS = ["warp", "mean", "mean-variance", "static-mean", "none"]


def tones(rate, seconds=1):
    """The same sound at any rate, with nothing above 3.4 kHz."""
    random, time = np.random.default_rng(1), np.arange(int(rate * seconds)) / rate
    waves = np.sin(2 * np.pi * np.outer(time, random.uniform(50, 3400, 150)) + random.uniform(0, 7, 150))
    return 0.01 * waves.sum(axis=1)


def plain_difference(values, window):
    padded, steps = np.pad(values, ((window, window), (0, 0)), "edge"), np.arange(-window, window + 1)
    return np.array([steps @ padded[t : t + len(steps)] for t in range(len(values))]) / (steps @ steps)


@given(st.integers(1, 40), st.integers(1, 50), st.lists(st.integers(1, 5), max_size=3), st.integers(1, 3))
def test_differences_follow_the_regression_formula(frames, columns, windows, every):
    orders = [np.random.default_rng(frames).normal(size=(frames, columns)).astype(np.float32)]
    for window in windows:
        orders.append(plain_difference(orders[-1], window))
    kept = np.arange(0, frames, every)
    np.testing.assert_allclose(with_differences(orders[0], windows, kept), np.hstack(orders)[kept], atol=1e-5)


@given(st.integers(1, 120), st.integers(1, 50), st.integers(2, 70))
@example(700, 48, 300)
@example(299, 39, 300)
@example(1, 17, 300)
def test_warping_gives_the_normal_quantile_of_the_rank(frames, columns, window):
    features = np.random.default_rng(frames).permutation(frames * columns).reshape(frames, columns).astype(np.float32)
    size = min(window, frames)
    starts = np.clip(np.arange(frames) - size // 2, 0, frames - size)
    ranks = np.array(
        [(features[start : start + size] < row).sum(0) for start, row in zip(starts, features, strict=True)]
    )
    np.testing.assert_allclose(warped(features, window), ndtri((ranks + 0.5) / size), atol=1e-6)


def test_the_warping_window_is_in_seconds(random):
    features = random.normal(size=(400, 5)).astype(np.float32)
    settings = replace(RAW, normalise="warp", warp_seconds=2, shift_ms=20)
    np.testing.assert_array_equal(normalised(features.copy(), settings), warped(features, 100))


def test_mean_and_variance_normalisation(random):
    features = random.normal(5, 3, (200, 48)).astype(np.float32)
    centred = features - features.mean(0, dtype=np.float64)
    expected = {
        "none": features,
        "mean": centred,
        "mean-variance": centred / centred.std(0),
        "static-mean": np.hstack([centred[:, :15], features[:, 15:]]),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(normalised(features.copy(), replace(RAW, normalise=name)), values, atol=1e-5)


def test_a_constant_column_normalises_to_zero():
    assert not normalised(np.full((50, 3), 0.1, np.float32), replace(RAW, normalise="mean-variance")).any()


def test_the_default_is_48_columns_from_30_ms_every_10_ms():
    assert extract_features(tones(8000), 8000, PlpSettings(vad="none")).shape == (1 + (8000 - 240) // 80, 48)


def test_energy_is_that_of_the_16_bit_frame():
    samples = tones(8000) + 0.1
    settings = replace(RAW, remove_dc=True, raw_energy=True, normalise_energy=False)
    frames = np.lib.stride_tricks.sliding_window_view(32768 * samples, 240)[::80]
    np.testing.assert_allclose(extract_features(samples, 8000, settings)[:, 15], np.log(240 * frames.var(1)), atol=1e-4)


def test_a_frame_does_not_depend_on_where_it_is_in_a_long_recording(random):
    samples, settings = random.normal(0, 0.1, 8000 * 15), replace(RAW, deltas=0, normalise_energy=False)
    whole, tail = (extract_features(part, 8000, settings) for part in (samples, samples[80 * 1001 :]))
    np.testing.assert_allclose(whole[1001:], tail, atol=1e-4)


def test_loudness_leaves_the_features_alone():
    loud, quiet = (extract_features(gain * tones(8000), 8000, RAW) for gain in (1, 0.2))
    np.testing.assert_allclose(quiet, loud, atol=1e-3)


@pytest.mark.parametrize("rate", [11025, 16000, 44100])
def test_resampling_gives_the_features_of_the_same_sound(rate):
    settings = replace(RAW, low_freq=200, high_freq=3400)
    found, expected = (extract_features(tones(each), each, settings) for each in (rate, 8000))
    np.testing.assert_allclose(found[6:-6], expected[6:-6], atol=0.01)


def test_resampling_does_not_fold_high_tones_into_the_band():
    whistle = 0.2 * np.sin(2 * np.pi * 6000 * np.arange(16000) / 16000)
    found, expected = (extract_features(tones(16000) + extra, 16000, RAW) for extra in (whistle, 0))
    np.testing.assert_allclose(found[6:-6], expected[6:-6], atol=0.01)


@pytest.mark.parametrize("zeros", [0, 80000])
def test_voice_detection_keeps_the_loud_second_and_its_differences(random, zeros):
    samples = np.concatenate([random.normal(0, 1e-3, 8000), tones(8000), random.normal(0, 1e-3, 8000), np.zeros(zeros)])
    everything, kept = (extract_features(samples, 8000, settings) for settings in (RAW, DETECTING))
    rows = np.flatnonzero((everything[:, None] == kept).all(2).any(1))
    assert len(rows) == len(kept)
    assert set(range(100, 198)) <= set(rows) <= set(range(98, 200))


@pytest.mark.parametrize("normalise", NORMALISATIONS)
@pytest.mark.parametrize("sound", [0, 1])
def test_digital_silence_gives_finite_features_without_voice_detection(normalise, sound):
    samples = np.concatenate([np.zeros(4000), sound * tones(8000), np.zeros(4000)])
    features = extract_features(samples, 8000, replace(RAW, normalise=normalise))
    assert features.shape == (198, 48)
    assert np.abs(features).max() < 100


@pytest.mark.parametrize("normalise", NORMALISATIONS)
def test_one_frame_is_enough(normalise):
    features = extract_features(tones(8000)[:240], 8000, replace(DETECTING, normalise=normalise))
    assert features.shape == (1, 48)
    assert np.isfinite(features).all()


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(8000), "silent"),
        (np.full(8000, 0.3), "silent"),
        (np.zeros(0), "shorter"),
        (np.ones(239), "shorter"),
        (np.append(np.ones(800), np.nan), "NaN"),
        (np.append(np.ones(800), np.inf), "infinite"),
    ],
)
def test_audio_without_features_is_refused(samples, message):
    with pytest.raises(SjfaError, match=message):
        extract_features(samples, 8000, replace(DETECTING, remove_dc=True))


@pytest.mark.parametrize(("length", "size"), [(4, 4), (7, 8), (16, 16), (240, 256), (200, 512), (1024, 1024)])
@pytest.mark.parametrize("count", [1, 17, 300])
def test_filter_outputs_are_those_of_a_plain_fft(random, length, size, count):
    samples = random.normal(size=(count - 1) * 3 + length).astype(np.float32)
    window, bins = random.uniform(size=length).astype(np.float32), size // 2 + 1
    framing = Framing(3, 1.0, False, 0.0, False, False)
    found = filter_frames(samples, 0, count, framing, window, FilterBank.of(np.eye(bins), True))
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float), length)[::3] * window
    power = np.abs(np.fft.rfft(frames, size)).T ** 2
    expected = np.vstack([power, (frames**2).sum(axis=1), power.sum(axis=0) / size])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6 * power.max())


def test_loudness_is_a_power_over_the_whole_range():
    intensities = np.geomspace(1e-3, 1e30, 1001, dtype=np.float32)
    np.testing.assert_allclose(loudness(intensities, 0.33), np.maximum(intensities.astype(float), 1) ** 0.33, 5e-6)
