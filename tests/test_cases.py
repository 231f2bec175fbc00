"""Real files that other programs wrote, with the lengths that ffmpeg reads."""

import json

import pytest
from conftest import contents, converted, sjfa


@pytest.mark.parametrize(
    "name",
    [
        "28-wav-zero-length/call.wav",
        "29-flac-unknown-length/call.flac",
        "30-mp3-vbr-no-xing/call.mp3",
        "31-joined-mp3/joined.mp3",
        "31-joined-ogg/joined.opus",
        "32-wav-g726/call.wav",
        "33-m4a/call.m4a",
        "34-webm-named-wav/recording.wav",
    ],
)
def test_a_call_is_read_to_its_end(shared, empty, name):
    assert json.loads(sjfa("info --json", shared / "cases" / name).stdout)["seconds"] == pytest.approx(14, abs=0.05)
    sjfa("extract-plp", shared / "cases" / name, "feats")
    assert converted("feats")["lengths"][0] == pytest.approx(956, abs=5)


def test_mono_that_sox_made_stereo_is_one_channel(shared, empty):
    memo = shared / "cases/36-stereo-one-voice/memo.wav"
    sjfa("extract-plp", memo, "feats")
    sjfa("extract-plp", f"{memo}:A", "feats")
    assert contents("feats/memo.htk") == contents("feats/memo-A.htk")


def test_a_diarisers_rttm_gives_a_speakers_frames(shared, empty):
    case = shared / "cases/47-rttm"
    sjfa("extract-plp --label SPEAKER_00 --vad none", case / "q.wav", "feats", "--labels", case / "q.rttm")
    assert converted("feats")["lengths"] == [525]
