"""Models in brief, which find the speakers worth an exact score. A supervector is rounded to a byte a weight."""

from collections.abc import Sequence

import numpy as np

from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.verifier import NormalisedVector, Subsystem

_LARGEST = 127


def sketch(subsystems: Sequence[Subsystem], models: Sequence[NormalisedVector]) -> bytes:
    """Of one speaker, who has a model in each subsystem."""
    row = np.zeros((), _layout(subsystems, models))
    for number, (part, model) in enumerate(zip(subsystems, models, strict=True)):
        step = 1.0 if part.backend.takes_vectors else float(np.abs(model.vector).max()) / _LARGEST
        row["norms"][number] = step, *np.ravel(model.statistics)
        row[f"weights{number}"] = model.vector if part.backend.takes_vectors else np.rint(model.vector / step)
        row[f"bias{number}"] = model.bias
    return row.tobytes()


def rough_scores(subsystems: Sequence[Subsystem], sketches: bytes, tests: Sequence[NormalisedVector]) -> np.ndarray:
    """Normalised scores (subsystems, speakers) of a recording, from sketches that stand one after another."""
    rows = np.frombuffer(sketches, _layout(subsystems, tests))
    scores = np.empty((len(tests), len(rows)))
    for number, (part, test) in enumerate(zip(subsystems, tests, strict=True)):
        step, *z = rows["norms"][:, number].T
        raw = step * (rows[f"weights{number}"].astype(np.float32) @ test.vector) + rows[f"bias{number}"].sum(axis=1)
        scores[number] = part.normaliser(raw, CohortStatistics(*z), test.statistics)
    return scores


def _layout(subsystems: Sequence[Subsystem], sides: Sequence[NormalisedVector]) -> np.dtype:
    """A back end without biases takes no room for one."""
    fields: list[tuple[str, str, tuple[int, ...]]] = [("norms", "<f8", (len(sides), 3))]
    for number, (part, side) in enumerate(zip(subsystems, sides, strict=True)):
        fields.append((f"weights{number}", "<f4" if part.backend.takes_vectors else "i1", side.vector.shape))
        fields.append((f"bias{number}", "<f8", (int(part.backend.has_biases),)))
    return np.dtype(fields)
