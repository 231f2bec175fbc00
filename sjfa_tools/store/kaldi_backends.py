"""Kaldi's PLDA as one of our back ends, and back.

Its recipes subtract `mean.vec`, multiply by `transform.mat`, and scale to the root of the dimensions before `plda`.
"""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.toolkits.kaldi_plda import parse_kaldi_arrays
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.scoring.backends.plda import Lda, Plda
from sjfa_tools.scoring.backends.vectors import PldaBackend
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.models import backend_arrays
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, TensorsInMemory, checksum, sealed
from sjfa_tools.store.vectors import encoder_lineage

_PLDA, _MEAN, _TRANSFORM = "plda", "mean.vec", "transform.mat"


def is_kaldi_backend(path: Path) -> bool:
    file = path / _PLDA if path.is_dir() else path
    return file.is_file() and format_of(file) == "Kaldi PLDA"


def open_model(path: Path, *kinds: str) -> TensorFile:
    """A back end or a UBM in any format that we read, or a file of ours of one of the other kinds."""
    return open_kaldi_backend(path) if is_kaldi_backend(path) else open_ubm(path, *kinds, "backend")


def open_kaldi_backend(path: Path) -> TensorFile:
    """A lone PLDA takes vectors as they are. A folder also has the mean to subtract, and perhaps a transform."""
    mean, transform, between = _read(file := path / _PLDA if path.is_dir() else path, 3)
    mean, between, size = mean.ravel(), between.ravel(), mean.size
    if transform.shape != (size, size) or len(between) != size or between.min() < 0:
        raise FileError(file, "its mean, transform and variances do not fit each other; copy it again")
    lda, length = (_lda(path, size), size**0.5) if path.is_dir() else (Lda(np.zeros(size), np.eye(size)), 1.0)
    arrays = backend_arrays(PldaBackend(lda, Plda(mean / length, transform.T * length, between)))
    settings = {"kind": "plda", "rescale": True, "keep-length": not path.is_dir()}
    record = Record.of("backend", settings, encoder_lineage(len(lda.mean)), checksum(arrays))
    return TensorsInMemory(path, sealed(record, arrays), arrays)


def kaldi_files(backend: PldaBackend) -> dict[str, list[np.ndarray]]:
    """The arrays of each file of such a folder."""
    lda, plda = backend.lda, backend.plda
    length = 1 if lda.keep_length else len(plda.mean) ** 0.5
    before = {} if lda.keep_length else {_MEAN: [lda.mean], _TRANSFORM: [lda.projection.T]}
    return before | {_PLDA: [plda.mean * length, plda.transform.T / length, plda.between]}


def _lda(folder: Path, size: int) -> Lda:
    """A transform with one column more than the vectors has an offset there."""
    if not (folder / _MEAN).is_file():
        raise FileError(folder, f"has no {_MEAN}; to score vectors as they are, give {folder / _PLDA}")
    mean = _read(folder / _MEAN, 1)[0].ravel()
    transform = _read(folder / _TRANSFORM, 1)[0] if (folder / _TRANSFORM).exists() else np.eye(len(mean))
    if transform.shape not in ((size, len(mean)), (size, len(mean) + 1)):
        sides = f"{len(mean)} values in {_MEAN}, a transform of shape {transform.shape}, and a PLDA of {size}"
        raise FileError(folder, f"has {sides}; give those that were trained together")
    linear, offset = transform[:, : len(mean)], transform[:, len(mean) :].sum(axis=1)
    return Lda(mean - np.linalg.lstsq(linear, offset)[0], linear.T)


def _read(path: Path, count: int) -> list[np.ndarray]:
    with located(path):
        return parse_kaldi_arrays(path.read_bytes(), count)
