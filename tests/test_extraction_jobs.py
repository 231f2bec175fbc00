"""Jobs that share an extraction give what a single run gives, and nothing stale passes for current."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import contents, file_states, invoke, refused, rows_in, sjfa, write_rows

from sjfa_tools.store.features.folder import Features

PROGRAM = [sys.executable, "-m", "sjfa_tools"]


@pytest.fixture(autouse=True)
def lists(empty, random):
    """Both sides of five calls in a.scp, and of two more in b.scp."""
    for call in range(7):
        soundfile.write(f"{call}.wav", random.normal(0, 0.1, (4000, 2)) * np.hanning(4000)[:, None], 8000)
    for name, calls in ("a.scp", range(5)), ("b.scp", range(5, 7)):
        write_rows(name, [(f"{call}-{side}", f"{call}.wav:{side}") for side in "AB" for call in calls])


def jobs(total, options="", numbers=None, audio="a.scp"):
    """Run jobs, by default all and the last first, and count the recordings that they extract."""
    lines = [f"extract-plp {audio} feats --job {k}/{total} {options}" for k in numbers or range(total, 0, -1)]
    return sum(int(sjfa(line).stderr.split(" recordings extracted")[0].split()[-1]) for line in lines)


def assert_as_single_runs(*lines):
    shutil.rmtree("single", ignore_errors=True)
    for line in lines:
        sjfa(f"extract-plp {line} single")
    assert contents("feats") == contents("single")
    assert Features(Path("feats")).lineage == Features(Path("single")).lineage


def unreadable():
    return refused("convert feats out.npz")


@pytest.mark.parametrize("command", ["extract-plp", "extract-lfcc", "extract-mfcc"])
def test_more_jobs_than_files(command):
    for number in 7, 3, 1, 2, 6, 5, 4:
        sjfa(f"{command} a.scp feats --job {number}/7")
    sjfa(f"{command} a.scp single")
    assert contents("feats") == contents("single")


def test_a_missing_job_is_named_and_a_repeated_one_changes_no_features():
    jobs(3, numbers=[2])
    assert sorted(path.stem for path in Path("feats").glob("*.htk")) == ["1-A", "1-B", "4-A", "4-B"]
    assert "job 1/3, job 3/3 " in unreadable()
    jobs(3, numbers=[3, 1])
    before = Features(Path("feats")).fingerprint
    assert jobs(3, numbers=[1, 2]) == 0
    assert Features(Path("feats")).fingerprint == before


@pytest.mark.parametrize("change", ["--normalise none", "--max-seconds 0.3", "--compress"])
def test_jobs_with_other_settings_never_mix(change):
    jobs(2)
    jobs(2, change, [1])
    assert "job 2/2" in unreadable()
    jobs(2, numbers=[2])
    assert "job 1/2" in unreadable()
    jobs(2, change)
    assert_as_single_runs(f"a.scp {change}")
    assert len(list(Path("feats/journals").iterdir())) == 2


@pytest.mark.parametrize(("first", "second"), [(3, 2), (1, 3), (3, 1), (2, 2)])
def test_a_changed_list_and_number_of_jobs_keep_what_is_current(first, second):
    jobs(first)
    write_rows("a.scp", [*rows_in("a.scp")[1:], ("new", "6.wav:A")])
    shutil.copy("5.wav", "2.wav")
    assert jobs(second) == 3
    assert_as_single_runs("a.scp")
    assert Path("feats/journals").exists() == (second > 1)


@pytest.mark.parametrize(("first", "second"), [(2, 3), (1, 3), (2, 1)])
def test_several_origins(first, second):
    jobs(first)
    jobs(second, audio="b.scp")
    assert jobs(first) == 0
    assert_as_single_runs("a.scp", "b.scp")
    assert "differ in their front end" in refused(f"extract-plp b.scp feats --job 1/{second} --deltas 1")
    write_rows("c.scp", [("0-A", "6.wav:A"), ("5-A", "5.wav:A"), ("4-B", "4.wav:B")])
    assert "already holds '0-A'" in refused(f"extract-plp c.scp feats --job 1/{second}")
    jobs(second, "--exclusive --deltas 1", range(1, second + 1), "c.scp")
    assert_as_single_runs("c.scp --deltas 1")


def test_origins_that_began_unaware_of_each_other_are_refused_by_the_reader():
    jobs(2)
    for number in 1, 2:
        sjfa(f"extract-plp b.scp other --job {number}/2 --no-energy")
    shutil.copytree("other", "feats", dirs_exist_ok=True)
    assert "differ in their front end" in unreadable()


def test_failures_of_all_jobs_are_listed_together():
    jobs(5)
    for name in "1.wav", "2.wav":
        Path(name).write_text("spoilt")
    assert [invoke(f"extract-plp a.scp feats --job {k}/5").exit_code for k in (3, 2, 1)] == [1, 1, 0]
    assert [row[0] for row in rows_in("feats/failures.txt")] == ["1-A", "1-B", "2-A", "2-B"]
    assert "see failures.txt" in unreadable()
    shutil.copy("5.wav", "1.wav")
    jobs(5, "--skip-failed", [2, 3])
    assert [row[0] for row in rows_in("feats/failures.txt")] == ["2-A", "2-B"]
    assert_as_single_runs("a.scp --skip-failed")
    shutil.copy("6.wav", "2.wav")
    jobs(5, numbers=[3])
    assert not Path("feats/failures.txt").exists()


def test_a_share_of_another_rate_is_refused(random):
    soundfile.write("1.wav", random.normal(0, 0.1, (8000, 2)), 16000)
    sjfa("extract-mfcc a.scp feats --job 1/5")
    assert "differ in their rate" in refused("extract-mfcc a.scp feats --job 2/5")


def test_jobs_at_the_same_time():
    lines = [f"extract-plp a.scp feats --job {number}/2" for number in (1, 2, 2)]
    processes = [subprocess.Popen(PROGRAM + line.split()) for line in lines]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert_as_single_runs("a.scp")


@pytest.mark.parametrize(("total", "named", "left"), [(1, "the job", 3), (2, "job 1/2", 2)])
def test_a_killed_job_continues_from_its_last_file(total, named, left):
    rows = [(call, f"{call}.wav:A") for call in range(7)]
    rows[4] = 4, "touch reached; while [ -e hold ]; do sleep 0.02; done; cat mono.wav |"
    soundfile.write("mono.wav", np.ravel(soundfile.read("4.wav")[0]), 8000)
    write_rows("a.scp", rows)
    Path("hold").touch()
    process = subprocess.Popen([*PROGRAM, *f"extract-plp a.scp feats --run-pipes -j 1 --job 1/{total}".split()])
    while not Path("reached").exists() and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    process.wait()
    Path("hold").unlink()
    with next(Path("feats/journals").iterdir()).open("a") as journal:
        journal.write('\n{"4": {"orig')
    assert named in unreadable()
    before = {name: state for name, state in file_states("feats").items() if name.endswith(".htk")}
    assert jobs(total, "--run-pipes", [1]) == left
    assert before.items() <= file_states("feats").items()
    jobs(total, "--run-pipes")
    assert_as_single_runs("a.scp --run-pipes")
