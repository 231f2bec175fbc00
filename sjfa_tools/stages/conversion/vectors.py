"""Vectors among our folders, Kaldi's archives and npz files; and PLDA to and from Kaldi's."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.toolkits.kaldi_plda import kaldi_bytes
from sjfa_tools.formats.toolkits.libsvm_text import write_libsvm
from sjfa_tools.formats.vectors import listed_archives
from sjfa_tools.formats.writing import prepare_output, require_no_input, write_text
from sjfa_tools.progress import log
from sjfa_tools.scoring.backends.vectors import PldaBackend
from sjfa_tools.stages.conversion.archives import write_archive
from sjfa_tools.stages.conversion.request import Request, Writers
from sjfa_tools.store.kaldi_backends import kaldi_files, open_model
from sjfa_tools.store.models import read_backend
from sjfa_tools.store.record import Record
from sjfa_tools.store.shards import shards_are_current, write_shards
from sjfa_tools.store.tensors import tensors_are_current, write_tensors
from sjfa_tools.store.vectors import VECTOR_ROWS, Vectors

ENDINGS = {".npz": "npz", ".ark": "kaldi", ".scp": "kaldi"}


def write_vectors(
    request: Request, ids: Sequence[str], vectors: np.ndarray, files_read: Iterable[Path] = (), **more: np.ndarray
) -> None:
    """Write the vectors as an npz file, with any `more` arrays, or in Kaldi's format."""
    if request.to == "npz":
        request.write_npz({"ids": np.array(ids), "vectors": vectors} | more)
    else:
        write_archive(request, ids, vectors, files_read)


def ids_path(vectors: Path) -> Path:
    """LIBSVM's labels are numbers, so the ids stand in a list beside its file."""
    return vectors.with_name(f"{vectors.name}.ids")


def write_libsvm_rows(request: Request, ids: Sequence[str], vectors: Iterable[np.ndarray], columns: int) -> None:
    request.prepare("LIBSVM")
    prepare_output(ids_path(request.target), "a list of its ids", lambda _: request.target.exists())
    write_libsvm(request.target, range(1, len(ids) + 1), vectors, columns)
    write_text(ids_path(request.target), "".join(f"{name}\n" for name in ids))


def _vectors_to(request: Request) -> None:
    if (meant := ENDINGS.get(request.target.suffix.lower(), request.to)) != request.to.removesuffix("-text"):
        raise FileError(request.target, f"is named for --to {meant}, and this is --to {request.to}; change one of them")
    vectors = Vectors(request.source)
    if request.to == "libsvm":
        write_libsvm_rows(request, vectors.ids, vectors.values, vectors.values.shape[1])
    elif request.to != "sjfa":
        write_vectors(request, vectors.ids, vectors.values, listed_archives(request.source))
    else:
        require_no_input(request.target, request.inputs)
        if not shards_are_current(
            request.target, record := Record.of("vectors", {}, vectors.lineage, vectors.fingerprint), None
        ):
            names, audio = {name: [name] for name in vectors.ids}, vectors.audio_files()
            write_shards(
                request.target,
                record,
                None,
                names,
                lambda rows: {"vectors": vectors.values[rows]},
                VECTOR_ROWS,
                audio=audio,
            )


def _backend_to_ours(request: Request) -> None:
    file = open_model(request.source)
    if not tensors_are_current(request.target, file.record, request.inputs):
        write_tensors(request.target, file.record, file.arrays())


def _backend_to_kaldi(request: Request) -> None:
    if not isinstance(backend := read_backend(open_model(request.source, "extractor")), PldaBackend):
        raise FileError(
            request.source, "scores by the cosine, and Kaldi's files hold a PLDA; train one with --kind plda"
        )
    files = kaldi_files(backend)
    with request.filling(list(files), ["Kaldi PLDA", "Kaldi archive"]) as folder:
        for name, arrays in files.items():
            (folder / name).write_bytes(kaldi_bytes(arrays, request.to == "kaldi-text"))
    if not backend.plda.rescale:
        log.warning("%s: for the same scores, give ivector-plda-scoring --normalize-length=false", request.source)


VECTORS: Writers = dict.fromkeys(["npz", "sjfa", "kaldi", "kaldi-text", "libsvm"], _vectors_to)
KALDI_BACKENDS: Writers = dict.fromkeys(["kaldi", "kaldi-text"], _backend_to_kaldi)
BACKENDS: Writers = KALDI_BACKENDS | {
    "npz": lambda request: request.write_npz(open_model(request.source).arrays()),
    "sjfa": _backend_to_ours,
}
