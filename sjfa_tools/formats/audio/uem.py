"""UEM files, which say what parts of each recording are scored."""

from collections import defaultdict
from pathlib import Path

from sjfa_tools.errors import FileError
from sjfa_tools.formats.text.table import Table
from sjfa_tools.formats.text.words import read_words, times_in

_LAYOUT = "UEM's 'file channel start end', with times in seconds"


def read_uem(path: Path) -> dict[str, list[tuple[float, float]]]:
    """Comments after ';;' are passed over, and so are a title and a header."""
    table, spans = read_words(path), defaultdict[str, list[tuple[float, float]]](list)
    for row, words in enumerate(table.rows):
        if not words[0].startswith(";;") and (spans or any(map(str.isdigit, "".join(words[2:])[:1] + words[-1][:1]))):
            spans["_".join(words[:-3])].append(_span(table, row))
    if not spans:
        raise FileError(path, f"has no spans; expected lines of {_LAYOUT}")
    return dict(spans)


def _span(table: Table, row: int) -> tuple[float, float]:
    start, end = times_in(table, row, max(len(table.rows[row]) - 2, 2), _LAYOUT)
    if end < start:
        raise table.error(row, "the span ends before it starts")
    return start, end
