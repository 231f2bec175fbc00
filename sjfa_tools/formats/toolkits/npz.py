"""NumPy's archives of arrays. Nothing is pickled."""

import math
import sys
import warnings
import zipfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.reading import require_modest
from sjfa_tools.formats.writing import replacing


def npz_names(path: Path) -> list[str]:
    with _opened(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read_npz(path: Path) -> Arrays:
    """Arrays of finite numbers, and perhaps `ids`."""
    arrays = unchecked_npz(path)
    for name, array in arrays.items():
        if name != "ids" and not (array.dtype.kind in "fiu" and array.size and np.isfinite(array).all()):
            raise FileError(path, f"its array '{name}' must hold finite numbers")
    return arrays


def unchecked_npz(path: Path, wanted: Container[str] | None = None) -> Arrays:
    """The wanted arrays, or all. Only `ids` is checked."""
    with _opened(path) as archive:
        require_modest(path, sum(member.file_size for member in archive.infolist()))
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        arrays = {name: _array(archive, own) for name, own in members.items() if wanted is None or name in wanted}
    if "ids" in arrays and not _are_names(arrays["ids"]):
        raise FileError(path, "its array 'ids' must hold text or numbers")
    return arrays


def write_npz(path: Path, arrays: Arrays) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _are_names(ids: np.ndarray) -> bool:
    if ids.dtype.kind == "U":  # NumPy does not check that the codes are characters
        return bool((np.frombuffer(ids.tobytes(), f"{ids.dtype.byteorder}u4") <= sys.maxunicode).all())
    return ids.dtype.kind in "Sfiu"


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except SjfaError, MemoryError:
            raise
        except Exception as error:  # zipfile, zlib and Python's own parser, which reads the headers, each have several
            raise FileError(path, f"cannot be read as an npz file ({str(error)[:200]}); make it again") from None


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """NumPy allocates what a header promises before it reads, and zipfile bounds only what it inflates."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} has a compression that NumPy does not write")
    with archive.open(member) as file:
        shape, _, dtype = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(
            file
        )
        if dtype.hasobject:
            raise ValueError(
                f"{member.filename} holds Python objects, which are never unpickled; use astype(str) or astype(float)"
            )
        if (size := file.tell() + math.prod(shape) * max(dtype.itemsize, 1)) != member.file_size:
            raise ValueError(f"{member.filename} has {member.file_size:,} bytes where its header promises {size:,}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
