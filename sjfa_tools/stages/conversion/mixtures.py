"""UBMs and JFA models, to and from other toolkits' mixtures and matrices."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.reading import finite_float32
from sjfa_tools.formats.toolkits.alize_matrix import read_matrix, write_matrix
from sjfa_tools.formats.toolkits.npz import read_npz
from sjfa_tools.formats.toolkits.recognition import MATRIX_FORMATS, format_of
from sjfa_tools.formats.writing import replacing
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.progress import log
from sjfa_tools.stages.conversion.request import Request, Writers
from sjfa_tools.store.mixtures import foreign_ubm, mixture_bytes, open_ubm
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, checksum, tensors_are_current, write_tensors
from sjfa_tools.store.ubm import read_gmm

# For each choice of --to: the format, and the ending of a speaker's file.
MIXTURE_FILES = {
    "htk": ("HTK MMF", ".mmf"),
    "kaldi": ("Kaldi mixture", ".dubm"),
    "kaldi-text": ("Kaldi mixture", ".dubm"),
    "alize": ("ALIZE RAW mixture", ".gmm"),
    "alize-xml": ("ALIZE XML mixture", ".gmm"),
}


def write_mixture(path: Path, gmm: Gmm, to: str, name: str, ubm: TensorFile) -> None:
    kind = ubm.record.lineage["front end"].get("kind", "USER")
    with replacing(path) as temporary:
        temporary.write_bytes(mixture_bytes(gmm, MIXTURE_FILES[to][0], name, kind, to == "kaldi-text"))


def _opened(path: Path) -> TensorFile:
    if format_of(path) != "npz":
        return open_ubm(path, "model")
    arrays = read_npz(path)
    with located(path):
        return foreign_ubm(path, tuple(arrays[name] for name in ("weights", "means", "variances")))


def _to_npz(request: Request) -> None:
    request.write_npz(_opened(request.source).arrays())


def _to_mixture(request: Request) -> None:
    file = _opened(request.source)
    request.prepare(MIXTURE_FILES[request.to][0])
    write_mixture(request.target, read_gmm(file), request.to, request.target.stem, file)


def _to_ours(request: Request) -> None:
    file = _opened(request.source)
    record, arrays = file.record, file.arrays()
    if request.eigenvoices or request.eigenchannels or request.diagonal:
        from sjfa_tools.factors.diagonal import Diagonal
        from sjfa_tools.factors.jfa import Jfa, RelevanceSettings
        from sjfa_tools.factors.subspace import Subspace
        from sjfa_tools.store.models import jfa_arrays

        ubm, relevance = read_gmm(file), RelevanceSettings()
        speaker, session = (Subspace(_loadings(path, ubm)) for path in (request.eigenvoices, request.eigenchannels))
        residual = Diagonal.of_relevance(len(ubm.weights), relevance.relevance)
        if request.diagonal:
            if (diagonal := _loadings(request.diagonal, ubm)).shape[2] != 1:
                raise FileError(request.diagonal, f"has {diagonal.shape[2]} rows, and ALIZE's D has one")
            residual = Diagonal(diagonal[..., 0] ** 2)
        arrays = jfa_arrays(Jfa(ubm, speaker, residual, session, request.settings.speaker_weight))
        record = Record.of("model", relevance.table(), file.record.lineage, checksum(arrays))
    if not tensors_are_current(request.target, record, request.inputs):
        write_tensors(request.target, record, arrays)


def _loadings(path: Path | None, ubm: Gmm) -> np.ndarray:
    """ALIZE's (rank, G x D), in the units of the features, as our (G, D, rank)."""
    if not path:
        return np.zeros((*ubm.shape, 0), np.float32)
    if format_of(path) not in MATRIX_FORMATS:
        raise FileError(path, "is not an ALIZE matrix, DB or DT; check the path")
    matrix = read_matrix(path)
    if ubm.means.size not in matrix.shape:
        sides = "is {} x {}, and the mixture's supervectors have {} x {} values".format(*matrix.shape, *ubm.shape)
        raise FileError(path, f"{sides}; give the mixture that it was trained with")
    columns = matrix.T if matrix.shape[1] == ubm.means.size else matrix
    with np.errstate(all="ignore"):
        return finite_float32(columns.reshape(*ubm.shape, -1) / ubm.deviations[..., None], path, "train it again")


def _to_matrices(request: Request) -> None:
    file = TensorFile(request.source, "model")
    ubm, arrays = read_gmm(file), file.arrays()
    if "ancestors" in arrays:
        raise FileError(request.source, "is a structural model, whose tree ALIZE's matrices cannot hold")
    terms = {
        "V.mat": arrays["speaker_loadings"],
        "U.mat": arrays["session_loadings"],
        "D.mat": np.sqrt(arrays["residual_variances"], dtype=np.float64)[..., None],
    }
    with request.filling(["world.gmm", *terms], ["ALIZE RAW mixture", *MATRIX_FORMATS]) as folder:
        write_mixture(folder / "world.gmm", ubm, "alize", "world", file)
        for name, loadings in terms.items():
            if loadings.size:
                matrix = (loadings * ubm.deviations[..., None]).reshape(ubm.means.size, -1).T
                write_matrix(folder / name, matrix.shape, [matrix], request.to == "alize-dt")
    if "metric" in arrays or "saturation" in arrays:
        log.warning("%s: ALIZE has no metric or saturation, so scores from these matrices will differ", request.source)
    if (weight := float(arrays["speaker_weight"][0])) != 1:
        log.warning(
            "%s: ALIZE has no factor on Vy (the speaker weight); to read these back, give --speaker-weight %g",
            request.source,
            weight,
        )


MIXTURES: Writers = {"npz": _to_npz, "sjfa": _to_ours} | dict.fromkeys(MIXTURE_FILES, _to_mixture)
MODELS: Writers = MIXTURES | dict.fromkeys(["alize-db", "alize-dt"], _to_matrices)
ARRAYS: Writers = {"npz": lambda request: request.write_npz(TensorFile(request.source).arrays())}
