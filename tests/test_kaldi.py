"""Kaldi's own rules: compression, ranges, places and voiced frames. Expected values are those of Kaldi 5.5.1172."""

import io
import json
import os
import struct
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile
from conftest import converted, file_states, invoke, refused, sjfa

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.htk import read_htk, write_htk
from sjfa_tools.store.features.folder import Features

ROWS = np.arange(30, dtype=np.float32).reshape(10, 3)
MARKS = {"a": [0, 1, 1, 0, 0, 1, 0, 0, 1, 1], "b": [1, 0, 0, 1]}


def arrays_of(path):
    features = Features(Path(path))
    arrays = {name: features.read(row).tolist() for row, name in enumerate(features.ids)}
    assert list(map(len, arrays.values())) == features.lengths
    return arrays


def write_marks(marks, **options):
    vectors = {name: np.array(values, np.float32) for name, values in marks.items()}
    kaldiio.save_ark("data/vad.ark", vectors, "data/vad.scp", **options)


@pytest.fixture
def data(empty):
    """A data folder of two recordings, with their voiced frames marked."""
    Path("data").mkdir()
    kaldiio.save_ark("w.ark", {"a": ROWS, "b": -ROWS[:4]}, "data/feats.scp")
    write_marks(MARKS)


@pytest.mark.parametrize(
    ("token", "codes", "values"),
    [
        (b"CM", "0000204f0479ffff00406bc0c4ff", [-3.3, 0.09995437, 0.7046469, 1.8999693, 2.2682252, 7.7000003]),
        (b"CM2", "0000204f175d04795382ffff", [-3.3, 0.09995437, 0.7000153, 1.8999693, 2.2999542, 7.7]),
        (b"CM3", "004f5d7982ff", [-3.3, 0.10784316, 0.71176505, 1.9196079, 2.3078434, 7.7]),
    ],
)
def test_compressed_matrices_give_kaldis_values_to_the_last_bit(empty, token, codes, values):
    Path("a.ark").write_bytes(b"a \0B" + token + b" " + struct.pack("<2f2i", -3.3, 11, 6, 1) + bytes.fromhex(codes))
    assert arrays_of("a.ark") == {"a": np.float32(values)[:, None].tolist()}


def test_compressed_features_convert_to_bytes_that_kaldi_reads(empty):
    """Kaldi refuses a parameter file whose kind has _C, which is the bit 0o2000."""
    Path("feats").mkdir()
    write_htk(Path("feats/a.htk"), ROWS, 100_000, "PLP", compressed=True)
    values = read_htk(Path("feats/a.htk"))
    sjfa("convert feats out.scp --to kaldi")
    assert Path("out.ark").read_bytes() == b"a \0BFM \4\x0a\0\0\0\4\3\0\0\0" + values.astype("<f4").tobytes()
    assert Path("out.scp").read_text() == f"a {Path('out.ark').resolve()}:2\n"
    sjfa("convert feats out --to htk")
    assert Path("out/a.htk").read_bytes() == struct.pack(">iihH", 10, 100_000, 12, 11) + values.astype(">f4").tobytes()


def test_a_range_may_pass_the_end_by_three_rows(data):
    Path("a.scp").write_text("x w.ark:2[8:12]\nnothing w.ark:2[10:12]\ny w.ark:2[9:12,:]\n")
    assert arrays_of("a.scp") == {"x": ROWS[8:].tolist(), "y": ROWS[9:].tolist()}
    for part in "8:13", "11:12", "5:4", "0:1,0:3":
        Path("a.scp").write_text(f"x w.ark:2[{part}]")
        assert f"line 1: the range [{part}] is not within the 10 x 3 values" in refused("train-ubm a.scp ubm")


def test_a_place_in_an_archive_is_one_recording_under_its_key(data):
    second = Path("data/feats.scp").read_text().split()[-1]
    assert arrays_of("w.ark:2") == {"a": ROWS.tolist()}
    assert arrays_of(f"{second}[1:6,2:2]") == {"b": (-ROWS[1:4, 2:]).tolist()}
    assert "w.ark: has no matrix at byte 3" in refused("train-ubm w.ark:3 ubm")
    assert "other.ark:2: no such file" in refused("train-ubm other.ark:2 ubm")
    kaldiio.save_ark("w.ark:2", {"whole": ROWS})
    assert list(arrays_of("w.ark:2")) == ["whole"]


def test_info_and_convert_take_a_place_and_info_a_list_of_vectors(data):
    assert converted("w.ark:2[1:2]")["features"].tolist() == ROWS[1:3].tolist()
    assert json.loads(sjfa("info --json w.ark:2").stdout)["frames"] == 10
    facts = json.loads(sjfa("info --json data/vad.scp").stdout)
    assert (facts["kind"], facts["count"]) == ("vectors", 2)


def test_a_wav_scp_may_name_places_in_an_archive(empty, random):
    Path("wavs").mkdir()
    lines, archive = [], io.BytesIO()
    for name, count in ("a", 4000), ("b", 3000):
        soundfile.write(f"wavs/{name}.wav", random.normal(0, 0.1, count), 8000, "PCM_16")
        archive.write(f"{name} ".encode())
        lines.append(f"{name} w.ark:{archive.tell()}\n")
        archive.write(Path(f"wavs/{name}.wav").read_bytes())
    Path("w.ark").write_bytes(archive.getvalue())
    Path("wav.scp").write_text("".join(lines))
    sjfa("extract-plp wavs expected --vad none")
    for job in 1, 2:
        sjfa(f"extract-plp wav.scp feats --vad none --job {job}/2")
        assert len(list(Path("feats").glob("*.htk"))) == job
    assert arrays_of("feats") == arrays_of("expected")
    assert json.loads(sjfa("info --json w.ark:2").stdout)["samples"] == 4000

    assert "w.ark:3: no WAV file starts at this byte" in refused("extract-plp w.ark:3 other")
    os.truncate("w.ark", 9000)
    result = invoke("extract-plp wav.scp feats --vad none")
    assert result.exit_code == 1
    assert "w.ark:8048: is truncated" in result.stderr


def test_an_archive_of_audio_is_not_taken_for_features(empty):
    Path("w.ark").write_bytes(b"a RIFF\x24\0\0\0WAVE")
    Path("a.scp").write_text("a w.ark:2")
    assert "has audio at byte 2" in refused("train-ubm a.scp ubm")


def test_an_archive_that_shrinks_after_it_is_opened_is_refused(data):
    features = Features(Path("w.ark"))
    os.truncate("w.ark", 50)
    with pytest.raises(SjfaError, match=r"w\.ark, 'a': was cut short"):
        features.read(0)


@pytest.mark.parametrize("text", [False, True])
def test_a_data_folder_keeps_its_voiced_frames_and_its_list_keeps_all(data, text):
    write_marks({"unused": [0.5], "b": MARKS["b"], "a": MARKS["a"]}, text=text)
    assert arrays_of("data") == {"a": ROWS[[1, 2, 5, 8, 9]].tolist(), "b": (-ROWS[[0, 3]]).tolist()}
    assert arrays_of("data/feats.scp") == {"a": ROWS.tolist(), "b": (-ROWS[:4]).tolist()}


def test_marks_may_be_ranges_or_files_of_their_own(data):
    kaldiio.save_mat("y.vec", np.float32([0, 1]))
    Path("data/feats.scp").write_text("x w.ark:2[4:12]\ny w.ark:2[0:1]\n")
    Path("data/vad.scp").write_text("x vad.ark:2[4:12]\ny y.vec\n")
    assert arrays_of("data") == {"x": ROWS[[5, 8, 9]].tolist(), "y": ROWS[[1]].tolist()}


def test_recordings_without_voiced_frames_are_left_out_by_name(data):
    kaldiio.save_ark("w.ark", {"a": ROWS, "b": ROWS[:4], "short": np.zeros((0, 0))}, "data/feats.scp")
    write_marks(MARKS | {"b": [0] * 4})
    assert "no voiced frames for b, short" in sjfa("convert data out.ark --to kaldi").stderr
    assert list(arrays_of("out.ark")) == ["a"]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (MARKS | {"b": [1] * 5}, "vad.scp, line 2: marks 5 frames of 'b', which has 4"),
        (MARKS | {"b": [1, 0.5, 0, 1]}, "vad.scp, line 2: marks a frame of 'b' with 0.5"),
        (MARKS | {"b": [[1]] * 4}, "is a matrix"),
        ({"a": MARKS["a"]}, "vad.scp: has no line for b"),
        ({"a": [0] * 10, "b": [0] * 4}, "vad.scp: marks no frame as voiced"),
        ("", "vad.scp: has no line for a, b"),
        ("a", "line 1: expected an id and a place"),
        ("a touch ran |", "line 1: commands in a list are not run"),
        ("a gone.ark:2", "line 1: no such file: gone.ark"),
        ("a vad.ark:2[0:13]", "line 1: the range [0:13] is not within the 10 values"),
        ("a vad.ark:2[0,9]", "line 1: [0,9] is not a range"),
        ("a vad.ark:2\na vad.ark:2", "line 2: the id 'a' is already on line 1"),
    ],
)
def test_marks_that_do_not_fit_are_refused(data, marks, message):
    if isinstance(marks, str):
        Path("data/vad.scp").write_text(marks)
    else:
        write_marks(marks)
    assert message in refused("convert data out.npz")


def test_labels_count_all_frames_and_choose_among_the_voiced(data):
    Path("labels").mkdir()
    Path("labels/a.lab").write_text("200000 900000 speech\n")
    Path("labels/b.lab").write_text("200000 400000 speech\n")
    sjfa("convert data out.ark --to kaldi --labels labels")
    assert arrays_of("out.ark") == {"a": ROWS[[2, 5, 8]].tolist(), "b": (-ROWS[[3]]).tolist()}


def test_the_archive_of_marks_is_an_input(data):
    assert "is both an input and the output" in refused("convert data data/vad.ark --to kaldi")


def test_statistics_are_made_again_when_the_marks_change(data):
    np.savez("ubm.npz", weights=[1.0], means=np.zeros((1, 3)), variances=np.ones((1, 3)))
    sjfa("convert ubm.npz ubm --to sjfa")

    def sums():
        sjfa("accumulate-stats ubm data stats")
        return converted("stats")["f"][0, 0].tolist()

    assert sums() == ROWS[[1, 2, 5, 8, 9]].sum(axis=0).tolist()
    before = file_states("stats")
    write_marks(MARKS)
    sums()
    assert file_states("stats") == before

    times = Path("data/vad.ark").stat()
    write_marks(MARKS | {"a": [1] * 5 + [0] * 5})
    os.utime("data/vad.ark", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert sums() == ROWS[:5].sum(axis=0).tolist()

    Path("data/vad.scp").unlink()
    assert sums() == ROWS.sum(axis=0).tolist()
