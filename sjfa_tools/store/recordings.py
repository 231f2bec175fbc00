"""The recordings that a model is adapted to or scored on, from whichever files suit that model."""

from functools import partial
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import stacked
from sjfa_tools.scoring.scorers import Rows
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.models import read_total
from sjfa_tools.store.record import require_together
from sjfa_tools.store.shards import Shards, is_shard_folder
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import read_gmm
from sjfa_tools.store.vectors import Vectors

type Recordings = Features | Shards | Vectors


def open_recordings(path: Path, models: Shards) -> Recordings:
    """Vectors for a back end, and otherwise features, statistics or speakers. They must belong with the models."""
    recordings: Recordings
    model = models.model_file()
    if model.record.kind == "backend":
        recordings = Vectors(path)
    elif is_shard_folder(path):
        recordings = Shards(path, "features", "statistics", "speakers")
    elif not (recordings := Features(path)).record:
        recordings.require_fit(model)
    require_together(models.path, models.lineage, path, recordings.lineage)
    return recordings


def holds_speakers(source: Recordings) -> bool:
    return isinstance(source, Shards) and source.record.kind == "speakers"


def encoded(source: Recordings, model: TensorFile, method: str) -> Rows:
    """The recordings in the form that the back end of this method takes."""
    if method == "frames":
        if not isinstance(source, Features):
            raise FileError(source.path, "frame-by-frame scoring needs features, for the tests and the cohort")
        return Rows.of(np.array([partial(source.read, row) for row in range(len(source))]))
    if isinstance(source, Shards) and holds_speakers(source):
        if method != "svm":
            raise FileError(source.path, f"holds speakers, and {method} scoring needs statistics or features")
        return Rows(len(source), partial(source.take, "offsets"))
    statistics = _aligned(source, model) if isinstance(source, Features) else Rows(len(source), source.statistics)
    if model.record.kind != "extractor":
        return statistics
    return statistics.mapped(read_total(model).factors).mapped(Statistics.of_vectors)


def _aligned(features: Features, model: TensorFile) -> Rows:
    from sjfa_tools.gmm.alignment import Aligner  # loads numba

    aligner = Aligner(read_gmm(model))

    def statistics(row: int) -> Statistics:
        frames = features.read(row)
        with located(f"{features.path}, recording {features.ids[row]}"):
            return aligner.statistics(frames)[0]

    return Rows(len(features), lambda rows: stacked(map(statistics, rows), len(rows)))
