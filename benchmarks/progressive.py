"""Progressive adaptation: its speed against the direct method, and two measurements of accuracy."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import SJFA, Bench, Row, Word
from benchmarks.inputs import Inputs
from sjfa_tools.evaluation.rates import Roc
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.speakers import read_utt2spk
from sjfa_tools.formats.lists.trials import read_trials

COHORT, TRIALS_A_MODEL = 2000, 100
FOLLOWED = 20  # the direct method is timed on one model in this many, and scaled
CONFIGS = Path(__file__).parents[1] / "configs"


def _recipe(bench: Bench, inputs: Inputs) -> None:
    systems = "isv-llr,progressive-llr,progressive-svm"
    bench.sjfa("recipe", "corpus", inputs.corpus, "recipe", "--systems", systems)


def _scores(path: Path) -> dict[str, float]:
    trials = read_scores(path)
    return dict(zip(trials.names, trials.scores().tolist(), strict=True))


def _list(inputs: Inputs, name: str, lengths: int, models: int) -> str:
    """Eval's trials, cut or filled up with other speakers' recordings to the same length for each model."""
    speakers = dict(read_utt2spk(inputs.corpus / "eval/utt2spk").rows)
    tests: dict[str, list[str]] = {}
    for model, test, label in read_trials(inputs.corpus / "eval/trials").table.rows:
        tests.setdefault(model, []).append(test)
        if label == "target":
            speakers[model] = speakers[test]
    lines = []
    for model, own in list(tests.items())[:models]:
        others = [
            test for test in Counter(t for each in tests.values() for t in each) if speakers[test] != speakers[model]
        ]
        lines += [f"{model} {test}" for test in list(dict.fromkeys(own + others))[:lengths]]
    return inputs.listing(name, lines)


def progressive(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Structural JFA under TZa, with default settings. The SVMs' impostors are the cohort."""
    _recipe(bench, inputs)
    background = read_utt2spk(inputs.corpus / "background/utt2spk").rows
    members = inputs.listing("cohort", [" ".join(row) for row in background[:COHORT]])
    cohort = "--cohort", "recipe/stats/background", "--cohort-list", members
    bench.sjfa("adapt", "recipe/sjfa/model", "recipe/stats/background", "cohort-speakers", "--only", members)
    for part in "dev", "eval":
        bench.sjfa("svm-train", f"recipe/sjfa/speakers/{part}", "cohort-speakers", f"cohort-svms/{part}")
    trials, key = _list(inputs, "hundred", TRIALS_A_MODEL, 1000), inputs.corpus / "dev/trials"

    for backend, models in ("linear", "recipe/sjfa/speakers"), ("SVM", "cohort-svms"):
        bench.sjfa("score", f"{models}/dev", "recipe/stats/dev", key, "dev-tz.txt", "--norm", "tz", *cohort)
        bench.sjfa("train-wmap", key, "dev-tz.txt", "wmap")
        words = "score", f"{models}/eval", "recipe/stats/eval", trials, "out.txt", *cohort
        words += "--progressive", "unsupervised", "--wmap", "wmap", "--norm", "tza"
        exact = "--least-change", 0, "--shift", 0, "--history", "history"
        every_trial = replace(bench, repeats=1).ours(*words, *exact, output="out.txt")
        arguments = f"{models}/eval", "recipe/stats/eval", cohort[1], members, "history", "direct.txt"
        direct = sum(bench.python_peer("", "direct_progressive.py", *arguments, "ours", 0, FOLLOWED))
        ours, theirs = _scores(bench.work / "out.txt"), _scores(bench.work / "direct.txt")
        if (gap := max(abs(ours[name] - score) for name, score in theirs.items())) > 0.05:
            sys.exit(f"the direct method's {backend} scores differ from ours by up to {gap}")

        one, two = (bench.ours(*words, output="out.txt", jobs=jobs) for jobs in (1, 2))
        yield Row(f"progressive, {backend}", one, {"direct": direct})
        yield Row(f"the same with --least-change 0 (scores within {gap:.0e})", every_trial, {"direct": direct})
        yield Row("the default on two cores", two, {"one core": one})
        if backend == "linear":
            models_in_all = len(ours) // TRIALS_A_MODEL
            _list(inputs, trials, 8 * TRIALS_A_MODEL, models_in_all // 8)
            longer = replace(bench, repeats=1).ours(*words, *exact, output="out.txt")
            yield Row("--least-change 0, an eighth of the models with 800 trials", longer, {"100 trials": every_trial})
            _list(inputs, trials, TRIALS_A_MODEL, models_in_all)


def re_estimation(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """What estimating every latent variable again would gain on dev. To save time, tests under 0.05 are passed over."""
    _recipe(bench, inputs)
    key, taken = inputs.corpus / "dev/trials", Counter[str]()
    rows = read_utt2spk(inputs.corpus / "background/utt2spk").rows
    members = inputs.listing(
        "three", [" ".join(row) for row in rows if not taken.update(row[1:]) and taken[row[1]] <= 3]
    )
    cohort = "--cohort", "recipe/stats/background", "--cohort-list", members
    for model in "isv", "sjfa":
        words = "score", f"recipe/{model}/speakers/dev", "recipe/stats/dev", key
        bench.sjfa(*words, "dev-tz.txt", "--norm", "tz", *cohort)
        bench.sjfa("train-wmap", key, "dev-tz.txt", "wmap")
        bench.sjfa(
            *words, "out.txt", "--progressive", "unsupervised", "--wmap", "wmap", *cohort, "--history", "history"
        )
        for estimate in "ours", "weighted-x", "jointly":
            arguments = *words[1:3], cohort[1], members, "history", "direct.txt", estimate, 0.05, 1
            seconds = bench.python_peer("", "direct_progressive.py", *arguments)[1]
            rates = json.loads(bench.run(SJFA, "eval", key, "direct.txt", "--json").output)
            yield Row(f"{model}, {estimate}: {rates['eer']:.2%} / {rates['min_dcf']:.4f}", seconds, {})


def target_shares(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The recipe's progressive systems on eval, with its list thinned at random to a share of targets."""
    _recipe(bench, inputs)
    key = read_trials(inputs.corpus / "eval/trials")
    labels, draw = key.labels(), np.random.default_rng(0).random(len(key.names))
    odds = labels.sum() / (~labels).sum()
    cohort: tuple[Word, ...] = "--cohort", "recipe/stats/background", "--cohort-per-speaker", 3
    cohort += "--cohort-list", inputs.corpus / "background/utt2spk"
    for backend, models in ("llr", "speakers"), ("svm", "svms"):
        adapting = "--progressive", "unsupervised", "--wmap", f"recipe/sjfa/wmap-{backend}", "--norm", "tza"
        adapting += "-C", CONFIGS / "progressive.toml"
        names = f"sjfa-{backend}-base-tz", f"progressive-{backend}"
        thresholds = [
            _eer_threshold(inputs.corpus / "dev/trials", bench.work / f"recipe/scores/dev/{n}.txt") for n in names
        ]
        for share in 0, 0.01, 0.1, 0.5:
            wanted = share / (1 - share)
            kept = draw < np.where(labels, wanted / odds, odds / wanted if wanted else 1)
            trials = inputs.listing("thinned", [key.names[row] for row in np.flatnonzero(kept)])
            for name, options in [
                ("base", ("--norm", "tz")),
                ("adapted", adapting),
                ("no shift", (*adapting, "--shift", 0)),
            ]:
                words = "score", f"recipe/sjfa/{models}/eval", "recipe/stats/eval", trials, "out.txt", *cohort, *options
                seconds = bench.run(SJFA, *words).seconds
                scores = read_scores(bench.work / "out.txt").scores()
                targets, others = scores[labels[kept]], scores[~labels[kept]]
                facts = [f"EER {Roc.of(targets, others).eer():.2%}"] if share else []
                facts += [f"false alarms at {at:.2f}: {np.mean(others >= at):.2%}" for at in thresholds]
                yield Row(f"{backend}, {share:.0%} targets, {name}: {', '.join(facts)}", seconds, {})


def _eer_threshold(key: Path, scores: Path) -> float:
    labels, values = read_trials(key).labels(), read_scores(scores).scores()
    candidates = np.sort(values[~labels])
    misses = np.searchsorted(np.sort(values[labels]), candidates) / labels.sum()
    return float(candidates[np.argmin(np.abs(misses - np.linspace(1, 0, len(candidates), endpoint=False)))])
