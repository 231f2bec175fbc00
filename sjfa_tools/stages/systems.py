"""What scoring needs from files: for each kind of score, its models, its tests and its cohort's models.

numba and libsvm are slow to import, so they are loaded only by the systems that use them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.parallel import blocks, for_each, ordered_map, rows_at, scratch
from sjfa_tools.scoring.backends.linear import linear_vectors
from sjfa_tools.scoring.scorers import ProductScorer, Rows, Scorer
from sjfa_tools.scoring.supervectors import KernelSettings, Supervectors
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.models import model_of, read_ivector_model
from sjfa_tools.store.record import require_together
from sjfa_tools.store.shards import SHARD_ROWS, Shards, is_shard_folder

if TYPE_CHECKING:
    from sjfa_tools.scoring.backends.svm_training import SvmTrainer

type Recordings = Features | Shards
type Estimator = Callable[[Statistics, np.ndarray], tuple[np.ndarray, np.ndarray]]


def require_statistics(source: Recordings, purpose: str) -> None:
    if isinstance(source, Shards) and source.record.kind != "statistics":
        raise FileError(source.path, f"holds speakers, and {purpose} needs statistics or features")


def open_recordings(path: Path, models: Shards) -> Recordings:
    """Features, statistics or speakers that belong with the models."""
    recordings = Shards(path, "features", "statistics", "speakers") if is_shard_folder(path) else Features(path)
    if isinstance(recordings, Features) and not recordings.record:
        recordings.require_fit(models.model_file())
    require_together(models.path, models.lineage, path, recordings.lineage)
    return recordings


class System(ABC):
    """Stored models, and tests and a cohort for them, all in the form that the `scorer` takes."""

    def __init__(self, models: Shards, ubm: Gmm) -> None:
        self.stored, self._ubm = models, ubm
        self.scorer: Scorer = ProductScorer()

    @abstractmethod
    def models(self) -> Rows: ...

    @abstractmethod
    def tests(self, source: Recordings) -> Rows: ...

    @abstractmethod
    def cohort_models(self, source: Recordings, rows: np.ndarray, related: Sequence[Sequence[str]]) -> Rows:
        """A model from each of the rows. `related` lists the recordings of each one's speaker."""

    def statistics(self, source: Recordings, rows: np.ndarray) -> Statistics:
        if isinstance(source, Shards):
            return source.statistics(rows)
        arrays = self._from_features(source, rows)
        return Statistics(arrays["n"], arrays["f"])

    @cached_property
    def _from_features(self) -> Callable[[Features, np.ndarray], Arrays]:
        from sjfa_tools.gmm.alignment import Aligner
        from sjfa_tools.stages.statistics import statistics_of

        return partial(statistics_of, Aligner(self._ubm))


class PldaSystem(System):
    """PLDA scoring of i-vectors."""

    def __init__(self, models: Shards) -> None:
        self.model = read_ivector_model(models.model_file())
        super().__init__(models, self.model.ubm)

    def models(self) -> Rows:
        counts = np.array([len(names) for names in self.stored.recordings])
        return Rows(
            len(counts), lambda rows: self.model.plda.models(self.stored.take("normalised", rows), counts[rows])
        )

    def tests(self, source: Recordings) -> Rows:
        require_statistics(source, "PLDA scoring")
        return Rows(len(source), lambda rows: self.model.plda.tests(self._normalised(source, rows)))

    def cohort_models(self, source: Recordings, rows: np.ndarray, related: Sequence[Sequence[str]]) -> Rows:
        cuts = [rows[block] for block in blocks(len(rows), SHARD_ROWS)]
        vectors = np.vstack(list(ordered_map(partial(self._normalised, source), cuts, "cohort models")))
        weights, biases = self.model.plda.models(vectors, np.ones(len(rows)))
        return Rows(len(rows), lambda chosen: (rows_at(weights, chosen), biases[chosen]))

    def _normalised(self, source: Recordings, rows: np.ndarray) -> np.ndarray:
        return self.model.normalised(self.statistics(source, rows))


class LinearSystem(System):
    """Linear scoring of speakers. The other systems of supervectors change what they must."""

    def __init__(self, models: Shards) -> None:
        self.jfa = model_of(models)
        self.jointly = models.lineage["adaptation"]["estimate"] == "jointly"
        super().__init__(models, self.jfa.ubm)

    def models(self) -> Rows:
        return Rows(len(self.stored), lambda rows: self._as_models(self.stored.take("offsets", rows)))

    def tests(self, source: Recordings) -> Rows:
        require_statistics(source, "linear scoring")
        return Rows(len(source), lambda rows: self.vectors(self.statistics(source, rows)))

    def vectors(self, tests: Statistics) -> np.ndarray:
        return linear_vectors(self.jfa, tests)

    def estimator(self, rows: np.ndarray) -> Estimator:
        """A function from sums of evidence, and each one's position among these rows, to weights and biases."""
        return lambda sums, _: self._as_models(self.jfa.offsets_from(sums))

    def cohort_models(self, source: Recordings, rows: np.ndarray, related: Sequence[Sequence[str]]) -> Rows:
        offsets = scratch(len(rows), *self.jfa.ubm.shape)

        def fill(block: slice) -> None:
            offsets[block] = self._offsets(source, rows[block])

        for_each(fill, blocks(len(rows), SHARD_ROWS), "cohort models")
        return Rows(len(rows), lambda chosen: self._as_models(rows_at(offsets, chosen)))

    def _as_models(self, offsets: np.ndarray) -> Any:
        return offsets.reshape(len(offsets), -1), np.zeros(len(offsets), np.float32)

    def _offsets(self, source: Recordings, rows: np.ndarray) -> np.ndarray:
        if isinstance(source, Shards) and source.record.kind == "speakers":
            return source.take("offsets", rows)
        return self.jfa.adapt(self.statistics(source, rows), jointly=self.jointly)


class FrameSystem(LinearSystem):
    """Frame-by-frame scoring of speakers."""

    def __init__(self, models: Shards, top: int) -> None:
        from sjfa_tools.scoring.backends.frames import FrameScorer

        super().__init__(models)
        self.scorer = self._frame_scorer = FrameScorer(self.jfa, top)

    def tests(self, source: Recordings) -> Rows:
        if not isinstance(source, Features):
            raise FileError(source.path, "frame-by-frame scoring needs features, for the tests and the cohort")
        return Rows(len(source), lambda rows: [self._frame_scorer.prepared(source.read(row)) for row in rows])

    def _as_models(self, offsets: np.ndarray) -> Any:
        return offsets


class SvmSystem(LinearSystem):
    """Scoring of SVMs."""

    def __init__(self, models: Shards) -> None:
        super().__init__(models)
        self.supervectors = Supervectors(self.jfa, KernelSettings.from_table(models.record.settings))

    def models(self) -> Rows:
        return Rows(
            len(self.stored), lambda rows: (self.stored.take("weights", rows), self.stored.take("biases", rows))
        )

    def tests(self, source: Recordings) -> Rows:
        return Rows(len(source), lambda rows: self.supervectors(self._offsets(source, rows)))

    def vectors(self, tests: Statistics) -> np.ndarray:
        return self.supervectors(self.jfa.adapt(tests, jointly=self.jointly))

    def estimator(self, rows: np.ndarray) -> Estimator:
        from sjfa_tools.scoring.backends.svm_training import Start

        impostors, trainer = self.training
        left_out, starts = (
            impostors.rows_sharing([self.stored.recordings[row] for row in rows]),
            [Start() for _ in rows],
        )

        def estimate(sums: Statistics, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            speakers = self.supervectors(self.jfa.offsets_from(sums))
            return trainer.train(speakers, [left_out[i] for i in positions], [starts[i] for i in positions])

        return estimate

    @cached_property
    def training(self) -> tuple[Shards, SvmTrainer]:
        from sjfa_tools.stages.svm import impostors_of, trainer_for

        impostors, settings = impostors_of(self.stored), self.stored.record.settings
        return impostors, trainer_for(impostors, self.supervectors, settings["cost"], settings.get("nap", 0))

    def cohort_models(self, source: Recordings, rows: np.ndarray, related: Sequence[Sequence[str]]) -> Rows:
        impostors, trainer = self.training
        left_out, vectors = impostors.rows_sharing(related), self.tests(source)
        weights, biases = scratch(len(rows), self.jfa.ubm.means.size), scratch(len(rows))

        def fill(block: slice) -> None:
            weights[block], biases[block] = trainer.train(vectors.read(rows[block]), left_out[block])

        for_each(fill, blocks(len(rows), SHARD_ROWS), "cohort SVMs")
        return Rows(len(rows), lambda chosen: (rows_at(weights, chosen), biases[chosen]))
