"""The diarisation error rate, and the files that it is measured from."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, sjfa

from sjfa_tools.api import diarisation_error, read_rttm, write_rttm

REFERENCE = {"call": [(0, 10, "ann"), (8, 14, "bob")], "memo": [(0, 4, "cy")]}
FOUND = {"call": [(0, 11, "1"), (11, 16, "2")], "memo": [(0, 4, "1")]}


def random_turns(random, speakers):
    """Some of one speaker's overlap, and some are empty."""
    starts = random.uniform(0, 60, random.integers(0, 25)).round(1)
    return [(start, start + round(random.exponential(3), 1), f"s{random.integers(speakers)}") for start in starts]


@pytest.mark.parametrize("collar", [0, 0.25])
def test_the_rate_is_that_of_pyannote(collar, random):
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    for case in range(40):
        sides, annotations = (
            [random_turns(random, random.integers(1, 6)) for _ in range(2)],
            [Annotation(), Annotation()],
        )
        for turns, annotation in zip(sides, annotations, strict=True):
            for track, (start, end, speaker) in enumerate(turns):
                annotation[Segment(start, end), track] = speaker
        scored = np.sort(random.uniform(0, 60, 4)).reshape(2, 2).tolist() if case % 2 else None
        with warnings.catch_warnings(action="ignore"):
            uem = scored and Timeline([Segment(*span) for span in scored])
            theirs = DiarizationErrorRate(collar=2 * collar)(*annotations, uem=uem, detailed=True)
        ours = diarisation_error(*sides, collar, scored)
        assert ours["der"] == pytest.approx(theirs["diarization error rate"], abs=1e-6)
        for name, their_name in ("missed", "missed detection"), ("confusion", "confusion"):
            assert ours[name] * ours["speech_seconds"] == pytest.approx(theirs[their_name], abs=1e-6)


def test_pyannote_reads_our_rttm(empty):
    from pyannote.database.util import load_rttm

    write_rttm("ours.rttm", {"a call": [(0.5, 2.25, "Ann Lee"), (2, 3, "SPEAKER_00")]})
    found = [(*turn, name) for turn, _, name in load_rttm("ours.rttm")["a_call"].itertracks(yield_label=True)]
    assert found == read_rttm("ours.rttm")["a_call"] == [(0.5, 2.25, "Ann_Lee"), (2, 3, "SPEAKER_00")]


@pytest.fixture
def files(empty):
    write_rttm("reference.rttm", REFERENCE)
    write_rttm("found.rttm", FOUND)


def rates(options, found="found.rttm"):
    return json.loads(sjfa(f"eval reference.rttm {found} --json {options}").stdout)


def test_eval_adds_up_the_seconds_of_all_recordings(files):
    found = rates("--collar 0")
    assert [found[name] for name in ("missed", "false_alarm", "confusion", "der")] == pytest.approx(
        [0.1, 0.1, 0.05, 0.25]
    )
    assert [own["der"] for own in found["recordings"].values()] == pytest.approx([5 / 16, 0])
    assert rates("")["speech_seconds"] == 17.5
    assert "25.00%" in sjfa("eval reference.rttm found.rttm --collar 0").stdout


@pytest.mark.parametrize("text", ["call 1 0 10\n", ";; part 2\r\nfile channel start end\r\n\r\ncall\t1\t0.0\t10.0\r\n"])
def test_a_uem_file_chooses_recordings_and_spans(files, text):
    Path("scored.uem").write_text(text)
    found = rates("--collar 0 --uem scored.uem")
    assert (found["der"], list(found["recordings"])) == (pytest.approx(2 / 12), ["call"])


def test_a_recording_without_turns_is_missed_and_other_names_are_refused(files):
    write_rttm("part.rttm", {"memo": FOUND["memo"]})
    assert "lacks call" in sjfa("eval reference.rttm part.rttm").stderr
    assert rates("--collar 0", "part.rttm")["missed"] == 0.8
    for text in "", "\n;; silence\n":
        Path("silent.rttm").write_text(text)
        assert rates("", "silent.rttm")["der"] == 1
    assert "the reference comes first" in refused("eval silent.rttm found.rttm")
    write_rttm("other.rttm", {"call.wav": FOUND["call"]})
    assert "name the recordings alike" in refused("eval reference.rttm other.rttm")
    Path("scores.txt").write_text("a b 0.5\n")
    assert "has no turns" in refused("eval reference.rttm scores.txt")
    Path("bad.uem").write_text("call 1 0 10\ncall 1 9 3\n")
    assert "line 2" in refused("eval reference.rttm found.rttm --uem bad.uem")
    assert "no speech outside the collars" in refused("eval reference.rttm found.rttm --collar 100")
    assert "--det needs scores" in refused("eval reference.rttm found.rttm --det det.png", status=2)
