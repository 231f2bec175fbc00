"""Ctrl-C, kill -9, a dead worker, a full disk and a closed pipe: no hang, no orphan, and a rerun finishes.

SJFA_KILLS=50 kills a larger recipe that many times, which takes several minutes.
"""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from conftest import CHAIN, REPOSITORY, contents, invoke, make, rows_in, sjfa, write_rows
from test_recipes import run_recipe

from sjfa_tools.errors import SjfaError
from sjfa_tools.parallel import available_cores, scratch

KILLS = int(os.environ.get("SJFA_KILLS", 0))
SCRIPT, CONFIG = REPOSITORY / "recipes/corpus/run.sh", REPOSITORY / "configs/demo.toml"
PROGRAM = [sys.executable, "-m", "sjfa_tools"]
# Once the file `armed` exists, some write soon is left half done, or some removal undone, by killing the whole group.
TRAP = """
import os, random, sys
def trap(event, arguments):
    if event in ("os.rename", "os.remove") and os.path.exists("armed") and random.random() < 0.4:
        if str(arguments[0]).endswith(".partial"):
            os.truncate(arguments[0], os.path.getsize(arguments[0]) // 2)
        os.killpg(0, 9)
sys.addaudithook(trap)
"""


@contextmanager
def started(command, **options):
    """A process that leads a group of its own. Nothing of the group outlives the block."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def last_words(process):
    """Standard error ends only when the process and all its workers have."""
    message = process.communicate(timeout=60)[1]
    assert "Traceback" not in message
    assert "Exception" not in message
    return message


@pytest.mark.skipif(sys.platform != "linux" or available_cores() < 2, reason="needs forked workers")
@pytest.mark.parametrize("event", ["Ctrl-C", "kill -9", "dead worker"])
def test_an_interrupted_extraction_leaves_no_orphan_and_a_rerun_finishes(work, event):
    rows = [(name, f"corpus/dev/{path}") for name, path in rows_in("corpus/dev/wav.scp")]
    rows[6] = rows[6][0], f"echo $PPID >pid; mv pid worker; while [ -e hold ]; do sleep 0.02; done; cat {rows[6][1]} |"
    write_rows("list", rows)
    Path("hold").touch()
    line = CHAIN["feats"].format("new").replace("corpus/dev", "list") + " --run-pipes -j 2"
    with started(PROGRAM + line.split()) as process:
        while not Path("worker").exists() and process.poll() is None:
            time.sleep(0.01)
        if event == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            os.kill(process.pid if event == "kill -9" else int(Path("worker").read_text()), signal.SIGKILL)
        message = last_words(process)
    assert process.returncode == {"Ctrl-C": 1, "kill -9": -signal.SIGKILL, "dead worker": 1}[event]
    assert ("a worker process died" in message) == (event == "dead worker")
    assert "did not finish" in invoke("accumulate-stats ubm new other").stderr
    Path("hold").unlink()
    sjfa(line)
    assert contents("new") == contents("feats")


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="needs posix_fallocate")
def test_a_full_temporary_folder_is_named():
    with room_for(1000), pytest.raises(SjfaError, match=r"400 MB.*TMPDIR"):
        scratch(10**8)


@pytest.mark.parametrize("output", ["feats", "ubm", "stats", "jfa", "speakers", "svms", "scores.txt"])
def test_a_full_disk_is_named_and_a_rerun_finishes(work, output):
    new = f"new-{output}"
    with room_for(8000 if output == "feats" else 200):
        result = invoke(CHAIN[output].format(new) + " -q")
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert "cannot be written" in result.stderr
    assert invoke("info", new).exit_code == 1
    make(output, to=new)
    assert contents(new) == contents(output)
    assert not list(Path().rglob(".*[!n]"))  # all but the records of scores


def test_a_killed_writers_file_is_removed_and_a_live_ones_is_not(empty):
    Path("out").mkdir()
    script = "import sys, pathlib, sjfa_tools.formats.writing as w\nwith w.replacing(pathlib.Path('out/a')) as path:"
    script += " path.touch(); print(file=sys.stderr, flush=True); input()"
    command, files = [sys.executable, "-c", script], []
    for _ in range(2):
        with started(command, stdin=subprocess.PIPE) as first:
            first.stderr.readline()
            with started(command, stdin=subprocess.PIPE) as second:
                second.stderr.readline()
                files.append(set(Path("out").iterdir()))
    assert len(files[0]) == len(files[1]) == 2
    assert not files[0] & files[1]


def test_a_closed_pipe_ends_a_command_quietly(work):
    line = CHAIN["scores.txt"].format("-")
    reader, writer = os.pipe()
    os.close(reader)
    with started([*PROGRAM, *line.split(), "-q"], stdout=writer) as process:
        os.close(writer)
        assert last_words(process) == ""
    assert process.returncode == 1


def test_work_goes_on_when_nobody_reads_its_log(work):
    with started(PROGRAM + CHAIN["jfa"].format("new").split()) as process:
        process.stderr.close()
        assert process.wait(60) == 0
    assert contents("new") == contents("jfa")


def recipe(folder, systems):
    paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": Path("trap").resolve()}
    environment = os.environ | {name: f"{path}{os.pathsep}{os.environ.get(name, '')}" for name, path in paths.items()}
    command = ["bash", "-x", SCRIPT, "corpus", folder, "-C", CONFIG, "--systems", systems]
    return started(command, env=environment, stdout=subprocess.DEVNULL)


def steps(process):
    """Each call of the program, as the recipe makes it."""
    for line in process.stderr:
        assert not line.startswith(("Error", "Traceback")), line + process.stderr.read()
        if line.startswith("+ sjfa "):
            yield line


def whole_run(folder, systems):
    """The seconds that each step takes, and the scores. The short form kills only the first few steps."""
    if KILLS:
        with recipe(folder, systems) as process:
            seconds = np.diff([time.monotonic() for _ in steps(process)] + [time.monotonic()])
            assert process.wait() == 0
    else:
        result, seconds = run_recipe("corpus", "corpus", folder, "-C", CONFIG, "--systems", systems), [0.5] * 6
        assert result.returncode == 0, result.stderr
    return seconds, {path.relative_to(folder): path.read_text() for path in Path(folder).glob("scores/*/*.txt")}


def test_a_recipe_that_is_killed_again_and_again_gives_the_same_scores(empty, random):
    systems = "sjfa-llr,jfa-svm,progressive-llr" if KILLS else "map-llr"
    sjfa("prepare synthetic corpus" + ("" if KILLS else " --speakers 12 --trial-speakers 4 --recordings 3 --seconds 2"))
    Path("trap").mkdir()
    Path("trap/sitecustomize.py").write_text(TRAP)
    seconds, expected = whole_run("calm", systems)
    assert len(expected) >= 2 * len(systems.split(","))

    count = KILLS or 2
    for kill in range(count):
        step = (2 * kill + 1) * len(seconds) // (2 * count)  # in order, so that each meets unfinished work
        with recipe("work", systems) as process:
            calls = steps(process)
            call = [next(calls) for _ in range(step + 1)][-1]
            if kill % 2:
                time.sleep(random.uniform(0.4, 1) * seconds[step])
            else:
                Path("armed").touch()
                call = [call, *calls][-1]
        Path("armed").unlink(missing_ok=True)
        print(process.returncode, call, end="")
    assert whole_run("work", systems)[1] == expected
    assert not list(Path("work").rglob("*.partial"))
