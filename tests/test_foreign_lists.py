"""Lists and results of ALIZE and NIST, and audio to WAV."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import contents, converted, make, refused, rows_in, sjfa, write_rows

from sjfa_tools.formats.lists.trials import read_trials

TRIALS = "corpus/dev/trials"


def as_json(line, *more):
    return json.loads(sjfa(f"{line} --json", *more).stdout)


def rates(*files):
    result = as_json("eval", *files)
    return [result[name] for name in ("eer", "min_dcf", "targets", "nontargets")]


def test_alize_trials_have_the_test_first(work):
    sjfa(f"convert {TRIALS} all.ndx --to alize")
    assert rows_in("all.ndx")[0][:2] == rows_in(TRIALS)[0][1::-1]
    sjfa("score speakers stats all.ndx new.txt")
    assert sorted(rows_in("new.txt")) == sorted(rows_in("scores.txt"))
    assert ".ndx" in refused(f"convert {TRIALS} other --to alize")


def test_model_and_test_are_never_swapped_silently(work):
    write_rows("ours.ndx", [row[:2] for row in rows_in(TRIALS)])
    assert "test model..." in refused("score speakers stats ours.ndx new.txt")
    sjfa("adapt ubm stats each")
    write_rows("two.ndx", [["d000-0", "d000-1"]])
    write_rows("three.txt", [["d000-0", "d000-1", "d000-2"]])
    for name in "two.ndx", "three.txt":
        assert "test model..." in sjfa(f"score each stats {name} new.txt").stderr
    write_rows("four.txt", [["d000-0", "d000-1", "d000-2", "d001-0"]])
    assert ".ndx" in refused("score each stats four.txt new.txt")
    Path(TRIALS).rename("key.ndx")
    assert rates("key.ndx", "scores.txt")[2:] == [8, 8]


def test_alize_lists_of_speakers(work):
    speakers = {}
    for name, speaker in rows_in("corpus/background/utt2spk"):
        speakers.setdefault(speaker, []).append(name)
    write_rows("all.ndx", speakers.values())
    sjfa("train-jfa ubm stats-bg all.ndx new --speaker-rank 4 --session-rank 2 --iterations 3")
    assert contents("new") == contents("jfa")
    write_rows("all.ndx", [[speaker, *names] for speaker, names in speakers.items()])
    assert "no speaker's name" in refused("train-jfa ubm stats-bg all.ndx other")
    Path("corpus/dev/enrol").rename("train.ndx")
    sjfa("adapt jfa stats again --enrol train.ndx")
    assert contents("again") == contents("speakers")


@pytest.mark.parametrize(
    ("line", "trial"),
    [("M7001 F NFHS B", "M7001 nfhs-B"), ("4321 m xzzq", "4321 xzzq"), ("T1000 m ozzq_A", "T1000 ozzq-A")],
)
def test_nist_index(empty, line, trial):
    Path("index").write_text(line)
    assert read_trials(Path("index")).names == [trial]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("nist/sre06/trials/1conv4w-1conv4w.ndx", {"trials": 53966, "models": 816, "tests": 3735}),
        ("alize/test.ndx", {"pairs": 4}),
        ("alize/train.ndx", {"rows": 14}),
        ("alize/test1.validate.res", {"kind": "scores", "segments": 8, "trials": 4}),
        ("scores/LM3.first200.nist", {"trials": 200, "file_format": "NIST results"}),
        ("scores/dev-1.txt", {"targets": 451, "nontargets": 495, "not_finite": 54}),
        ("made/plp_tel.conf", {"kind": "text"}),
        ("alize/FA.cfg", {"kind": "text"}),
        ("scores/impostor_scores", {"kind": "scores", "trials": 10530}),
    ],
)
def test_samples(shared, name, facts):
    assert as_json("info", shared / "samples" / name).items() >= facts.items()


def test_scores_that_name_no_trials(shared, empty):
    folder = shared / "samples/scores"
    assert rates(folder / "true_speaker_scores", folder / "impostor_scores")[1:] == pytest.approx([0.1, 1072, 10530])
    lines = (folder / "dev-1.txt").read_text().splitlines()
    first = next(number for number, line in enumerate(lines, 1) if "nan" in line)
    assert all(part in refused("eval", folder / "dev-1.txt") for part in (f"line {first}:", "50 more"))
    Path("finite").write_text("\n".join(line for line in lines if "nan" not in line))
    assert rates("finite")[1:] == pytest.approx([0.064208, 451, 495], abs=5e-7)


def test_segments_are_averaged_by_length(empty):
    Path("res").write_text("M m 1 a 0 3 2\nM m 0 b 0 1 0.5\nM m 0 a 5 6 -2\n")
    assert converted("res")["scores"].tolist() == [2, 0.5, -2]
    sjfa("convert res plain --to sjfa")
    assert rows_in("plain") == [["m", "a", "1"], ["m", "b", "0.5"]]


@pytest.mark.parametrize("to", ["nist", "alize"])
def test_results_keep_their_rates(work, to):
    for _ in range(2):
        sjfa(f"convert scores.txt out --to {to} --data corpus/dev")
    assert rates(TRIALS, "out") == rates(TRIALS, "scores.txt")
    genders = dict(rows_in("corpus/dev/spk2gender"))
    column = 3 if to == "nist" else 0
    assert all(row[column].lower() == genders[row[column + 1]] for row in rows_in("out"))
    assert "scores.txt" in refused(f"convert out scores.txt --to {to}")
    assert make("scores.txt").stderr.endswith("up to date\n")


def test_nist_submission(empty):
    Path("scores").write_text("T1000 ozzq-B 2.5\nT1000 xzzq 2")
    assert "line 1: the model 'T1000' has no gender" in refused("convert scores out --to nist")
    sjfa("convert scores out --to nist --gender f --conditions 3conv4w-1conv4w --adaptation u --threshold 2.5")
    assert Path("out").read_text() == "3conv4w u 1conv4w f T1000 ozzq b t 2.5\n3conv4w u 1conv4w f T1000 xzzq a f 2.0\n"
    sjfa("convert out res --to alize")
    assert rows_in("res")[0] == ["F", "T1000", "1", "ozzq-B", "2.5"]


def test_audio_to_wav(empty, random):
    samples = random.integers(-(2**15), 2**15, (100, 2), np.int16)
    soundfile.write("call.sph", samples, 8000, format="NIST")
    for source, expected in ("call.sph", samples), ("call.sph:B", samples[:, 1]):
        sjfa(f"convert {source} out.wav --to wav")
        np.testing.assert_array_equal(soundfile.read("out.wav", dtype="int16")[0], expected)
    assert "both an input" in refused("convert out.wav:A out.wav --to wav")
