"""What went into each model, as a table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sjfa_tools.formats.reading import head
from sjfa_tools.formats.text.spreadsheets import separator_for
from sjfa_tools.formats.text.table import cell_writer

# A test that a model has met: its id, its weight, the kind of adaptation, and its initial TZ score or None.
type HistoryEntry = list[Any]
_HEADER = "model id weight source initial-score\n"


def history_lines(
    models: Sequence[str],
    recordings: Sequence[Sequence[str]],
    histories: Sequence[Sequence[HistoryEntry]],
    path: Path = Path(),
) -> Iterator[str]:
    """Model by model: the enrolment, and then the tests in their order of arrival, for a file of this name."""
    cell, gap = cell_writer(path), separator_for(path)
    yield _HEADER.replace(" ", gap)
    for row, model in enumerate(models):
        enrolment = [[name, 1, "enrolment", None] for name in recordings[row]]
        for name, weight, source, score in [*enrolment, *(histories[row] if histories else [])]:
            cells = cell(model), cell(name), f"{weight:.7g}", source, "-" if score is None else f"{score:.7g}"
            yield gap.join(cells) + "\n"


def is_history(path: Path) -> bool:
    return re.sub(rb"[,\t]", b" ", head(path)).startswith(_HEADER.encode())
