"""Text files of rows and columns, as people type them and spreadsheets save them."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.text.cells import Coded, Grid
from sjfa_tools.formats.text.spreadsheets import guarded, is_spreadsheet, unguarded

_HEADINGS = {
    "id": {"", "utt", "utterance", "recording", "rec", "segment", "seg", "test", "testsegment", "file", "name"},
    "path": {"path", "file", "filename", "filepath", "wav", "audio"},
    "speaker": {"speaker", "spk", "spkr", "subject"},
    "gender": {"gender", "sex"},
    "model": {"model", "enrol", "enroll", "enrolment", "enrollment", "speaker", "spk"},
    "label": {"label", "key", "type", "targettype", "truth", "istarget", "class", "answer"},
    "score": {"score", "llr"},
    "channel": {"channel", "side"},
    "decision": {"decision"},
    "measure": {"measure"},
    "start": {"start", "begin"},
    "end": {"end"},
    "training": {"training", "train", "traincondition", "trainingcondition"},
    "adaptation": {"adaptation", "mode"},
    "condition": {"condition", "testcondition"},
}
_SEPARATORS = ";,|"
_TOO_LONG = "is over 2 GiB, the limit for a text file; split it"
_piped = ContextVar[dict[Path, bytes]]("piped")
_FAILED_FORMULA = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!)[\t,;]")  # a cell, and no comment
_FILLERS = _SEPARATORS + '" \t'  # a line of only these is empty
_MAX_TITLE_ROWS = 5
_MAX_BYTES = 1 << 31
_PEEKED = 1 << 14
_COMMA_NUMBER = r"\D?\d+,\d+(?:[eE].?\d+)?"
_SPACED_NUMBER = re.compile(rf"\s{_COMMA_NUMBER}(?!\S)|^{_COMMA_NUMBER}(?=\s)")
_QUOTED = r'"((?:[^"]|"")*)"'
_WORD = re.compile(rf"{_QUOTED}(?!\S)|(\S+)")
_NEEDS_QUOTES = re.compile(rf'^#|[\s"{_SEPARATORS}]')


def read_text(path: Path) -> str:
    return _read_utf8(path).decode()


def quoted(name: str) -> str:
    """A cell as `read_table` reads it back from a line of words."""
    return '"{}"'.format(name.replace('"', '""')) if _NEEDS_QUOTES.search(name) else name


def cell_writer(path: Path) -> Callable[[str], str]:
    """A function from a name to the cell that reads back as that name from this file."""
    return (lambda name: quoted(guarded(name))) if is_spreadsheet(path) else quoted


def written_cells(path: Path, names: list[str]) -> list[str]:
    """`cell_writer` for many names, which seldom need it."""
    joined = "".join(names)
    is_plain = (
        joined.isprintable() and not is_spreadsheet(path) and not any(mark in joined for mark in f'# "{_SEPARATORS}')
    )
    return names if is_plain else list(map(cell_writer(path), names))


class Table:
    """Rows of cells, and the line of the file that each is on."""

    def __init__(self, path: Path, lines: list[int], rows: list[list[str]], reading: str = "") -> None:
        self.path, self.lines, self.rows = path, lines, rows
        self.reading = reading  # how the list was understood, where that may explain an error

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.rows)

    @cached_property
    def _coded(self) -> dict[int, Coded]:
        return {}

    def error(self, row: int, cause: str) -> SjfaError:
        return SjfaError(
            f"{self.path}, line {self.lines[row]}: {cause}" + (f". {self.reading}" if self.reading else "")
        )

    def coded(self, index: int) -> Coded:
        if index not in self._coded:
            self._coded[index] = self.grid.column(index).coded()
        return self._coded[index]

    def column(self, index: int) -> list[str]:
        return self.coded(index).texts()

    def require_unique(self, keys: list[str], what: str) -> None:
        """Refuse a key, given for each row, that stands twice."""
        if len(set(keys)) < len(keys):
            first: dict[str, int] = {}
            row = next(row for row, key in enumerate(keys) if first.setdefault(key, row) != row)
            earlier = self.lines[first[keys[row]]]
            raise self.error(row, f"the {what} '{keys[row]}' is already on line {earlier}; remove one of them")


class GridTable(Table):
    """A table that makes its lists of rows and lines only if they are asked for."""

    def __init__(self, path: Path, numbers: np.ndarray, grid: Grid) -> None:
        self.path, self.numbers, self.grid, self.reading = path, numbers, grid, ""

    @cached_property
    def lines(self) -> list[int]:  # type: ignore[override]
        return self.numbers.tolist()

    @cached_property
    def rows(self) -> list[list[str]]:  # type: ignore[override]
        return self.grid.rows()

    def reordered(self, order: list[int]) -> GridTable:
        return GridTable(self.path, self.numbers, self.grid.reordered(order))


def content_lines(path: Path) -> tuple[list[int], list[str]]:
    """The numbers and the text of the lines that are neither empty nor comments."""
    numbers, words = _content(_read_utf8(path))
    return numbers.tolist(), words.lines().texts()


def first_lines(path: Path) -> list[str]:
    """The lines at the top of a list, enough to pass any title, from which to tell its layout."""
    return _top(path).lines().texts()


def first_rows(path: Path) -> list[list[str]]:
    return _split(path, _top(path), ["score"]).rows()


def header_of(rows: list[list[str]], layout: str) -> tuple[int, list[int]] | None:
    """Which of the first rows is a header for this layout, and the column of each field that it names."""
    names, least, most = _fields(layout)
    for index, header in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        order = _header_order(header, names, repeats=not most)
        # A lone word below other rows is more likely an id, such as 'test', than a header.
        if len(order) >= max(least, min(len(header), len(names)), 2 if index else 1):
            return index, order
    return None


def read_table(path: Path, layout: str) -> GridTable:
    """The rows of a list with a layout such as 'model id [label]'. A final 'id...' repeats; a path may hold spaces.

    Empty rows, comments after '#', and a header with any title above it are passed over. A header orders the columns.
    """
    names, least, most = _fields(layout)
    numbers, spaced = _content(_read_utf8(path))
    grid, first = _split(path, spaced, names), numbers[:1]

    top = grid.take(slice(_MAX_TITLE_ROWS + 1)).rows()
    if header := header_of(top, layout):
        index, order = header
        below = slice(index + 1, None)
        numbers, spaced, grid = numbers[below], spaced.take(below), grid.take(below)
        if order != list(range(len(top[index]))):
            fits = grid.widths <= len(top[index])  # the cells of a wider row may have shifted, so it keeps none
            grid = replace(grid, widths=grid.widths * fits).reordered(order)
    if not len(grid):
        raise FileError(path, f"is empty; expected lines of '{layout}'")
    unfit = np.flatnonzero((grid.widths < least) | (grid.widths > (most or np.inf)) | grid.has_gaps())
    mended = []
    for index, line in zip(unfit.tolist(), spaced.take(unfit).lines().texts(), strict=True):
        cells = [cell.strip() for cell in line.split("\t")]  # names with spaces, between tabs
        if not (grid.widths[index] > len(cells) == most and all(cells)):
            remedy = "; if it is a title, begin it with #" if numbers[index] in first and len(grid) > 1 else ""
            raise GridTable(path, numbers, grid).error(index, f"expected '{layout}', found {line[:80]!r}{remedy}")
        mended.append(cells)
    grid = grid.replaced(unfit, mended)
    return GridTable(path, numbers, unguarded(grid) if is_spreadsheet(path) else grid)


def _fields(layout: str) -> tuple[list[str], int, int | None]:
    """The names in a layout, and the least and the most cells of a row."""
    words = layout.split()
    least, most = sum("[" not in word for word in words), None if "..." in layout else len(words)
    return [word.strip("[].") for word in words], least, most


@contextmanager
def rereading_pipes() -> Iterator[None]:
    """A list's layout is told before it is read. So inside the block, what a pipe gave is kept."""
    with _piped.set({}):
        yield


def _opened(path: Path) -> IO[bytes]:
    if not path.is_fifo():
        return path.open("rb")
    if path not in (kept := _piped.get({})):
        with path.open("rb") as pipe:
            kept[path] = pipe.read(_MAX_BYTES + 1)
    if len(kept[path]) > _MAX_BYTES:
        raise FileError(path, _TOO_LONG)
    return io.BytesIO(kept[path])


def _read_utf8(path: Path) -> bytes:
    if path.stat().st_size > _MAX_BYTES:
        raise FileError(path, _TOO_LONG)
    with _opened(path) as file:
        text = file.read().removeprefix(BOM_UTF8)
    if b"\0" in text or not (text.isascii() or text.decode(errors="ignore").encode() == text):
        raise FileError(path, "is not UTF-8 text; check the order of the arguments, or save the file as UTF-8")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _top(path: Path) -> Grid:
    with io.TextIOWrapper(_opened(path), "utf-8", "replace") as file:
        return _content((file.read(_PEEKED) + file.readline(_PEEKED)).encode())[1].take(slice(4 * _MAX_TITLE_ROWS))


def _content(text: bytes) -> tuple[np.ndarray, Grid]:
    """The numbers and the words of the lines that are neither empty nor comments."""
    # Files that were joined keep their byte-order marks.
    words = Grid.of_words(text.replace(BOM_UTF8, b"") if BOM_UTF8[:1] in text else text)
    rows = np.flatnonzero(words.widths).astype(np.int32)
    if any(mark in text for mark in f'#"{_SEPARATORS}'.encode()):
        lines = words.take(rows).lines()
        initials = np.frombuffer(lines.text, np.uint8)[lines.starts]
        kept, doubtful = initials != ord("#"), np.flatnonzero(np.isin(initials, list(_FILLERS.encode())))
        kept[doubtful] = [bool(line.strip(_FILLERS)) for line in lines.take(doubtful).texts()]
        comments = np.flatnonzero(initials == ord("#"))
        kept[comments] = [bool(_FAILED_FORMULA.match(line)) for line in lines.take(comments).texts()]
        rows = rows[kept]
    return rows + 1, words if len(rows) == len(words) else words.take(rows)


def _split(path: Path, words: Grid, names: list[str]) -> Grid:
    """Split at a separator that each of the last lines has, outside quotes, paths and numbers; or at white space."""
    last = words.take(slice(-min(20, len(words) // 2 or 1), None)).lines().texts()
    last, separators = [re.sub(_QUOTED, "_", line) for line in last], _SEPARATORS
    if names[-1] == "path":
        top = words.take(slice(_MAX_TITLE_ROWS + 1)).lines().texts()
        if any(len(_header_order(line.split("\t"), names, repeats=False)) == len(names) for line in top):
            separators = "\t"  # under such a header the path need not be last
        else:
            last = [re.sub(r"\s(?![\s;,|]).*", "", line) for line in last]
    last = [_SPACED_NUMBER.sub("", line) if "score" in names else line for line in last]
    for separator in separators:
        if last and all(separator in line for line in last):
            lines = words.lines().texts()
            try:
                cells = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
                return Grid.of([_trimmed([cell.strip() for cell in row]) for row in cells])
            except csv.Error as error:
                raise FileError(path, f"cannot be read as a table: {error}") from None
    grid = words.joined_from(len(names) - 1) if names[-1] == "path" else words
    if b'"' not in words.cells.text:
        return grid
    with_quotes = {row: line for row, line in enumerate(words.lines().texts()) if '"' in line}
    rows = [[inner.replace('""', '"') or bare for inner, bare in _WORD.findall(line)] for line in with_quotes.values()]
    return grid.replaced(list(with_quotes), rows)


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row.pop()
    return row


def _header_order(row: list[str], names: list[str], repeats: bool) -> list[int]:
    """The columns of a header that hold the named values, up to the first name that it lacks."""
    headings = [re.sub(r"[ _-]", "", cell.lower()).removesuffix("id") if cell else None for cell in row]
    order: list[int] = []
    for name in names + names[-1:] * (len(row) if repeats else 0):
        if len(order) == len(names):  # further columns of the last name may be numbered, as in 'utt, utt2'
            headings = [heading and re.sub(r"(?<=\D)\d+$", "", heading) for heading in headings]
        column = next((i for i, heading in enumerate(headings) if heading in _HEADINGS[name] and i not in order), None)
        if column is None:
            break
        order.append(column)
    return order
