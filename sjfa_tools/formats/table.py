"""Text files of rows and columns, as people type them and spreadsheets save them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from sjfa_tools.errors import FileError, SjfaError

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
    "start": {"start", "begin"},
    "end": {"end"},
    "training": {"training", "train", "traincondition", "trainingcondition"},
    "adaptation": {"adaptation", "mode"},
    "condition": {"condition", "testcondition"},
}
_SEPARATORS = ";,|"
_MOST_TITLE_ROWS = 5
_MOST_BYTES = 1 << 31
_PEEKED = 1 << 14
_FINAL_NUMBER = re.compile(r"\s\D?\d+,\d+(?:[eE].?\d+)?$")
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')


def read_text(path: Path) -> str:
    if path.stat().st_size > _MOST_BYTES:
        raise FileError(path, "is over 2 GiB, the limit for a text file; split it")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise FileError(path, "is not UTF-8 text; check the order of the arguments, or save the file as UTF-8")
    return text


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[int]
    rows: list[list[str]]
    reading: str = ""  # how the list was understood, where that may explain an error

    def error(self, row: int, cause: str) -> SjfaError:
        return SjfaError(
            f"{self.path}, line {self.lines[row]}: {cause}" + (f". {self.reading}" if self.reading else "")
        )

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def require_unique(self, keys: list[str], what: str) -> None:
        """Refuse a key, given for each row, that stands twice."""
        if len(set(keys)) < len(keys):
            first: dict[str, int] = {}
            row = next(row for row, key in enumerate(keys) if first.setdefault(key, row) != row)
            earlier = self.lines[first[keys[row]]]
            raise self.error(row, f"the {what} '{keys[row]}' is already on line {earlier}; remove one of them")


def content_lines(path: Path) -> tuple[list[int], list[str]]:
    """The numbers and the text of the lines that are neither empty nor comments."""
    return _content(read_text(path))


def first_lines(path: Path) -> list[str]:
    """The lines at the top of a list, enough to pass any title, from which to tell its layout."""
    with path.open(encoding="utf-8", errors="replace") as file:
        return _content(file.read(_PEEKED) + file.readline(_PEEKED))[1][: 4 * _MOST_TITLE_ROWS]


def first_rows(path: Path) -> list[list[str]]:
    return _split(path, first_lines(path), ["score"])


def read_table(path: Path, layout: str) -> Table:
    """The rows of a list with a layout such as 'model id [label]'. A final 'id...' repeats; a path may hold spaces.

    Empty rows, comments after '#', and a header with any title above it are passed over. A header orders the columns.
    """
    words = layout.split()
    names = [word.strip("[].") for word in words]
    least, most = sum("[" not in word for word in words), None if "..." in layout else len(words)
    numbers, lines = content_lines(path)
    rows, first = _split(path, lines, names), numbers[:1]

    for index, header in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        order = _header_order(header, names, repeats=not most)
        # A lone word below other rows is more likely an id, such as 'test', than a header.
        if len(order) >= max(least, min(len(header), len(names)), 2 if index else 1):
            numbers, lines, rows = numbers[index + 1 :], lines[index + 1 :], rows[index + 1 :]
            if order != list(range(len(header))):
                rows = [_reordered(row, order, len(header)) for row in rows]
            break
    table = Table(path, numbers, rows)
    if not rows:
        raise FileError(path, f"is empty; expected lines of '{layout}'")
    for index, row in enumerate(rows):
        if len(row) < least or (most and len(row) > most) or "" in row:
            line = lines[index]
            if len(row) > len(cells := line.split("\t")) == most and all(map(str.strip, cells)):
                rows[index] = [cell.strip() for cell in cells]  # names with spaces, between tabs
                continue
            remedy = "; if it is a title, begin it with #" if numbers[index] in first and len(rows) > 1 else ""
            raise table.error(index, f"expected '{layout}', found {line[:80]!r}{remedy}")
    return table


def _content(text: str) -> tuple[list[int], list[str]]:
    text = text.replace("\ufeff", "").rstrip()  # files that were joined keep their byte-order marks
    lines = list(map(str.strip, text.split("\n")))
    if all(lines) and not any(mark in text for mark in _SEPARATORS + '"#'):
        return list(range(1, len(lines) + 1)), lines
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(_SEPARATORS + '" \t') and line[0] != "#"]
    return numbers, [lines[number - 1] for number in numbers]


def _reordered(row: list[str], order: list[int], width: int) -> list[str]:
    """The named cells of a row; none if it is wider than its header, as its cells may then have shifted."""
    return _trimmed([row[i] if i < len(row) else "" for i in order]) if len(row) <= width else []


def _split(path: Path, lines: list[str], names: list[str]) -> list[list[str]]:
    """Split at a separator that each of the last lines has, outside paths and decimal numbers; or at white space."""
    last, most_splits = lines[-min(20, len(lines) // 2 or 1) :], -1
    if names[-1] == "path":
        last, most_splits = [re.sub(r"\s+(?![\s;,|]).*", "", line) for line in last], len(names) - 1
    last = [_FINAL_NUMBER.sub("", line) if names[-1] == "score" else line for line in last]
    for separator in _SEPARATORS:
        if last and all(separator in line for line in last):
            try:
                cells = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
            except csv.Error as error:
                raise FileError(path, f"cannot be read as a table: {error}") from None
            return [_trimmed([cell.strip() for cell in row]) for row in cells]
    return [
        [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line else line.split(None, most_splits)
        for line in lines
    ]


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
