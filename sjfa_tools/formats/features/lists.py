"""Lists of features: Kaldi's scp, HTK's script files and ALIZE's lists of names. Nothing in them is ever run."""

import os
import re
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.features.sources import ENDINGS, Source, id_of, sources_in, stored_source
from sjfa_tools.formats.places import Place, parsed_place
from sjfa_tools.formats.text.table import Table, content_lines, first_lines
from sjfa_tools.formats.toolkits.kaldi import Stored, archive_entries, locate, read_stored
from sjfa_tools.formats.toolkits.recognition import FEATURE_FORMATS, format_of

_NAME = re.compile(r"(?:([^=]+)=)?(.+?)(?:\[([^][]*)])?")
_WORD = re.compile(r""""([^"]+)"|'([^']+)'|(\S+)""")
_ROW = r"(\d{1,18})"
_SPAN = rf"(?:{_ROW}:{_ROW}|:)"
_KALDI_OVERRUN = 3  # rows by which a range may pass the end: two for the last window, and one for rounded times


def listed_sources(path: Path, folder: Path | None = None, ending: str = "") -> list[Source]:
    """Files are sought in `folder`, or else beside the list and in the working folder. Names may lack their ending."""
    numbers, lines = content_lines(path)
    if not lines:
        raise FileError(path, "is empty; expected features, or a list of them")
    sources, places, unnamed = list[Source](), list[int](), list[int]()
    with ExitStack() as stack:
        reader = _Reader([folder] if folder else _folders(path), ending, stack)
        for number, line in zip(numbers, lines, strict=True):
            with _on_line(path, number):
                for source, named in reader.sources(line):
                    unnamed += [] if named else [len(sources)]
                    sources.append(source)
                    places.append(number)
    if len({sources[row].name for row in unnamed}) < len(unnamed):
        root = os.path.commonpath([sources[row].path.absolute().parent for row in unnamed])
        for row in unnamed:
            inside = sources[row].path.absolute().parent.relative_to(root).parts
            sources[row] = sources[row]._replace(name="-".join([*inside, sources[row].name]))
    Table(path, places, []).require_unique([source.name for source in sources], "id")
    return sources


def listed_vectors[T](
    path: Path, summarise: Callable[[str, Path, np.ndarray], T], wanted: Container[str]
) -> dict[str, T]:
    """By id, what `summarise` makes of each id, archive and vector of an scp. Only the wanted ids are read."""
    numbers, lines = content_lines(path)
    names, found = [line.split(None, 1)[0] for line in lines], {}
    Table(path, numbers, []).require_unique(names, "id")
    with ExitStack() as stack:
        reader = _Reader(_folders(path), "", stack)
        for number, name, line in zip(numbers, names, lines, strict=True):
            if name in wanted:
                with _on_line(path, number):
                    found[name] = summarise(name, *reader.vector(line))
    return found


def listed_vector_lengths(path: Path) -> list[int]:
    """Of an scp that lists vectors, such as i-vectors; nothing if its first line does not."""
    lines = content_lines(path)[1]
    with ExitStack() as stack:
        try:
            first = _Reader(_folders(path), "", stack).vector(lines[0])[1]
        except SjfaError:
            return []
    names = {line.split(None, 1)[0] for line in lines}
    return list(listed_vectors(path, lambda _, __, values: len(values), names).values()) if first.size else []


def placed_source(place: Place) -> Source:
    """The matrix at a place, under the key that it has in its archive."""
    path = Path(place.file)
    with path.open("rb") as file, located(path):
        stored = locate(file, place.offset)
    key = next((key for key, entry in archive_entries(path) if entry == stored), "")
    return _part(stored_source(key or id_of(path.name), path, stored), place.part)


def is_feature_list(path: Path) -> bool:
    """Whether the first line of a text file names features, or a place in an archive."""
    if not (lines := first_lines(path)) or _listed_place(lines[0]):
        return bool(lines)
    with ExitStack() as stack:
        reader = _Reader(_folders(path), "", stack)
        last = "".join(_WORD.findall(lines[0])[-1])
        file = reader.file_of(lines[0]) or reader.file_of(last)
    return file is not None and format_of(file) in FEATURE_FORMATS and path.suffix.lower() != ".ndx"


@contextmanager
def _on_line(path: Path, number: int) -> Iterator[None]:
    """Put the list and its line before any error, even one that names an archive."""
    try:
        yield
    except SjfaError as error:
        raise FileError(f"{path}, line {number}", str(error)) from None


def _listed_place(line: str) -> Place | None:
    words = line.split(None, 1)
    return parsed_place(words[1]) if len(words) == 2 else None


def _refuse_command(line: str, program: str) -> None:
    if line.endswith("|") or line.split(None, 1)[-1].startswith("|"):
        raise SjfaError(f"commands in a list are not run; write their output to an archive with {program}")


def _folders(path: Path) -> list[Path]:
    return list(dict.fromkeys([path.parent, Path()]))


class _Reader:
    def __init__(self, folders: list[Path], ending: str, stack: ExitStack) -> None:
        self._folders, self._ending, self._stack = folders, ending, stack
        self._archive: tuple[Path, BinaryIO] | None = None
        self._exact, self._opened = cache(self._search), cache(self._open)

    def sources(self, line: str) -> Iterator[tuple[Source, bool]]:
        """The recordings of a line, each with whether the line gives its id."""
        _refuse_command(line, "copy-feats")
        if place := _listed_place(line):
            yield _part(stored_source(line.split(None, 1)[0], *self._in_archive(place)), place.part), True
            return
        words = ["".join(groups) for groups in _WORD.findall(line)]
        if len(words) == 1 or self._exact(line):
            yield from self._named(line if len(words) > 1 else words[0])
            return
        rest = words[1] if len(words) == 2 else line.split(None, 1)[1]
        first = self._exact(words[0]) if self._exact(rest) else self.file_of(words[0])
        if not first or format_of(first) not in FEATURE_FORMATS:  # 'id file', or HCopy's 'source target'
            for source, named in self._named(rest):
                yield (
                    (source, named)
                    if first or words[0].lower().endswith((".wav", ".sph"))
                    else (source._replace(name=words[0]), True)
                )
        else:
            for word in words:
                yield from self._named(word)

    def vector(self, line: str) -> tuple[Path, np.ndarray]:
        """The file and the values of 'id archive:offset[range]', or of 'id file'."""
        _refuse_command(line, "copy-vector")
        if len(words := line.split(None, 1)) < 2:
            raise SjfaError("expected an id and a place in an archive, such as 'a vad.ark:2'")
        place = parsed_place(words[1]) or Place(words[1], 0)
        path, stored = self._in_archive(place)
        if len(stored.shape) != 1 and stored.shape[0]:  # as text, an empty vector looks like an empty matrix
            raise SjfaError(f"{words[1]} is a matrix, and a vector is needed; correct the list")
        with located(path):
            values = read_stored(path, stored).ravel()
        if place.part is None:
            return path, values
        if not (match := re.fullmatch(_SPAN, place.part.replace(" ", ""))):
            raise SjfaError(f"[{place.part}] is not a range such as [0:99]")
        if not (span := _span(match[1], match[2], len(values), _KALDI_OVERRUN)):
            raise SjfaError(f"the range [{place.part}] is not within the {len(values):,} values of {path}")
        return path, values[span]

    def _named(self, word: str) -> Iterator[tuple[Source, bool]]:
        """From 'logical=physical[range]', of which only the physical name is needed."""
        logical, physical, part = self._parts(word)
        if not (path := self._find(physical)):
            places = " or ".join(str(folder) if folder.parts else "the working folder" for folder in self._folders)
            remedy = "correct the list or, for ALIZE's bare names, see --folder and --ending of convert"
            raise SjfaError(f"there are no features '{physical[:200]}' in {places}; {remedy}")
        bare = path.name != Path(physical).name
        for source in self._opened(path):
            if logical:
                name = Path(logical).name
                source = source._replace(name=id_of(name) if name.endswith((path.suffix, *ENDINGS)) else name)
            elif bare:
                source = source._replace(name=physical)
            yield _part(source, part), bool(logical or bare or source.stored)

    def _parts(self, word: str) -> tuple[str | None, str, str | None]:
        match = _NAME.fullmatch(word)
        return (match[1], match[2], match[3]) if match and not self._exact(word) else (None, word, None)

    def file_of(self, word: str) -> Path | None:
        return self._find(self._parts(word)[1])

    def _find(self, name: str) -> Path | None:
        endings = [self._ending, ""] if self._ending else ["", *ENDINGS]
        return next(filter(None, (self._exact(name + ending) for ending in endings)), None)

    def _search(self, name: str) -> Path | None:
        """On strings, since most names that are tried are not files."""
        places = [name] if name.startswith("/") else [f"{folder}/{name}" for folder in self._folders]
        return next(map(Path, filter(os.path.isfile, places)), None)

    def _open(self, path: Path) -> list[Source]:
        ending = self._ending if path.name.endswith(self._ending) else ""
        return sources_in(path, id_of(path.name, ending))

    def _in_archive(self, place: Place) -> tuple[Path, Stored]:
        if not (path := self._find(place.file)):
            raise SjfaError(f"no such file: {place.file}; paths are relative to the list, or to the working folder")
        if not self._archive or self._archive[0] is not path:
            self._stack.close()
            self._archive = path, self._stack.enter_context(path.open("rb"))
        with located(path):
            return path, locate(self._archive[1], place.offset)


def _part(source: Source, text: str | None) -> Source:
    """Apply HTK's 'first,last' or Kaldi's 'first:last,first:last'. Ends are included."""
    if text is None:
        return source
    width = source.layout["columns"]
    pattern = rf"{_SPAN}(?:,{_SPAN})?" if source.stored else rf"{_ROW},{_ROW}()()"
    if not (match := re.fullmatch(pattern, text.replace(" ", ""))):
        raise SjfaError(f"[{text}] is not a range such as {'[0:99]' if source.stored else '[0,99]'}")
    rows = _span(match[1], match[2], source.frames, _KALDI_OVERRUN if source.stored else 0)
    columns = _span(match[3], match[4], width)
    if not (rows and columns):
        raise SjfaError(f"the range [{text}] is not within the {source.frames:,} x {width} values of {source.path}")
    layout = source.layout | {"columns": columns.stop - columns.start}
    return source._replace(frames=rows.stop - rows.start, layout=layout, rows=rows, columns=columns)


def _span(first: str | None, last: str | None, size: int, overrun: int = 0) -> slice | None:
    """The slice of a range, or nothing if it does not fit. With an overrun, one that starts at the end is empty."""
    start, end = int(first or 0), int(last or size - 1) + 1
    return slice(start, min(end, size)) if start < end <= size + overrun and start <= size else None
