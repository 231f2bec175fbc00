"""Models in brief, which find the speakers worth an exact score.

A supervector keeps a byte of each weight or, in a system so large that its cohorts are rounded, only the sign.
"""

import numpy as np

from sjfa_tools.compiled.products import with_signs
from sjfa_tools.scoring.evidence import SIDE_SIZE
from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.rounding import Rounded
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.scoring.verifier import TrialSide, Verifier


def sketch(verifier: Verifier, speaker: TrialSide) -> bytes:
    row = np.zeros((), _layout(verifier, speaker))
    row["conditions"] = speaker.conditions[0, : len(row["conditions"])]
    for number, (part, model) in enumerate(zip(verifier.subsystems, speaker.models, strict=True)):
        (weights, step), (mean, deviation) = _in_brief(part, model.vector), np.ravel(model.statistics)
        row[f"weights{number}"], row[f"bias{number}"], row[f"factor{number}"] = weights, model.bias, model.factor
        row["norms"][number] = step, mean, deviation * row[f"factor{number}"].prod() / max(model.factor, 1e-6)
    return row.tobytes()


def rough_llrs(verifier: Verifier, sketches: bytes, recording: TrialSide) -> np.ndarray:
    """Of a recording against each of the sketches, which stand one after another. They are scored in one direction."""
    rows = np.frombuffer(sketches, _layout(verifier, recording))
    scores = np.empty((len(recording.tests), len(rows)))
    for number, (part, test) in enumerate(zip(verifier.subsystems, recording.tests, strict=True)):
        (step, *z), weights = rows["norms"][:, number].T, rows[f"weights{number}"]
        if _keeps_signs(part):
            products = with_signs(_in_eighths(test.vector), weights)
        else:
            products = weights.astype(np.float32, copy=False) @ test.vector
        raw = step * products + rows[f"bias{number}"].sum(axis=1)
        factors = rows[f"factor{number}"].prod(axis=1)
        scores[number] = factors * part.normaliser(raw, CohortStatistics(*z), test.statistics)
    return verifier.llr_function.fitted(scores, rows["conditions"], recording.conditions[:, :SIDE_SIZE])


def _keeps_signs(part: Subsystem) -> bool:
    return bool(part.normaliser.cohort and isinstance(part.normaliser.cohort.tests, Rounded))


def _in_brief(part: Subsystem, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """With the step that a unit stands for. That of signs keeps the score of the weights against themselves."""
    if part.backend.takes_vectors:
        return weights, 1.0
    if _keeps_signs(part):
        step = weights @ weights / max(np.abs(weights).sum(), 1e-20)
        return np.packbits(_in_eighths(weights) > 0, axis=0, bitorder="little")[0], step
    rounded = Rounded.of(weights[None])
    return rounded.codes[0], rounded.steps.item()


def _in_eighths(vector: np.ndarray) -> np.ndarray:
    return np.pad(vector, (0, -len(vector) % 8)).astype(np.float32).reshape(8, -1)


def _layout(verifier: Verifier, side: TrialSide) -> np.dtype:
    """Biases and conditions take room only where they are used, and a factor where it cannot go into Z-norm."""
    fields: list[tuple[str, str, tuple[int, ...]]] = [("norms", "<f8", (len(side.models), 3))]
    for number, (part, own) in enumerate(zip(verifier.subsystems, side.models, strict=True)):
        size, is_apart = len(own.vector), verifier.learning.shift < 0 and part.normaliser.norm in ("s", "zt")
        kind, count = (
            ("u1", -(-size // 8)) if _keeps_signs(part) else ("<f4" if part.backend.takes_vectors else "i1", size)
        )
        fields.append((f"weights{number}", kind, (count,)))
        fields.append((f"bias{number}", "<f8", (int(part.backend.has_biases),)))
        fields.append((f"factor{number}", "<f8", (int(is_apart),)))
    return np.dtype([*fields, ("conditions", "<f8", (SIDE_SIZE * bool(verifier.llr_function.terms),))])
