"""HTK parameter files: a big-endian header of 12 bytes, a row of floats a frame, and perhaps a checksum."""

import os
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.reading import finite
from sjfa_tools.formats.writing import replacing

MAX_COLUMNS = 1250
_BASE_KINDS = (
    *("WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC"),
    *("MFCC", "FBANK", "MELSPEC", "USER", "DISCRETE", "PLP"),
)
_INTEGER_KINDS = {"WAVEFORM", "IREFC", "DISCRETE"}
_QUALIFIERS = {letter: 0x40 << bit for bit, letter in enumerate("ENDACZK0VT")}
_FIELDS = "iihH"
_HEADER = struct.Struct(">" + _FIELDS)
_COMPRESSION_ROWS = 4  # the two float vectors of a compressed file count as four frames
_CRC_MODULUS = 36897
_CRC_PERIOD = 525  # 2^32 and 2^16 to this power are 1, modulo 36897
_CRC_POWERS = {size: np.array([pow(256**size, i, _CRC_MODULUS) for i in range(_CRC_PERIOD)][::-1]) for size in (2, 4)}


class HtkHeader(NamedTuple):
    frames: int
    columns: int
    period: int  # in units of 100 ns
    kind: str  # such as PLP_E_D_A, without _C and _K, which say only how it is stored
    compressed: bool
    checksummed: bool


def kind_name(base: str, qualifiers: str) -> str:
    return "_".join([base, *(letter for letter in _QUALIFIERS if letter in qualifiers)])


def readable_kind(kind: str) -> str:
    """HTK's tools refuse c0 and the energy together with differences, so such columns are stored as USER."""
    return "USER" if {"E", "0", "D"} <= set(kind.split("_")) else kind


def parsed_kind(text: str) -> str:
    """A kind with its qualifiers in our order, or nothing if the text is not one."""
    base, *qualifiers = text.upper().split("_")
    return kind_name(base, "".join(set(qualifiers) - {"C", "K"})) if base in _BASE_KINDS else ""


def is_htk(start: bytes) -> bool:
    """Whether these bytes begin a parameter file, whole or not."""
    return any(_fields(start, order) for order in "><")


def is_htk_waveform(start: bytes) -> bool:
    fields = _fields(start, ">")
    return fields is not None and fields[2:] == (2, _BASE_KINDS.index("WAVEFORM"))


def read_header(path: Path) -> HtkHeader:
    with path.open("rb", buffering=0) as file:
        return _header(file, path)[0]


def read_htk(path: Path, rows: slice | None = None) -> np.ndarray:
    """The features (T, D) of a parameter file, in float32. Reading only some rows leaves the checksum unchecked."""
    with path.open("rb", buffering=0) as file:
        header, order = _header(file, path)
        word = np.dtype("u2" if header.compressed else "u4")
        if rows:
            row_bytes = header.columns * word.itemsize
            body = file.read(_COMPRESSION_ROWS * header.compressed * row_bytes)
            file.seek(rows.start * row_bytes, os.SEEK_CUR)
            body += file.read((rows.stop - rows.start) * row_bytes)
        else:
            body = file.read()
    checksummed = header.checksummed and not rows
    size = len(body) - 2 * checksummed
    words = np.frombuffer(body, order + word.char, size // word.itemsize).astype(word)
    if checksummed and order == ">" and _crc(words) != int.from_bytes(body[size:]):
        raise FileError(path, "its checksum is wrong, so it is damaged; extract it again")
    if header.compressed:
        scale, bias = np.frombuffer(body, order + "f4", 2 * header.columns).reshape(2, -1)
        with np.errstate(all="ignore"):
            features = (words.view(np.int16).reshape(-1, header.columns)[_COMPRESSION_ROWS:] + bias) / scale
    else:
        features = words.view(np.float32).reshape(-1, header.columns)
    return finite(features, path)


def write_htk(
    path: Path, features: np.ndarray, period: int, kind: str, compressed: bool = False, checksummed: bool = True
) -> None:
    base, *qualifiers = (readable_kind(kind) + "_C" * compressed + "_K" * checksummed).split("_")
    code = _BASE_KINDS.index(base) + sum(_QUALIFIERS[letter] for letter in qualifiers)
    words = _compressed(features) if compressed else np.ascontiguousarray(features, np.float32).view(np.uint32)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(_HEADER.pack(len(words), period, words[0].nbytes, code))
        file.write(words.astype(words.dtype.newbyteorder(">")).data)
        if checksummed:
            file.write(_crc(words.ravel()).to_bytes(2))


def _fields(start: bytes, order: str) -> tuple[int, int, int, int] | None:
    """Rows, period, bytes a row and the kind's code, if they are within HTK's limits."""
    rows, period, row_bytes, code = fields = struct.unpack_from(order + _FIELDS, start.ljust(_HEADER.size, b"\0"))
    plausible = rows > 0 and 0 < period <= 10**6 and 0 < row_bytes <= 4 * MAX_COLUMNS and code & 0x3F < len(_BASE_KINDS)
    return fields if plausible and not row_bytes % 2 else None


def _header(file: BinaryIO, path: Path) -> tuple[HtkHeader, str]:
    """With the byte order, which NATURALWRITEORDER can make little-endian."""
    size, start = os.fstat(file.fileno()).st_size, file.read(_HEADER.size)
    if not (fields := _fields(start, order := ">") or _fields(start, order := "<")):
        cause = "is not a feature file of HTK, SPro or Kaldi" if size else "is empty"
        raise FileError(path, f"{cause}; make features with extract-plp")
    rows, period, row_bytes, code = fields
    qualifiers = "".join(letter for letter, bit in _QUALIFIERS.items() if code & bit)
    compressed, checksummed, base = "C" in qualifiers, "K" in qualifiers, _BASE_KINDS[code & 0x3F]
    if size != (expected := _HEADER.size + rows * row_bytes + 2 * checksummed):
        raise FileError(path, f"has {size:,} bytes where its header promises {expected:,}; extract it again")
    frames, (columns, odd_bytes) = rows - _COMPRESSION_ROWS * compressed, divmod(row_bytes, 2 if compressed else 4)
    if frames <= 0 or odd_bytes or base in _INTEGER_KINDS:
        raise FileError(path, f"is an HTK {base} file without frames of real numbers; make features with extract-plp")
    kind = kind_name(base, qualifiers.replace("C", "").replace("K", ""))
    return HtkHeader(frames, columns, period, kind, compressed, checksummed), order


def _crc(words: np.ndarray) -> int:
    """The words as one big-endian number, modulo 36897. Words a period apart weigh the same, so add them first."""
    odd = len(words) % _CRC_PERIOD
    sums = words[odd:].reshape(-1, _CRC_PERIOD).sum(axis=0, dtype=np.int64)
    sums[_CRC_PERIOD - odd :] += words[:odd]
    return int(sums % _CRC_MODULUS @ _CRC_POWERS[words.itemsize]) % _CRC_MODULUS


def _compressed(features: np.ndarray) -> np.ndarray:
    """Rows of 16-bit words: each column's scale and bias, then the frames."""
    low, high = features.min(axis=0).astype(np.float64), features.max(axis=0).astype(np.float64)
    varies = high > low
    scale = np.where(varies, 65534 / np.where(varies, high - low, 1), 1)
    vectors = np.array([scale, scale * (high + low) / 2], ">f4")
    scaled = features * vectors[0].astype(np.float64) - vectors[1]
    rounded = np.clip(np.trunc(scaled + np.copysign(0.5, scaled)), -32767, 32767).astype(np.int16)
    return np.vstack([vectors.view(">u2").reshape(_COMPRESSION_ROWS, -1).astype(np.uint16), rounded.view(np.uint16)])
