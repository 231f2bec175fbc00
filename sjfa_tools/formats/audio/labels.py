"""Labelled regions of recordings: HTK's label files and master label files, ALIZE's .lbl, and RTTM."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.rttm import ANY_SPEAKER, SpeakerTurn, is_rttm, names_in, read_rttm, speaker_regions
from sjfa_tools.formats.audio.streams import is_stream
from sjfa_tools.formats.names import as_id
from sjfa_tools.formats.text.table import Table, read_text
from sjfa_tools.formats.text.words import read_words, times_in

_PLACEHOLDERS = "<na>", "waveform", "stream"  # what diarisers call a recording whose name they do not know
_SUFFIXES = ".lbl", ".lab", ".rec", ".rttm"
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
    """A folder of files named after the ids, a master label file, an RTTM file, or the labels of a lone recording.

    RTTM names files, so it also labels the sides and segments of those among the `listed` recordings.
    """

    def __init__(self, path: Path, recordings: int, shift: float, listed: Iterable[Recording] = ()) -> None:
        self.path, self._shift, self._is_alone = path, shift, recordings == 1
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._master: _MasterFile | None = None
        self._turns: dict[str, list[SpeakerTurn]] = {}
        self._namesakes: dict[str, set[Path]] = defaultdict(set)
        for recording in listed:
            self._namesakes[_file_ids(recording)[0]].add(recording.path.absolute())
        if path.is_dir():
            for file in sorted(path.rglob("*")):
                if file.suffix.lower() in _SUFFIXES and not file.name.startswith("."):
                    for name in {file.stem, as_id(file.stem), file.relative_to(path).with_suffix("").as_posix()}:
                        self._files[name].append(file)
        elif is_rttm(path):
            self._turns = read_rttm(path)
        elif read_text(path).lstrip().startswith(_MLF_START):
            self._master = _MasterFile(path)
        elif recordings > 1:
            raise FileError(
                path,
                f"can label one recording, and there are {recordings:,}; give a folder of label files, an RTTM file, "
                f"or a master label file, which starts with {_MLF_START}",
            )

    def covers(self, name: str, recording: Recording) -> bool:
        """Whether there are labels for a recording."""
        if self._master:
            return bool(self._master.matches(name))
        if self.path.is_dir():
            return any(each in self._files for each in (name, *_file_ids(recording)))
        return self._is_alone or any(each in self._turns for each in (name, *_file_ids(recording)))

    def regions(self, name: str, wanted: str, recording: Recording | None = None) -> list[tuple[float, float]]:
        """The starts and ends of a recording's labels that have one of the comma-separated names, in any case."""
        if self._master:
            labels, place = _htk_labels(self._master.entry(name)), self.path
        elif (place := self._file(name, recording)) == self.path and self._turns:
            return self._turns_of(name, wanted, recording, self._turns, place)
        elif place.suffix.lower() == ".rttm":
            return self._turns_of(name, wanted, recording, read_rttm(place), place)
        else:
            labels = read_labels(place, self._shift)
        names = {each.strip() for each in wanted.lower().split(",")}
        if regions := [(label.start, label.end) for label in labels if label.name.lower() in names]:
            return regions
        present = sorted({label.name for label in labels})
        remedy = f"choose among {some(present, 8)} with --label" if present else "it has no labels at all"
        raise FileError(place, f"has no label '{wanted}' for '{name}'; {remedy}")

    def _file(self, name: str, recording: Recording | None) -> Path:
        if not self.path.is_dir():
            return self.path
        files = self._files.get(name, [])
        if recording and not files:
            files = [file for file in self._files.get(_file_ids(recording)[0], []) if file.suffix.lower() == ".rttm"]
        if not files:
            raise FileError(self.path, f"has no labels for '{name}'; add {name}.lab, {name}.lbl or {name}.rttm")
        if len(files) > 1:
            raise FileError(self.path, f"both {files[0]} and {files[1]} are labels for '{name}'; remove one")
        return files[0]

    def _turns_of(
        self, name: str, wanted: str, recording: Recording | None, turns: dict[str, list[SpeakerTurn]], place: Path
    ) -> list[tuple[float, float]]:
        file_ids = _file_ids(recording) if recording else []
        if not (key := next((each for each in (name, *file_ids) if each in turns), "")):
            key = next(iter(turns))
            is_nameless = key.lower() in _PLACEHOLDERS or (recording is not None and is_stream(recording.path))
            if len(turns) > 1 or not (place.stem in (name, *file_ids) or (self._is_alone and is_nameless)):
                remedy = "add them" if len(turns) > 1 else f"if they are its turns, name this file {name}.rttm"
                raise FileError(place, f"has no turns for '{name}', only for {some(list(turns))}; {remedy}")
        is_of_the_file = key in file_ids or place.stem in file_ids
        if is_of_the_file and "/" not in key and len(files := sorted(self._namesakes[file_ids[0]])) > 1:
            raise FileError(
                place, f"'{key}' could be {files[0]} or {files[1]}; rename one of them, or give each its own label file"
            )
        regions, speakers = speaker_regions(turns[key], wanted, recording.channel if recording else "")
        if not speakers:
            raise FileError(place, f"has turns only on the other channel of '{name}'; choose that side")
        absent = {each.lower() for each in names_in(wanted, speakers)} - {speaker.lower() for speaker in speakers}
        if self._is_alone and "," in wanted and absent:
            raise FileError(place, f"has no '{min(absent)}' in '{name}'; choose among {some(speakers, 8)} with --label")
        if not regions:
            cause = f"'{wanted}' never talks alone" if wanted != ANY_SPEAKER else "no speaker is chosen"
            raise FileError(place, f"{cause} in '{name}'; choose among {some(speakers, 8)} with --label")
        if recording and recording.segment and is_of_the_file:
            first, last = recording.segment[0], recording.segment[1] if recording.segment[1] >= 0 else math.inf
            regions = [(max(start, first) - first, min(end, last) - first) for start, end in regions]
        return [(start, end) for start, end in regions if start < end]


def _file_ids(recording: Recording) -> list[str]:
    """What RTTM may call a recording's file. A command has no file."""
    path = Path() if recording.command else recording.path
    return [as_id(path.stem), as_id(path.name), as_id(str(path))]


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

    def matches(self, name: str) -> list[slice]:
        named = self._named.get(name.rpartition("/")[2], [])
        found = [rows for pattern, rows in named if f"/{pattern}".endswith(f"/{name}")]
        if len(found) > 1:
            earlier = self._table.lines[found[0].start - 1]
            raise self._table.error(found[1].start - 1, f"'{name}' already has an entry on line {earlier}; remove one")
        return found + [rows for pattern, rows in self._wild if fnmatchcase(name, pattern.rpartition("/")[2])]

    def entry(self, name: str) -> Table:
        if not (found := self.matches(name)):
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
