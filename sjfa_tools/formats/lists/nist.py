"""NIST's training lists, indexes and error lists. Names are returned in lower case, but for the ids of models."""

import gzip
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import FileError
from sjfa_tools.formats.reading import most_unpacked, require_modest
from sjfa_tools.formats.text.table import Table

EVERY_MODEL = "m0000"
CHANNELS = {"a": "A", "b": "B"} | dict.fromkeys(["sa", "sb", "sx", "x1", "x2"], "")  # the last are summed
_SIDE = re.compile(r"(?:\S*/)?([\w-]+?)(?:\.sph)?(?:[:_]([ab]|s[abx]))?")
_MODEL = re.compile(r"[a-z]?\d+")


class Side(NamedTuple):
    file: str  # without .sph
    channel: str = ""  # A or B; none in a file of one channel

    @property
    def name(self) -> str:
        return f"{self.file}-{self.channel}" if self.channel else self.file


class IndexLine(NamedTuple):
    model: str
    gender: str
    side: Side


def read_list_text(path: Path) -> str:
    """Some keys are published as .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            text = file.read(most_unpacked(path) + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(path, f"cannot be unpacked ({error}); copy it again") from None
    require_modest(path, len(text))
    if "\0" in text:
        raise FileError(path, "is not UTF-8 text; use the file as it was published")
    return text


def read_fields(path: Path, layout: str, separator: str | None = None, rows_optional: bool = False) -> Table:
    """The lines that are not comments, each with at least the fields of the layout."""
    table, least = Table(path, [], []), len(layout.split(separator))
    text = read_list_text(path).replace("\ufeff", "")
    for number, whole in enumerate(text.split("\n"), 1):
        line = whole.partition("#")[0]
        fields = [field.strip('" \t') for field in line.split(separator)] if separator else line.split()
        if any(fields):
            table.lines.append(number)
            table.rows.append(fields)
            if len(fields) < least:
                raise table.error(-1, f"expected '{layout}', found {line[:80]!r}; use the file as it was published")
    if not table.rows and not (rows_optional and text.strip()):
        raise FileError(path, f"is empty; expected lines of '{layout}'")
    return table


def read_training_list(path: Path, two_channels: bool) -> dict[str, list[Side]]:
    """The sides of each model."""
    table = read_fields(path, "model files")
    table.require_unique([model_at(table, row, 0) for row in range(len(table.rows))], "model")
    return {
        model: list(
            dict.fromkeys(_side(table, row, file, two_channels) for file in re.findall("[^, ]+", " ".join(files)))
        )
        for row, (model, *files) in enumerate(table.rows)
    }


def read_index(path: Path, two_channels: bool) -> tuple[Table, list[IndexLine]]:
    """The trials in their order. The channel is a field of its own, or follows the segment after ':' or '_'."""
    table = read_fields(path, "model gender segment")
    sides: dict[str, Side] = {}
    lines = []
    for row, (model, gender, *segment) in enumerate(table.rows):
        if gender not in ("m", "f", "M", "F"):
            raise table.error(
                row, f"the gender must be m or f, not '{gender}'; expected 'model gender segment channel'"
            )
        if (text := ":".join(segment)) not in sides:
            sides[text] = _side(table, row, text, two_channels)
        lines.append(IndexLine(model, gender.lower(), sides[text]))
    table.require_unique([f"{line.model.lower()} {line.side.name}" for line in lines], "trial")
    return table, lines


def read_model_errors(path: Path) -> set[str]:
    table = read_fields(path, "model", rows_optional=True)
    return {model_at(table, row, 0) for row in range(len(table.rows))}


def read_segment_errors(path: Path) -> set[tuple[str, str]]:
    """The withdrawn pairs of a model, which may be EVERY_MODEL, and a file."""
    table = read_fields(path, "segment 8conv 3conv 1conv 10sec summed", rows_optional=True)
    return {
        (model_at(table, row, column), _side(table, row, fields[0], two_channels=False).file)
        for row, fields in enumerate(table.rows)
        for column in range(1, 6)
        if fields[column].lower() != "x"
    }


def model_at(table: Table, row: int, column: int) -> str:
    """The id in lower case."""
    model = table.rows[row][column]
    if not _MODEL.fullmatch(model.lower()):
        raise table.error(row, f"expected a model such as T1234, found {model[:80]!r}; begin a comment with #")
    return model.lower()


def _side(table: Table, row: int, text: str, two_channels: bool) -> Side:
    match = _SIDE.fullmatch(text.lower())
    channel = CHANNELS.get(match[2], "") if match and two_channels else ""
    if not match or (two_channels and not channel):
        expected = "a segment and its channel, A or B" if two_channels else "a segment"
        raise table.error(row, f"expected {expected}, found {text[:80]!r}; is this the list of another condition?")
    return Side(match[1], channel)
