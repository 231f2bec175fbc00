"""Whose the recordings are: utt2spk, spk2gender, enrolments, and ALIZE's lists that stand in for them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sjfa_tools.errors import FileError
from sjfa_tools.formats.lists.ids import AudioFiles, Catalogue, as_ids, is_ndx, rows_of
from sjfa_tools.formats.text.table import Table, first_rows, read_table
from sjfa_tools.formats.text.words import read_words
from sjfa_tools.progress import log

_GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}
_LINE_A_SPEAKER = "A .ndx list is read as ALIZE's, with a speaker's recordings on each line and no speaker's name"


def read_utt2spk(path: Path, speaker_optional: bool = False) -> Table:
    """Rows of id and speaker. Where the speaker may be left out, such a recording is a speaker of its own."""
    if is_ndx(path):
        words = read_words(path)
        if not (numbered := [(line, name) for line, row in zip(words.lines, words.rows, strict=True) for name in row]):
            raise FileError(path, "is empty; expected a line of ids for each speaker")
        rows = [[name, f"line {line} of {path.name}"] for line, name in numbered]
        table = Table(path, [line for line, _ in numbered], rows, _LINE_A_SPEAKER)
    else:
        table = read_table(path, "id [speaker]" if speaker_optional else "id speaker")
    table.require_unique(table.column(0), "id")
    return table


def names_speakers(path: Path) -> bool:
    """Whether a list of 'id [speaker]' begins with speakers."""
    return is_ndx(path) or any(len(row) > 1 for row in first_rows(path))


def speakers_by_id(utt2spk: Table, known: Sequence[str], files: AudioFiles = dict) -> dict[str, str]:
    """The speaker of each listed recording, under its known id if it has one."""
    ids = as_ids(utt2spk, utt2spk.coded(0), known, files).texts()
    utt2spk.require_unique(ids, "id")
    return dict(zip(ids, utt2spk.column(1), strict=True))


def speakers_by_position(utt2spk: Table, known: Catalogue) -> dict[int, str]:
    """The speaker at each listed position of `known`, in that order, so that the list's own order changes nothing."""
    positions = rows_of(utt2spk, utt2spk.coded(0), known).tolist()
    utt2spk.require_unique([known.ids[position] for position in positions], "id")
    return dict(sorted(zip(positions, utt2spk.column(-1), strict=True)))


def speaker_rows(utt2spk: Path, known: Catalogue) -> list[list[int]]:
    """Each speaker's positions in `known`, for training."""
    listed = speakers_by_position(read_utt2spk(utt2spk), known)
    if unused := len(known.ids) - len(listed):
        log.warning("%s: %d recordings of %s are not in this list, and are not used", utt2spk, unused, known.path)
    speakers: dict[str, list[int]] = {}
    for row, speaker in listed.items():
        speakers.setdefault(speaker, []).append(row)
    return list(speakers.values())


def read_selection(path: Path, known: Catalogue, per_speaker: int) -> tuple[list[int], dict[int, str]]:
    """From lines of 'id [speaker]': the positions in `known` of each speaker's first few, and the speakers of all."""
    speakers = speakers_by_position(read_utt2spk(path, speaker_optional=True), known)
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


def read_enrolment(path: Path, known: Catalogue) -> dict[str, list[int]]:
    """The positions in `known` of each model's recordings. A model may have several lines."""
    table = read_table(path, "model id...")
    rows = [row for row, fields in enumerate(table.rows) for _ in fields[1:]]
    names = [name for fields in table.rows for name in fields[1:]]
    pairs = Table(path, [table.lines[row] for row in rows], [])
    enrolled = list(zip(rows, rows_of(pairs, names, known).tolist(), strict=True))
    pairs.require_unique([f"{table.rows[row][0]} {known.ids[position]}" for row, position in enrolled], "pair")
    models: dict[str, list[int]] = {}
    for row, position in enrolled:
        models.setdefault(table.rows[row][0], []).append(position)
    return models
