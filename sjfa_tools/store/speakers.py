"""Folders of speakers and SVMs as the scoring core takes them: a back end, models, and the state of their learning."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, located
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import in_blocks
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.svm import SvmBackend, SvmSettings
from sjfa_tools.scoring.progressive import Learners
from sjfa_tools.scoring.scorers import Models
from sjfa_tools.store.models import read_backend, read_jfa
from sjfa_tools.store.shards import Shards

MAX_IMPOSTORS = 20_000  # their Gram matrix takes 4 bytes an entry
VECTOR_ESTIMATES = {"extractor": "i-vector", "backend": "vector"}  # in the lineage of speakers, by their model's kind
_CONVERTED_ROWS = 64


class Speakers(Shards):
    def __init__(self, path: Path, *kinds: str) -> None:
        super().__init__(path, *(kinds or ("speakers", "svms")))

    @property
    def estimate(self) -> str:
        return self.lineage["adaptation"]["estimate"]

    @property
    def are_vectors(self) -> bool:
        return self.estimate in VECTOR_ESTIMATES.values()

    @property
    def has_sums(self) -> bool:
        return self.are_vectors or bool(self.record.details.get("sums"))

    def require_supervectors(self, purpose: str) -> None:
        if self.are_vectors:
            cause = f"holds {self.estimate}s, and {purpose} needs supervectors"
            raise FileError(self.path, f"{cause}; run adapt with a UBM, or a model from train-jfa or train-sjfa")

    def jfa(self) -> Jfa:
        return read_jfa(self.model_file(), self.lineage["adaptation"]["relevance"])

    def backend(self, trains: bool = False) -> Backend:
        """The one that scores them. That of SVMs can make further models only if it `trains`."""
        if self.record.kind == "speakers":
            relevance = self.lineage["adaptation"].get("relevance", 0.0)
            return read_backend(self.model_file(), relevance, self.estimate == "jointly")
        return self.svm_backend(SvmSettings.from_table(self.record.settings), self.impostors() if trains else None)

    def svm_backend(self, settings: SvmSettings, impostors: Speakers | None) -> SvmBackend:
        backend = SvmBackend(self.jfa(), settings, self.estimate == "jointly")
        if not impostors:
            return backend
        if settings.nap and not impostors.record.details.get("numbered"):
            raise FileError(impostors.path, "--nap needs the impostors' speakers; make them with adapt --only UTT2SPK")
        if (count := len(impostors)) > MAX_IMPOSTORS:
            cause = f"has {count:,} impostors, and the limit is {MAX_IMPOSTORS:,}"
            raise FileError(impostors.path, f"{cause}; choose some with adapt --only")
        vectors = in_blocks(lambda rows: backend.tests(impostors.take("offsets", rows)), count, _CONVERTED_ROWS)
        speakers = impostors.take("speaker_numbers", np.arange(count)) if settings.nap else None
        with located(impostors.path):
            backend.set_impostors(vectors, speakers, impostors.rows_sharing)
        return backend

    def impostors(self) -> Speakers:
        """Those that these SVMs were trained against, which further SVMs of the same system need."""
        source = self.record.details["impostors"]
        path = (self.path.resolve() / source["path"]).resolve()
        if not path.is_dir() or (impostors := Speakers(path, "speakers")).fingerprint != source["fingerprint"]:
            raise FileError(self.path, f"its impostors, {path}, have moved or changed; run svm-train again")
        return impostors

    def reference_from(self, svms: Path) -> dict[str, str]:
        """How SVMs name these as their impostors."""
        return {"path": os.path.relpath(self.path.resolve(), svms.resolve()), "fingerprint": self.fingerprint}

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return np.array([len(self.recordings[row]) for row in rows])

    def sums(self, rows: np.ndarray) -> Statistics:
        if self.has("n"):
            return self.statistics(rows)
        return Statistics.of_vectors(self.take("normalised", rows)).weighted(self.counts(rows))

    def models(self, backend: Backend, rows: np.ndarray, prefix: str = "") -> Models:
        if self.has("weights"):
            return Models(self.take(f"{prefix}weights", rows), self.take(f"{prefix}biases", rows))
        if self.has("offsets"):
            return Models.unbiased(self.take(f"{prefix}offsets", rows))
        return backend.models(self.sums(rows))

    def learners(self, backend: Backend, rows: np.ndarray, cohort: str) -> Learners:
        """Z statistics that followed the models are kept if they were made with the cohort of this fingerprint."""
        learners = Learners.new(self.models(backend, rows), self.sums(rows), self.counts(rows))
        if not self.histories:
            return learners
        names = {"learned": "learned", "pending": "pending"}
        if cohort and self.record.details.get("cohort") == cohort:
            names |= {"z": "z", "self_scores": "ceilings"}
        saved: dict[str, Any] = {field: self.take(name, rows) for field, name in names.items()}
        return learners._replace(initial=self.models(backend, rows, "initial_"), **saved)

    def learner_arrays(self, learners: Learners) -> Arrays:
        """The arrays of speakers or SVMs like these, and those with which adaptation can go on."""
        arrays = {"learned": learners.learned, "pending": learners.pending, "z": learners.z}
        arrays |= {"ceilings": learners.self_scores} | learners.sums._asdict()
        for prefix, models in ("", learners.current), ("initial_", learners.initial):
            if self.has("offsets"):
                arrays[f"{prefix}offsets"] = models.weights.reshape(len(models.weights), -1, learners.sums.f.shape[2])
            else:
                arrays |= {f"{prefix}weights": models.weights, f"{prefix}biases": models.biases}
        return arrays
