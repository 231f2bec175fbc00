"""Lists of features: Kaldi's scp, HTK's script files and ALIZE's lists of names. Nothing in them is ever run."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.features.sources import ENDINGS, Source, id_of, sources_in, stored_source
from sjfa_tools.formats.places import RANGE, ROW, Place, parsed_place, refuse_command, rows_in_range
from sjfa_tools.formats.text.table import Table, content_lines, first_lines
from sjfa_tools.formats.toolkits.kaldi import Stored, archive_entries, locate
from sjfa_tools.formats.toolkits.recognition import FEATURE_FORMATS, format_of

_NAME = re.compile(r"(?:([^=]+)=)?(.+?)(?:\[([^][]*)])?")
_WORD = re.compile(r""""([^"]+)"|'([^']+)'|(\S+)""")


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


def _folders(path: Path) -> list[Path]:
    return list(dict.fromkeys([path.parent, Path()]))


class _Reader:
    def __init__(self, folders: list[Path], ending: str, stack: ExitStack) -> None:
        self._folders, self._ending, self._stack = folders, ending, stack
        self._archive: tuple[Path, BinaryIO] | None = None
        self._exact, self._opened = cache(self._search), cache(self._open)

    def sources(self, line: str) -> Iterator[tuple[Source, bool]]:
        """The recordings of a line, each with whether the line gives its id."""
        refuse_command(line, "copy-feats")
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
    pattern = rf"{RANGE}(?:,{RANGE})?" if source.stored else rf"{ROW},{ROW}()()"
    if not (match := re.fullmatch(pattern, text.replace(" ", ""))):
        raise SjfaError(f"[{text}] is not a range such as {'[0:99]' if source.stored else '[0,99]'}")
    rows = rows_in_range(match[1], match[2], source.frames, is_kaldi=bool(source.stored))
    columns = rows_in_range(match[3], match[4], width)
    if not (rows and columns):
        raise SjfaError(f"the range [{text}] is not within the {source.frames:,} x {width} values of {source.path}")
    layout = source.layout | {"columns": columns.stop - columns.start}
    return source._replace(frames=rows.stop - rows.start, layout=layout, rows=rows, columns=columns)
