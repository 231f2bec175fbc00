"""Text files of other programs, whose columns only white space separates."""

import math
from pathlib import Path

from sjfa_tools.formats.table import Table, read_text


def read_words(path: Path, most_splits: int = -1) -> Table:
    """The words of each line. Empty lines and comments are passed over."""
    lines = read_text(path).replace("\ufeff", "").split("\n")
    rows = {number: words for number, line in enumerate(lines, 1) if (words := line.strip().split(None, most_splits))}
    numbers = [number for number, words in rows.items() if not words[0].startswith("#")]
    return Table(path, numbers, [rows[number] for number in numbers])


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
