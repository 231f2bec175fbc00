"""The lists of a data folder, and score files."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sjfa_tools.errors import suggestion
from sjfa_tools.formats.table import Table, read_table

_LABELS = dict.fromkeys(["target", "tgt", "targ", "tar", "true", "t", "yes", "1"], True) | dict.fromkeys(
    ["nontarget", "non-target", "non_target", "non", "imp", "impostor", "imposter", "false", "f", "no", "0", "-1"],
    False,
)
_GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}


def rows_of(table: Table, names: Sequence[str], known: Sequence[str], where: Path) -> np.ndarray:
    """The position in `known` of the name on each row of a table."""
    positions = {name: position for position, name in enumerate(known)}
    try:
        return np.array([positions[name] for name in names], np.intp)
    except KeyError as error:
        name, others = error.args[0], len(set(names) - positions.keys()) - 1
        cause = f"'{name}' is not in {where}{suggestion(name, known[:20000])}"
        cause += f", nor are {others:,} other names of this list" if others else ""
        raise table.error(names.index(name), f"{cause}; correct the list or add what it names") from None


def read_utt2spk(path: Path, speaker_optional: bool = False) -> Table:
    """Rows of id and speaker. Where the speaker may be left out, such a recording is a speaker of its own."""
    table = read_table(path, "id [speaker]" if speaker_optional else "id speaker")
    table.require_unique(table.column(0), "id")
    return table


def speakers_by_position(utt2spk: Table, known: Sequence[str], where: Path) -> dict[int, str]:
    """The speaker at each listed position of `known`, in that order, so that the list's own order changes nothing."""
    positions = rows_of(utt2spk, utt2spk.column(0), known, where).tolist()
    return dict(sorted(zip(positions, utt2spk.column(-1), strict=True)))


def read_selection(path: Path, known: Sequence[str], where: Path, per_speaker: int) -> tuple[list[int], dict[int, str]]:
    """From lines of 'id [speaker]': the positions in `known` of each speaker's first few, and the speakers of all."""
    speakers = speakers_by_position(read_utt2spk(path, speaker_optional=True), known, where)
    chosen, taken = [], Counter[str]()
    for position, speaker in speakers.items():
        taken[speaker] += 1
        if not per_speaker or taken[speaker] <= per_speaker:
            chosen.append(position)
    return chosen, speakers


def read_genders(folder: Path) -> dict[str, str]:
    """'m' or 'f' for each recording of a data folder whose speaker has a gender."""
    table = read_table(folder / "spk2gender", "speaker gender")
    table.require_unique(table.column(0), "speaker")
    for row, (_, gender) in enumerate(table.rows):
        if gender.lower() not in _GENDERS:
            raise table.error(row, f"the gender must be m or f, not '{gender}'")
    genders = {speaker: _GENDERS[gender.lower()] for speaker, gender in table.rows}
    return {name: genders[speaker] for name, speaker in read_utt2spk(folder / "utt2spk").rows if speaker in genders}


def read_enrolment(path: Path, known: Sequence[str], where: Path) -> dict[str, list[int]]:
    """The positions in `known` of each model's recordings. A model may have several lines."""
    table = read_table(path, "model id...")
    rows = [row for row, fields in enumerate(table.rows) for _ in fields[1:]]
    names = [name for fields in table.rows for name in fields[1:]]
    pairs = Table(path, [table.lines[row] for row in rows], [])
    pairs.require_unique([f"{table.rows[row][0]} {name}" for row, name in zip(rows, names, strict=True)], "pair")
    models: dict[str, list[int]] = {}
    for row, position in zip(rows, rows_of(pairs, names, known, where).tolist(), strict=True):
        models.setdefault(table.rows[row][0], []).append(position)
    return models


@dataclass(frozen=True)
class Trials:
    """Pairs of a model and a test, in the order of their file, each with a label or a score in its third column."""

    table: Table
    names: list[str]  # 'model test'

    @classmethod
    def of(cls, table: Table) -> "Trials":
        names = [f"{row[0]} {row[1]}" for row in table.rows]
        table.require_unique(names, "trial")
        return cls(table, names)

    def labels(self) -> np.ndarray:
        """True for each target trial."""
        labels = [_LABELS.get(row[2].lower()) if len(row) > 2 else None for row in self.table.rows]
        if None in labels:
            row = labels.index(None)
            found = f"'{self.table.rows[row][2]}'" if len(self.table.rows[row]) > 2 else "nothing"
            raise self.table.error(row, f"a key needs 'target' or 'nontarget' after the ids, and this has {found}")
        return np.array(labels)

    def scores(self) -> np.ndarray:
        scores = np.array([_number(row[2]) for row in self.table.rows])
        if not np.isfinite(scores).all():
            row = int(np.argmin(np.isfinite(scores)))
            raise self.table.error(row, f"the score '{self.table.rows[row][2]}' is not a finite number")
        return scores


def read_trials(path: Path) -> Trials:
    """A trial list or key, with the label last (Kaldi), first (VoxCeleb) or absent."""
    table = read_table(path, "model id [label]")

    def holds_labels(column: int) -> bool:
        return all(len(row) == 3 and row[column].lower() in _LABELS for row in table.rows)

    if holds_labels(0) and not holds_labels(2):
        table = Table(path, table.lines, [[model, test, label] for label, model, test in table.rows])
    return Trials.of(table)


def read_scores(path: Path) -> Trials:
    return Trials.of(read_table(path, "model id score"))


def _number(text: str) -> float:
    """Scores have no thousands separators, so a comma is a decimal mark."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
