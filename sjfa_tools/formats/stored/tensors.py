"""Our binary files: safetensors, with a record as metadata and a checksum over both."""

import json
import mmap
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.stored.record import KINDS, Record, digest, wrong_kind
from sjfa_tools.formats.writing import prepare_output, replacing
from sjfa_tools.progress import up_to_date

_KEY = "sjfa"
_TYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8"}


def checksum(arrays: Arrays, *described: object) -> str:
    """A fingerprint of arrays, and of whatever else gives them their meaning."""
    parts = {name: (array.shape, xxhash.xxh3_64_hexdigest(array.ravel().data)) for name, array in arrays.items()}
    return digest(parts, described)


def sealed(record: Record, arrays: Arrays) -> Record:
    """With the checksum of these arrays."""
    return replace(record, checksum=checksum(arrays, record.settings, record.lineage, record.details))


def write_tensors(path: Path, record: Record, arrays: Arrays) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    record = sealed(record, arrays)
    with replacing(path) as temporary:
        temporary.touch()
        mode = temporary.stat().st_mode
        try:
            safetensors.numpy.save_file(arrays, temporary, {_KEY: record.text()})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        temporary.chmod(mode)  # safetensors ignores the umask


def is_tensor_file(path: Path) -> bool:
    return path.is_file() and f'{{"{_KEY}":'.encode() in head(path)


class TensorFile:
    """A file whose record has been read. Its arrays are mapped into memory, and checked, when asked for."""

    def __init__(self, path: Path, *kinds: str) -> None:
        self.path = path
        if not is_tensor_file(path):
            found = "a folder" if path.is_dir() else "another kind of file" if path.stat().st_size else "an empty file"
            raise wrong_kind(path, found, *kinds)
        try:
            with safetensors.safe_open(path, "numpy") as validated:
                self.record = Record.parse(validated.metadata()[_KEY], path, *kinds)
            with path.open("rb") as file:
                header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
                self._layout = {
                    name: (tuple(entry["shape"]), _TYPES[entry["dtype"]], file.tell() + entry["data_offsets"][0])
                    for name, entry in header.items()
                    if name != "__metadata__"
                }
        except safetensors.SafetensorError, KeyError, TypeError:
            raise FileError(path, "is truncated or damaged; make it again") from None
        self._checked = False

    def arrays(self) -> Arrays:
        with self.path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        arrays: Arrays = {
            name: np.ndarray(shape, dtype, memory, offset) for name, (shape, dtype, offset) in self._layout.items()
        }
        if not self._checked and sealed(self.record, arrays).checksum != self.record.checksum:
            raise FileError(self.path, "its checksum is wrong, so it is damaged; make it again")
        self._checked = True
        return arrays


class TensorsInMemory(TensorFile):
    """Arrays that stand in for a file: a part of one of ours, or the contents of another toolkit's."""

    def __init__(self, path: Path, record: Record, arrays: Arrays) -> None:
        self.path, self.record, self._arrays = path, record, arrays

    def arrays(self) -> Arrays:
        return self._arrays


def intact(path: Path, record: Record) -> bool:
    """Whether a file holds the undamaged result of the work that the record describes."""
    try:
        file = TensorFile(path)
        return file.record.stamp == record.stamp and bool(file.arrays())
    except SjfaError, OSError:
        return False


def holds_kind(path: Path, kind: str) -> bool:
    """Whether a file is ours and of this kind, even if it is damaged further on."""
    return is_tensor_file(path) and json.dumps(f'{{"kind": "{kind}"')[:-1].encode() in head(path)


def tensors_are_current(path: Path, record: Record, inputs: Iterable[Path] = ()) -> bool:
    """Whether the file already holds this work. Raises if it holds something that must not be replaced."""
    prepare_output(path, KINDS[record.kind], lambda existing: holds_kind(existing, record.kind), inputs)
    if current := intact(path, record):
        up_to_date(path)
    return current
