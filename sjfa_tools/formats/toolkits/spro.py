"""SPro feature files, versions 3 and 4. Neither has a magic number, so a header is known by making sense."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.reading import finite_float32, head
from sjfa_tools.formats.writing import replacing

_FLAGS = {"E": 1, "Z": 2, "N": 4, "D": 8, "A": 16}
_ALIZE_ACCELERATIONS = 0xA0  # in version 3 only; with it, ALIZE takes 16 to mean that energy has no delta
_TEXT_START, _TEXT_END, _LONGEST_TEXT = b"<header>", b"</header>\n", 1 << 16


class SproHeader(NamedTuple):
    version: int
    frames: int
    columns: int
    period: int  # in units of 100 ns; version 3 does not say, and 10 ms is taken
    flags: int
    order: str
    start: int

    @property
    def qualifiers(self) -> str:
        """The flags, in HTK's letters."""
        return "".join(letter for letter, bit in _FLAGS.items() if self.flags & bit)


def is_spro(start: bytes) -> bool:
    """Whether these are the first bytes of an SPro file, whole or not."""
    return start.startswith(_TEXT_START) or any(_headers(start, 0))


def read_spro_header(path: Path) -> SproHeader:
    start, size = head(path), path.stat().st_size
    headers = _headers(head(path, _LONGEST_TEXT) if start.startswith(_TEXT_START) else start, size)
    if not headers:
        raise FileError(path, "is not an SPro feature file, or ends within its header; extract it again")
    for header in headers:
        if header.frames and size == header.start + 4 * header.frames * header.columns:
            return header
    header = headers[0]
    rows = f"{header.frames:,} frames" if header.version == 3 else "whole frames"
    found = f"has {size - header.start:,} bytes after its SPro {header.version} header"
    raise FileError(path, f"{found}, which are not {rows} of {header.columns} columns; extract it again")


def read_spro(path: Path) -> np.ndarray:
    """The features (T, D) of a file, in float32."""
    header = read_spro_header(path)
    features = np.fromfile(path, header.order + "f4", offset=header.start)
    return finite_float32(features, path).reshape(header.frames, header.columns)


def write_spro(path: Path, features: np.ndarray, period: int, qualifiers: str = "") -> None:
    """Write version 4, as ALIZE reads it."""
    flags = sum(bit for letter, bit in _FLAGS.items() if letter in qualifiers)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(struct.pack("<HIf", features.shape[1], flags, 1e7 / period))
        file.write(np.ascontiguousarray(features, "<f4").data)


def _headers(start: bytes, size: int) -> list[SproHeader]:
    """Every way in which the first bytes of a file can be read as a header."""
    skip = start.find(_TEXT_END) + len(_TEXT_END) if start.startswith(_TEXT_START) else 0
    found = []
    for order in "<>":
        for layout in struct.Struct(order + "HIf"), struct.Struct(order + "HQf"):
            if len(start) >= (end := skip + layout.size):
                columns, flags, rate = layout.unpack_from(start, skip)
                if columns and flags < 256 and 0.1 <= rate <= 1e5:
                    frames = (size - end) // (4 * columns)
                    found.append(SproHeader(4, frames, columns, round(1e7 / rate), flags, order, end))
        if len(start) >= 16:
            kind, static, frames, flags = struct.unpack_from(order + "4I", start)
            if kind <= 6 and 0 < static <= 1000 and frames and flags < 256:
                found += [SproHeader(3, frames, width, 100_000, flags, order, 16) for width in _widths(static, flags)]
    return found


def _widths(static: int, flags: int) -> list[int]:
    """The columns of version 3 as SPro counts them, and as ALIZE does."""
    block, deltas, sixteen = static + (flags & _FLAGS["E"]), bool(flags & _FLAGS["D"]), bool(flags & _FLAGS["A"])
    spro = block * (1 + deltas + sixteen) - bool(flags & _FLAGS["N"])
    alize = block * (1 + deltas + bool(flags & _ALIZE_ACCELERATIONS)) - (block > static and deltas and sixteen)
    return [spro, alize]
