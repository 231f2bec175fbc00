"""ALIZE's matrices: two sizes, then the rows, in binary (DB) or as text (DT)."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import replacing

_MAX_ROWS = 1 << 24
_TEXT_START = re.compile(rb"\s*(\d{1,9})[ \t]+(\d{1,9})[ \t\r]*\n([-+.\deE \t]+|.*(?:nan|inf).*)(\r?\n|\Z)")


def binary_shapes(start: bytes) -> list[tuple[str, int, int]]:
    """The byte orders in which these bytes begin with likely sizes, each with its rows and columns."""
    sizes = {order: struct.unpack_from(order + "2I", start) for order in "<>" if len(start) >= 8}
    return [(order, pair[0], pair[1]) for order, pair in sizes.items() if min(pair) and max(pair) < _MAX_ROWS]


def is_whole_binary_matrix(start: bytes, size: int) -> bool:
    return any(size == 8 + 8 * rows * columns for _, rows, columns in binary_shapes(start))


def is_text_matrix(start: bytes) -> bool:
    """Whether these bytes begin with two sizes and a row that fits them, as far as it goes."""
    match = _TEXT_START.match(start)
    return bool(match and int(match[1]) and (len(match[3].split()) == int(match[2]) or not match[4]))


def read_matrix(path: Path) -> np.ndarray:
    """A binary matrix is mapped into memory."""
    start, size = head(path), path.stat().st_size
    if b"\0" not in start[:8]:
        return _read_text(path)
    for order, rows, columns in (shapes := binary_shapes(start)):
        if size == 8 + 8 * rows * columns:
            return np.memmap(path, order + "f8", "r", 8, (rows, columns))
    _, rows, columns = shapes[0]
    promise = f"an ALIZE matrix of {rows} x {columns} has {8 + 8 * rows * columns:,}"
    raise FileError(path, f"has {size:,} bytes where {promise}, so it is truncated or of another kind")


def write_matrix(path: Path, shape: tuple[int, ...], blocks: Iterable[np.ndarray], text: bool) -> None:
    """Write a matrix that comes as blocks of rows."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(b"%d %d\n" % shape if text else struct.pack("<2I", *shape))
        for block in blocks:
            if text:
                file.writelines((" ".join(map(repr, row.tolist())) + "\n").encode() for row in block)
            else:
                file.write(np.ascontiguousarray(block, "<f8").data)


def _read_text(path: Path) -> np.ndarray:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = ((number, fields) for number, line in enumerate(file, 1) if (fields := line.split()))
        (rows, columns), found = map(int, next(lines)[1]), []
        for number, fields in lines:
            if len(fields) != columns:
                raise FileError(f"{path}, line {number}", f"has {len(fields)} of the {columns} values of a row")
            try:
                found.append(np.array(fields, np.float64))
            except ValueError as error:
                raise FileError(f"{path}, line {number}", str(error)) from None
    if len(found) != rows:
        raise FileError(path, f"has {len(found):,} rows where its first line promises {rows:,}; copy it again")
    return np.array(found)
