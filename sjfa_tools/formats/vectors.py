"""Vectors with their ids: Kaldi's archives and scp lists, and npz files. Nothing in a list is ever run."""

import mmap
import os
import re
from collections.abc import Callable, Container, Iterator
from functools import lru_cache
from itertools import batched
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.places import RANGE, parsed_place, refuse_command, rows_in_range
from sjfa_tools.formats.text.table import Table, content_lines, first_lines
from sjfa_tools.formats.toolkits.kaldi import KEY, vector_at
from sjfa_tools.formats.toolkits.npz import npz_names, unchecked_npz
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.parallel import scratch

_OPEN_ARCHIVES = 200
_VECTORS_AT_ONCE = 1024
_EXPECTED = "expected vectors: a folder from embed, a Kaldi .ark or .scp, or an .npz with 'ids' and 'vectors'"


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """The ids, and their vectors (ids, columns) in float32. What is too large for that becomes infinite."""
    if not (form := format_of(path)) and not path.is_dir() and not path.stat().st_size:
        raise FileError(path, f"is empty; {_EXPECTED}")
    if form not in ("npz", "Kaldi archive", "text"):
        raise FileError(path, f"{_EXPECTED}; check the path and the order of the arguments")
    with np.errstate(all="ignore"):
        ids, values = _from_npz(path) if form == "npz" else _joined(path, kaldi_vectors(path))
    if not values.size:
        raise FileError(path, f"holds no values; {_EXPECTED}")
    return ids, values


def holds_kaldi_vectors(path: Path) -> bool:
    """Whether an archive or an scp begins with a vector, and not with a matrix."""
    try:
        if format_of(path) != "text":
            return next(_archived_vectors(path))[1].ndim == 1
        return _ScpReader(path).vector(first_lines(path)[0])[1].ndim == 1
    except SjfaError, OSError, IndexError, StopIteration:
        return False


def kaldi_vectors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Those of an archive or an scp, with their ids."""
    is_list = format_of(path) == "text"
    return listed_vectors(path, lambda _, __, values: values) if is_list else _archived_vectors(path)


def _archived_vectors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    data, position = _mapped(path), 0
    while key := KEY.match(data, position):
        name = (key[1] or b"").decode(errors="replace") or path.stem
        try:
            values, position = vector_at(data, key.end())
        except SjfaError as error:
            raise FileError(f"{path}, '{name}'", str(error)) from None
        yield name, values
    if data[position : position + 1024].strip():
        cause = f"has no key and vector at byte {position:,}, so it is cut short or holds something else"
        raise FileError(path, f"{cause}; write it again with copy-vector")


def listed_vectors[T](
    path: Path, summarise: Callable[[str, Path, np.ndarray], T], wanted: Container[str] | None = None
) -> Iterator[tuple[str, T]]:
    """Each id of an scp, with what `summarise` makes of it, its archive and its vector. Only the wanted are read."""
    numbers, lines = content_lines(path)
    names, reader = [line.split(None, 1)[0] for line in lines], _ScpReader(path)
    Table(path, numbers, []).require_unique(names, "id")
    for number, name, line in zip(numbers, names, lines, strict=True):
        if wanted is None or name in wanted:
            try:
                archive, values = reader.vector(line)
                yield name, summarise(name, archive, values.ravel())
            except SjfaError as error:
                raise FileError(f"{path}, line {number}", str(error)) from None


def listed_archives(path: Path) -> set[Path]:
    """The files that an scp names; none for anything else."""
    is_list = format_of(path) == "text"
    return {archive for _, archive in listed_vectors(path, lambda _, archive, __: archive)} if is_list else set()


class _ScpReader:
    def __init__(self, path: Path) -> None:
        self._folder, self._opened = path.parent, lru_cache(_OPEN_ARCHIVES)(self._open)

    def vector(self, line: str) -> tuple[Path, np.ndarray]:
        """The file and the values of 'id archive:offset[range]', or of 'id file'."""
        refuse_command(line, "copy-vector")
        if len(words := line.split(None, 1)) < 2:
            raise SjfaError("expected an id and a place in an archive, such as 'a vectors.ark:2'")
        file, offset, part = parsed_place(words[1]) or (words[1], 0, None)
        path, data = self._opened(file)
        try:
            values = vector_at(data, offset)[0]
        except SjfaError as error:
            raise FileError(path, str(error)) from None
        if part is None:
            return path, values
        if not (match := re.fullmatch(RANGE, part.replace(" ", ""))):
            raise SjfaError(f"[{part}] is not a range such as [0:99]")
        if not (span := rows_in_range(match[1], match[2], values.size, is_kaldi=True)):
            raise SjfaError(f"the range [{part}] is not within the {values.size:,} values of {path}")
        return path, values.ravel()[span]

    def _open(self, file: str) -> tuple[Path, bytes | mmap.mmap]:
        if not (path := next(filter(os.path.isfile, [self._folder / file, Path(file)]), None)):
            raise SjfaError(f"no such file: {file[:200]}; paths are relative to the list, or to the working folder")
        return path, _mapped(path)


def _mapped(path: Path) -> bytes | mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ, trackfd=False) if path.stat().st_size else b""


def _joined(path: Path, entries: Iterator[tuple[str, np.ndarray]]) -> tuple[list[str], np.ndarray]:
    """The number of vectors is not known in advance, so their room is doubled as need be."""
    ids, values = list[str](), np.empty((0, 0), np.float32)
    for some in batched(entries, _VECTORS_AT_ONCE):  # noqa: B911
        names, vectors = zip(*some, strict=True)
        start, columns = len(ids), values.shape[1] if ids else vectors[0].size
        ids += names
        if other := next(((name, vector.size) for name, vector in some if vector.size != columns), None):
            sides = f"'{other[0]}' has {other[1]:,} values, and '{ids[0]}' has {columns:,}"
            raise FileError(path, f"{sides}; give the vectors of one encoder")
        if len(ids) > len(values):
            values, earlier = scratch(2 * len(ids), columns), values[:start]
            values[:start] = earlier.reshape(start, columns)
        np.concatenate(vectors, axis=None, out=values[start : len(ids)].reshape(-1))
    return ids, values[: len(ids)]


def _from_npz(path: Path) -> tuple[list[str], np.ndarray]:
    """Of `ids` and `vectors`, or of an array for each id. SpeechBrain's have an axis of length 1 before the last."""
    names = npz_names(path)
    if names and {"ids", "vectors", "arr_0"}.isdisjoint(names):
        arrays = unchecked_npz(path)
        if all(array.dtype.kind in "fiu" and array.squeeze().ndim == 1 for array in arrays.values()):
            return _joined(path, iter(arrays.items()))
    arrays = unchecked_npz(path, {"ids", "vectors"})
    if len(arrays) < 2 or arrays["vectors"].dtype.kind not in "fiu" or not arrays["vectors"].size:
        raise FileError(path, "needs the arrays 'ids' and 'vectors'; write it with numpy.savez(ids=..., vectors=...)")
    ids, vectors = arrays["ids"], arrays["vectors"]
    if ids.ndim != 1 or vectors.shape[:-1] not in ((len(ids),), (len(ids), 1)):
        raise FileError(
            path, f"has 'ids' of shape {ids.shape} and 'vectors' of {vectors.shape}; give a row for each id"
        )
    texts = np.strings.decode(ids, errors="replace") if ids.dtype.kind == "S" else ids.astype(str)
    return texts.tolist(), np.ascontiguousarray(vectors.reshape(len(ids), -1), np.float32)
