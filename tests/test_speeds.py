"""Copies at other speeds, and the check of a corpus's lists."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, refused, rows_in, sjfa, write_rows


def test_a_faster_copy_is_shorter_and_higher(empty):
    times = np.arange(16_000) / 8000
    soundfile.write("a.wav", np.sin(2 * np.pi * 2000 * times) / 2, 8000)
    sjfa("extract-lfcc a.wav feats --speeds 0.8,1.25 --fbank --vad none --normalise none --deltas 0 --no-energy")
    centres = np.linspace(300, 3400, 26)[1:-1]
    for name, speed in ("a", 1), ("sp0.8-a", 0.8), ("sp1.25-a", 1.25):
        bands = converted(f"feats/{name}.htk")["features"]
        assert len(bands) == pytest.approx(200 / speed, abs=2)
        assert centres[bands.mean(axis=0).argmax()] == pytest.approx(2000 * speed, abs=65)


def test_each_speed_is_another_speaker(work):
    sjfa("extract-plp corpus/dev copies --speeds 0.9,1.1")
    sjfa("prepare perturb corpus/dev perturbed")
    speakers, originals = dict(rows_in("perturbed/utt2spk")), dict(rows_in("corpus/dev/utt2spk"))
    assert speakers.keys() == {file.stem for file in Path("copies").glob("*.htk")}
    assert len(set(speakers.values())) == 3 * len(set(originals.values()))
    assert "perturb the original" in refused("prepare perturb perturbed again")
    assert "from 0.5 to 2" in refused("extract-plp corpus/dev new --speeds 90")


@pytest.mark.parametrize("other", ["background", "dev"])
def test_a_speaker_in_two_sets_is_named(work, other):
    sjfa("prepare check corpus")
    rows, speaker = rows_in(f"corpus/{other}/utt2spk"), rows_in("corpus/eval/utt2spk")[0][1]
    write_rows(f"corpus/{other}/utt2spk", [[rows[0][0], speaker], *rows[1:]])
    assert f"share speakers, which flatters the error rates: {speaker};" in refused("prepare check corpus")
    assert speaker in sjfa("prepare check corpus --allow-overlap").stderr


def test_a_recording_in_two_sets_is_named(work):
    rows, (_, audio) = rows_in("corpus/background/wav.scp"), rows_in("corpus/eval/wav.scp")[0]
    write_rows("corpus/background/wav.scp", [[rows[0][0], f"../eval/{audio}"], *rows[1:]])
    assert audio in refused("prepare check corpus")


def test_trials_that_would_fail_at_the_end_are_refused_at_the_start(work):
    trials = rows_in("corpus/eval/trials")
    write_rows("corpus/eval/trials", [*trials, [trials[0][0], "unknown", "target"]])
    assert "unknown" in refused("prepare check corpus")
    write_rows("corpus/eval/trials", [row for row in trials if row[2] == "target"])
    assert "one class" in refused("prepare check corpus")
