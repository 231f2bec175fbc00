"""Sharing a machine or a home: the cores that a process takes, and numba's cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sjfa_tools import parallel
from sjfa_tools.compiled import numba_internals

V2 = "30 1 0:26 {root} {folder}/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = "31 1 0:27 {root} {folder}/v1 rw - cgroup cgroup rw,cpu,cpuacct\n"

# Each child waits until all have compiled and are about to write. Its argument's type is its own.
RACE = """
import multiprocessing, sys
import numpy as np
from sjfa_tools.compiled.kernels import kernel

@kernel
def last(array):
    return array[-1]

def call(kind, barrier):
    files = last._cache._cache_file
    write = files._open_for_write
    files._open_for_write = lambda path: (barrier.wait(60), write(path))[1]
    assert last(np.arange(8, dtype=kind)) == 7

kinds = "i1", "i2", "i4", "i8", "f4", "f8", "f8", "f8"
if sys.argv[1] == "race":
    last(np.arange(8, dtype="u1"))  # loads the compiler once
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(len(kinds))
    children = [context.Process(target=call, args=(kind, barrier)) for kind in kinds]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert not any(child.exitcode for child in children)
else:
    print({int(last(np.arange(8, dtype=kind))) for kind in kinds[: int(sys.argv[1])]}, len(last.stats.cache_misses))
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sixteen cores, and an empty folder in place of /proc/self."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(parallel, "_PROCESS", tmp_path)
    for name in "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE":
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def python(*arguments, **variables):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | variables)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    ("root", "quotas", "cores"),
    [
        ("/", {"v2/a/b": "max", "v1/c/d": "-1"}, 16),
        ("/", {"v2/a/b": "450000", "v2/other": "100000"}, 4),
        ("/", {"v2/a/b": "800000", "v2/a": "300000"}, 3),
        ("/", {"v2": "50000"}, 1),
        ("/", {"v2/a": "9900000"}, 16),
        ("/", {"v1/c/d": "-1", "v1/c": "200000"}, 2),
        ("/c", {"v1/d": "500000"}, 5),
    ],
)
def test_the_tightest_quota_above_a_process_counts(machine, root, quotas, cores):
    (machine / "cgroup").write_text("3:cpuset:/other\n2:cpu,cpuacct:/c/d\n0::/a/b\n")
    (machine / "mountinfo").write_text((V2 + V1).format(root=root, folder=machine))
    for name, quota in quotas.items():
        (machine / name).mkdir(parents=True, exist_ok=True)
        v1 = {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": "100000"}
        for file, text in (v1 if name.startswith("v1") else {"cpu.max": f"{quota} 100000"}).items():
            (machine / name / file).write_text(text + "\n")
    assert parallel.available_cores() == cores


@pytest.mark.parametrize(("task", "node", "cores"), [("2", "8", 2), ("", "8", 8), ("64", "", 16), ("many", "", 16)])
def test_slurms_allocation_counts(machine, monkeypatch, task, node, cores):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", task)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", node)
    assert parallel.available_cores() == cores


def test_no_library_or_pool_takes_more_than_the_allocation():
    code = """
import os, threading, threadpoolctl
from sjfa_tools.parallel import ordered_map, use_cores
with use_cores(8):
    import scipy.linalg, libsvm.svm
    workers = set(ordered_map(lambda _: threading.get_ident(), range(20)))
    print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()}, workers == {threading.get_ident()})
print(os.environ["OMP_NUM_THREADS"])
"""
    assert python("-c", code, SLURM_CPUS_PER_TASK="1", OMP_NUM_THREADS="4") == "{1} True\n4"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_eight_processes_fill_an_empty_cache_at_once(empty):
    Path("race.py").write_text(RACE)
    cache = {"NUMBA_CACHE_DIR": str(empty / "cache")}
    python("race.py", "race", **cache)
    assert python("race.py", "8", **cache) == "{7} 0"
    assert python("race.py", "1", **cache, NUMBA_CPU_NAME="generic") == "{7} 1"
    assert len(list(empty.glob("cache/*/*"))) == 8  # seven types, and one for the other processor


def test_kernels_run_with_no_folder_for_the_cache(empty):
    Path("race.py").write_text(RACE)
    Path("__pycache__").touch()  # a file stops root too
    assert python("race.py", "1", HOME=os.devnull, XDG_CACHE_HOME=os.devnull, NUMBA_CACHE_DIR="") == "{7} 1"


def test_a_cache_file_that_was_cut_short_is_a_miss(tmp_path):
    files = numba_internals._CacheFiles(str(tmp_path), "kernel", b"stamp")
    files.save(("key",), "code")
    assert files.load(("key",)) == "code"
    for size in 10, 0:
        os.truncate(next(tmp_path.iterdir()), size)
        assert files.load(("key",)) is None
