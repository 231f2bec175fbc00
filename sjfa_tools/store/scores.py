"""Score files, with their records."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.text.spreadsheets import separator_for
from sjfa_tools.formats.text.table import written_cells
from sjfa_tools.parallel import blocks
from sjfa_tools.store.record import Record
from sjfa_tools.store.texts import prepare_text, text_record, write_recorded

_LINES_AT_ONCE = 2048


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
    write_recorded(path, record, score_lines(path, trials, scores))


def prepare_scores(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to replace an input, or anything but scores."""
    prepare_text(path, "a score file", is_score_file, inputs)


def score_record(path: Path) -> Record | None:
    return text_record(path, "scores")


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
