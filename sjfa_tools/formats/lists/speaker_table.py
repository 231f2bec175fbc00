"""A table of recordings and their speakers, whose header says which columns it has."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.text.table import Table, read_text
from sjfa_tools.progress import log

# The columns of a row, each with its headings, the best first.
_COLUMNS = {
    "path": ["path", "filepath", "audiopath", "wavpath", "file", "filename", "audiofile", "wavfile", "wav", "audio"],
    "speaker": ["speaker", "spk", "spkr", "speakername", "subject"],
    "session": ["session"],
    "gender": ["gender", "sex"],
    "channel": ["channel", "side"],
    "set": ["set", "split"],
}
_MAX_TITLE_ROWS = 20


def read_speaker_table(path: Path) -> Table:
    """Rows of path, speaker, session, gender, channel and set. The last four are empty where they are not given."""
    text = read_text(path).replace("\ufeff", "")
    for separator in "\t;,| ":
        rows = _rows(path, text, separator)
        for _, header in islice(rows, _MAX_TITLE_ROWS + 1):
            if {"path", "speaker"} <= (places := _places(header)).keys():
                return _below(path, header, places, rows, separator)
    raise FileError(path, "has no header with the columns 'path' and 'speaker'; add one, or give a folder of speakers")


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The first line and the cells of each row that is not empty."""
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path}, line {line}", f"cannot be read as a table: {error}; is a quote not closed?") from None


def _heading(cell: str) -> str:
    return re.sub(r"[\s_#-]", "", cell.lower()).removesuffix("id")


def _places(header: list[str]) -> dict[str, int]:
    headings = list(map(_heading, header))
    found = {column: [headings.index(name) for name in names if name in headings] for column, names in _COLUMNS.items()}
    return {column: places[0] for column, places in found.items() if places}


def _below(
    path: Path, header: list[str], places: dict[str, int], rows: Iterator[tuple[int, list[str]]], separator: str
) -> Table:
    headings = list(map(_heading, header))
    if twice := [header[place] for place in places.values() if headings.count(headings[place]) > 1]:
        raise FileError(path, f"has two columns '{twice[0]}'; remove or rename one")
    table, comments = Table(path, [], []), []
    for line, cells in rows:
        if cells[0].startswith("#") and cells != header:
            comments += [str(line)] if any(cells[1:]) else []
        elif cells != header:  # tables that were joined repeat it
            table.lines.append(line)
            if any(cells[len(header) :]):
                raise table.error(-1, "has more cells than the header; quote a cell that holds the separator")
            if any(cell.partition("\n")[2].count(separator) >= len(header) - 1 for cell in cells):
                raise table.error(-1, "a quote opens here and takes in the rows below; close it")
            cells += [""] * len(header)
            table.rows.append([cells[places[column]] if column in places else "" for column in _COLUMNS])
            if not all(table.rows[-1][:2]):
                raise table.error(-1, "needs both a path and a speaker; fill them in, or begin the line with #")
    if not table.rows:
        raise FileError(path, "has no rows below its header")
    if comments:
        log.warning("%s: rows that begin with # are comments, and are not used: line %s", path, some(comments))
    if unused := [f"'{cell}'" for place, cell in enumerate(header) if cell and place not in places.values()]:
        log.warning("%s: columns not used: %s; those that are known are %s", path, some(unused), ", ".join(_COLUMNS))
    return table
