"""Progress of long work: a bar at a terminal, log lines elsewhere, and nothing unless logging is on."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("sjfa_tools")
_SECONDS_BETWEEN_LINES = 10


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


def track[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield the items, and show how many are done."""
    if not label or total < 2 or not log.isEnabledFor(logging.INFO):
        yield from items
    elif sys.stderr.isatty():
        import rich.console
        import rich.progress

        yield from rich.progress.track(items, label, total, console=rich.console.Console(stderr=True), transient=True)
    else:
        last_line = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                log.info("%s: %.0f%%", label, 100 * done / total)
                last_line = time.monotonic()
