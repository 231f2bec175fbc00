"""Kaldi's way to name one object in an archive: `file:offset`, perhaps with `[range]`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import SjfaError

_PLACE = re.compile(r"(.+):(\d{1,18})(?:\[(.*)])?")
ROW = r"(\d{1,18})"
RANGE = rf"(?:{ROW}:{ROW}|:)"
_KALDI_OVERRUN = 3  # rows by which a range may pass the end: two for the last window, and one for rounded times


class Place(NamedTuple):
    file: str
    offset: int  # in bytes
    part: str | None = None  # the text between the brackets


def parsed_place(text: str) -> Place | None:
    match = _PLACE.fullmatch(text)
    return match and Place(match[1], int(match[2]), match[3])


def place_named_by(argument: Path) -> Place | None:
    """The place that an argument names in an existing archive. A file that bears the whole name comes first."""
    place = parsed_place(str(argument))
    return place if place and not os.path.lexists(argument) and Path(place.file).is_file() else None


def rows_in_range(first: str | None, last: str | None, size: int, is_kaldi: bool = False) -> slice | None:
    """The slice of a range, or nothing if it does not fit. One of Kaldi's that starts at the end is empty."""
    start, end = int(first or 0), int(last or size - 1) + 1
    return slice(start, min(end, size)) if start < end <= size + _KALDI_OVERRUN * is_kaldi and start <= size else None


def refuse_command(line: str, program: str) -> None:
    if "|" in line and (line.endswith("|") or line.split(None, 1)[-1].startswith("|")):
        raise SjfaError(f"commands in a list are not run; write their output to an archive with {program}")
