"""Labelled regions of recordings: HTK's label files and master label files, and ALIZE's .lbl."""

import math
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.text.table import Table, read_text
from sjfa_tools.formats.text.words import read_words, times_in

_SUFFIXES = ".lbl", ".lab", ".rec"
_MLF_START = "#!MLF!#"
_HTK_LAYOUT = "HTK's 'start end name', with times in whole 100 ns (a file in seconds must end in .lbl)"
_ALIZE_LAYOUT = "ALIZE's 'start end name', with times in seconds"
_PATTERN = re.compile(r"""(?:"([^"]*)"|'([^']*)'|([^\s"']+))\s*([-=]>.*)?""")


class Label(NamedTuple):
    start: float  # in seconds
    end: float  # not included
    name: str


def read_labels(path: Path, shift: float) -> list[Label]:
    """The labels of one recording. ALIZE's name frames, which are `shift` seconds apart."""
    table = read_words(path)
    return _alize_labels(table, shift) if path.suffix.lower() == ".lbl" else _htk_labels(table)


class LabelSource:
    """A folder of files named after the ids, a master label file, or the label file of a lone recording."""

    def __init__(self, path: Path, recordings: int, shift: float) -> None:
        self.path, self._shift = path, shift
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._master: _MasterFile | None = None
        if path.is_dir():
            for file in sorted(path.rglob("*")):
                if file.suffix.lower() in _SUFFIXES:
                    for name in {file.stem, file.relative_to(path).with_suffix("").as_posix()}:
                        self._files[name].append(file)
        elif read_text(path).lstrip().startswith(_MLF_START):
            self._master = _MasterFile(path)
        elif recordings > 1:
            raise FileError(
                path,
                f"can label one recording, and there are {recordings:,}; give a folder of label files, "
                f"or a master label file, which starts with {_MLF_START}",
            )

    def regions(self, name: str, wanted: str) -> list[tuple[float, float]]:
        """The starts and ends of a recording's labels that have one of the comma-separated names, in any case."""
        labels, place = self._labels(name)
        names = {each.strip() for each in wanted.lower().split(",")}
        if regions := [(label.start, label.end) for label in labels if label.name.lower() in names]:
            return regions
        present = sorted({label.name for label in labels})
        remedy = f"choose among {some(present, 8)} with --label" if present else "it has no labels at all"
        raise FileError(place, f"has no label '{wanted}' for '{name}'; {remedy}")

    def _labels(self, name: str) -> tuple[list[Label], Path]:
        if self._master:
            return _htk_labels(self._master.entry(name)), self.path
        files = self._files.get(name, []) if self.path.is_dir() else [self.path]
        if not files:
            raise FileError(self.path, f"has no labels for '{name}'; add {name}.lab or {name}.lbl")
        if len(files) > 1:
            raise FileError(self.path, f"both {files[0]} and {files[1]} are labels for '{name}'; remove one")
        return read_labels(files[0], self._shift), files[0]


class _MasterFile:
    """An entry belongs to the ids that its pattern matches, whatever the pattern's folder and ending."""

    def __init__(self, path: Path) -> None:
        self._table = table = read_words(path)
        self._named: dict[str, list[tuple[str, slice]]] = defaultdict(list)
        self._wild: list[tuple[str, slice]] = []
        row = 0
        while row < len(table.rows):
            if not (match := _PATTERN.fullmatch(" ".join(table.rows[row]))):
                raise table.error(row, 'expected the pattern that starts an entry, such as "*/id.lab"')
            if match[4]:
                raise table.error(row, "entries that point to a folder are not followed; give that folder to --labels")
            end = row + 1
            while end < len(table.rows) and table.rows[end] != ["."] and not table.rows[end][0].startswith('"'):
                end += 1
            if table.rows[end : end + 1] != [["."]]:
                raise table.error(row, "this entry does not end with a line of one '.'; is the file truncated?")
            pattern = re.sub(r"\.[^./]*$", "", (match[1] or match[2] or match[3] or "").replace("\\", "/"))
            stem = pattern.rpartition("/")[2]
            (self._wild if set(stem) & set("*?") else self._named[stem]).append((pattern, slice(row + 1, end)))
            row = end + 1

    def entry(self, name: str) -> Table:
        named = self._named.get(name.rpartition("/")[2], [])
        found = [rows for pattern, rows in named if f"/{pattern}".endswith(f"/{name}")]
        if len(found) > 1:
            earlier = self._table.lines[found[0].start - 1]
            raise self._table.error(found[1].start - 1, f"'{name}' already has an entry on line {earlier}; remove one")
        found += [rows for pattern, rows in self._wild if fnmatchcase(name, pattern.rpartition("/")[2])]
        if not found:
            raise FileError(self._table.path, f"has no labels for '{name}'; add an entry \"*/{name}.lab\"")
        first = min(found, key=lambda rows: rows.start)
        return Table(self._table.path, self._table.lines[first], self._table.rows[first])


def _htk_labels(table: Table) -> list[Label]:
    """Of alternative transcriptions, and of levels, the first."""
    labels = []
    for row, words in enumerate(table.rows):
        if words == ["///"]:
            break
        start, end, name = _label(table, row, _HTK_LAYOUT)
        if start % 1 or end % 1:
            raise table.error(row, f"expected {_HTK_LAYOUT}, found {' '.join(words)[:80]!r}")
        labels.append(Label(start / 1e7, end / 1e7, name))
    return labels


def _alize_labels(table: Table, shift: float) -> list[Label]:
    """The end is the time of the last frame."""

    def frame(time: float) -> int:
        return math.floor(time / shift) + (time / shift % 1 > 0.99999)

    given = (_label(table, row, _ALIZE_LAYOUT) for row in range(len(table.rows)))
    return [Label(frame(start) * shift, (frame(end) + 1) * shift, name) for start, end, name in given]


def _label(table: Table, row: int, layout: str) -> Label:
    """In the file's own unit."""
    start, end = times_in(table, row, 0, layout)
    if len(table.rows[row]) < 3:
        raise table.error(row, f"expected {layout}, and the name is missing")
    if end < start:
        raise table.error(row, "the label ends before it starts")
    return Label(start, end, table.rows[row][2].strip('"'))
