"""Vectors and their speakers to a back end."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import located
from sjfa_tools.formats.lists.speakers import speaker_rows
from sjfa_tools.parallel import in_blocks
from sjfa_tools.progress import done
from sjfa_tools.scoring.backends import vectors as backends
from sjfa_tools.scoring.backends.vectors import BackendSettings
from sjfa_tools.store.models import backend_arrays
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import tensors_are_current, write_tensors
from sjfa_tools.store.vectors import VECTOR_ROWS, Vectors


def train_backend(vectors: Path, utt2spk: Path, model: Path, settings: BackendSettings) -> None:
    source = Vectors(vectors)
    speakers = speaker_rows(utt2spk, source.catalogue)
    record = Record.of("backend", settings.table(), source.lineage, source.fingerprint, speakers)
    if tensors_are_current(model, record, [vectors, utt2spk]):
        return
    order, sizes = np.concatenate(speakers), np.array(list(map(len, speakers)))
    ordered = in_blocks(lambda rows: source.values[order[rows]], len(order), VECTOR_ROWS)
    with located(vectors):
        backend = backends.train_backend(ordered, sizes, settings)
    write_tensors(model, record, backend_arrays(backend))
    dimensions = backend.lda.projection.shape[1]
    done(model, f"{backend.name} in {dimensions} dimensions, from {len(order):,} vectors of {len(sizes):,} speakers")
