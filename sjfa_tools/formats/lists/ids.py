"""What all lists of ids share."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sjfa_tools.errors import SjfaError, suggestion
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.formats.stored.shards import Shards, is_shard_folder
from sjfa_tools.formats.text.cells import Coded
from sjfa_tools.formats.text.table import Table

_WITHOUT = "mend it, or make lists without it: sjfa prepare subset DATA OUT --extracted FEATS --allow-missing"


def is_ndx(path: Path) -> bool:
    """ALIZE's lists look like ours with another meaning, so only their ending tells them."""
    return path.suffix.lower() == ".ndx"


def rows_of(table: Table, names: Coded | Sequence[str], known: Sequence[str], where: Path) -> np.ndarray:
    """The position in `known` of the name on each row of a table."""
    coded = names if isinstance(names, Coded) else Coded.of(names)
    if len(absent := np.flatnonzero((positions := coded.positions_in(known)) < 0)):
        name, others = coded[absent[0]], len(np.unique(coded.codes[absent])) - 1
        failure = _failure(name, where)
        hint = f" (its extraction failed: {failure})" if failure else suggestion(name, known[:20000])
        cause = f"'{name}' is not in {where}{hint}"
        cause += f", nor are {others:,} other names of this list" if others else ""
        raise table.error(absent[0], f"{cause}; {_WITHOUT if failure else 'correct the list or add what it names'}")
    return positions


def _failure(name: str, where: Path) -> str:
    """Why a recording was skipped, if `where` is a folder of features, or of their statistics."""
    with suppress(OSError, SjfaError):
        file = Shards(where).record.details.get("failures", FAILURES_NAME) if is_shard_folder(where) else FAILURES_NAME
        if (path := where / str(file)).name == FAILURES_NAME and path.is_file():
            lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
            return next((line[len(name) + 1 :] for line in lines if line.startswith(f"{name} ")), "")
    return ""
