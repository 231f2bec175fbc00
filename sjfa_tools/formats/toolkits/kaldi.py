"""Kaldi's matrices and archives.

kaldiio's own readers run pipes and unpickle. So headers are checked here, and it sees only numbers that are all there.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sjfa_tools.errors import FileError, SjfaError

BINARY = b"\0B"
_START = re.compile(rb"\s*(?:([^\s\0]+)[ \t])?(?=\0B|\s*\[\s)")
_PLAIN = re.compile(rb"([FD])(?:M \x04(.{4})|V )\x04(.{4})", re.DOTALL)
_COMPRESSED = re.compile(rb"CM([23]?) .{8}(.{4})(.{4})", re.DOTALL)
_LONGEST_HEADER, _LONGEST_KEY = 32, 1024


class Stored(NamedTuple):
    """Where an array lies in a file. A binary one starts after the mark of binary data."""

    start: int
    end: int
    shape: tuple[int, ...]
    coding: str  # Kaldi's token, such as FM or CM, or text


def is_archive(start: bytes) -> bool:
    """Whether these bytes begin an archive, or a matrix without a key."""
    return bool((match := _START.match(start)) and re.match(rb"\0B[ -~\x04]|\s*\[\s", start[match.end() :]))


def archive_entries(path: Path) -> Iterator[tuple[str, Stored]]:
    """Each key with the place of its matrix or vector. A lone one has an empty key."""
    with path.open("rb") as file:
        position = 0
        while (start := os.pread(file.fileno(), _LONGEST_KEY, position)).strip():
            if not (match := _START.match(start)):
                cause = f"has no key and matrix at byte {position:,}, so it is cut short or holds something else"
                raise FileError(path, f"{cause}; write it again with copy-feats")
            key = (match[1] or b"").decode(errors="replace")
            try:
                stored = locate(file, position + match.end())
            except SjfaError as error:
                raise FileError(f"{path}, '{key}'" if key else path, str(error)) from None
            yield key, stored
            position = stored.end


def vector_lengths(path: Path) -> list[int]:
    """Of an archive that holds vectors alone, such as i-vectors; nothing if it holds a matrix."""
    lengths = []
    for _, stored in archive_entries(path):
        if len(stored.shape) != 1:
            return []
        lengths.append(stored.shape[0])
    return lengths


def locate(file: BinaryIO, offset: int) -> Stored:
    """The matrix or vector at an offset, which an scp gives."""
    start = os.pread(file.fileno(), _LONGEST_HEADER, offset)
    if start.startswith(BINARY):
        return locate_binary(start[len(BINARY) :], offset + len(BINARY), os.fstat(file.fileno()).st_size)
    if start.lstrip().startswith(b"["):
        return _locate_text(file, offset + start.index(b"[") + 1)
    raise SjfaError(f"has no matrix at byte {offset:,}; the archive is cut short, or is not the one that was listed")


def locate_binary(header: bytes, offset: int, size: int) -> Stored:
    """The array whose header is at an offset, in a file of this size."""
    if match := _PLAIN.match(header):
        shape = tuple(int.from_bytes(part, "little") for part in match.groups()[1:] if part)
        length = (4 if match[1] == b"F" else 8) * shape[0] * (shape[1] if len(shape) > 1 else 1)
    elif match := _COMPRESSED.match(header):
        rows, columns = shape = struct.unpack("<2I", match[2] + match[3])
        length = columns * {b"": rows + 8, b"2": 2 * rows, b"3": rows}[match[1]]
    else:
        raise SjfaError(f"has no matrix of real numbers at byte {offset:,}, so it is cut short or of another kind")
    if (end := offset + match.end() + length) > size:
        promise = f"{' x '.join(map(str, shape))} values, which end at byte {end:,} of {size:,}"
        raise SjfaError(f"is truncated: a header promises {promise}; copy it again")
    return Stored(offset, end, shape, header.split()[0].decode())


def read_stored(path: Path, stored: Stored) -> np.ndarray:
    from kaldiio.matio import read_matrix_or_vector

    with path.open("rb") as file, np.errstate(all="ignore"):
        if stored.coding == "text":
            file.seek(stored.start)
            return text_array(file.read(stored.end - stored.start - 1))
        if stored.coding == "CM":
            file.seek(stored.start + len(b"CM "))
            return _expanded(file)
        file.seek(stored.start - len(BINARY))
        return read_matrix_or_vector(file)


def binary_array(data: bytes) -> np.ndarray:
    """An array inside a model, where it has no mark of its own."""
    from kaldiio.matio import read_matrix_or_vector

    return read_matrix_or_vector(io.BytesIO(BINARY + data))


def text_array(data: bytes) -> np.ndarray:
    """The rows between a pair of brackets."""
    try:
        return np.loadtxt(data.splitlines(), ndmin=2, comments=None) if data.strip() else np.empty((0, 0))
    except ValueError as error:
        raise SjfaError(f"has a faulty matrix: {str(error).partition(';')[0]}") from None


def array_bytes(array: np.ndarray, text: bool) -> bytes:
    """A vector or matrix as Kaldi writes it, without the mark of binary data."""
    if text:
        number = "%.9g " if array.dtype == np.float32 else "%.17g "
        line = ("\n  " if array.ndim > 1 else " ") + number * array.shape[-1]
        return (" [" + "".join([line % tuple(row) for row in np.atleast_2d(array).tolist()]) + "]\n").encode()

    from kaldiio.matio import write_array

    write_array(buffer := io.BytesIO(), np.ascontiguousarray(array, np.float32))
    return buffer.getvalue()[len(BINARY) :]


def write_entry(file: BinaryIO, key: str, matrix: np.ndarray, text: bool) -> int:
    """Add to an archive, and return the offset that an scp gives."""
    if key.split() != [key]:
        raise SjfaError(f"the id '{key}' has a space, which Kaldi does not allow; rename it")
    file.write(f"{key} ".encode())
    offset = file.tell()
    file.writelines([b"" if text else BINARY, array_bytes(matrix, text)])
    return offset


def _expanded(file: BinaryIO) -> np.ndarray:
    """Decoding each column's 256 codes once, and looking them up, is several times faster than decoding every value."""
    from kaldiio.compression_header import GlobalHeader, PerColHeader

    header = GlobalHeader.read(file)
    table = PerColHeader.read(file, header).char_to_float(np.arange(256))
    codes = np.frombuffer(file.read(header.rows * header.cols), np.uint8).reshape(header.cols, header.rows)
    return table.take(np.add(codes.T, 256 * np.arange(header.cols), order="C"), mode="wrap")


def _locate_text(file: BinaryIO, start: int) -> Stored:
    file.seek(start)
    rows = columns = 0
    for index, line in enumerate(file):
        numbers, bracket, rest = line.partition(b"]")
        if numbers and not numbers.isspace():
            rows, columns = rows + 1, columns or len(numbers.split())
        if bracket:
            return Stored(start, file.tell() - len(rest), (rows, columns) if index or not rows else (columns,), "text")
    raise SjfaError("is truncated: a matrix has no closing bracket; copy it again")
