"""LFCC against SPro, MFCC against python_speech_features and HCopy, masks, and front ends that must stay apart."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import python_speech_features as psf
import soundfile
from conftest import REPOSITORY, refused, sjfa
from scipy.fft import dct

from sjfa_tools.formats.toolkits.htk import read_header, read_htk
from sjfa_tools.formats.toolkits.spro import read_spro
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.store.features.ledger import read_record

RAW = "--vad none --normalise none"
STATIC = {"vad": "none", "normalise": "none", "deltas": 0}


def assert_near(found, expected):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.fixture
def noises(empty, random):
    for name, rate in ("narrow", 8000), ("wide", 16000):
        soundfile.write(f"{name}.wav", random.normal(0, 0.1, rate) * np.hanning(rate), rate)


def test_lfcc_matches_spro(shared, empty):
    made = shared / "samples/made"
    sjfa(f"extract-lfcc {RAW}", made / "speech8k.wav", "feats")
    assert read_header(Path("feats/speech8k.htk"))[:4] == (142, 60, 100000, "USER")
    assert np.abs(read_htk(Path("feats/speech8k.htk")) - read_spro(made / "speech8k.lfcc.prm")).max() < 1e-4


def test_the_papers_lfcc_is_50_normalised_columns_of_spros(shared, empty):
    made, config = shared / "samples/made", REPOSITORY / "configs/progressive-adaptation-paper.toml"
    sjfa("extract-lfcc --vad none -C", config, made / "speech8k.wav", "feats")
    expected = read_spro(made / "speech8k.lfcc.prm")[:, np.r_[0:19, 20:51]]
    assert_near(read_htk(Path("feats/speech8k.htk")), (expected - expected.mean(0)) / expected.std(0))


def test_mel_spacing_follows_spros_definition(random):
    samples = random.normal(0, 3000, 160)
    emphasised = samples - 0.95 * np.append(0, samples[:-1])
    spectrum = np.abs(np.fft.rfft(emphasised * (0.54 - 0.46 * np.cos(2 * np.pi * np.arange(160) / 160)), 512))
    corners = np.round(psf.mel2hz(np.linspace(psf.hz2mel(300), psf.hz2mel(3400), 26)) / 4000 * 255)
    triangles = [np.interp(range(257), corners[j : j + 3] + np.array([-1, 0, 1]), [0, 1, 0]) for j in range(24)]
    found = extract_features(samples / 32768, 8000, LfccSettings(**STATIC, spacing="mel", energy=False))
    assert_near(found[0], dct(np.log(triangles @ spectrum), norm="ortho")[1:20])


@pytest.mark.parametrize("audio", ["made/speech8k.wav", "htk/test.wav", "sphere/123_1pcle.wav"])
def test_mfcc_matches_python_speech_features(shared, empty, audio):
    path = shared / "samples" / audio
    sjfa(f"extract-mfcc {RAW}", path, "feats")
    features, expected = read_htk(Path(f"feats/{path.stem}.htk")), psf.mfcc(*soundfile.read(path, dtype="int16"))
    assert_near(features[:, :13], expected)
    assert_near(features[:, 13:26], psf.delta(expected, 2))
    assert read_header(Path(f"feats/{path.stem}.htk")).kind == "USER"


@pytest.mark.parametrize(
    ("rate", "count", "ours", "theirs"),
    [
        *[(8000, count, {}, {}) for count in (1, 199, 200, 201, 280, 281, 30000)],
        (11025, 5000, {}, {}),
        (44100, 9000, {}, {"nfft": 2048}),
        (8000, 3000, {"energy": False, "c0": True}, {"appendEnergy": False}),
        (8000, 3000, {"hamming": True, "lifter": 0}, {"winfunc": np.hamming, "ceplifter": 0}),
        (8000, 3000, {"low_freq": 300, "high_freq": 3400}, {"lowfreq": 300, "highfreq": 3400}),
        (8000, 3000, {"window_ms": 5, "fft_size": 256}, {"winlen": 0.005, "nfft": 256}),
    ],
)
def test_mfcc_matches_at_any_length_and_in_digital_silence(random, rate, count, ours, theirs):
    samples = random.integers(-9000, 9000, count)
    samples[1000:2000] = 0
    found = extract_features(samples / 32768, rate, MfccSettings(**STATIC, **ours))
    assert_near(found, psf.mfcc(samples, rate, **theirs))


def test_static_mean_leaves_the_energy_alone_when_it_is_first(random):
    samples, settings = random.normal(0, 0.1, 4000), MfccSettings(**STATIC)
    plain, centred = (extract_features(samples, 8000, replace(settings, normalise=n)) for n in ("none", "static-mean"))
    assert_near(centred, plain - np.append(0, plain.mean(0)[1:]))


@pytest.mark.parametrize(
    ("audio", "config", "reference"),
    [
        ("test.wav", "hcopy4.conf", "test.wav.fea_htk.4"),
        ("test.wav", "fbank1.conf", "test.wav.fbank_htk.1"),
        ("TEST05_100.wav", "HCopy.cfg", "TEST05_100.mfc"),
    ],
)
def test_mfcc_matches_hcopy(shared, empty, audio, config, reference):
    htk, ours = shared / "samples/htk", Path(f"feats/{Path(audio).stem}.htk")
    sjfa("extract-mfcc", htk / audio, "feats", "-C", htk / config)
    assert ours.read_bytes()[:12] == (htk / reference).read_bytes()[:12]
    assert_near(read_htk(ours), read_htk(htk / reference))


@pytest.mark.parametrize("command", ["extract-plp", "extract-lfcc", "extract-mfcc"])
def test_a_mask_keeps_its_columns_and_makes_the_kind_user(noises, command):
    sjfa(f"{command} narrow.wav all")
    sjfa(f"{command} narrow.wav some --mask 0-2,20,30-31")
    expected = read_htk(Path("all/narrow.htk"))[:, [0, 1, 2, 20, 30, 31]]
    np.testing.assert_array_equal(read_htk(Path("some/narrow.htk")), expected)
    assert read_header(Path("some/narrow.htk")).kind == "USER"
    assert "up to date" in sjfa(f"{command} narrow.wav some --mask '0, 1-2,20-20,30,31'").stderr.partition("0 rec")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mask 0-60", "0 to 59"),
        ("--mask 5-2", "rising"),
        ("--mask 1,,2", "such as"),
        ("--mask 0-5,5", "5 twice"),
        ("--cepstra 24", "fewer than filters"),
        ("--fft-size 500", "power of two"),
    ],
)
def test_settings_that_cannot_work_are_refused(noises, options, message):
    assert message in refused(f"extract-lfcc narrow.wav feats {options}", status=2)


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("extract-lfcc narrow.wav --mask 0-9", "extract-lfcc narrow.wav --mask 1-10", "mask"),
        ("extract-lfcc narrow.wav --mask 0-9", "extract-plp narrow.wav --mask 0-9", "analysis LFCC"),
        ("extract-mfcc narrow.wav", "extract-mfcc wide.wav", "audio-rate 16000"),
        ("extract-plp narrow.wav --sample-rate 0", "extract-plp wide.wav --sample-rate 0", "audio-rate 16000"),
    ],
)
def test_a_ubm_refuses_features_of_the_same_shape_and_another_meaning(noises, first, second, difference):
    sjfa(first, "first")
    sjfa(second, "second")
    sjfa("train-ubm first ubm --gaussians 1 --iterations 1")
    assert difference in refused("accumulate-stats ubm second stats")


def test_a_folder_holds_one_rate(noises):
    assert "--sample-rate 8000" in refused("extract-mfcc . feats")
    sjfa("extract-mfcc narrow.wav feats")
    assert "audio-rate" in refused("extract-mfcc wide.wav feats")
    sjfa("extract-mfcc . resampled --sample-rate 8000")


def test_settings_added_later_leave_the_record_of_plp_as_it_was(noises):
    """Otherwise every stored folder would be extracted again."""
    sjfa("extract-plp narrow.wav feats")
    assert len(read_record(Path("feats")).lineage["front end"]) == 31
