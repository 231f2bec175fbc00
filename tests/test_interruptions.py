"""Ctrl-C, kill -9, a dead worker, a full disk and a closed pipe: no hang, no orphan, and a rerun finishes."""

import os
import pty
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from conftest import CHAIN, contents, invoke, make, rows_in, sjfa, write_rows

from sjfa_tools.errors import SjfaError
from sjfa_tools.parallel import available_cores, scratch

PROGRAM = [sys.executable, "-m", "sjfa_tools"]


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


# Notes the other threads at each fork, and whether the work was done in another process.
FORKING = """
import logging, os, sys, threading, time
from sjfa_tools import parallel, progress

parallel.available_cores = lambda: 2
progress.log.setLevel(logging.INFO)
others = set()
os.register_at_fork(before=lambda: others.add(len(sys._current_frames()) - 1))

def work(item):
    time.sleep(0.06)
    return item, os.getpid()

def was_forked():
    with parallel.use_cores():
        items, processes = zip(*parallel.process_map(work, range(8), "waiting"))
    assert items == tuple(range(8))
    return set(processes) != {os.getpid()}

alone = was_forked()
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(alone, was_forked(), others)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
def test_workers_are_forked_only_while_no_other_thread_runs_and_the_bar_moves():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-W", "always", "-c", FORKING]
    environment = os.environ | {"TERM": "xterm", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, text=True, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:  # Linux ends a terminal with an error
            while more := terminal.read(4096):
                shown += more
        assert process.stdout.read() == "True False {0}\n", shown
    assert b"Warning" not in shown
    assert len(set(re.findall(rb"(\d+)%", shown)) - {b"0", b"100"}) >= 2
