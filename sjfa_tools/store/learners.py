"""Speakers and SVMs as the models of progressive adaptation, and back."""

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.scoring.progressive import Learners
from sjfa_tools.store.shards import Shards


def read_learners(models: Shards, rows: np.ndarray, cohort: str) -> Learners:
    """Copies of some rows. What tza found is kept if it was made with the cohort of this fingerprint."""

    def linear(prefix: str) -> list[np.ndarray]:
        if models.record.kind == "svms":
            return [models.take(f"{prefix}weights", rows), models.take(f"{prefix}biases", rows)]
        return [models.take(f"{prefix}offsets", rows).reshape(len(rows), -1), np.zeros(len(rows), np.float32)]

    saved, enrolled = bool(models.histories), np.array([len(models.recordings[row]) for row in rows])
    learned, pending = (models.take(name, rows) if saved else np.zeros(len(rows)) for name in ("learned", "pending"))
    z_holds = cohort and models.record.details.get("cohort") == cohort
    z = models.take("z", rows) if z_holds else np.full((len(rows), 2), np.nan)
    ceilings = models.take("ceilings", rows) if z_holds else np.full(len(rows), np.nan)
    parts = *linear(""), *linear("initial_" * saved), *models.statistics(rows), enrolled, learned, pending, z, ceilings
    return Learners(*map(np.array, parts))


def learner_arrays(learners: Learners, kind: str) -> Arrays:
    """The arrays of ordinary speakers or SVMs, and those with which adaptation can go on."""
    arrays = learners._asdict()
    del arrays["enrolled"]
    if kind == "speakers":
        for prefix in "", "initial_":
            arrays[f"{prefix}offsets"] = arrays.pop(f"{prefix}weights").reshape(
                len(learners.f), -1, learners.f.shape[2]
            )
            del arrays[f"{prefix}biases"]
    return arrays
