"""Text files of other programs, whose columns only white space separates."""

import math
from pathlib import Path

from sjfa_tools.formats.text.table import Table, content_lines


def read_words(path: Path, most_splits: int = -1) -> Table:
    """The words of each line. Empty lines and comments are passed over."""
    numbers, lines = content_lines(path)
    return Table(path, numbers, [line.split(None, most_splits) for line in lines])


def times_in(table: Table, row: int, column: int, layout: str) -> tuple[float, float]:
    """A start at this column, and the end after it. The start is not negative."""
    words = table.rows[row]
    try:
        start, end = map(float, words[column : column + 2])
    except ValueError:
        start = end = math.nan
    if not (0 <= start < 1e15 and abs(end) < 1e15):
        raise table.error(row, f"expected {layout}, found {' '.join(words)[:80]!r}")
    return start, end
