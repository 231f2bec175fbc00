"""Speech regions from HTK's and ALIZE's label files."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, invoke, refused, rows_in, sjfa

from sjfa_tools.formats.audio.labels import read_labels

EXTRACT = "extract-plp --vad none --normalise none"
MLF = '#!MLF!#\n"*/b.lab"\n0 1000000 speech\n.\n"/corpus/a.rec"\n0 2500000 sil\n2500000 9100000 speech -3.5 word\n.\n'


@pytest.fixture
def everything(empty, random):
    """All 98 frames of a.wav. There is also a b.wav."""
    for name in "ab":
        soundfile.write(f"{name}.wav", random.normal(0, 0.1, 8000), 8000)
    sjfa(f"{EXTRACT} a.wav all")
    return features("all")


def features(folder="feats", name="a"):
    return converted(f"{folder}/{name}.htk")["features"]


@pytest.mark.parametrize(
    ("name", "text", "frames"),
    [
        ("a.lbl", "0.21 0.26 speech\n0.27 0.28 noise\n0.29 0.29 speech\n", np.r_[21:27, 29]),
        ("a.LBL", "0.57 0.589 speech\r\n0.9 1.2 Speech\r\n", np.r_[57:59, 90:98]),
        ("a.lab", "00000000 02900000 sil\n02900000 05700000 speech\n///\n0 900000 speech\n", np.r_[29:57]),
        ("all.mlf", MLF, np.r_[25:91]),
        ("wild.mlf", '#!MLF!#\n"*/?.lab"\n0 300000 speech\n.\n"*/a.lab"\n0 900000 speech\n.\n', np.r_[0:3]),
    ],
)
def test_the_labelled_frames_are_kept(everything, name, text, frames):
    Path(name).write_bytes(text.encode())
    sjfa(f"{EXTRACT} a.wav feats --labels {name}")
    np.testing.assert_array_equal(features(), everything[frames])


def test_real_label_files(shared, everything):
    sjfa(f"{EXTRACT} a.wav feats --label male --labels", shared / "samples/alize/test1.lbl")
    np.testing.assert_array_equal(features(), everything[np.r_[0:26, 30:41]])
    labels = read_labels(shared / "samples/htk/kajx.sph.0.mlf", 0.01)
    assert (len(labels), labels[0], labels[-1].end) == (33, (0, 0.28, "s"), 12.86)


def test_labels_keep_their_times_at_another_shift(everything):
    Path("all.mlf").write_text(MLF)
    sjfa(f"{EXTRACT} . feats --labels all.mlf --shift-ms 5")
    assert list(converted("feats")["lengths"]) == [132, 20]


def test_the_detector_works_within_the_labels(empty, random):
    soundfile.write("a.wav", np.append(np.zeros(4000), random.normal(0, 0.1, 4000)), 8000)
    Path("a.lbl").write_text("0.2 0.69 speech")
    sjfa("extract-plp a.wav feats --labels a.lbl")
    assert 18 <= len(features()) <= 22


def test_only_a_recording_whose_labels_change_is_extracted_again(everything):
    Path("labels").mkdir()
    Path("labels/a.lbl").write_text("0 0.09 speech\n0.5 0.59 other")
    Path("labels/b.lab").write_text("0 2000000 speech")
    line = f"{EXTRACT} . feats --labels labels"
    sjfa(line)
    assert "1 recordings extracted, 1 up to date" in sjfa(f"{line} --label speech,other").stderr
    assert list(converted("feats")["lengths"]) == [20, 20]
    Path("labels/a.lbl").write_text("0 0.04 speech")
    assert "1 recordings extracted, 1 up to date" in sjfa(line).stderr
    assert list(converted("feats")["lengths"]) == [5, 20]

    Path("labels/b.lab").unlink()
    result = invoke(line)
    assert result.exit_code == 1
    assert "no labels for 'b'" in result.stderr
    assert [row[0] for row in rows_in("feats/failures.txt")] == ["b"]
    assert "no features for b" in refused("train-ubm feats ubm --gaussians 1")
    sjfa(f"{EXTRACT} . feats")
    assert list(converted("feats")["lengths"]) == [98, 98]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.lab", "0 100000 sil\n0.1 0.5 speech", "line 2: expected HTK's"),
        ("a.lab", "speech", "line 1: expected HTK's"),
        ("a.lab", "0 100000", "name is missing"),
        ("a.lab", "900000 100000 speech", "ends before"),
        ("a.lab", "0 100000 male", "choose among male with --label"),
        ("a.lab", "0 0 speech", "cover no frame"),
        ("a.lbl", "0 2500000 speech", "labels reach"),
        ("a.lbl", "", "no labels at all"),
        ("a.mlf", MLF[:-2], "line 5: this entry does not end"),
        ("a.mlf", MLF.replace(".\n", "", 1), "line 2: this entry does not end"),
        ("a.mlf", MLF.replace("*/b", "*/a"), "already has an entry on line 2"),
        ("a.mlf", MLF.replace("/a.rec", "/c.rec"), "no labels for 'a'"),
        ("a.mlf", '#!MLF!#\n"*" -> labels\n', "give that folder"),
    ],
)
def test_faulty_labels_are_refused(everything, name, text, message):
    Path(name).write_text(text)
    assert message in refused(f"{EXTRACT} a.wav feats --labels {name}")


def test_one_label_file_does_not_serve_two_recordings(everything):
    Path("a.lbl").write_text("0 0.5 speech")
    assert "one recording" in refused(f"{EXTRACT} . feats --labels a.lbl")
