"""RTTM as labels in extraction."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, refused, sjfa
from encoding import voice
from hypothesis import given
from hypothesis import strategies as st

from sjfa_tools.formats.audio.rttm import SpeakerTurn, speaker_regions

RAW = "--vad none --normalise none"


def rttm(*turns, path="turns.rttm"):
    """Each turn is a file, a start, a duration, a speaker, and perhaps a channel."""
    lines = (
        f"SPEAKER {file} {(*rest, 1)[0]} {start} {length} <NA> <NA> {who} <NA> <NA>\n"
        for file, start, length, who, *rest in turns
    )
    Path(path).write_text("".join(lines))


@pytest.fixture
def whole(empty):
    """The features of q.wav."""
    soundfile.write("q.wav", voice(6, 8000), 8000)
    sjfa(f"extract-plp q.wav whole {RAW}")
    return converted("whole")["features"]


def kept(options, audio="q.wav", name="q"):
    sjfa(f"extract-plp {audio} feats {RAW} {options}")
    return converted(f"feats/{name}.htk")["features"]


def test_a_speakers_turns_are_kept_without_those_of_others(whole):
    rttm(("q", 0.5, 2, "Ann"), ("q", 2, 1, "Bob"), ("q", 4, 1, "Ann"), ("r", 0, 6, "Ann"))
    np.testing.assert_array_equal(kept("--labels turns.rttm --label ann"), whole[np.r_[50:200, 400:500]])
    np.testing.assert_array_equal(kept("--labels turns.rttm --label Bob"), whole[250:300])
    np.testing.assert_array_equal(kept("--labels turns.rttm --label Ann,Bob"), whole[np.r_[50:300, 400:500]])


@pytest.mark.parametrize("choice", ["", "--label Cy", "--label Ann,Bobb"])
def test_one_of_several_speakers_must_be_chosen(whole, choice):
    rttm(("q", 0.5, 2, "Ann"), ("q", 3, 1, "Bob"))
    assert "choose among Ann, Bob with --label" in refused(f"extract-plp q.wav feats --labels turns.rttm {choice}")


@pytest.mark.parametrize(
    "text",
    [
        "SPEAKER q 1 1.0 2.0 <NA> <NA> Ann <NA>\n",
        "\ufeff;; a note\r\nSPKR-INFO q 1 <NA> <NA> <NA> unknown Ann <NA>\r\n\r\n"
        "speaker\tq\t1\t1\t2\t<NA>\t<NA>\tAnn\t1\r\n",
        "SPEAKER waveform 0 1 2 <NA> <NA> Ann <NA> <NA>\n",
        "SPEAKER my call 2 1 1 2 <NA> <NA> Ann Lee <NA> <NA>\n",
    ],
)
def test_a_lone_speaker_needs_no_name_in_any_dialect(whole, text):
    Path("q.txt").write_text(text)
    np.testing.assert_array_equal(kept("--labels q.txt"), whole[100:300])


@pytest.mark.parametrize(
    "line", ["SPEAKER q 1 1 -2 <NA> <NA> A <NA>", "SPEAKER q 1 x 2 <NA> <NA> A <NA>", "SPEAKER q 1 1", "1 2 A"]
)
def test_a_bad_line_is_named(whole, line):
    Path("turns.rttm").write_text(f"SPEAKER q 1 0 1 <NA> <NA> A <NA> <NA>\n{line}\n")
    assert "turns.rttm, line 2" in refused("extract-plp q.wav feats --labels turns.rttm")


def test_sides_and_segments_take_their_share_of_a_files_turns(whole):
    soundfile.write("call.wav", np.stack([voice(6, 8000, 190), voice(6, 8000)], 1), 8000)
    Path("rttms").mkdir()
    rttm(("call", 0, 5, "Ann", 1), ("call", 1, 3, "Bob", 2), path="rttms/call.rttm")
    for labels in "rttms", "rttms/call.rttm":
        np.testing.assert_array_equal(kept(f"--labels {labels}", "call.wav:B", "call-B"), whole[100:400])
    Path("wav.scp").write_text("side call.wav:B\n")
    Path("segments").write_text("early side 0 2\nlate side 3.5 -1\n")
    sjfa(f"extract-plp wav.scp parts {RAW} --labels rttms/call.rttm")
    assert list(converted("parts")["lengths"]) == [98, 50]


def test_turns_are_never_given_to_another_recording(whole):
    for folder in "ann", "bob":
        Path("audio", folder).mkdir(parents=True)
        soundfile.write(f"audio/{folder}/1.wav", voice(3, 8000), 8000)
    rttm(("1", 0, 1, "Ann"))
    assert "could be" in refused("extract-plp audio feats --labels turns.rttm")
    rttm(("q", 0, 1, "Ann"))
    assert "no turns for 'ann-1'" in refused("extract-plp audio feats --labels turns.rttm")
    rttm(("other", 0, 1, "Ann"))
    assert "name this file q.rttm" in refused("extract-plp q.wav feats --labels turns.rttm")
    rttm(("q", 0, 1, "Ann", 2))
    assert "only on the other channel" in refused("extract-plp q.wav:A feats --labels turns.rttm")
    rttm(("waveform", 0, 1, "Ann"))
    assert len(kept("--labels turns.rttm")) == 100
    rttm(("q", 0, 60, "Ann"))
    assert "labels reach 60 s" in refused("extract-plp q.wav feats --labels turns.rttm")


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 10), st.sampled_from("aAb")), max_size=8))
def test_regions_are_the_seconds_in_which_the_speaker_alone_talks(turns):
    turns = [SpeakerTurn(start, start + length, who, "1") for start, length, who in [(0, 0, "a"), *turns]]
    talkers = [{turn.speaker for turn in turns if turn.start <= second < turn.end} for second in range(40)]
    found = [second for start, end in speaker_regions(turns, "a")[0] for second in range(start, end)]
    assert found == [second for second, who in enumerate(talkers) if who == {"a"}]
