"""NumPy's archives of arrays. Nothing is pickled."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.tensors import Arrays
from sjfa_tools.formats.writing import replacing


def npz_names(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise FileError(path, "is a truncated or damaged npz file; make it again") from None


def read_npz(path: Path) -> Arrays:
    """Arrays of real numbers, and perhaps `ids`."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except (ValueError, EOFError, OSError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(path, f"cannot be read as an npz file: {error}") from None
    for name, array in arrays.items():
        if name != "ids" and not (array.dtype.kind in "fiu" and array.size and np.isfinite(array).all()):
            raise FileError(path, f"its array '{name}' must hold finite numbers")
    return arrays


def write_npz(path: Path, arrays: Arrays) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
