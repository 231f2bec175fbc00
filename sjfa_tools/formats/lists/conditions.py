"""Lists that give each model, test or trial a condition, such as a gender or a channel."""

import re
import unicodedata
from pathlib import Path
from statistics import mode

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.lists.ids import as_ids
from sjfa_tools.formats.lists.paths import matching_ids
from sjfa_tools.formats.lists.speakers import read_genders, read_utt2spk
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.text.cells import Coded
from sjfa_tools.formats.text.table import Table, first_rows, read_table
from sjfa_tools.progress import log

SIDES = "model", "test", "both"
_MAX_CONDITIONS = 1000
_TWO_COLUMNS = "for 'id condition', keep those two columns alone, and quote a condition that has spaces"


def read_conditions(path: Path, key: Trials, side: str | None = None) -> dict[str, np.ndarray]:
    """The rows of the key in each condition, from 'id condition', 'model id condition' or a data folder's genders."""
    path = path / "spk2gender" if path.is_dir() else path
    conditions = _of_trials(path, key) if lists_whole_trials(path) else _of_sides(path, key, side)
    counts = np.bincount(conditions.codes, minlength=len(conditions.names))
    if (count := np.count_nonzero(counts)) > _MAX_CONDITIONS:
        raise FileError(path, f"gives {count:,} conditions, and {_MAX_CONDITIONS:,} is the limit; put them in groups")
    order = np.argsort(conditions.codes, kind="stable")
    groups = zip(conditions.names, np.split(order, np.cumsum(counts)[:-1]), strict=True)
    return {name: rows for name, rows in sorted(groups, key=lambda group: _natural(group[0])) if len(rows)}


def lists_whole_trials(path: Path) -> bool:
    """Whether a list has lines of 'model id condition'."""
    return not path.is_dir() and mode([len(row) for row in first_rows(path)[::-1]] or [2]) > 2


def _of_trials(path: Path, key: Trials) -> Coded:
    listed = Trials.of(read_table(path, "model id condition"))
    rows, column = key.rows_by_path_in(listed), _spelt_alike(listed.table, 2)
    if (rows < 0).all():
        raise FileError(path, f"is read as 'model id condition', and has no trial of {key.table.path}; {_TWO_COLUMNS}")
    if len(missing := np.flatnonzero(rows < 0)):
        cause = f"the trial '{key.names[missing[0]]}' has no line of 'model id condition' in {path}"
        raise key.table.error(missing[0], f"{cause} ({len(missing):,} of {len(key):,} have none); add it")
    return Coded(column.names, column.codes[rows])


def _of_sides(path: Path, key: Trials, side: str | None) -> Coded:
    """Unless a side is given, it is the one that the list names; failing that, the model."""
    listed = _listed(path)
    known = _inherited(path, listed)
    ids = {"model": key.models, "test": key.tests}
    if side or not any(known.keys() >= {*column.names} for column in ids.values()):
        used = [side] if side in ids else list(ids)
        ids |= {each: as_ids(key.table, ids[each], list(known)) for each in used}
    if not side:
        named = {each: np.mean([name in listed for name in column.names]) for each, column in ids.items()}
        side = max(ids, key=lambda each: (named[each], not known.keys().isdisjoint(ids[each].names)))
        log.info("%s: a trial has the condition of its %s", path, side)

    def conditions_of(each: str) -> Coded:
        if absent := {name for name in ids[each].names if name not in known}:
            row = int(ids[each].mapped(absent.__contains__).argmax())
            cause = f"the {each} '{ids[each][row]}' gets no condition from {path}"
            count = f"({len(absent):,} of {len(ids[each].names):,} get none)"
            raise key.table.error(row, f"{cause} {count}; add it, or choose another --by-side")
        return ids[each].renamed(known.__getitem__)

    if side != "both":
        return conditions_of(side)
    models, tests = map(conditions_of, ids)
    pairs, codes = np.unique(models.codes.astype(np.int64) * len(tests.names) + tests.codes, return_inverse=True)
    names = [f"{models.names[a]}/{tests.names[b]}" for a, b in zip(*divmod(pairs, len(tests.names)), strict=True)]
    return Coded(names, codes).renamed(str)  # merges pairs that are spelt alike


def _listed(path: Path) -> dict[str, str]:
    if path.name == "spk2gender" and (utt2spk := path.with_name("utt2spk")).exists():
        genders = read_genders(path.parent)  # with one spelling for each
        return {speaker: genders[name] for name, speaker in read_utt2spk(utt2spk).rows if name in genders}
    table = read_table(path, "id condition")
    table.require_unique(table.column(0), "id")
    return dict(zip(table.column(0), _spelt_alike(table, 1).texts(), strict=True))


def _spelt_alike(table: Table, index: int) -> Coded:
    """Names that differ only in case or Unicode form take the commonest spelling."""
    column, spellings = table.coded(index), dict[str, str]()
    folded = {name: unicodedata.normalize("NFKC", name).casefold() for name in column.names}
    for _, name in sorted(zip(-np.bincount(column.codes), column.names, strict=True)):
        spellings.setdefault(folded[name], name)
    return column.renamed(lambda name: spellings[folded[name]])


def _inherited(path: Path, listed: dict[str, str]) -> dict[str, str]:
    """By the lists beside this one, a recording has its speaker's condition, and a model those of its recordings."""
    known, enrolment = listed, dict[str, list[str]]()
    if (utt2spk := path.with_name("utt2spk")).exists():
        known = {name: listed[speaker] for name, speaker in read_utt2spk(utt2spk).rows if speaker in listed} | listed
    if (enrol := path.with_name("enrol")).exists():
        for model, *names in read_table(enrol, "model id...").rows:
            enrolment.setdefault(model, []).extend(names)
    recordings = {name: None for model, names in enrolment.items() if model not in known for name in names}
    if not known.keys() >= recordings.keys():
        with located(enrol):
            ids = matching_ids(recordings, list(known), {}, enrol)
        enrolment = {model: [ids.get(name, name) for name in names] for model, names in enrolment.items()}
    complete = {model: names for model, names in enrolment.items() if all(name in known for name in names)}
    return {model: "+".join(sorted({known[name] for name in names})) for model, names in complete.items()} | known


def _natural(name: str) -> list[str | float]:
    """A key that sorts '5s' before '10s'."""
    return [float(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]
