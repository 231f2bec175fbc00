"""Progress of long work: a bar at a terminal, log lines elsewhere, and nothing unless logging is on."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

log = logging.getLogger("sjfa_tools")
_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_DRAWINGS = 0.1
_is_tracked = ContextVar("is_tracked", default=True)


def up_to_date(output: object) -> None:
    log.info("%s: up to date", output)


def done(output: object, what: str, job: object = None) -> None:
    log.info("%s: %s%s", output, f"job {job} has done its share of " if job else "", what)


@contextmanager
def silenced() -> Iterator[None]:
    """Log only warnings inside the `with` block."""
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


def untracked() -> AbstractContextManager[object]:
    """Show no progress of this thread inside the `with` block, whose work is one step of something larger."""
    return _is_tracked.set(False)


def track[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield the items, and show how many are done."""
    if not label or total < 2 or not _is_tracked.get() or not log.isEnabledFor(logging.INFO):
        yield from items
    elif sys.stderr.isatty():
        yield from _with_bar(items, label, total)
    else:
        last_line = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                log.info("%s: %.0f%%", label, 100 * done / total)
                last_line = time.monotonic()


def _with_bar[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """The bar is drawn between the items. A thread that drew it could hold a lock while workers are forked."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task, next_drawing = bar.add_task(label, total=total), 0.0
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() > next_drawing:
                bar.update(task, completed=done, refresh=True)
                next_drawing = time.monotonic() + _SECONDS_BETWEEN_DRAWINGS
