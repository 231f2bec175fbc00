"""Kaldi's way to name one object in an archive: `file:offset`, perhaps with `[range]`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_PLACE = re.compile(r"(.+):(\d{1,18})(?:\[(.*)])?")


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
