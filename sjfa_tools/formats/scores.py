"""Score files. They are plain text, so their record is kept in a hidden file beside them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.lists import Trials
from sjfa_tools.formats.record import Record, file_digest
from sjfa_tools.formats.results import read_scores
from sjfa_tools.formats.writing import write_text


def quoted(name: str) -> str:
    return f'"{name}"' if " " in name else name


def score_lines(trials: Trials, scores: np.ndarray) -> str:
    rows = zip(trials.table.rows, scores.tolist(), strict=True)
    return "".join([f"{quoted(row[0])} {quoted(row[1])} {score:.7g}\n" for row, score in rows])


def write_scores(path: Path, record: Record, trials: Trials, scores: np.ndarray) -> None:
    write_text(path, score_lines(trials, scores))
    write_text(_record_path(path), replace(record, checksum=file_digest(path)).text())


def score_record(path: Path) -> Record | None:
    """The record of a score file that is still as it was written."""
    try:
        record = Record.parse(_record_path(path).read_bytes(), path, "scores")
        return record if record.checksum == file_digest(path) else None
    except (SjfaError, OSError):
        return None


def is_score_file(path: Path) -> bool:
    """Whether a file holds scores. A key whose labels are numbers does not."""
    try:
        return bool(score_record(path)) or not np.isin(read_scores(path).scores(), [-1, 0, 1]).all()
    except SjfaError:
        return False


def _record_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.json")
