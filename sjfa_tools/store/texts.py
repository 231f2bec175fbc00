"""Outputs that are plain text, whose record is kept in a hidden file beside them. The path '-' is standard output."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.writing import prepare_output, replacing, write_text
from sjfa_tools.jobs import Job
from sjfa_tools.progress import up_to_date
from sjfa_tools.store.parts import Parts
from sjfa_tools.store.record import Record

STANDARD_OUTPUT = Path("-")


def prepare_text(path: Path, kind: str, replaceable: Callable[[Path], bool], inputs: Iterable[Path]) -> None:
    if path != STANDARD_OUTPUT:
        with suppress(FileNotFoundError):  # another job has removed an earlier result
            prepare_output(path, kind, replaceable, inputs)


def write_recorded(path: Path, record: Record, lines: Iterable[str]) -> None:
    """The record is written first, so that a new text is never without it."""
    if path == STANDARD_OUTPUT:
        sys.stdout.writelines(lines)
        return
    with replacing(path) as temporary:
        with temporary.open("w", encoding="utf-8") as file:
            file.writelines(lines)
        write_text(_record_path(path), replace(record, checksum=file_digest(temporary)).text())
    Parts(path).remove()


def text_is_current(path: Path, record: Record) -> bool:
    if current := _is_written(path, record):
        Parts(path, record.stamp).remove()  # of a run that was killed as it ended
        up_to_date(path)
    return current


def gathered[T](
    path: Path, record: Record, job: Job | None, compute: Callable[[], Arrays], join: Callable[[Iterable[Arrays]], T]
) -> T | None:
    """Leave a job's part of the work for this file. If that completes the parts, or there are no jobs, join them."""
    if not job:
        return join([compute()])
    parts = Parts(path, record.stamp)
    if not parts.has(job):
        if not _is_written(path, record):
            path.unlink(missing_ok=True)  # another result must not be taken for this one
        parts.write(job, compute())
    finished, missing = parts.jobs()
    try:
        return join(map(parts.read, finished)) if finished and not missing else None
    except SjfaError, OSError:
        if not _is_written(path, record):  # or else another job has gathered them meanwhile
            raise
        return None


def text_record(path: Path, kind: str) -> Record | None:
    """The record of a file that is still as it was written."""
    try:
        record = Record.parse(_record_path(path).read_bytes(), path, kind)
        return record if record.checksum == file_digest(path) else None
    except SjfaError, OSError:
        return None


def _is_written(path: Path, record: Record) -> bool:
    return (earlier := text_record(path, record.kind)) is not None and earlier.stamp == record.stamp


def _record_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.json")
