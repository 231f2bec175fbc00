"""AS-norm of cosines in plain NumPy, in float32 and in blocks, with a sort.

Usage: numpy_as_norm.py VECTORS COHORT TRIALS SCORES 'each side'|'each vector once'
"""

import sys
from pathlib import Path

import numpy as np

TOP, BLOCK = 200, 1000
vectors, cohort, trials, scores, way = sys.argv[1:]
test, cohort = np.load(vectors), np.load(cohort)["vectors"]
mean, row_of = cohort.mean(axis=0), {name: row for row, name in enumerate(test["ids"].tolist())}
vectors, cohort = (
    part / np.linalg.norm(part, axis=1, keepdims=True) for part in (test["vectors"] - mean, cohort - mean)
)
pairs = [line.split() for line in Path(trials).read_text().splitlines()]
models, tests = (np.array([row_of[pair[side]] for pair in pairs]) for side in (0, 1))


def statistics(rows):
    found, rows = np.empty((2, len(vectors))), np.unique(rows)
    for start in range(0, len(rows), BLOCK):
        own = rows[start : start + BLOCK]
        highest = np.sort(vectors[own] @ cohort.T)[:, -TOP:]
        found[:, own] = highest.mean(axis=1), highest.std(axis=1)
    return found


z = statistics(models if way == "each side" else [models, tests])
t = statistics(tests) if way == "each side" else z
cuts = [slice(start, start + BLOCK) for start in range(0, len(pairs), BLOCK)]
raw = np.concatenate([np.vecdot(vectors[models[cut]], vectors[tests[cut]]) for cut in cuts])
normalised = ((raw - z[0, models]) / z[1, models] + (raw - t[0, tests]) / t[1, tests]) / 2
Path(scores).write_text(
    "".join(f"{a} {b} {score:.7g}\n" for (a, b), score in zip(pairs, normalised.tolist(), strict=True))
)
