"""Kaldi's matrices, vectors and archives. Headers are checked against the size of the file before any data is read."""

import io
import math
import os
import re
import struct
from collections.abc import Iterator
from mmap import mmap
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sjfa_tools.errors import FileError, SjfaError

BINARY = b"\0B"
KEY = re.compile(rb"\s*(?:([^\s\0]+)[ \t])?(?=\0B|\s*\[\s)")
_PLAIN = re.compile(rb"([FD])(?:M \x04(.{4})|V )\x04(.{4})", re.DOTALL)
_ROW = re.compile(rb"\0B([FD])(?:V |(M) \x04\x01\0\0\0)\x04(.{4})|\s*+\[\s*+([^]\n]*+)\s*]", re.DOTALL)
_BRACKETS = re.compile(rb"\s*\[([^]]*)]")
_NUMBER_TYPES: dict[bytes, np.dtype] = {b"F": np.dtype("<f4"), b"D": np.dtype("<f8")}
_COMPRESSED = re.compile(rb"CM([23]?) .{8}(.{4})(.{4})", re.DOTALL)
_LONGEST_HEADER, _LONGEST_KEY = 32, 1024
_SIZE = struct.Struct("<Bi")  # an integer, after its own length in bytes
_COMPRESSION_HEADER = 16  # bytes: the lowest value, the span of values, the rows and the columns

# For each code of CM: the pair of quantiles that it lies between, its steps above the lower, and a step's share.
_QUANTILE_CODES = np.array([0, 64, 192, 255])
_INTERVALS = np.searchsorted(_QUANTILE_CODES[1:], np.arange(256))
_STEPS = (np.arange(256) - _QUANTILE_CODES[_INTERVALS]).astype(np.float32)
_STEP_SIZES = 1 / np.diff(_QUANTILE_CODES)[_INTERVALS]


class Stored(NamedTuple):
    """Where an array lies in a file. A binary one starts after the mark of binary data."""

    start: int
    end: int
    shape: tuple[int, ...]
    coding: str  # Kaldi's token, such as FM or CM, or text


def is_archive(start: bytes) -> bool:
    """Whether these bytes begin an archive, or a matrix without a key."""
    return bool((match := KEY.match(start)) and re.match(rb"\0B[ -~\x04]|\s*\[\s", start[match.end() :]))


def archive_entries(path: Path) -> Iterator[tuple[str, Stored]]:
    """Each key with the place of its matrix or vector. A lone one has an empty key."""
    with path.open("rb") as file:
        position, size = 0, os.fstat(file.fileno()).st_size
        while (start := os.pread(file.fileno(), _LONGEST_KEY + _LONGEST_HEADER, position)).strip():
            if not (match := KEY.match(start, 0, _LONGEST_KEY)):
                cause = f"has no key and matrix at byte {position:,}, so it is cut short or holds something else"
                raise FileError(path, f"{cause}; write it again with copy-feats")
            key = (match[1] or b"").decode(errors="replace")
            try:
                stored = _locate_from(file, size, position + match.end(), start[match.end() :])
            except SjfaError as error:
                raise FileError(f"{path}, '{key}'" if key else path, str(error)) from None
            yield key, stored
            position = stored.end


def vector_at(data: bytes | mmap, offset: int) -> tuple[np.ndarray, int]:
    """The vector (D,) or the matrix of one row (1, D) at an offset, and where it ends."""
    if match := _ROW.match(data, offset):
        kind, is_matrix, size, text = match.groups()
        if not kind:
            return text_array(text).reshape((1, -1) if b"\n" in match[0].partition(b"[")[2] else -1), match.end()
        dtype = _NUMBER_TYPES[kind]
        if (end := match.end() + dtype.itemsize * int.from_bytes(size, "little")) <= len(data):
            values = np.frombuffer(data[match.end() : end], dtype)
            return values[None] if is_matrix else values, end
    if (start := data[offset : offset + _LONGEST_HEADER]).startswith(BINARY):
        locate_binary(start[len(BINARY) :], offset + len(BINARY), len(data))
    elif not start.lstrip().startswith(b"[") or data.find(b"]", offset) < 0:
        raise SjfaError(
            f"has no vector at byte {offset:,}; the archive is cut short, or is not the one that was listed"
        )
    raise SjfaError("is a matrix, and a vector is needed; check that these are not features")


def array_at(data: bytes, position: int, is_binary: bool) -> tuple[np.ndarray, int]:
    """An array inside a model, in float64, and where it ends. As text, a vector is a matrix of one row."""
    if is_binary:
        stored = locate_binary(data[position : position + _LONGEST_HEADER], position, len(data))
        return binary_array(data[position : stored.end], stored).astype(np.float64), stored.end
    if not (brackets := _BRACKETS.match(data, position)):
        raise SjfaError(f"is truncated or damaged at byte {position:,}; copy it again")
    return text_array(brackets[1]), brackets.end()


def locate(file: BinaryIO, offset: int) -> Stored:
    """The matrix or vector at an offset, which an scp gives."""
    descriptor = file.fileno()
    return _locate_from(file, os.fstat(descriptor).st_size, offset, os.pread(descriptor, _LONGEST_HEADER, offset))


def _locate_from(file: BinaryIO, size: int, offset: int, start: bytes) -> Stored:
    if start.startswith(BINARY):
        return locate_binary(start[len(BINARY) : _LONGEST_HEADER], offset + len(BINARY), size)
    if start.lstrip().startswith(b"["):
        return _locate_text(file, offset + start.index(b"[") + 1)
    if start.startswith(b"RIFF"):
        raise SjfaError(f"has audio at byte {offset:,}; make features of it with extract-plp")
    raise SjfaError(f"has no matrix at byte {offset:,}; the archive is cut short, or is not the one that was listed")


def locate_binary(header: bytes, offset: int, size: int) -> Stored:
    """The array whose header is at an offset, in a file of this size."""
    if match := _PLAIN.match(header):
        shape = struct.unpack("<2I", match[2] + match[3]) if match[2] else struct.unpack("<I", match[3])
        length = _NUMBER_TYPES[match[1]].itemsize * math.prod(shape)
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
    """Plain numbers pass the small buffer by, and are read straight into their array."""
    dtype = _NUMBER_TYPES.get(stored.coding[0].encode())
    data = bytearray(stored.end - stored.start) if dtype is None else np.empty(stored.shape, dtype)
    with io.BufferedReader(io.FileIO(path), _LONGEST_HEADER) as file:
        file.seek(stored.end - (size := memoryview(data).nbytes))
        if file.readinto(data) < size:
            raise SjfaError("was cut short while it was being read; run the command again when it is whole")
    if isinstance(data, np.ndarray):
        return data
    if stored.coding != "text":
        return binary_array(bytes(data), stored)
    rows = text_array(bytes(data[:-1]))
    return rows if len(stored.shape) == 2 else rows.ravel()


def binary_array(data: bytes, stored: Stored) -> np.ndarray:
    """The values in the bytes from `stored.start` to `stored.end`."""
    if stored.coding.startswith("CM"):
        with np.errstate(all="ignore"):
            return _decompressed(data[len(stored.coding) + 1 :], stored)
    header_size = len(b"FM ") + _SIZE.size * len(stored.shape)
    return np.frombuffer(data, "<f4" if stored.coding[0] == "F" else "<f8", offset=header_size).reshape(stored.shape)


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
    sizes = [_SIZE.pack(4, size) for size in array.shape]
    return b"".join([b"FM " if array.ndim > 1 else b"FV ", *sizes, np.asarray(array, "<f4").tobytes()])


def write_entry(file: BinaryIO, key: str, matrix: np.ndarray, text: bool) -> int:
    """Add to an archive, and return the offset that an scp gives."""
    if key.split() != [key]:
        raise SjfaError(f"the id '{key}' has a space, which Kaldi does not allow; rename it")
    file.write(f"{key} ".encode())
    offset = file.tell()
    file.writelines([b"" if text else BINARY, array_bytes(matrix, text)])
    return offset


def _decompressed(data: bytes, stored: Stored) -> np.ndarray:
    """Codes are steps from the matrix's lowest value to its highest. Each product is rounded as Kaldi rounds it."""
    (lowest, span), body = np.frombuffer(data, "<f4", 2), memoryview(data)[_COMPRESSION_HEADER:]
    if stored.coding != "CM":
        codes = np.frombuffer(body, "<u2" if stored.coding == "CM2" else "u1").reshape(stored.shape)
        return lowest + codes * np.float32(float(span) / np.iinfo(codes.dtype).max)

    # Each column has four quantiles, and codes that lie between them. Looking the 256 codes up in a table is several
    # times faster than decoding every value.
    rows, columns = stored.shape
    quantiles = lowest + span * np.float32(1 / 65535) * np.frombuffer(body, "<u2", 4 * columns).reshape(columns, 4)
    rises = np.diff(quantiles)[:, _INTERVALS] * _STEPS
    table = (quantiles[:, _INTERVALS] + rises * _STEP_SIZES).astype(np.float32)
    codes = np.frombuffer(body[8 * columns :], np.uint8).reshape(columns, rows)
    return table.take(np.add(codes.T, 256 * np.arange(columns), order="C"), mode="wrap")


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
