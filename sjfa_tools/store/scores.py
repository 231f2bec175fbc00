"""Score files. They are plain text, so their record is kept in a hidden file beside them."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.text.spreadsheets import separator_for
from sjfa_tools.formats.text.table import written_cells
from sjfa_tools.formats.writing import prepare_output, replacing, write_text
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import blocks
from sjfa_tools.progress import up_to_date
from sjfa_tools.store.parts import Parts
from sjfa_tools.store.record import Record

_LINES_AT_ONCE = 2048
_STANDARD_OUTPUT = Path("-")


def score_lines(path: Path, trials: Trials, scores: np.ndarray) -> Iterator[str]:
    """The text of a score file of this name, in pieces."""
    line = separator_for(path).join(["%s", "%s", "%.7g\n"])
    models, tests = (np.array(written_cells(path, side.names), object) for side in (trials.models, trials.tests))
    for cut in blocks(len(scores), _LINES_AT_ONCE):
        cells: list[object] = [None] * (3 * (count := cut.stop - cut.start))
        cells[0::3], cells[1::3] = models[trials.models.codes[cut]].tolist(), tests[trials.tests.codes[cut]].tolist()
        cells[2::3] = scores[cut].tolist()
        yield line * count % tuple(cells)


def write_scores(path: Path, record: Record, trials: Trials, scores: np.ndarray) -> None:
    """The record is written first, so that new scores are never without it. The path '-' is standard output."""
    if path == _STANDARD_OUTPUT:
        sys.stdout.writelines(score_lines(path, trials, scores))
        return
    with replacing(path) as temporary:
        with temporary.open("w", encoding="utf-8") as file:
            file.writelines(score_lines(path, trials, scores))
        write_text(_record_path(path), replace(record, checksum=file_digest(temporary)).text())
    Parts(path).remove()


def scores_are_current(path: Path, record: Record) -> bool:
    if current := _is_written(path, record):
        Parts(path, record.stamp).remove()  # of a run that was killed as it ended
        up_to_date(path)
    return current


def prepare_scores(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to replace an input, or anything but scores. The path '-' is standard output."""
    if path != _STANDARD_OUTPUT:
        with suppress(FileNotFoundError):  # another job has removed an earlier result
            prepare_output(path, "a score file", is_score_file, inputs)


def gathered[T](
    path: Path, record: Record, job: Job | None, compute: Callable[[], Arrays], join: Callable[[Iterable[Arrays]], T]
) -> T | None:
    """Leave a job's part of the work for these scores. If that completes the parts, or there are no jobs, join them."""
    if not job:
        return join([compute()])
    parts = Parts(path, record.stamp)
    if not parts.has(job):
        path.unlink(missing_ok=True)  # an earlier result must not be taken for this one
        parts.write(job, compute())
    finished, missing = parts.jobs()
    try:
        return join(map(parts.read, finished)) if finished and not missing else None
    except SjfaError, OSError:
        if not _is_written(path, record):  # or else another job has gathered them meanwhile
            raise
        return None


def _is_written(path: Path, record: Record) -> bool:
    return (earlier := score_record(path)) is not None and earlier.stamp == record.stamp


def score_record(path: Path) -> Record | None:
    """The record of a score file that is still as it was written."""
    try:
        record = Record.parse(_record_path(path).read_bytes(), path, "scores")
        return record if record.checksum == file_digest(path) else None
    except SjfaError, OSError:
        return None


def is_calibrated(path: Path) -> bool | None:
    """Whether a score file holds calibrated log-likelihood ratios, or None if it has no record to tell."""
    record = score_record(path)
    return bool(record.settings.get("calibrated")) if record else None


def is_score_file(path: Path) -> bool:
    """Whether a file holds scores. A key whose labels are numbers does not."""
    try:
        return bool(score_record(path)) or not np.isin(read_scores(path).scores(), [-1, 0, 1]).all()
    except SjfaError:
        return False


def _record_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.json")
