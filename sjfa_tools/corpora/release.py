"""The files of a release, found wherever its pressing put them and in whatever letter case."""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sjfa_tools.errors import SjfaError, some
from sjfa_tools.formats.lists.nist import read_list_text
from sjfa_tools.progress import log

_LIST_ENDINGS = (".trn", ".ndx", ".txt", ".tbl", ".gz")
_VERSION = re.compile(r"[-_.]v(\d+)([a-z]?)")
_YEAR = re.compile(r"(?<![a-z])(?:sre|nist)[-_ ]?(?:20)?(0[4-6])(?!\d)|^20(0[4-6])$")
_GENDER = re.compile(r"(?<![a-z])(fe)?male")


class Release:
    def __init__(self, sources: Sequence[Path]) -> None:
        self.sources = sources
        self.notes: list[str] = []  # which lists were read, and what was left out
        self.missing: list[str] = []
        self.audio: dict[str, list[str]] = {}  # by name, in lower case and without .sph
        self._lists: list[tuple[Path, str]] = []  # each with the evaluation year that its folders name, if any
        visited: set[tuple[int, int]] = set()
        for source in sources:
            source.stat()
            root = source.resolve()
            for name, path in _files(str(root), visited) if root.is_dir() else [(source.name, str(source.absolute()))]:
                if name.lower().endswith(".sph"):
                    self.audio.setdefault(name[:-4].lower(), []).append(path)
                elif name.lower().endswith(_LIST_ENDINGS):
                    self._lists.append((Path(path), _year(path.removeprefix(str(root)) if root.is_dir() else "")))

    def lists(self, pattern: str, year: str = "") -> list[Path]:
        """The files with a name such as 'key*.txt', where * is a version or other suffix. Other years' are not."""
        start, _, ending = re.sub("[-_]", "[-_]", pattern).partition("*")
        name = re.compile(rf"{start}([-_.](?!.*(description|readme)).*)?{re.escape(ending)}(\.gz)?", re.IGNORECASE)
        return [
            path for path, its_year in self._lists if name.fullmatch(path.name) and its_year in ("", year or its_year)
        ]

    def newest(self, candidates: Sequence[Path], option: str) -> Path | None:
        """The latest version of a list, which is noted."""
        if not candidates:
            return None
        latest = max(map(_version, candidates))
        chosen, *copies = [path for path in candidates if _version(path) == latest]
        for copy in copies:
            if read_list_text(copy).split() != read_list_text(chosen).split():
                raise SjfaError(f"{chosen} and {copy} differ, and neither is a later version; choose one with {option}")
        older = sorted({path.name for path in candidates if _version(path) < latest})
        self.notes.append(f"read {chosen}" + (f", which is newer than {some(older)}" if older else ""))
        return chosen

    def audio_paths(self, names: Iterable[str]) -> dict[str, str]:
        """The path of each name that has a file."""
        found = {name: self.audio[name] for name in names if name in self.audio}
        clashes = [
            f"{first} and {copy}"
            for first, *copies in found.values()
            for copy in copies
            if not (Path(first).samefile(copy) or filecmp.cmp(first, copy, shallow=False))
        ]
        if clashes:
            raise SjfaError(f"files of one name differ: {some(clashes, 1)}; give sources that hold only the right ones")
        return {name: paths[0] for name, paths in found.items()}

    def leave_out(self, count: int, what: str) -> None:
        if count:
            self.notes.append(f"left out: {count:,} {what}")

    def lacking(self, remedy: str, counts: Sequence[str] = ()) -> SjfaError:
        lines = [*(f"missing: {what}" for what in self.missing), *self.notes, *counts]
        return SjfaError("\n  ".join([f"{some(list(map(str, self.sources)))}: {remedy}", *lines]))


def gender_of(path: Path) -> str:
    """'m' or 'f' if the name of a list or of its folder says so."""
    match = _GENDER.search(f"{path.name}/{path.absolute().parent.name}".lower())
    return match[0][0] if match else ""


def _files(folder: str, visited: set[tuple[int, int]]) -> Iterator[tuple[str, str]]:
    """The name and path of each file that is not hidden, in sorted order. Links are followed, each folder once."""
    try:
        status = Path(folder).stat()
        if (status.st_dev, status.st_ino) in visited:
            return
        visited.add((status.st_dev, status.st_ino))
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except PermissionError:
        log.warning("%s: not searched, as there is no permission to read it", folder)
        return
    for entry in entries:
        if entry.name.startswith(".") or (entry.is_symlink() and not Path(entry.path).exists()):
            continue
        if entry.is_dir():
            yield from _files(entry.path, visited)
        else:
            yield entry.name, entry.path


def _year(inside: str) -> str:
    matches = [match for folder in inside.lower().split("/")[:-1] if (match := _YEAR.search(folder))]
    return matches[-1][1] or matches[-1][2] if matches else ""


def _version(path: Path) -> tuple[int, str]:
    match = _VERSION.search(path.name.lower())
    return (int(match[1]), match[2]) if match else (-1, "")
