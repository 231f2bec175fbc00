"""What we rely on beyond the public interfaces of numba and submitit. A failure names the module to adapt.

Imports stand inside the tests, so that a name that has gone is reported in the same way.
"""

import os
import runpy
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

KERNEL = """
import numpy as np
from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import load, lowest_bit, total

@inlined
def row_sum(rows, row):
    return total(load(rows, (row, 0)) + load(rows[row], 0))

@kernel
def answer(rows):
    return row_sum(rows, 1) + lowest_bit(8) + rows[0].sum()

result = answer(np.arange(32, dtype=np.float32).reshape(2, 16))
"""
KERNEL_RESULT = 2 * sum(range(16, 32)) + 3 + sum(range(16))


@contextmanager
def internals_of(library, module):
    try:
        yield
    except Exception as error:
        pytest.fail(f"{library} {version(library)} is not as sjfa_tools/{module} expects; adapt that module: {error!r}")


def require_overrides(ours, *names):
    """A method that the library has renamed would no longer be called, and nothing else might show it."""
    for name in names:
        assert name in vars(ours) and hasattr(ours.__base__, name), f"{ours.__base__.__name__} has no {name}"


def test_numba_compiles_the_vector_and_uses_our_cache(empty, monkeypatch):
    with internals_of("numba", "compiled/numba_internals.py"):
        import numba

        from sjfa_tools.compiled import numba_internals

        require_overrides(numba_internals._CacheFiles, "load", "save")
        require_overrides(numba_internals._QuickCache, "load_overload", "save_overload", "_index_key")
        require_overrides(numba_internals._NoCache, "load_overload")

        numba.config.reload_config()
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(empty / "cache"))
        Path("loop.py").write_text(KERNEL)
        first, second = (runpy.run_path(str(empty / "loop.py"), run_name="loop") for _ in range(2))
        assert first["result"] == second["result"] == KERNEL_RESULT
        assert (len(second["answer"].stats.cache_hits), len(second["answer"].stats.cache_misses)) == (1, 0)
        assert [path.suffix for path in empty.glob("cache/*/*")] == [".nbc"]
        with pytest.raises(Exception, match="NRT"):
            numba.njit(lambda: np.empty(1), **numba_internals.WITHOUT_REFERENCE_COUNTS)()


def test_numba_disable_jit_leaves_our_kernels_compiled_and_other_functions_plain(empty):
    Path("loop.py").write_text(f"{KERNEL}\nimport numba\nprint(int(result), type(numba.njit(lambda: 0)).__name__)")
    variables = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(empty / "cache")}
    run = subprocess.run([sys.executable, "loop.py"], capture_output=True, text=True, env=os.environ | variables)
    with internals_of("numba", "compiled/numba_internals.py"):
        assert run.stdout == f"{KERNEL_RESULT} function\n", run.stderr


def test_submitit_asks_our_watcher_and_raises_what_we_catch(empty, monkeypatch):
    for name, text in {
        "squeue": "echo '7_0|TIMEOUT|None'; echo '7_1|RUNNING|None'",
        "sbatch": "exit 1",
        "srun": "",
    }.items():
        Path(name).write_text(f"#!/bin/sh\n{text}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(empty))
    with internals_of("submitit", "cluster/submitit_internals.py"):
        import submitit

        from sjfa_tools.cluster.submitit_internals import REFUSALS, QueueWatcher, result_of

        require_overrides(QueueWatcher, "_make_command", "read_info", "is_done")
        watcher, tasks = QueueWatcher([]), [submitit.SlurmJob(empty, name) for name in ("7_0", "7_1", "8")]
        for task in tasks:
            watcher.follow(task)
        assert [(task.done(), task.state) for task in tasks] == [(True, "TIMEOUT"), (False, "RUNNING"), (True, "ENDED")]
        tasks[0]._results_timeout_s = 0
        assert result_of(tasks[0]) is None
        try:
            submitit.SlurmExecutor(empty).submit(print)
        except REFUSALS:
            return
        raise AssertionError("a refusal by sbatch raised nothing")


def test_submitit_leaves_the_files_that_we_read_and_remove(empty):
    with internals_of("submitit", "cluster/submitit_internals.py"):
        import submitit

        from sjfa_tools.cluster import submitit_internals

        task = submitit.LocalExecutor(empty).submit(divmod, 7, 2)
        assert not submitit_internals.has_result(task)
        assert submitit_internals.result_of(task) == (3, 1)
        assert submitit_internals.has_result(task)
        lines = submitit_internals.log_path(task).read_text().splitlines()
        assert lines and all(line.startswith(submitit_internals.LOG_PREFIX) for line in lines)
        submitit_internals.remove_working_files(empty)
        assert {path.suffix for path in empty.iterdir()} <= {".out", ".err", ".sh"}
