"""Progressive adaptation by the direct method, on the package's own parts.

Usage: direct_progressive.py MODELS STATS COHORT COHORT_LIST HISTORY SCORES ESTIMATE MIN_WEIGHT EVERY

After every trial that weighs at least MIN_WEIGHT, the model is estimated again from all its recordings, its SVM is
trained again, and the cohort is scored again. The weights are those in HISTORY. Only one model in EVERY is followed.
It writes the paper's TZa scores, and prints the seconds of its set-up and those of all trials, scaled to all models.
"""

import sys
import time
from pathlib import Path

import numpy as np

from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import use_cores
from sjfa_tools.scoring.normalisation import Normaliser
from sjfa_tools.scoring.scorers import Models, Rows
from sjfa_tools.store.cohort import Members
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.speakers import Speakers

ESTIMATES = {
    "ours": lambda jfa, recordings, weights, size: jfa.offsets_from(
        jfa.evidence(recordings).weighted(weights).pooled(size)
    ),
    "weighted-x": lambda jfa, recordings, weights, size: jfa.adapt(recordings.weighted(weights), size),
    "jointly": lambda jfa, recordings, weights, size: jfa.adapt(recordings.weighted(weights), size, jointly=True),
}


def main(models, stats, cohort, cohort_list, history, scores, estimate, least_weight, every):
    start = time.perf_counter()
    models, stats = Speakers(Path(models)), Shards(Path(stats))
    backend = models.backend(trains=True)
    everything = Statistics(*map(np.array, stats.statistics(np.arange(len(stats)))))
    vectors, row_of = backend.tests(everything), {name: row for row, name in enumerate(stats.ids)}
    members = Members.listed(Shards(Path(cohort)), Path(cohort_list), 0)
    tz = Normaliser("tz", members.cohort(backend, models.model_file()))
    t = tz.of_tests(Rows.of(vectors, members.own_speakers(stats, np.arange(len(stats)))))
    met = {}
    for model, name, weight, *_ in map(str.split, Path(history).read_text().splitlines()[1:]):
        met.setdefault(model, []).append((row_of[name], float(weight)))
    followed = [model for model, trials in met.items() if len(trials) > 1][:: int(every)]
    set_up, lines = time.perf_counter() - start, []

    for model in followed:
        held, changed = met[model][:1], True
        for test, weight in met[model][1:]:
            if changed:
                rows, weights = map(np.array, zip(*held, strict=True))
                offsets = ESTIMATES[estimate](backend.jfa, everything.rows(rows), weights, np.array([len(rows)]))
                linear = Models.unbiased(offsets)
                if backend.name == "svm":
                    linear = backend.trainer.train(backend.tests(offsets), [[]])
                z = tz.z(linear, members.own_speakers(models, np.array([models.ids.index(model)])))
            score = tz(linear.weights @ vectors[test] + linear.biases, z, t.rows([test]))
            lines.append(f"{model} {stats.ids[test]} {score[0]}\n")
            if changed := weight >= float(least_weight):
                held.append((test, weight))
    share = len(lines) / sum(len(trials) - 1 for trials in met.values())
    print(set_up, (time.perf_counter() - start - set_up) / share)
    Path(scores).write_text("".join(lines))


with use_cores(1):
    main(*sys.argv[1:])
