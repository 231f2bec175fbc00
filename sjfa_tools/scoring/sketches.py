"""Models rounded to a byte a weight. A quarter of the size, they find the speakers worth an exact score."""

from collections.abc import Sequence

import numpy as np

from sjfa_tools.scoring.subsystem import Side, tz_score

_LARGEST = 127


def sketch(models: Sequence[Side]) -> bytes:
    """Of one speaker, who has a model in each subsystem."""
    row = np.zeros((), _layout(models))
    for part, model in enumerate(models):
        step = float(np.abs(model.vector).max()) / _LARGEST
        row["norms"][part] = step, model.mean, model.deviation
        row[f"weights{part}"] = np.rint(model.vector / step)
    return row.tobytes()


def rough_scores(sketches: bytes, tests: Sequence[Side]) -> np.ndarray:
    """TZ scores (subsystems, speakers) of a recording, from sketches that stand one after another."""
    rows = np.frombuffer(sketches, _layout(tests))
    scores = np.empty((len(tests), len(rows)))
    for part, test in enumerate(tests):
        norms = rows["norms"][:, part].T
        scores[part] = tz_score(norms[0] * (rows[f"weights{part}"].astype(np.float32) @ test.vector), norms[1:], test)
    return scores


def _layout(sides: Sequence[Side]) -> np.dtype:
    weights = [(f"weights{part}", "i1", len(side.vector)) for part, side in enumerate(sides)]
    return np.dtype([("norms", "<f8", (len(sides), 3)), *weights])
