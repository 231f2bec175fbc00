"""Work on several cores, with results that do not depend on how many.

Work is cut into pieces of a fixed size, each runs on a thread with one BLAS thread, and results return in order.
"""

import math
import os
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import threadpool_limits

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.progress import track

_REUSED_BYTES = 31 << 20
_LARGEST_IN_MEMORY = 1 << 28
_PROCESS = Path("/proc/self")
_THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"

# Threads start with the default, so work inside a worker never spreads further.
_cores: ContextVar[int] = ContextVar("cores", default=1)
_worker_function: ContextVar[Callable[[Any], Any]] = ContextVar("worker_function")
_is_working, _is_interrupted = ContextVar("is_working", default=False), ContextVar("is_interrupted", default=False)


def available_cores() -> int:
    """The cores that this process may use: the least of its affinity, its cgroups' quotas and Slurm's allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    allocation = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if allocation.isdecimal():
        limits.append(int(allocation))
    for folder, files in _cpu_cgroups():
        with suppress(OSError, ValueError):  # no quota: no file, 'max' or -1
            quota, period = (int(word) for name in files for word in (folder / name).read_text().split())
            if quota > 0:
                limits.append(quota // period)
    return max(1, min(limits))


def _cpu_cgroups() -> Iterator[tuple[Path, list[str]]]:
    """The folders of this process's cgroup and of those above it, each with the files that hold quota and period."""
    with suppress(OSError, ValueError):
        groups, mounts = (os.fsdecode((_PROCESS / name).read_bytes()).splitlines() for name in ("cgroup", "mountinfo"))
        members = (line.split(":", 2) for line in groups)
        paths = {controller: Path(path) for _, controllers, path in members for controller in controllers.split(",")}
        for mount in mounts:
            _, _, _, root, point, *_, kind, _, options = mount.split(" ")
            if kind == "cgroup2":
                path, files = paths.get(""), ["cpu.max"]
            elif kind == "cgroup" and "cpu" in options.split(","):
                path, files = paths.get("cpu"), ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            if path and path.is_relative_to(root):  # a container mounts only its own part of the tree
                inside = path.relative_to(root)
                yield from ((point / folder, files) for folder in (inside, *inside.parents))


@contextmanager
def use_cores(count: int | None = None) -> Iterator[None]:
    """Spread the work inside the `with` block over `count` cores; by default, all that are available."""
    available = available_cores()
    token = _cores.set(min(count or available, available))
    # After freeing a block this large, glibc reuses smaller ones instead of paging in fresh memory for each.
    np.empty(_REUSED_BYTES, np.uint8)
    try:
        with _one_library_thread():
            yield
    finally:
        _cores.reset(token)


@contextmanager
def _one_library_thread() -> Iterator[None]:
    """threadpoolctl limits the libraries that are loaded. Those that load later read the variables."""
    before = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name in _THREAD_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(before)


def blocks(count: int, size: int) -> list[slice]:
    """Cut range(count) into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_blocks(count: int, most: int) -> list[slice]:
    """As few slices of at most that size, of which the last is about as long as the others."""
    return blocks(count, -(-count // -(-count // most))) if count else []


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct row numbers in order, and each one's position among them. It needs no sort."""
    is_used = np.bincount(rows) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[rows]


def earlier_sums(values: np.ndarray, owners: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """For each row, the sum of the values of its owner's earlier rows. `order` sorts by owner, and then by time."""
    order, sums = np.argsort(owners, stable=True) if order is None else order, np.empty_like(values)
    before, grouped = np.cumsum(values[order]) - values[order], owners[order]
    sums[order] = before - before[np.maximum.accumulate(np.arange(len(order)) * (np.diff(grouped, prepend=-1) > 0))]
    return sums


def rows_at(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """array[rows], without a copy if the rows are consecutive."""
    return array[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else array[rows]


def scratch(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An unfilled array that is as large as the corpus makes it. A large one lives in a temporary file."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    if size <= _LARGEST_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        try:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)  # a full disk is an error here, and a crash later
        except OSError as error:
            cause = f"cannot hold a temporary file of {size / 1e6:,.0f} MB: {error.strerror}"
            raise FileError(tempfile.gettempdir(), f"{cause}; set TMPDIR to another folder") from None
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def in_blocks[T](compute: Callable[[np.ndarray], T], count: int, size: int, label: str = "") -> T:
    """What compute(all rows) would give, from blocks of rows that are computed in parallel."""
    rows = [np.arange(block.start, block.stop) for block in blocks(count, size)]
    return stacked(ordered_map(compute, rows, label), count)


def stacked[T](parts: Iterable[T], most: int) -> T:
    """Join parts, which seldom pass `most` rows in all. A part is an array, or tuples, lists and dicts of them."""
    whole: Any = None
    count = 0
    for part in parts:
        rows = slice(count, count := count + len(_arrays_in(part)[0]))
        if rows == slice(0, most):
            whole = part
            continue
        if whole is None or count > most:
            earlier, most = whole, most if count <= most else 2 * count
            whole = _changed(part, partial(_like, most))
            if earlier is not None:
                put_rows(whole, slice(rows.start), _changed(earlier, itemgetter(slice(rows.start))))
        put_rows(whole, rows, part)
    return whole if count in (0, most) else _changed(whole, lambda array: array[:count])


def _like(rows: int, array: np.ndarray) -> np.ndarray:
    return scratch(rows, *array.shape[1:], dtype=array.dtype)


def put_rows(whole: Any, rows: np.ndarray | slice, part: Any) -> None:
    """whole[rows] = part, for each array in them."""
    for target, values in zip(_arrays_in(whole), _arrays_in(part), strict=True):
        target[rows] = values


def _arrays_in(part: Any) -> list[np.ndarray]:
    if isinstance(part, dict):
        return _arrays_in([part[name] for name in sorted(part)])
    return [part] if isinstance(part, np.ndarray) else [array for each in part for array in _arrays_in(each)]


def _changed(part: Any, change: Callable[[np.ndarray], np.ndarray]) -> Any:
    if isinstance(part, np.ndarray):
        return change(part)
    if isinstance(part, dict):
        return {name: _changed(each, change) for name, each in part.items()}
    return getattr(part, "_make", type(part))(_changed(each, change) for each in part)


def ordered_map[T, R](function: Callable[[T], R], items: Sequence[T], label: str = "", ahead: int = 1) -> Iterator[R]:
    """Yield function(item) for each item, in order. Each core works at most `ahead` items beyond the reader."""
    cores = min(_cores.get(), len(items))
    results = (
        _pooled_map(ThreadPoolExecutor(cores), function, items, cores * ahead) if cores > 1 else map(function, items)
    )
    return track(results, label, len(items))


def process_map[T, R](function: Callable[[T], R], items: Sequence[T], label: str = "") -> Iterator[R]:
    """As `ordered_map`, for work in so many short steps that threads would queue for the interpreter.

    It runs in forked processes where that is safe, so only what the function returns, and the files it writes, are
    sure to come back.
    """
    cores = min(_cores.get(), len(items) - 1)
    if cores < 2:
        return ordered_map(function, items, label, ahead=8)

    def results() -> Iterator[R]:
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        yield function(items[0])  # loads the compiled code once, for all workers to inherit
        if not _can_fork():
            yield from _pooled_map(ThreadPoolExecutor(cores), function, items[1:], 8 * cores)
            return
        pool = ProcessPoolExecutor(cores, get_context("fork"), _start_worker, (function,))
        try:
            yield from _pooled_map(pool, _call_in_worker, items[1:], 4 * cores)
        except BrokenProcessPool:
            raise SjfaError("a worker process died, perhaps for lack of memory; run again, with a lower -j") from None

    return track(results(), label, len(items))


def _can_fork() -> bool:
    """A lock that another thread holds at a fork stays locked in the child for good. Daemons may have no children."""
    from multiprocessing import current_process

    threads = sys._current_frames()  # unlike `threading`, this also knows those that other means have started
    return sys.platform == "linux" and len(threads) == 1 and not current_process().daemon


def for_each[T](function: Callable[[T], None], items: Sequence[T], label: str = "") -> None:
    """Call a function that stores its own result on every item."""
    deque(ordered_map(function, items, label, ahead=8), maxlen=0)


def _start_worker(function: Callable[[Any], Any]) -> None:
    """A worker never outlives its parent, which reports Ctrl-C."""
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    _worker_function.set(function)
    _cores.set(1)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt_worker)
    threading.Thread(target=follow_parent, daemon=True).start()


def _interrupt_worker(*_: object) -> None:
    """Fail this item and those that are queued. An ignored signal would be ignored by a wav.scp's commands too."""
    _is_interrupted.set(True)
    if _is_working.get():
        raise KeyboardInterrupt


def _call_in_worker(item: Any) -> Any:
    try:
        _is_working.set(True)
        if _is_interrupted.get():
            raise KeyboardInterrupt
        return _worker_function.get()(item)
    finally:
        _is_working.set(False)


def _pooled_map[T, R](pool: Executor, function: Callable[[T], R], items: Sequence[T], ahead: int) -> Iterator[R]:
    try:
        yield from pool.map(function, items, buffersize=ahead)
    finally:
        pool.shutdown(cancel_futures=True)
