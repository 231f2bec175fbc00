"""Columns of numbers, as programs and spreadsheets write them."""

import math

import numpy as np

from sjfa_tools.errors import some
from sjfa_tools.formats.text.cells import Cells
from sjfa_tools.formats.text.table import Table


def finite_column(table: Table, index: int, what: str) -> np.ndarray:
    texts = table.grid.column(index)
    values = numbers(texts)
    if faulty := np.flatnonzero(~np.isfinite(values)).tolist():
        others = f", nor is that on line {some([str(table.lines[row]) for row in faulty[1:]])}" if faulty[1:] else ""
        cause = f"the {what} '{texts[faulty[0]]}' is not a finite number{others}"
        raise table.error(faulty[0], f"{cause}; correct or remove each such line")
    return values


def numbers(cells: Cells) -> np.ndarray:
    """NaN for a cell that is no number."""
    try:
        return cells.floats()
    except ValueError:
        return np.array(list(map(_number, cells.texts())))


def _number(text: str) -> float:
    """Scores have no thousands separators, so a comma is a decimal mark."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
