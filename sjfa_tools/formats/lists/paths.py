"""Which id a recording's path stands for.

The id of a file in an extracted folder is its name without the ending, or the end of its path joined by hyphens. Ids
alone cannot show which folder a recording was in, so where its audio file is known, the path must name that file.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import SjfaError, some
from sjfa_tools.formats.audio_marks import AUDIO_ENDINGS

_CHANNEL = re.compile(r":([A-Ha-h])$")
_SIDES = "", *(f"-{channel}" for channel in "ABCDEFGH")


class AmbiguousName(SjfaError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"'{name}' {cause}")
        self.name = name


class _Name(NamedTuple):
    """A path without its ending, or an id that is no path as a single part. A channel is spelt as in ids."""

    parts: tuple[str, ...]
    ending: str

    @classmethod
    def of(cls, text: str) -> _Name:
        text, side = re.sub(r"\s+", "_", unicodedata.normalize("NFC", text)), ""
        if channel := _CHANNEL.search(text):
            text, side = text[: channel.start()], f"-{channel[1].upper()}"
        ending = text[text.rfind(".") :].lower()
        text, ending = (text[: -len(ending)], ending) if ending in AUDIO_ENDINGS else (text, "")
        *folders, stem = text.replace("\\", "/").rpartition("../")[2].split("/")
        parts = *(folder for folder in folders if folder not in ("", ".")), stem + side
        return cls(parts, ending)

    @property
    def is_path(self) -> bool:
        return len(self.parts) > 1 or bool(self.ending)

    def ids(self) -> list[str]:
        """The ids that extraction could have given it, the longest first."""
        return ["-".join(self.parts[start:]) for start in range(len(self.parts))]

    def ends_with(self, other: _Name) -> bool:
        return self.parts[-len(other.parts) :] == other.parts if other.is_path else other.parts[0] in self.ids()

    def agrees_with(self, other: _Name) -> bool:
        return self.ends_with(other) or other.ends_with(self)


class _Known:
    """Ids, and the audio files that some of them came from. The file '' is that of an id that is no recording."""

    def __init__(self, ids: Sequence[str], files: Mapping[str, str], listed_in: Path) -> None:
        self._names: dict[str, _Name] = {}
        self._files: dict[str, _Name] = {}
        self._by_whole, self._by_end = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        self._real = cache(lambda folder: [os.path.realpath(base / folder) for base in (Path(), listed_in.parent)])
        for known in ids:
            name = _Name.of(known)
            if known in files and not name.is_path and not self._note_file(known, name, files[known]):
                continue
            self._names[known] = name
            self._by_whole["-".join(name.parts)].append(known)
            if name.is_path or known in self._files:
                for end in self._files.get(known, name).ids():
                    self._by_end[end].append(known)

    def _note_file(self, known: str, name: _Name, path: str) -> bool:
        """Keep the file if the id was made from its path. Return whether any path can stand for the id."""
        file = _Name.of(path)
        for side in _SIDES:
            if name.parts[0] in (sided := file._replace(parts=(*file.parts[:-1], file.parts[-1] + side))).ids():
                self._files[known] = sided
                return True
        # A command has no file, and the id of a copy at another speed holds that of its original.
        return bool(path) and (not file.ending or file.parts[-1] in name.parts[0])

    def has_file(self, known: str) -> bool:
        return known in self._files

    def candidates(self, text: str) -> list[str]:
        name = _Name.of(text)
        ids = name.ids()
        near = [*self._by_end.get(ids[0], []), *(known for end in ids for known in self._by_whole.get(end, []))]
        found = [known for known in dict.fromkeys(near) if self._fits(text, name, known)]
        whole = [known for known in found if known in self._by_whole.get(ids[0], [])]
        return whole if whole and all(known in self._files or self._names[known].is_path for known in found) else found

    def _fits(self, text: str, name: _Name, known: str) -> bool:
        if not (file := self._files.get(known)):
            return name.agrees_with(self._names[known])
        if not name.is_path:
            return name.parts == self._names[known].parts
        folder, last = os.path.split(text)
        return file.ends_with(name) or any(
            _Name.of(f"{real}/{last}").parts == file.parts for real in self._real(folder)
        )


def matching_ids(names: Iterable[str], ids: Sequence[str], files: Mapping[str, str], listed_in: Path) -> dict[str, str]:
    """The id of each of a list's distinct names that stands for one. `files` has the audio of ids, as far as known."""
    known, exact = _Known(ids, files, listed_in), set(ids)
    matches: dict[str, str] = {}
    spellings = defaultdict[str, list[str]](list)
    for name in names:
        found = [name] if name in exact else known.candidates(name)
        if found[1:]:
            choices = some([f"'{each}'" for each in found])
            raise AmbiguousName(name, f"could be any of {choices}; write the one that you mean")
        if found:
            matches[name] = found[0]
            for other in spellings[found[0]]:
                _require_same_recording(name, other, found[0], known.has_file(found[0]))
            spellings[found[0]].append(name)
    return matches


def _require_same_recording(name: str, other: str, known: str, has_file: bool) -> None:
    first, second = _Name.of(name), _Name.of(other)
    if len({first.ending, second.ending} - {""}) > 1 or not (has_file or first.agrees_with(second)):
        remedy = "correct the list, or give each recording an id of its own"
        raise AmbiguousName(name, f"and '{other}' are different files, and both would be '{known}'; {remedy}")
