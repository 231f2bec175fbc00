"""The steps of diarisation, on planted speakers."""

import numpy as np
import pytest
from scipy.signal import lfilter

from sjfa_tools.api import Identification
from sjfa_tools.api.diarising import labelled_voices
from sjfa_tools.diarisation.clustering import cluster
from sjfa_tools.diarisation.diariser import Voice
from sjfa_tools.diarisation.embedding import Embeddings
from sjfa_tools.diarisation.resegmentation import resegment
from sjfa_tools.diarisation.segmentation import CLASSES, Activity, network_activity, pieces_of
from sjfa_tools.diarisation.several import allowing_for_voices
from sjfa_tools.frontend.voicing import voiced_times
from sjfa_tools.parallel import stacked
from sjfa_tools.scoring.backends.plda import unit_length
from sjfa_tools.sound.signal import Signal


def planted(random, speakers, pieces):
    truth, weights = np.arange(pieces) % speakers, random.uniform(0.3, 2.5, pieces)
    voices, noise = (
        unit_length(random.normal(size=(speakers, 192)) + 0.5),
        unit_length(random.normal(size=(pieces, 192))),
    )
    return Embeddings(unit_length(voices[truth] + noise / np.sqrt(weights)[:, None]), weights, 0.725, 0.24), truth


@pytest.mark.parametrize(("speakers", "pieces"), [(1, 2), (1, 600), (2, 10), (5, 40), (30, 900)])
def test_planted_speakers_are_recovered(random, speakers, pieces):
    embeddings, truth = planted(random, speakers, pieces)
    merging, splitting = embeddings._replace(threshold=0.0), embeddings._replace(threshold=1.1, doubt=0.0)
    for labels in cluster(embeddings), cluster(splitting, speakers):
        assert labels.max() + 1 == len(set(zip(labels, truth, strict=True))) == speakers
    if speakers == 2:
        assert len(set(zip(cluster(merging, 2), truth, strict=True))) == 2
    assert cluster(embeddings, 7).max() + 1 == min(7, pieces)


def test_windows_are_joined_whatever_they_call_their_speakers(random):
    """Each sample says who talks: 1, 2, or 3 for both."""
    samples = np.repeat([0, 1, 3, 2, 0, 1], np.multiply([2, 11, 2, 9, 1, 6], 16000)).astype(np.float32)

    def segmenter(windows):
        codes = windows[:, 0, 495::270][:, :589].astype(int)
        talking = [np.c_[own & 1, own >> 1, 0 * own][:, random.permutation(3)] for own in codes]
        return np.log((np.array(talking)[:, :, None] == CLASSES).all(axis=3) + 1e-9)

    activity = network_activity(signal := Signal(samples, 16000), segmenter)
    pieces = pieces_of(activity, signal)
    labels = samples[(activity.times(pieces.frames).mean(axis=1) * 16000).astype(int)].astype(int) - 1
    first, second = resegment(activity, pieces, labels)
    np.testing.assert_allclose(first, [(2, 15), (25, 31)], atol=0.04)
    np.testing.assert_allclose(second, [(13, 24)], atol=0.04)
    assert np.diff(activity.times(pieces.frames)).max() <= 2.5


def test_a_long_stretch_is_cut_at_its_pause(random):
    samples = random.normal(0, 0.1, 32_000).astype(np.float32)
    samples[14_000:15_200] = 0
    pieces = pieces_of(Activity(np.ones((400, 1), bool), 100, 0), Signal(samples, 8000))
    np.testing.assert_allclose(pieces.frames, [(0, 182), (182, 400)], atol=2)


@pytest.mark.parametrize(("frames", "speakers"), [(50, 1), (150, 2)])
def test_somebody_who_never_talks_alone_needs_a_second_of_overlap(frames, speakers):
    tracks = np.c_[np.ones(600, bool), (np.arange(600) >= 200) & (np.arange(600) < 200 + frames)]
    pieces = pieces_of(activity := Activity(tracks, 100, 0), Signal(np.ones(48_000, np.float32), 8000))
    assert len(resegment(activity, pieces, labels := np.zeros(len(pieces.tracks), int))) == speakers
    assert len(resegment(activity, pieces, labels, may_add=False)) == 1


@pytest.mark.parametrize("pole", [0, 0.9, 0.99])
def test_pulses_have_a_pitch_and_noise_has_none(random, pole):
    samples = random.normal(size=80_000)
    samples[16_000:24_000:60] += 40
    times = voiced_times(lfilter([1], [1, -pole], samples).astype(np.float32))
    assert len(times) > 40
    assert 1.95 < times.min() < times.max() < 3.05


def test_the_allowance_never_says_more_than_the_mean_ratio(random):
    llrs = random.normal(0, 4, (1000, 3))
    exact, allowed = np.log(np.exp(llrs).mean(axis=1)), allowing_for_voices(llrs.max(axis=1), 3, 3)
    assert ((allowed * exact >= 0) & (np.abs(allowed) <= np.abs(exact))).all()
    assert allowing_for_voices([9.0, -9.0], 1, 1).tolist() == [9, -9]
    np.testing.assert_allclose(allowing_for_voices(np.array([9.0, -9.0]), 2, 1), [9 - np.log(2), -np.log(2)])


def test_no_two_speakers_get_one_name():
    voices = [Voice(turn := np.array([[start, start + 1.0]]), turn) for start in range(5)]
    claims = ("ann lee", 5.0), ("ann lee", 9.0), (None, 0.0), ("Ann_Lee", 7.0), ("speaker_00", 6.0)
    answers = [Identification("identified", name, {name: llr}, 2.0, 1.0) for name, llr in claims]
    found = labelled_voices(voices, answers, 5.0)
    assert list(found.speakers) == ["SPEAKER_01", "ann lee", "SPEAKER_02", "SPEAKER_03", "speaker_00"]
    assert found.llrs == {"ann lee": 9, "speaker_00": 6}


def test_stacking_makes_room_for_more_rows_than_were_expected():
    parts = np.split(np.arange(20), [2, 5, 6])
    for most in 2, 4, 20, 30:
        assert stacked(({"rows": part} for part in parts), most)["rows"].tolist() == list(range(20))
