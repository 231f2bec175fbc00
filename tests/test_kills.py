"""kill -9 at every rename, link and removal in turn: a rerun gives the undisturbed result, and nothing else."""

import os
import resource
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from conftest import invoke, sjfa
from test_kept_work import stored  # noqa: F401

from sjfa_tools.api import Roster
from sjfa_tools.formats import writing

# pytest-xdist's thread holds nothing that the forked command needs.
pytestmark = [pytest.mark.usefixtures("stored"), pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")]

EVENTS = "os.rename", "os.link", "os.remove", "os.rmdir"
TRAIN = "train-jfa ubm stats corpus/background/utt2spk {}/out --speaker-rank 0 --session-rank 1 --iterations 1"
SCORE = "score jfa-speakers stats-dev corpus/dev/trials {}/out"
EXPORT = "export-system calibration jfa stats {}/out"

# For each kind of output: what has run before, and last the command that is killed.
CASES = {
    "features": ["extract-plp d000-0.wav {}/out"],
    "tree": ["build-tree ubm {}/out --shape 2/2"],
    "model": [TRAIN],
    "shared model": [f"{TRAIN} --job 1/1", f"{TRAIN} --update"],
    "shards": ["accumulate-stats ubm feats-dev {}/out", "accumulate-stats ubm feats {}/out"],
    "shards of a job": ["adapt ubm stats {}/out", "adapt jfa stats {}/out --job 1/1"],
    "scores": [f"{SCORE} --norm z --cohort stats", SCORE],
    "scores of jobs": [f"{SCORE} --job 1/2", f"{SCORE} --job 2/2"],
    "converted file": ["convert ivectors {}/out --to kaldi"],
    "converted folder": ["convert stats-dev {}/out --to alize-db", "convert stats {}/out --to alize-db"],
    "system": [EXPORT, f"{EXPORT} --shift 1"],
    "roster": ["enrol system {}/out ann d000-0.wav --least-speech 0.1"],
}


def signal_that_ends(line, arm):
    """Run a command in a copy of this process, after calling `arm` there. Return 0 if no signal ends it."""
    if not (child := os.fork()):
        status = 1
        try:
            arm()
            status = invoke(line).exit_code
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status <= 0, line
    return -status


def kill_at(number):
    events = count(1)
    sys.addaudithook(
        lambda event, _: event in EVENTS and next(events) == number and signal.raise_signal(signal.SIGKILL)
    )


def tree_of(folder):
    """The mode and contents of everything in a folder. The record of features holds times."""
    return {
        str(path.relative_to(folder)): (
            path.stat().st_mode,
            path.is_file() and path.name != "features.json" and path.read_bytes(),
        )
        for path in Path(folder).rglob("*")
    }


def require_recovery(case, check_wreck=lambda folder: None):
    *earlier, line = (f"{each} -j 1" for each in CASES[case])
    Path("before").mkdir()
    for each in earlier:
        sjfa(each.format("before"))
    sjfa(line.format(shutil.copytree("before", "calm")))
    for number in count(1):
        folder = shutil.copytree("before", Path(f"killed-{number}"))
        if not signal_that_ends(line.format(folder), lambda: kill_at(number)):  # noqa: B023
            break
        check_wreck(folder)
        sjfa(line.format(folder))
        assert tree_of(folder).keys() == tree_of("calm").keys(), f"litter or loss after a kill at step {number}"
        assert tree_of(folder) == tree_of("calm"), f"another result after a kill at step {number}"
    assert number > 1


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"system", "roster"}))
def test_a_rerun_mends_a_kill_at_any_step(case):
    require_recovery(case)


def test_a_kill_at_any_step_leaves_the_earlier_system_under_a_visible_name():
    def check_wreck(folder):
        assert Path("before/out").read_bytes() in [path.read_bytes() for path in folder.glob("out*")]
        sjfa("info", folder / "out")

    require_recovery("system", check_wreck)


def test_a_killed_first_enrolment_leaves_no_empty_roster():
    def check_wreck(folder):
        assert not (folder / "out").exists() or Roster(folder / "out").speakers()

    require_recovery("roster", check_wreck)


@pytest.mark.parametrize("case", ["tree", "converted folder"])
def test_the_kill_test_fails_without_the_clean_up(case, monkeypatch):
    monkeypatch.setattr(writing, "remove_abandoned", lambda folder: None)
    with pytest.raises(AssertionError, match="litter"):
        require_recovery(case)


def test_a_kill_inside_the_write_of_safetensors_leaves_nothing_for_good():
    def die_at_the_hundredth_byte():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    sjfa(EXPORT.format("calm"))
    assert signal_that_ends(EXPORT.format("killed"), die_at_the_hundredth_byte) == signal.SIGXFSZ
    assert {path.suffix for path in Path("killed").iterdir()} == {".partial"}
    sjfa(EXPORT.format("killed"))
    assert tree_of("killed") == tree_of("calm")
