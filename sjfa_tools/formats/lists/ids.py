"""What all lists of ids share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sjfa_tools.errors import suggestion
from sjfa_tools.formats.text.cells import Coded
from sjfa_tools.formats.text.table import Table


def is_ndx(path: Path) -> bool:
    """ALIZE's lists look like ours with another meaning, so only their ending tells them."""
    return path.suffix.lower() == ".ndx"


def rows_of(table: Table, names: Coded | Sequence[str], known: Sequence[str], where: Path) -> np.ndarray:
    """The position in `known` of the name on each row of a table."""
    coded = names if isinstance(names, Coded) else Coded.of(names)
    if len(absent := np.flatnonzero((positions := coded.positions_in(known)) < 0)):
        name, others = coded[absent[0]], len(np.unique(coded.codes[absent])) - 1
        cause = f"'{name}' is not in {where}{suggestion(name, known[:20000])}"
        cause += f", nor are {others:,} other names of this list" if others else ""
        raise table.error(absent[0], f"{cause}; correct the list or add what it names")
    return positions
