"""Models in brief, which find the speakers worth an exact score. A supervector is rounded to a byte a weight."""

import numpy as np

from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.verifier import TrialSide, Verifier

_LARGEST = 127


def sketch(verifier: Verifier, speaker: TrialSide) -> bytes:
    row = np.zeros((), _layout(verifier, speaker))
    row["quality"] = speaker.quality[: len(row["quality"])]
    for number, (part, model) in enumerate(zip(verifier.subsystems, speaker.vectors, strict=True)):
        step = 1.0 if part.backend.takes_vectors else float(np.abs(model.vector).max()) / _LARGEST
        row["norms"][number] = step, *np.ravel(model.statistics)
        row[f"weights{number}"] = model.vector if part.backend.takes_vectors else np.rint(model.vector / step)
        row[f"bias{number}"] = model.bias
    return row.tobytes()


def rough_llrs(verifier: Verifier, sketches: bytes, recording: TrialSide) -> np.ndarray:
    """Of a recording against each of the sketches, which stand one after another."""
    rows = np.frombuffer(sketches, _layout(verifier, recording))
    scores = np.empty((len(recording.vectors), len(rows)))
    for number, (part, test) in enumerate(zip(verifier.subsystems, recording.vectors, strict=True)):
        step, *z = rows["norms"][:, number].T
        raw = step * (rows[f"weights{number}"].astype(np.float32) @ test.vector) + rows[f"bias{number}"].sum(axis=1)
        scores[number] = part.normaliser(raw, CohortStatistics(*z), test.statistics)
    return verifier.calibrator(scores, rows["quality"], recording.quality)


def _layout(verifier: Verifier, side: TrialSide) -> np.dtype:
    """Biases and the quality take room only where they are used."""
    fields: list[tuple[str, str, tuple[int, ...]]] = [("norms", "<f8", (len(side.vectors), 3))]
    for number, (part, own) in enumerate(zip(verifier.subsystems, side.vectors, strict=True)):
        fields.append((f"weights{number}", "<f4" if part.backend.takes_vectors else "i1", own.vector.shape))
        fields.append((f"bias{number}", "<f8", (int(part.backend.has_biases),)))
    return np.dtype([*fields, ("quality", "<f8", (2 * verifier.calibrator.takes_quality,))])
