"""What all lists of ids share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError, suggestion
from sjfa_tools.formats.lists.paths import AmbiguousName, matching_ids
from sjfa_tools.formats.text.cells import Coded
from sjfa_tools.formats.text.table import Table

type AudioFiles = Callable[[], Mapping[str, str]]  # by id; called only if a list has names that are no ids
_WITHOUT = (
    "repair the recording, or make lists without it: sjfa prepare subset DATA OUT --extracted FEATS --allow-missing"
)


class Catalogue(NamedTuple):
    """The ids in a file or folder, which lists may name."""

    path: Path
    ids: Sequence[str]
    files: AudioFiles = dict
    failures: Path | None = None  # the list of recordings that extraction left out


def is_ndx(path: Path) -> bool:
    """ALIZE's lists look like ours with another meaning, so only their ending tells them."""
    return path.suffix.lower() == ".ndx"


def as_ids(table: Table, names: Coded, known: Sequence[str], files: AudioFiles = dict) -> Coded:
    """The name on each row of a table, with each path replaced by the known id that it stands for, if any."""
    if set(known).issuperset(names.names):
        return names
    try:
        ids = matching_ids(names.names, known, files(), table.path)
    except AmbiguousName as error:
        raise table.error(int(np.argmax(names.codes == names.names.index(error.name))), str(error)) from None
    return names.renamed(lambda name: ids.get(name, name))


def rows_of(table: Table, names: Coded | Sequence[str], catalogue: Catalogue) -> np.ndarray:
    """The position in the catalogue of the id or path on each row of a table."""
    where, known, files, failures = catalogue
    coded = names if isinstance(names, Coded) else Coded.of(names)
    if ((positions := coded.positions_in(known)) < 0).any():
        positions = as_ids(table, coded, known, files).positions_in(known)
    if len(absent := np.flatnonzero(positions < 0)):
        name, others = coded[absent[0]], len(np.unique(coded.codes[absent])) - 1
        failure = _failure(name, failures)
        hint = f" (its extraction failed: {failure})" if failure else _hint(name, known, files(), table.path)
        cause = f"'{name}' is not in {where}{hint}"
        cause += f", nor are {others:,} other names of this list" if others else ""
        raise table.error(absent[0], f"{cause}; {_WITHOUT if failure else 'correct the list or add what it names'}")
    return positions


def _hint(name: str, known: Sequence[str], files: Mapping[str, str], listed_in: Path) -> str:
    with suppress(AmbiguousName):
        if (namesake := matching_ids([name], known, {}, listed_in).get(name, "")) in files:
            return f" ('{namesake}' there is from {files[namesake] or 'other recordings'})"
    return suggestion(name, known[:20000])


def _failure(name: str, failures: Path | None) -> str:
    """Why extraction left a recording out, if it did."""
    with suppress(OSError, SjfaError):
        if failures and failures.is_file():
            lines = failures.read_text(encoding="utf-8", errors="replace").splitlines()
            failed = matching_ids([name], [line.partition(" ")[0] for line in lines], {}, failures).get(name, name)
            return next((line[len(failed) + 1 :] for line in lines if line.startswith(f"{failed} ")), "")
    return ""
