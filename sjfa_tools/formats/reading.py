"""What readers of binary files share: a look at the first bytes, and bounds on values and unpacked sizes."""

import math
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError

RECORD_KEY = "sjfa"  # in the metadata of our binary files
_FREE_BYTES, _MAX_RATIO = 1 << 26, 100


def finite(values: np.ndarray, place: object, remedy: str = "extract it again") -> np.ndarray:
    # The sum of squares is quicker to check, unless it overflows.
    if not (math.isfinite(np.vdot(values, values)) or np.isfinite(values).all()):
        raise FileError(place, f"holds values that are NaN or infinite; {remedy}")
    return values


def finite_float32(values: np.ndarray, place: object, remedy: str = "extract it again") -> np.ndarray:
    """A writable array. What is too large for float32 counts as infinite."""
    if not (values.dtype == np.float32 and values.flags.carray):
        with np.errstate(all="ignore"):
            values = np.array(values, np.float32, order="C")
    return finite(values, place, remedy)


def most_unpacked(path: Path) -> int:
    return max(_FREE_BYTES, _MAX_RATIO * path.stat().st_size)


def require_modest(path: Path, unpacked: int) -> None:
    if unpacked > most_unpacked(path):
        raise FileError(
            path, f"unpacks to over {_MAX_RATIO} times its size; if you trust the file, give it uncompressed"
        )


def head(path: Path, size: int = 256) -> bytes:
    """The first bytes of a file, which tell its kind."""
    with path.open("rb") as file:
        return file.read(size)


def is_tensor_file(path: Path) -> bool:
    return path.is_file() and f'{{"{RECORD_KEY}":'.encode() in head(path)
