"""What is found in a recording before it is encoded: other sounds, damage, and sound that two recordings share."""

import numpy as np
import pytest
import soundfile
import soxr
from encoding import encoded
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import stft

from sjfa_tools.api.audio import samples_of
from sjfa_tools.sound import spectrogram
from sjfa_tools.sound.landmarks import Landmarks, are_copies, shared_stretches
from sjfa_tools.sound.quality import DAMAGES, Quality, measured_quality
from sjfa_tools.sound.selection import Selection
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spans import covers, duration, union, within, without
from sjfa_tools.sound.speech import _CHANGE_COST, _likeliest_path

RATE = 8000
TIMES = np.arange(4 * RATE) / RATE
SPANS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=6)


@pytest.fixture(scope="module")
def calls(shared):
    """Of 16 s, by speakers whom the detectors were not trained on."""
    paths = sorted((shared / "libriphone/dev/audio").iterdir())[::45]
    found = [soundfile.read(path, 16 * RATE, dtype="float32")[0] for path in paths]
    return [samples / samples.std() / 20 for samples in found if len(samples) == 16 * RATE]


def selected(samples, rate=RATE):
    return Selection.of(Signal(np.asarray(samples, np.float32), rate))


def landmarks(samples, rate=RATE):
    return Landmarks.of(selected(samples, rate).peaks)


@given(SPANS, SPANS)
def test_spans_behave_as_sets(first, second):
    times = np.arange(21) + 0.5
    ours, theirs = (
        np.array([any(start < time < end for start, end in spans) for time in times]) for spans in (first, second)
    )
    assert (covers(union(first), times) == ours).all()
    assert (covers(without(union(first), union(second)), times) == ours & ~theirs).all()
    assert duration(within(union(first), union(second))) == (ours & theirs).sum()


def test_the_spectrogram_is_scipys_across_its_blocks(random, monkeypatch):
    monkeypatch.setattr(spectrogram, "_FRAMES_AT_ONCE", 20)
    samples = random.normal(0, 0.1, RATE).astype(np.float32)
    inner = slice(spectrogram.CONTEXT, -spectrogram.CONTEXT)
    found = np.concatenate([block.power[inner] for block in spectrogram.spectrogram(samples, RATE)])
    expected = (
        np.abs(stft(samples, window=np.hanning(512), nperseg=512, noverlap=384)[2].T * np.hanning(512).mean()) ** 2
    )
    np.testing.assert_allclose(found[:, 4:], expected[: len(found), 4:256], rtol=1e-2, atol=1e-10)


@given(st.lists(st.floats(-12, 12), min_size=1, max_size=8))
def test_the_path_is_the_best_of_all(log_odds):
    def worth(path):
        return np.dot(path, log_odds) - _CHANGE_COST * np.count_nonzero(np.diff([0, *path, 0]))

    best = max(worth(path) for path in np.ndindex(*[2] * len(log_odds)))
    assert worth(_likeliest_path(np.array(log_odds, np.float32)).astype(int)) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("kind", ["beep", "ringing", "chords", "hiss"])
def test_another_sound_is_left_out_and_the_speech_stays(calls, random, kind):
    notes = np.repeat(220 * 2 ** (random.integers(0, 18, (3, 10)) / 12), len(TIMES) // 10, axis=1)
    sound = {
        "beep": np.sin(2 * np.pi * 1234 * TIMES[: RATE // 2]),
        "ringing": np.sin(2 * np.pi * 440 * TIMES) + np.sin(2 * np.pi * 480 * TIMES),
        "chords": np.sum(np.sin(2 * np.pi * notes * TIMES) ** 3, axis=0) * np.exp(-5 * (TIMES % 0.4)),
        "hiss": random.normal(size=len(TIMES)),
    }[kind]
    inserted = np.array([(8, 8 + len(sound) / RATE)])
    kept = [selected(np.insert(call, 8 * RATE, sound / sound.std() / 20)).kept for call in calls]
    assert np.mean([duration(within(own, inserted)) for own in kept]) < 0.05 * duration(inserted)
    assert np.mean(list(map(duration, kept))) > 15.3


def test_gain_and_sample_rate_do_not_change_what_is_speech(calls):
    call = np.insert(calls[0], RATE, np.sin(2 * np.pi * 700 * TIMES) / 10)
    expected = selected(call).kept
    for other in selected(call / 300), selected(soxr.resample(call, RATE, 44_100), 44_100):
        np.testing.assert_allclose(other.kept, expected, atol=0.1)
    assert len(expected) == 2


@pytest.mark.parametrize("kind", DAMAGES)
def test_each_damage_moves_its_own_measure_most(calls, random, kind):
    def damage(samples):
        own = selected(samples)
        return Quality.of(measured_quality(own.survey, own.kept, 10, False)).damage[0]

    def damaged(call):
        echo = np.append(1, random.normal(size=5000) * np.geomspace(1, 1e-3, 5000) / 20)
        return {
            "noise": lambda: call + random.normal(0, 0.025, len(call)),
            "background": lambda: call + calls[-1][::-1] / 3,
            "echo": lambda: np.fft.irfft(np.fft.rfft(call) * np.fft.rfft(echo, len(call))),
            "clipping": lambda: call.clip(-0.03, 0.03),
            "lost bandwidth": lambda: soxr.resample(soxr.resample(call, RATE, 5500), 5500, RATE),
        }[kind]()

    change = np.mean([damage(damaged(call)) - damage(call) for call in calls[:5]], axis=0)
    assert DAMAGES[change.argmax()] == kind
    assert change.max() > 0.4


@pytest.mark.parametrize("how", ["scaled", "recoded", "resampled"])
def test_a_shared_stretch_is_found_where_it_is(calls, how):
    greeting = calls[0][: 4 * RATE]
    other, rate = np.concatenate([calls[2][:24_037], greeting / 4, calls[3]]), RATE
    if how == "recoded":
        other, rate = samples_of(encoded(other[:, None], RATE, "mp3", "libmp3lame"))
    if how == "resampled":
        other, rate = soxr.resample(other, RATE, 22_050), 22_050
    first, second = landmarks(np.concatenate([greeting, calls[1]])), landmarks(other, rate)
    found = shared_stretches(first, second)
    np.testing.assert_allclose([union(own)[[0, -1], [0, 1]] for own in found], [(0, 4), (3, 7)], atol=0.5)
    np.testing.assert_array_equal(shared_stretches(second, first), found[::-1])
    assert not are_copies(first, second)
    assert are_copies(landmarks(greeting), second)


def test_other_words_of_one_speaker_are_not_shared_sound(shared):
    own = [landmarks(soundfile.read(path)[0]) for path in sorted((shared / "libriphone/dev/audio").iterdir())[:20]]
    assert [shared_stretches(first, second).size > 0 for first in own for second in own] == np.eye(20).ravel().tolist()


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(1), np.zeros(RATE), np.ones(RATE), np.eye(1, 300, 7)[0]])
def test_next_to_no_sound_has_no_shared_stretch(samples):
    assert not shared_stretches(landmarks(samples), landmarks(samples)).size
