"""Our binary files: safetensors, with a record as metadata and a checksum over both."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from io import FileIO
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import xxhash

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.reading import RECORD_KEY, head, is_tensor_file
from sjfa_tools.formats.writing import prepare_output, privately, replacing, temporary_folder
from sjfa_tools.progress import up_to_date
from sjfa_tools.store.record import KINDS, PRIVATE_KINDS, Record, wrong_kind

_TYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "I8": "i1"}
_INTEGER_ARRAYS = "ancestors", "speaker_numbers"
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_HASHED_AT_ONCE = 1 << 20
_DAMAGED = "is truncated or damaged; make it again"
_CHANGED = "changed while it was being read; run again when nothing is writing it"


class _Place(NamedTuple):
    """An array's form, and where its bytes are among those that follow the header."""

    shape: tuple[int, ...]
    dtype: np.dtype
    start: int
    end: int


def checksum(arrays: Arrays, *described: object) -> str:
    """A fingerprint of arrays, and of whatever else gives them their meaning."""
    parts = {name: _entry(name, array, xxhash.xxh3_64_hexdigest(array.ravel().data)) for name, array in arrays.items()}
    return digest(parts, described)


def _entry(name: str, array: np.ndarray | _Place, content_hash: str) -> tuple[object, ...]:
    """What a checksum covers of one array. Other files store checksums to name this one, so this must never change.

    An array's name, shape and number of bytes imply one type. Any other type is spelt out.
    """
    if name.rpartition("/")[2] in _INTEGER_ARRAYS:
        implied = ["int32", "int64"]
    else:
        implied = ["float32", "float64"] if all(array.shape) else ["float32"]
    return array.shape, content_hash, *([] if array.dtype.name in implied else [array.dtype.name])


def _described(record: Record) -> tuple[object, ...]:
    return record.settings, record.lineage, record.details


def sealed(record: Record, arrays: Arrays) -> Record:
    """With the checksum of these arrays."""
    return replace(record, checksum=checksum(arrays, *_described(record)))


def write_tensors(
    path: Path, record: Record, arrays: Arrays, before_replacing: Callable[[Record], None] | None = None
) -> None:
    """`before_replacing` gets the new file's record once that file is whole, while any earlier one is still there."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    record = sealed(record, arrays)
    with privately(record.kind in PRIVATE_KINDS), replacing(path) as temporary:
        # safetensors makes a temporary file of its own beside its output, and ignores the umask.
        with temporary_folder(path.parent) as folder:
            try:
                safetensors.numpy.save_file(arrays, saved := folder / "new", {RECORD_KEY: record.text()})
            except safetensors.SafetensorError as error:
                raise OSError(str(error)) from None
            temporary.touch()
            shutil.copymode(temporary, saved)
            saved.replace(temporary)
        if before_replacing:
            before_replacing(record)


class TensorFile:
    """A file whose record has been read. Its arrays are read, and checked against that record, when asked for.

    Nothing is mapped into memory, so a file that changes gives the arrays of this record or else an error.
    """

    def __init__(self, path: Path, *kinds: str) -> None:
        self.path = path
        if not is_tensor_file(path):
            found = "a folder" if path.is_dir() else "another kind of file" if path.stat().st_size else "an empty file"
            raise wrong_kind(path, found, *kinds)
        with FileIO(path) as file:
            self._opened_state = _state(file)
            try:
                length, size = int.from_bytes(file.read(8), "little"), self._opened_state.size
                if length > min(size - 8, _MAX_HEADER_BYTES):
                    raise ValueError
                header = json.loads(file.read(length))
                self.record = Record.parse(header.pop("__metadata__")[RECORD_KEY], path, *kinds)
                self._data_start, self._data_size = 8 + length, size - 8 - length
                self._places = _places(header, self._data_size)
            except ValueError, KeyError, TypeError, AttributeError, RecursionError:
                raise FileError(path, _DAMAGED) from None
        self._checked_state: _State | None = None
        self._arrays: Arrays | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def arrays(self) -> Arrays:
        """All of them, read-only. They are read once, and stay in memory."""
        if self._arrays is None:
            with FileIO(self.path) as file:
                self._read(file, 0, data := np.empty(self._data_size, np.uint8))
                data.flags.writeable = False
                arrays = {name: np.ndarray(at.shape, at.dtype, data, at.start) for name, at in self._places.items()}
                self._require_checksum(file, sealed(self.record, arrays).checksum)
            self._arrays = arrays
        return dict(self._arrays)

    def verify(self) -> None:
        """Check the checksum, without holding the arrays in memory."""
        with FileIO(self.path) as file:
            self._verify(file)

    def unfilled_rows(self, name: str, count: int) -> np.ndarray:
        if self._checked_state is None:
            self.verify()  # the name and shape may be what is damaged
        return np.empty((count, *self._places[name].shape[1:]), self._places[name].dtype)

    def read_rows(self, name: str, runs: list[tuple[int, np.ndarray]]) -> None:
        """Fill each run's array with consecutive rows of the array `name`, from the run's row number on."""
        with FileIO(self.path) as file:
            state = None
            while state != _state(file):  # what was read counts only if the file is still as it was when checked
                state, place = self._verify(file), self._places[name]
                for first, rows in runs:
                    self._read(file, place.start + first * rows[0].nbytes, rows)

    def _verify(self, file: FileIO) -> _State:
        """Check the checksum unless the file is as it was at the last check. Return the state that was checked."""
        if (state := _state(file)) != self._checked_state:
            block, parts = np.empty(_HASHED_AT_ONCE, np.uint8), {}
            for name, place in self._places.items():
                content_hash = xxhash.xxh3_64()
                for start in range(place.start, place.end, len(block)):
                    self._read(file, start, piece := block[: place.end - start])
                    content_hash.update(piece.data)
                parts[name] = _entry(name, place, content_hash.hexdigest())
            self._require_checksum(file, digest(parts, _described(self.record)))
            self._checked_state = state
        return state

    def _read(self, file: FileIO, start: int, target: np.ndarray) -> None:
        file.seek(self._data_start + start)
        unread = target.reshape(-1).view(np.uint8).data
        while unread:
            if not (count := file.readinto(unread)):
                raise FileError(self.path, _CHANGED)
            unread = unread[count:]

    def _require_checksum(self, file: FileIO, found: str) -> None:
        if found != self.record.checksum:
            damaged = "its checksum is wrong, so it is damaged; make it again"
            raise FileError(self.path, damaged if _state(file) == self._opened_state else _CHANGED)


class _State(NamedTuple):
    """Any write changes this, for no program can set the time of the last change back."""

    inode: int
    size: int
    modified: int
    changed: int


def _state(file: FileIO) -> _State:
    status = os.fstat(file.fileno())
    return _State(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _places(header: dict[str, Any], data_size: int) -> dict[str, _Place]:
    """Raises ValueError, KeyError or TypeError unless the arrays fill the rest of the file exactly."""
    places = {}
    for name, entry in header.items():
        dtype, (start, end) = np.dtype(_TYPES[entry["dtype"]]), entry["data_offsets"]
        form = np.broadcast_to(dtype.type(), tuple(entry["shape"]))  # NumPy checks the shape, and allocates nothing
        if type(start) is not int or end != start + form.nbytes:
            raise ValueError
        places[name] = _Place(form.shape, dtype, start, start + form.nbytes)
    spans = [(0, 0), *sorted((place.start, place.end) for place in places.values()), (data_size, data_size)]
    if any(earlier[1] != later[0] for earlier, later in pairwise(spans)):
        raise ValueError
    return places


class TensorsInMemory(TensorFile):
    """Arrays that stand in for a file: a part of one of ours, or the contents of another toolkit's."""

    def __init__(self, path: Path, record: Record, arrays: Arrays) -> None:
        self.path, self.record, self._arrays = path, record, arrays


def intact(path: Path, record: Record) -> bool:
    """Whether a file holds the undamaged result of the work that the record describes."""
    try:
        if (file := TensorFile(path)).record.stamp != record.stamp:
            return False
        file.verify()
    except SjfaError, OSError:
        return False
    return True


def holds_kind(path: Path, kind: str) -> bool:
    """Whether a file is ours and of this kind, even if it is damaged further on."""
    return is_tensor_file(path) and json.dumps(f'{{"kind": "{kind}"')[:-1].encode() in head(path)


def checkpoint_folder(output: Path, stamp: str) -> Path:
    """Where the training that has this stamp keeps its state until the output is written."""
    return output.with_name(f".{digest(output.name)}.training-{stamp}")


def tensors_are_current(path: Path, record: Record, inputs: Iterable[Path] = ()) -> bool:
    """Whether the file already holds this work. Raises if it holds something that must not be replaced."""
    prepare_output(path, KINDS[record.kind], lambda existing: holds_kind(existing, record.kind), inputs)
    if current := intact(path, record):
        shutil.rmtree(checkpoint_folder(path, record.stamp), ignore_errors=True)  # a run was killed at its very end
        up_to_date(path)
    return current


def as_words(data: bytes) -> np.ndarray:
    """Bytes as an array that a file can hold: their length, then themselves, filled up to whole words."""
    return np.frombuffer(len(data).to_bytes(8, "little") + data + bytes(-len(data) % 8), "<i8")


def bytes_in(words: np.ndarray) -> bytes:
    return words[1:].tobytes()[: words[0]]
