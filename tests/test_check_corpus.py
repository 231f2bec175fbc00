"""What `prepare check` finds: copies of a recording, and keys that cannot be right."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import refused, rows_in, sjfa, write_rows

from sjfa_tools.corpora import copies

CHECK = "prepare check . -j 1"


def noise(seed, channels=1):
    return np.random.default_rng(seed).integers(-999, 999, (12_000, channels), np.int16)


@pytest.fixture(autouse=True)
def corpus(empty):
    """Each set has speakers a and b, with recordings 1 to 3. Every recording is also a model."""
    for number, name in enumerate(["background", "dev", "eval"]):
        Path(name).mkdir()
        ids = [speaker + take for speaker in "ab" for take in "123"]
        for take, each in enumerate(ids):
            soundfile.write(f"{name}/{each}.wav", noise([number, take]), 8000)
        write_rows(f"{name}/wav.scp", [(each, f"{each}.wav") for each in ids])
        write_rows(f"{name}/utt2spk", [(each, f"{name}-{each[0]}") for each in ids])
        write_rows(f"{name}/enrol", [(each, each) for each in ids])
        write_rows(f"{name}/trials", [("a1", "a2", "target"), ("a1", "b1", "nontarget")])


def append(path, *lines):
    Path(path).write_text(Path(path).read_text() + "".join(f"{line}\n" for line in lines))


def in_container(form):
    return lambda path: soundfile.write(path, *soundfile.read("dev/a1.wav", dtype="int16"), format=form)


COPIES = {
    "symbolic link": lambda path: path.symlink_to(Path("dev/a1.wav").resolve()),
    "hard link": lambda path: path.hardlink_to("dev/a1.wav"),
    "copy": lambda path: shutil.copy("dev/a1.wav", path),
    "FLAC": in_container("FLAC"),
    "SPHERE": in_container("NIST"),
}


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize(("where", "cause"), [("dev", "under two names"), ("eval", "share recordings")])
def test_a_recording_that_is_there_twice_is_named(how, where, cause):
    COPIES[how](Path(where, "twin.wav"))
    append(f"{where}/wav.scp", "twin twin.wav")
    message = refused(CHECK)
    assert cause in message
    assert f"'a1' (dev/a1.wav) = 'twin' ({where}/twin.wav)" in message
    assert cause in sjfa(f"{CHECK} --allow-overlap").stderr


def test_sides_segments_silence_and_a_shared_start_are_no_copies():
    soundfile.write("dev/call.wav", noise(1, 2), 8000)
    for name, samples in {"x": noise(2), "y": np.vstack([noise(2)[:-1], noise(3)[:1]])}.items():
        soundfile.write(f"dev/{name}.wav", samples, 8000)
        soundfile.write(f"dev/silent-{name}.wav", 0 * samples, 8000)
        Path(f"dev/broken-{name}.wav").write_bytes(b"RIFF")
        append("dev/wav.scp", *(f"{kind}{name} {kind}{name}.wav" for kind in ("", "silent-", "broken-")))
    append("dev/wav.scp", "left call.wav:A", "right call.wav:B")
    write_rows(
        "eval/segments", [(name, "a1", start / 4, start / 4 + 0.2) for start, name in enumerate(["a1", "a2", "b1"])]
    )
    write_rows("eval/enrol", [("a1", "a1")])
    assert "Warning" not in sjfa(CHECK).stderr
    append("eval/segments", "again a1 0 0.2")
    assert "'again'" in refused(CHECK)


def test_one_side_of_a_call_is_found_in_a_file_of_its_own():
    soundfile.write("dev/call.sph", np.hstack([noise(1), noise([2, 0])]), 8000, format="NIST")
    append("dev/wav.scp", "left call.sph:A", "right call.sph:B")
    assert "'right' (dev/call.sph) = 'a1' (eval/a1.wav);" in refused(CHECK)


def test_commands_are_compared_and_not_run():
    append("dev/wav.scp", "x touch ran |", "y touch ran-too |")
    sjfa(CHECK)
    append("eval/wav.scp", "z touch  ran |")
    assert "share recordings" in refused(CHECK)
    assert not list(Path().rglob("ran*"))


def test_files_that_differ_at_the_start_are_not_decoded_to_the_end(monkeypatch):
    read, decode = [], copies.read_audio
    monkeypatch.setattr(copies, "read_audio", lambda recording: read.append(recording.seconds) or decode(recording))
    soundfile.write("dev/lone.sph", noise(1)[:9000], 8000, format="NIST")
    append("dev/wav.scp", "lone lone.sph")
    sjfa(CHECK)
    assert read == [1] * 18


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["b2 b2 target"], "line 3: the trial 'b2 b2' tests a recording against itself"),
        (["a1 a2 nontarget"], "line 3: the trial 'a1 a2' is already on line 1"),
        (["a2 a1 nontarget"], "line 3: the trial 'a2 a1' is a non-target, but line 1 gives the same recordings"),
        (["b2 a3 target"], "line 3: the trial 'b2 a3' is a target, but utt2spk gives the model to dev-b and the test"),
        (["b2 b3 nontarget"], "line 3: the trial 'b2 b3' is a non-target, but utt2spk"),
    ],
)
def test_a_faulty_trial_is_named(lines, message):
    append("dev/trials", *lines)
    assert message in refused(CHECK)


def test_a_trial_against_a_copy_is_refused_even_where_overlap_is_allowed():
    shutil.copy("dev/a1.wav", "dev/a2.wav")
    assert "tests a recording against itself" in refused(f"{CHECK} --allow-overlap")


def test_targets_that_chain_the_sides_of_a_nontarget_are_named():
    write_rows("dev/utt2spk", [(name, name) for name, _ in rows_in("dev/utt2spk")])
    append("dev/trials", "a3 a2 target", "b2 b1 target")
    sjfa(CHECK)
    append("dev/trials", "a3 b2 target")
    assert "line 2: the trial 'a1 b1' is a non-target, but the targets on line 1, 3, 4, 5 make" in refused(CHECK)


def test_lists_may_name_the_recordings_by_path():
    write_rows("dev/trials", [(1, "dev/a1.wav", "dev/a2.wav"), (0, "a1.wav", "b1.wav")])
    write_rows("dev/utt2spk", [(f"{name}.wav", speaker) for name, speaker in rows_in("dev/utt2spk")])
    sjfa(CHECK)
    sjfa("prepare subset dev part")
    assert [row[1] for row in rows_in("part/trials")] == ["a2", "b1"]
    append("dev/trials", "1 a1.wav b2.wav")
    assert "but utt2spk" in refused(CHECK)


def test_places_in_one_archive_are_recordings_of_their_own():
    waves = [Path(f"dev/{name}.wav").read_bytes() for name in ("a1", "a2", "a1")]
    Path("dev/w.ark").write_bytes(b"".join(b"x " + wave for wave in waves))
    places = [f"w.ark:{2 + number * (2 + len(waves[0]))}" for number in range(3)]
    listed = dict(rows_in("dev/wav.scp")) | {"a1": places[0], "a2": places[1]}
    write_rows("dev/wav.scp", listed.items())
    sjfa(CHECK)
    append("dev/wav.scp", f"twin {places[2]}")
    assert "under two names: 'a1'" in refused(CHECK)
