"""Files that open in a spreadsheet, where a name that begins like a formula needs an apostrophe to stay text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sjfa_tools.formats.text.cells import Grid

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"'*[=+\-@\s]")  # a name's own apostrophes get one more, so that reading can always take one


def is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in _SEPARATORS


def separator_for(path: Path) -> str:
    return _SEPARATORS.get(path.suffix.lower(), " ")


def guarded(name: str) -> str:
    return f"'{name}" if _FORMULA.match(name) else name


def unguarded(grid: Grid) -> Grid:
    """Without the apostrophes that `guarded` adds."""
    cells = grid.cells
    if b"'" not in cells.text:
        return grid
    marked = np.flatnonzero(np.frombuffer(cells.text, np.uint8).take(cells.starts, mode="clip") == ord("'"))
    starts = cells.starts.copy()
    starts[marked] += np.array([bool(_FORMULA.match(text, 1)) for text in cells.take(marked).texts()], bool)
    return replace(grid, cells=replace(cells, starts=starts))
