"""Commands in a wav.scp, and Kaldi's segments."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import contents, converted, invoke, refused, sjfa

from sjfa_tools.formats.audio.decoding import read_audio
from sjfa_tools.formats.audio.listing import list_recordings


@pytest.fixture
def call(empty, random):
    """Two seconds on two channels, also in two files."""
    samples = random.integers(-9000, 9000, (16000, 2), dtype=np.int16)
    for name in "call.sph", "my call.sph":
        soundfile.write(name, samples, 8000, "PCM_16", format="NIST")
    return samples


def listed(line):
    Path("wav.scp").write_text(f"{line}\n")
    return {name: read_audio(recording)[0] * 32768 for name, recording in list_recordings(Path()).items()}


@pytest.mark.parametrize(
    ("command", "rows", "column"),
    [
        ("sph2pipe -f wav -p -c 1 call.sph |", slice(None), 0),
        ("/no/such/sph2pipe_v2.5/sph2pipe -f rif -p -c 2 call.sph|", slice(None), 1),
        ('"$KALDI ROOT/sph2pipe" -pc2 "my call.sph" |', slice(None), 1),
        (r"sph2pipe my\ call.sph -c 1 -t 0.5:1.25 |", slice(4000, 10000), 0),
        ("sph2pipe -c 1 -t :1 call.sph |", slice(8000), 0),
        ("sph2pipe -c 2 -t 1:99 call.sph |", slice(8000, None), 1),
        ("sph2pipe -c 2 -s 7:1001 -u -p call.sph |", slice(7, 1001), 1),
    ],
)
def test_sph2pipe_is_understood(call, command, rows, column):
    np.testing.assert_array_equal(listed(f"x {command}")["x"], call[rows, column])


def test_sph2pipe_can_ask_for_mu_law(call):
    biased = np.abs(call[:, 0]) + 132
    step = 2 ** (np.floor(np.log2(biased)) - 4)
    expected = np.sign(call[:, 0]) * ((biased // step + 0.5) * step - 132)
    np.testing.assert_array_equal(listed("x sph2pipe -u -c 1 call.sph |")["x"], expected)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("touch ran; cat call.sph", "not a call of sph2pipe"),
        ("notsph2pipe call.sph", "not a call of sph2pipe"),
        ("sph2pipe -c 1 call.sph | tee ran", "needs a shell"),
        ('sph2pipe -c 1 "$DATA/call.sph"', "needs a shell"),
        ("sph2pipe -x call.sph", "-x"),
        ("sph2pipe -h header call.sph", "-h"),
        ("sph2pipe -c 3 call.sph", "-c"),
        ("sph2pipe -f ogg call.sph", "-f"),
        ("sph2pipe -t 2:1 call.sph", "-t"),
        ("sph2pipe -s 5 call.sph", "-s"),
        ("sph2pipe call.sph out.wav", "one file"),
        ("sph2pipe 'call.sph", "quotation"),
    ],
)
def test_other_commands_are_refused_and_not_run(call, command, message):
    Path("wav.scp").write_text(f"a call.sph:A\nb {command} |\n")
    error = refused("extract-plp wav.scp feats")
    assert all(part in error for part in ("wav.scp, line 2", message, "--run-pipes"))


def test_only_the_command_line_can_allow_commands(call):
    soundfile.write("left.wav", call[:, 0], 8000)
    Path("wav.scp").write_text('a cat "left.wav" | cat |\nb cat call.sph |\n')
    Path("a.toml").write_text("[extract-plp]\nrun-pipes = true\n")
    assert "no setting 'run-pipes'" in refused("extract-plp wav.scp feats -C a.toml")
    sjfa("extract-plp wav.scp feats --run-pipes --channel a --vad none")
    sjfa("extract-plp call.sph:A direct --vad none")
    assert contents("feats/a.htk") == contents("feats/b.htk") == contents("direct/call-A.htk")
    soundfile.write("left.wav", call[:9000, 1], 8000)
    assert "1 recordings extracted" in sjfa("extract-plp wav.scp feats --run-pipes --channel a --vad none").stderr


def test_a_command_that_fails_or_gives_another_rate_is_a_named_failure(call):
    soundfile.write("narrow.wav", call[:, 0], 8000)
    soundfile.write("wide.wav", call[:, 0], 16000)
    Path("wav.scp").write_text("a cat narrow.wav |\nb cat wide.wav |\nc echo oh dear >&2; exit 3 |\n")
    assert invoke("extract-mfcc wav.scp feats --run-pipes --vad none").exit_code == 1
    rate, status = Path("feats/failures.txt").read_text().splitlines()
    assert rate.startswith("b ") and "16000 Hz" in rate
    assert status.startswith("c ") and "status 3: oh dear" in status


def test_segments_cut_the_recordings(call):
    Path("segments").write_text("u1 a 0.25 1\nu2 a 1.5 -1\nu3 late 0.5 1.3\nu4 both 0 0.1 1\n")
    found = listed("a call.sph:A\nlate sph2pipe -c 2 -t 1: call.sph |\nboth call.sph\nunused call.sph")
    expected = {"u1": call[2000:8000, 0], "u2": call[12000:, 0], "u3": call[12000:, 1], "u4": call[:800, 1]}
    np.testing.assert_equal(found, expected)


def test_segments_give_a_file_each_from_one_decoding_and_follow_changes(call):
    Path("wav.scp").write_text("a echo >> runs; cat call.sph |\n")
    Path("segments").write_text("u1 a 0 1 0\nu2 a 1 2 0\nu3 a 0.5 -1 1\n")
    sjfa("extract-plp . feats --run-pipes --vad none")
    assert list(converted("feats")["lengths"]) == [98, 98, 148]
    assert Path("runs").read_text() == "\n"

    Path("wav.scp").write_text("a call.sph\n")
    sjfa("extract-plp . feats --vad none")
    Path("segments").write_text("u1 a 0 1 0\nu2 a 1 1.5 0\n")
    assert "1 recordings extracted, 1 up to date" in sjfa("extract-plp . feats --vad none").stderr
    assert list(converted("feats")["lengths"]) == [98, 48]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("u b 0 1", "line 1: 'b' is not in wav.scp"),
        ("u a 1 0.5", "after the start"),
        ("u a 0", "expected"),
        ("u a 0,5 1", "expected"),
        ("u a nan 1", "expected"),
        ("u a 0 1 1", "channel"),
        ("u a 0 1\nu a 1 2", "already on line 1"),
        ("u a 1 2.6", "lasts 2 s"),
        ("u a 2 -1", "lasts 2 s"),
        ("", "empty"),
    ],
)
def test_faulty_segments_are_refused(call, line, message):
    Path("wav.scp").write_text("a call.sph:A\n")
    Path("segments").write_text(line)
    assert message in refused("extract-plp . feats")
