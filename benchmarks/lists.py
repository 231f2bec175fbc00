"""Long lists of trials and scores."""

import json
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import SJFA, Bench, Row
from benchmarks.inputs import Inputs

MODELS, TESTS = 2000, 20_000
EER_TOLERANCE = 2e-4  # Kaldi's EER is that of the ROC itself, and ours that of its convex hull
# Of the joins tried, this is mawk's fastest: it keeps only the targets, and so checks nothing.
_JOIN = """mawk 'NR == FNR { if ($3 == "target") targets[$1, $2]; next }
    { print $3, (($1, $2) in targets ? "target" : "nontarget") }' key"""


def long_lists(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    for count in 1_000_000, 10_000_000:
        yield from _eval(bench, inputs, count)


def _eval(bench: Bench, inputs: Inputs, count: int) -> Iterator[Row]:
    random = np.random.default_rng(0)
    tests = [f"sw_{40_000 + test // 2}-{'AB'[test % 2]}_{random.integers(10**6):06d}" for test in range(TESTS)]
    trials = [
        f"id{10_000 + model}_sre06 {tests[test]}"
        for model in range(MODELS)
        for test in random.choice(TESTS, count // MODELS, replace=False)
    ]
    labels = random.random(len(trials)) < 0.05
    inputs.listing(
        "key", [f"{trial} {'' if same else 'non'}target" for trial, same in zip(trials, labels, strict=True)]
    )
    scored = [f"{trial} {score:.7g}" for trial, score in zip(trials, random.normal(3 * labels), strict=True)]

    for order, rows in {"in the key's order": range(len(trials)), "shuffled": random.permutation(len(trials))}.items():
        scores = inputs.listing("long.txt", [scored[row] for row in rows])
        script = f"{_JOIN} {scores} | compute-eer - > kaldi-eer"
        peer = statistics.median(bench.kaldi(script) for _ in range(bench.repeats))
        ours = json.loads(bench.run(SJFA, "eval", "key", scores, "--json").output)["eer"]
        if abs(ours - (theirs := float((bench.work / "kaldi-eer").read_text()) / 100)) > EER_TOLERANCE:
            sys.exit(f"the EER is {ours:.3%}, and Kaldi's {theirs:.3%}")
        seconds = bench.ours("eval", "key", scores, output="out")
        yield Row(f"eval, {count:,} trials, {order}", seconds, {"mawk and compute-eer": peer})
