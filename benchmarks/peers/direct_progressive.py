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
from sjfa_tools.scoring.normalisation import TzNorm
from sjfa_tools.stages.cohort import Members
from sjfa_tools.stages.systems import LinearSystem, SvmSystem
from sjfa_tools.store.shards import Shards

ESTIMATES = {
    "ours": lambda jfa, recordings, weights, size: jfa.offsets_from(
        jfa.evidence(recordings).weighted(weights).pooled(size)
    ),
    "weighted-x": lambda jfa, recordings, weights, size: jfa.adapt(recordings.weighted(weights), size),
    "jointly": lambda jfa, recordings, weights, size: jfa.adapt(recordings.weighted(weights), size, jointly=True),
}


def main(models, stats, cohort, cohort_list, history, scores, estimate, least_weight, every):
    start = time.perf_counter()
    models, stats = Shards(Path(models)), Shards(Path(stats))
    system = (SvmSystem if models.record.kind == "svms" else LinearSystem)(models)
    everything = Statistics(*map(np.array, stats.statistics(np.arange(len(stats)))))
    vectors, row_of = system.vectors(everything), {name: row for row, name in enumerate(stats.ids)}
    members = Members.listed(Shards(Path(cohort)), Path(cohort_list), 0)
    tz = TzNorm.of(members.cohort(system, models.recordings, stats.recordings, True), vectors)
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
                offsets = ESTIMATES[estimate](system.jfa, everything.rows(rows), weights, np.array([len(rows)]))
                linear = offsets.reshape(1, -1), np.zeros(1, np.float32)
                if isinstance(system, SvmSystem):
                    linear = system.training[1].train(system.supervectors(offsets), [[]])
                z = tz.z_spread(*linear, [models.ids.index(model)])
            score = z.standardise(tz.tests.standardise(linear[0] @ vectors[test] + linear[1], [test]))
            lines.append(f"{model} {stats.ids[test]} {score[0]}\n")
            if changed := weight >= float(least_weight):
                held.append((test, weight))
    share = len(lines) / sum(len(trials) - 1 for trials in met.values())
    print(set_up, (time.perf_counter() - start - set_up) / share)
    Path(scores).write_text("".join(lines))


with use_cores(1):
    main(*sys.argv[1:])
