"""Score files. They are plain text, so their record is kept in a hidden file beside them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.text.spreadsheets import separator_for
from sjfa_tools.formats.text.table import cell_writer
from sjfa_tools.formats.writing import replacing, write_text
from sjfa_tools.jobs import Job
from sjfa_tools.store.parts import Parts
from sjfa_tools.store.record import Record


def score_lines(path: Path, trials: Trials, scores: np.ndarray) -> str:
    """The text of a score file of this name."""
    cell, gap = cell_writer(path), separator_for(path)
    rows = zip(trials.models.renamed(cell).texts(), trials.tests.renamed(cell).texts(), scores.tolist(), strict=True)
    return "".join([f"{model}{gap}{test}{gap}{score:.7g}\n" for model, test, score in rows])


def write_scores(path: Path, record: Record, trials: Trials, scores: np.ndarray) -> None:
    """The record is written first, so that new scores are never without it."""
    with replacing(path) as temporary:
        temporary.write_text(score_lines(path, trials, scores), encoding="utf-8")
        write_text(_record_path(path), replace(record, checksum=file_digest(temporary)).text())
    Parts(path).remove()


def scores_are_current(path: Path, record: Record) -> bool:
    return (earlier := score_record(path)) is not None and earlier.stamp == record.stamp


def gathered_scores(path: Path, record: Record, job: Job, compute: Callable[[], np.ndarray]) -> np.ndarray | None:
    """Leave a job's scores, of which those of other jobs are NaN. If that completes them, return them all."""
    parts = Parts(path, record.stamp)
    if not parts.has(job):
        path.unlink(missing_ok=True)  # an earlier result must not be taken for this one
        values = compute()
        own = np.flatnonzero(~np.isnan(values))
        parts.write(job, {"trials": own, "scores": values[own], "count": np.array([len(values)])})
    finished, missing = parts.jobs()
    try:
        shares = [] if missing else [parts.read(each) for each in finished]
    except SjfaError, OSError:
        if not scores_are_current(path, record):  # or else another job has gathered them meanwhile
            raise
        return None
    if not shares:
        return None
    values = np.full(shares[0]["count"][0], np.nan)
    for share in shares:
        values[share["trials"]] = share["scores"]
    return values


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
