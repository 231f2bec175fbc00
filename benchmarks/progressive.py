"""Progressive adaptation: its speed against the direct method, and two measurements of accuracy."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import SJFA, Bench, Row, Word
from benchmarks.inputs import Inputs
from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs, Roc
from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.speakers import read_utt2spk
from sjfa_tools.formats.lists.trials import Trials, read_trials
from sjfa_tools.parallel import use_cores
from sjfa_tools.scoring.verifier import SpeechSettings
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.stages.score.lists import ListScorer, statistics_in
from sjfa_tools.stages.score.system import trial_rows
from sjfa_tools.store.pretrained import open_system

COHORT, TRIALS_A_MODEL = 2000, 100
FOLLOWED = 20  # the direct method is timed on one model in this many, and scaled
SEEDS = 5


def _recipe(bench: Bench, inputs: Inputs, systems: str = "isv-llr,progressive-llr,progressive-svm") -> None:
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
        exact = "--protocol", "paper", "--least-change", 0, "--shift", 0, "--history", "history"
        every_trial = replace(bench, repeats=1).ours(*words, *exact, output="out.txt")
        arguments = f"{models}/eval", "recipe/stats/eval", cohort[1], members, "history", "direct.txt"
        direct = sum(bench.python_peer("", "direct_progressive.py", *arguments, "ours", 0, FOLLOWED))
        ours, theirs = _scores(bench.work / "out.txt"), _scores(bench.work / "direct.txt")
        if (gap := max(abs(ours[name] - score) for name, score in theirs.items())) > 0.05:
            sys.exit(f"the direct method's {backend} scores differ from ours by up to {gap}")

        one, two = (bench.ours(*words, output="out.txt", jobs=jobs) for jobs in (1, 2))
        yield Row(
            f"{backend}, the paper's protocol, after every trial (scores within {gap:.0e})",
            every_trial,
            {"direct": direct},
        )
        yield Row(f"progressive, {backend}, by default", one, {"the paper's protocol": every_trial})
        yield Row("the default on two cores", two, {"one core": one})
        if backend == "linear":
            models_in_all = len(ours) // TRIALS_A_MODEL
            _list(inputs, trials, 8 * TRIALS_A_MODEL, models_in_all // 8)
            longer = bench.ours(*words, output="out.txt")
            yield Row("the default, an eighth of the models with 800 trials", longer, {"100 trials": one})
            _list(inputs, trials, TRIALS_A_MODEL, models_in_all)


def re_estimation(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """What estimating every latent variable again would gain on dev. To save time, tests under 0.05 are passed over."""
    _recipe(bench, inputs, "isv-llr,jfa-llr")
    key, taken = inputs.corpus / "dev/trials", Counter[str]()
    rows = read_utt2spk(inputs.corpus / "background/utt2spk").rows
    members = inputs.listing(
        "three", [" ".join(row) for row in rows if not taken.update(row[1:]) and taken[row[1]] <= 3]
    )
    cohort = "--cohort", "recipe/stats/background", "--cohort-list", members
    for model in "isv", "jfa":
        words = "score", f"recipe/{model}/speakers/dev", "recipe/stats/dev", key
        bench.sjfa(*words, "dev-tz.txt", "--norm", "tz", *cohort)
        bench.sjfa("train-wmap", key, "dev-tz.txt", "wmap")
        bench.sjfa(
            *words,
            "out.txt",
            "--progressive",
            "unsupervised",
            "--wmap",
            "wmap",
            *cohort,
            "--history",
            "history",
            "--protocol",
            "paper",
        )
        for estimate in "ours", "weighted-x", "jointly":
            arguments = *words[1:3], cohort[1], members, "history", "direct.txt", estimate, 0.05, 1
            seconds = bench.python_peer("", "direct_progressive.py", *arguments)[1]
            rates = json.loads(bench.run(SJFA, "eval", key, "direct.txt", "--json").output)
            yield Row(f"{model}, {estimate}: {rates['eer']:.2%} / {rates['min_dcf']:.4f}", seconds, {})


def _thinned(key: Trials) -> dict[str, list[np.ndarray]]:
    """Masks of the trials of each kind of list, one for each seed. The key itself has 10% targets."""
    labels = key.labels()
    odds, draws = (
        labels.sum() / (~labels).sum(),
        [np.random.default_rng(seed).random(len(key)) for seed in range(SEEDS)],
    )
    chapters = np.array([name.rpartition("-")[0] for name in key.names])  # with the model

    def with_share(share: float) -> list[np.ndarray]:
        wanted = share / (1 - share)
        return [draw < np.where(labels, wanted / odds, odds / wanted) for draw in draws]

    def one_a_chapter(draw: np.ndarray) -> np.ndarray:
        shuffled, kept = (order := np.argsort(draw))[labels[order]], np.zeros(len(labels), bool)
        kept[shuffled[np.unique(chapters[shuffled], return_index=True)[1]]] = True
        return kept | ~labels & (draw < kept.sum() / labels.sum())

    lists = {"no targets": [~labels], "1%": with_share(0.01), "10%": [labels | True], "50%": with_share(0.5)}
    return lists | {"10%, one target a chapter": list(map(one_a_chapter, draws))}


def _changes(name: str, key: Trials, base: np.ndarray, adapted: Callable[[np.ndarray], np.ndarray]) -> Iterator[Row]:
    """`adapted` scores the trials of a mask. False alarms are counted where the unadapted system has 5%, and 1%."""
    labels = key.labels()
    thresholds = np.quantile(base[~labels], [0.95, 0.99])

    def rates(scores: np.ndarray, own: np.ndarray) -> list[float]:
        if not own.any():
            return [100 * np.mean(scores >= threshold) for threshold in thresholds]
        roc = Roc.of(scores[own], scores[~own])
        return [100 * roc.eer(), roc.dcf(Costs()).min()]

    for kind, masks in _thinned(key).items():
        found = [[rates(scores, labels[mask]) for scores in (adapted(mask), base[mask])] for mask in masks]
        measures = ("EER", "minimum DCF") if labels[masks[0]].any() else ("false alarms at 5%", "false alarms at 1%")
        for measure, ours, unadapted in zip(measures, *np.mean(found, axis=0), strict=True):
            yield Row(f"{name}, {kind}: {measure} ({ours / unadapted - 1:+.1%})", ours, {"unadapted": unadapted}, "")


def target_shares(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The recipe's progressive systems on eval, with its list thinned at random, against their TZ scores."""
    _recipe(bench, inputs, "progressive-llr,progressive-svm")
    key = read_trials(inputs.corpus / "eval/trials")
    cohort: tuple[Word, ...] = "--cohort", "recipe/stats/background", "--cohort-per-speaker", 3
    cohort += "--cohort-list", inputs.corpus / "background/utt2spk"

    def scores(backend: str, options: tuple[Word, ...], mask: np.ndarray) -> np.ndarray:
        trials = inputs.listing("thinned", [key.names[row] for row in np.flatnonzero(mask)])
        models = f"recipe/sjfa/{'svms' if backend == 'svm' else 'speakers'}/eval"
        bench.sjfa("score", models, "recipe/stats/eval", trials, "out.txt", *cohort, *options)
        return read_scores(bench.work / "out.txt").scores()

    for backend, protocol in ("llr", "shared"), ("llr", "independent"), ("llr", "paper"), ("svm", "shared"):
        base = scores(backend, ("--norm", "tz"), np.ones(len(key), bool))
        adapting: tuple[Word, ...] = "--progressive", "unsupervised", "--wmap", f"recipe/sjfa/wmap-{backend}"
        adapting += "--norm", "tza", "--protocol", protocol, *("--shift", 0) * (protocol == "paper")
        yield from _changes(f"{backend}, {protocol}", key, base, partial(scores, backend, adapting))


def learning_system(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The same for the system `hybrid`, from audio, whose models learn only from tests that they accept."""
    _recipe(bench, inputs, "hybrid")
    data = inputs.corpus / "eval"
    source, key = AudioSet(data / "wav.scp", False, False), read_trials(data / "trials")
    scorer = ListScorer(
        open_system(bench.work / "recipe/system-hybrid").verifier(), source, SpeechSettings(voices="one")
    )
    groups, pairs, _ = trial_rows(source, key, data / "enrol")
    with use_cores():
        encoded = scorer.encode(np.arange(len(source.ids)))
        parts, qualities = statistics_in(encoded, scorer.verifier, "voices/"), encoded["voices/qualities"]

        def llrs(mask: np.ndarray, learn: bool = True) -> np.ndarray:
            teaches = np.ones(mask.sum(), bool) if learn else None
            found = scorer.verifier.list_llrs(
                parts, qualities, groups, pairs[:, mask], teaches, bayes_threshold(Costs())
            )
            return np.clip(found, *scorer.verifier.llr_function.bounds)

        yield from _changes("hybrid", key, llrs(np.ones(len(key), bool), learn=False), llrs)
