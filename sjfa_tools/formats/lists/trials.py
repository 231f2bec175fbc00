"""Trial lists and keys, in Kaldi's, VoxCeleb's, NIST's and ALIZE's layouts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from sjfa_tools.errors import FileError
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.ids import as_ids, is_ndx
from sjfa_tools.formats.lists.nist import read_index
from sjfa_tools.formats.text.cells import Coded
from sjfa_tools.formats.text.numbers import finite_column
from sjfa_tools.formats.text.table import Table, first_rows, read_table
from sjfa_tools.progress import log

LABELS = dict.fromkeys(["target", "tgt", "targ", "tar", "true", "t", "yes", "1"], True) | dict.fromkeys(
    ["nontarget", "non-target", "non_target", "non", "imp", "impostor", "imposter", "false", "f", "no", "0", "-1"],
    False,
)
_NO_LABEL = re.compile(r"[\W\d]*(e[-+]?\d+)?|x|unk|unknown|none|n/?a|nan", re.IGNORECASE)
_TEST_FIRST = "A .ndx list is read as ALIZE's 'test model...'; if its lines are 'model test', give it another ending"
_MODEL_FIRST = "This list is read as 'model test'; ALIZE's 'test model...' needs a name that ends in .ndx"


def labels_in(column: Coded) -> np.ndarray:
    """1 for a target, 0 for a non-target, and -1 for what is no label."""
    return column.mapped(lambda text: LABELS.get(text.lower(), -1))


@dataclass(frozen=True)
class Trials:
    """Pairs of a model and a test, in the order of their file, each with a label or a score in its third column."""

    table: Table
    models: Coded
    tests: Coded

    @classmethod
    def of(cls, table: Table) -> Trials:
        return cls(table, table.coded(0), table.coded(1))._without_repeats()

    def _without_repeats(self) -> Trials:
        pairs = np.sort(self._pairs(self.models.codes, self.tests.codes))
        if (pairs[1:] == pairs[:-1]).any():
            self.table.require_unique(self.names, "trial")
        return self

    def __len__(self) -> int:
        return len(self.models.codes)

    @cached_property
    def names(self) -> list[str]:
        """'model test' for each trial."""
        return list(map(" ".join, zip(self.models.texts(), self.tests.texts(), strict=True)))

    @cached_property
    def fingerprint(self) -> str:
        """Of the trials and their order, but not their labels or scores."""
        return digest([(side.names, xxhash.xxh3_64_hexdigest(side.codes.data)) for side in (self.models, self.tests)])

    def renamed(self, model: Callable[[str], str], test: Callable[[str], str]) -> Trials:
        return Trials(self.table, self.models.renamed(model), self.tests.renamed(test))

    def under_ids(self, rows: np.ndarray, model_ids: Sequence[str], test_ids: Sequence[str]) -> Trials:
        """The trials as named by ids, given the position (2, trials) of each one's model and test among those."""
        if {*model_ids}.issuperset(self.models.names) and {*test_ids}.issuperset(self.tests.names):
            return self
        return Trials(self.table, Coded([*model_ids], rows[0]), Coded([*test_ids], rows[1]))._without_repeats()

    def rows_by_path_in(self, other: Trials) -> np.ndarray:
        """As `rows_in`, where one list may have paths and the other ids, or paths without their endings."""
        if ((rows := self.rows_in(other)) >= 0).all():
            return rows
        models = as_ids(self.table, self.models, other.models.names)
        tests = as_ids(self.table, self.tests, other.tests.names)
        return Trials(self.table, models, tests)._without_repeats().rows_in(other)

    def rows_in(self, other: Trials) -> np.ndarray:
        """The row of each trial in another list, or -1."""
        models, tests = self.models.positions_in(other.models.names), self.tests.positions_in(other.tests.names)
        wanted = np.where((models < 0) | (tests < 0), -1, other._pairs(models, tests))
        held = other._pairs(other.models.codes, other.tests.codes)
        if np.array_equal(wanted, held):
            return np.arange(len(self))
        # Both are sorted, because a search in order is many times as fast.
        ours, theirs, rows = np.argsort(wanted), np.argsort(held), np.empty(len(self), np.intp)
        wanted, held = wanted[ours], held[theirs]
        places = held.searchsorted(wanted).clip(max=len(held) - 1)
        rows[ours] = np.where(held[places] == wanted, theirs[places], -1)
        return rows

    def _pairs(self, models: np.ndarray, tests: np.ndarray) -> np.ndarray:
        return models.astype(np.int64) * len(self.tests.names) + tests

    def labels(self) -> np.ndarray:
        """True for each target trial."""
        labels = labels_in(column := self.table.coded(2))
        if labels[row := int(labels.argmin())] < 0:
            found = f"'{column[row]}'" if column[row] else "nothing"
            raise self.table.error(row, f"a key needs 'target' or 'nontarget' after the ids, and this has {found}")
        return labels > 0

    def scores(self) -> np.ndarray:
        return finite_column(self.table, 2, "score")


def read_trials(path: Path) -> Trials:
    """A trial list or key, with the label last (Kaldi), first (VoxCeleb) or absent; or NIST's or ALIZE's index."""
    top = first_rows(path)
    if is_nist_index(top):
        table, index = read_index(path, any(len(row) > 3 or re.search("[:_][abAB]$", row[-1]) for row in top))
        return Trials.of(Table(path, table.lines, [[line.model, line.side.name] for line in index]))
    if is_ndx(path) and not (_holds_labels(top[1:] or top, 2) or _holds_labels(top, 0)):
        return _alize_trials(path)
    if top and min(map(len, top)) > 3 and not any(cell.lower() in LABELS for row in top for cell in row):
        raise FileError(path, f"has {len(top[0])} columns, where 'model id [label]' was expected. {_MODEL_FIRST}")
    table = read_table(path, "model id [label]")
    rows = table.grid.take(slice(100)).rows()
    if _holds_labels(rows, 0) and _all_labelled(table, 0) and not _all_labelled(table, 2):
        table = table.reordered([1, 2, 0])
    elif (third := [row[2] for row in rows if len(row) > 2]) and not any(
        text.lower() in LABELS or _NO_LABEL.fullmatch(text) for text in third
    ):
        log.warning("%s: its third column, such as '%s', holds no labels. %s", path, third[0], _MODEL_FIRST)
    return Trials.of(table)


def is_nist_index(top: list[list[str]]) -> bool:
    """Whether these first rows are 'model gender segment [channel]'."""
    return not _holds_labels(top, 0) and all(
        len(row) in (3, 4) and row[1] in ("m", "f", "M", "F") and row[2].lower() not in LABELS for row in top[:2]
    )


def _holds_labels(rows: list[list[str]], column: int) -> bool:
    return all(len(row) == 3 and row[column].lower() in LABELS for row in rows)


def _all_labelled(table: Table, column: int) -> bool:
    return bool((table.grid.widths == 3).all() and (labels_in(table.coded(column)) >= 0).all())


def _alize_trials(path: Path) -> Trials:
    table = read_table(path, "id model...")
    lines = [line for line, row in zip(table.lines, table.rows, strict=True) for _ in row[1:]]
    if len(lines) == len(table.rows):
        log.warning("%s: in two columns, the test is taken to be the first. %s", path, _TEST_FIRST)
    return Trials.of(Table(path, lines, [[model, row[0]] for row in table.rows for model in row[1:]], _TEST_FIRST))
