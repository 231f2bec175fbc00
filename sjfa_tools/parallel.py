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
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from sjfa_tools.errors import SjfaError
from sjfa_tools.progress import track

T = TypeVar("T")
R = TypeVar("R")
_REUSED_BYTES = 31 << 20
_LARGEST_IN_MEMORY = 1 << 28

# Threads start with the default, so work inside a worker never spreads further.
_cores: ContextVar[int] = ContextVar("cores", default=1)
_worker_function: ContextVar[Callable[[Any], Any]] = ContextVar("worker_function")


def available_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def use_cores(count: int | None = None) -> Iterator[None]:
    """Spread the work inside the `with` block over `count` cores; by default, all that are available."""
    token = _cores.set(min(count or available_cores(), available_cores()))
    # After freeing a block this large, glibc reuses smaller ones instead of paging in fresh memory for each.
    np.empty(_REUSED_BYTES, np.uint8)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _cores.reset(token)


def blocks(count: int, size: int) -> list[slice]:
    """Cut range(count) into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def rows_at(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """array[rows], without a copy if the rows are consecutive."""
    return array[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else array[rows]


def scratch(*shape: int) -> np.ndarray:
    """An unfilled float32 array that is as large as the corpus makes it. A large one lives in a temporary file."""
    size = 4 * math.prod(shape)
    if size <= _LARGEST_IN_MEMORY:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)  # a full disk is an error here, and a crash later
        return np.asarray(np.memmap(file, np.float32, "w+", shape=shape))


def ordered_map(function: Callable[[T], R], items: Sequence[T], label: str = "", ahead: int = 1) -> Iterator[R]:
    """Yield function(item) for each item, in order. Each core works at most `ahead` items beyond the reader."""
    cores = min(_cores.get(), len(items))
    results = (
        _pooled_map(ThreadPoolExecutor(cores), function, items, cores * ahead) if cores > 1 else map(function, items)
    )
    return track(results, label, len(items))


def process_map(function: Callable[[T], R], items: Sequence[T], label: str = "") -> Iterator[R]:
    """As `ordered_map`, for work in so many short steps that threads would queue for the interpreter.

    On Linux it runs in forked processes, so only what the function returns, and the files it writes, come back.
    """
    cores = min(_cores.get(), len(items) - 1)
    if cores < 2 or sys.platform != "linux":
        return ordered_map(function, items, label, ahead=8)

    def results() -> Iterator[R]:
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        yield function(items[0])  # loads the compiled code once, for all workers to inherit
        pool = ProcessPoolExecutor(cores, get_context("fork"), _start_worker, (function,))
        try:
            yield from _pooled_map(pool, _call_in_worker, items[1:], 4 * cores)
        except BrokenProcessPool:
            raise SjfaError("a worker process died, perhaps for lack of memory; run again, with a lower -j") from None

    return track(results(), label, len(items))


def for_each(function: Callable[[T], None], items: Sequence[T], label: str = "") -> None:
    """Call a function that stores its own result on every item."""
    deque(ordered_map(function, items, label, ahead=8), maxlen=0)


def _start_worker(function: Callable[[Any], Any]) -> None:
    """The parent deals with Ctrl-C, and a worker never outlives it."""
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    _worker_function.set(function)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _call_in_worker(item: Any) -> Any:
    return _worker_function.get()(item)


def _pooled_map(pool: Executor, function: Callable[[T], R], items: Sequence[T], ahead: int) -> Iterator[R]:
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
