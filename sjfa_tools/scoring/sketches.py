"""Models in brief, which find the speakers worth an exact score. A supervector is rounded to a byte a weight."""

import numpy as np

from sjfa_tools.scoring.evidence import SIDE_SIZE
from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.verifier import TrialSide, Verifier

_LARGEST = 127


def sketch(verifier: Verifier, speaker: TrialSide) -> bytes:
    row = np.zeros((), _layout(verifier, speaker))
    row["conditions"] = speaker.conditions[0, : len(row["conditions"])]
    for number, (part, model) in enumerate(zip(verifier.subsystems, speaker.models, strict=True)):
        step = 1.0 if part.backend.takes_vectors else float(np.abs(model.vector).max()) / _LARGEST
        mean, deviation = np.ravel(model.statistics)
        row[f"factor{number}"] = model.factor
        row["norms"][number] = step, mean, deviation * row[f"factor{number}"].prod() / max(model.factor, 1e-6)
        row[f"weights{number}"] = model.vector if part.backend.takes_vectors else np.rint(model.vector / step)
        row[f"bias{number}"] = model.bias
    return row.tobytes()


def rough_llrs(verifier: Verifier, sketches: bytes, recording: TrialSide) -> np.ndarray:
    """Of a recording against each of the sketches, which stand one after another. They are scored in one direction."""
    rows = np.frombuffer(sketches, _layout(verifier, recording))
    scores = np.empty((len(recording.tests), len(rows)))
    for number, (part, test) in enumerate(zip(verifier.subsystems, recording.tests, strict=True)):
        step, *z = rows["norms"][:, number].T
        raw = step * (rows[f"weights{number}"].astype(np.float32) @ test.vector) + rows[f"bias{number}"].sum(axis=1)
        scores[number] = part.normaliser(raw, CohortStatistics(*z), test.statistics) * rows[f"factor{number}"].prod(
            axis=1
        )
    return verifier.llr_function.fitted(scores, rows["conditions"], recording.conditions[:, :SIDE_SIZE])


def _layout(verifier: Verifier, side: TrialSide) -> np.dtype:
    """Biases and conditions take room only where they are used, and a factor where it cannot go into Z-norm."""
    fields: list[tuple[str, str, tuple[int, ...]]] = [("norms", "<f8", (len(side.models), 3))]
    for number, (part, own) in enumerate(zip(verifier.subsystems, side.models, strict=True)):
        fields.append((f"weights{number}", "<f4" if part.backend.takes_vectors else "i1", own.vector.shape))
        fields.append((f"bias{number}", "<f8", (int(part.backend.has_biases),)))
        is_apart = verifier.learning.shift < 0 and part.normaliser.norm in ("s", "zt")
        fields.append((f"factor{number}", "<f8", (int(is_apart),)))
    return np.dtype([*fields, ("conditions", "<f8", (SIDE_SIZE * bool(verifier.llr_function.terms),))])
