"""Structural JFA beside JFA: its cost, its accuracy over several UBMs, and both on long calls."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, product
from pathlib import Path

import numpy as np

from benchmarks.harness import SJFA, Bench, Row, Word
from benchmarks.inputs import Inputs
from sjfa_tools.formats.lists.speakers import read_genders
from sjfa_tools.formats.toolkits.htk import write_htk
from sjfa_tools.store.features.folder import Features

SEEDS = 0, 1, 2
CALLS_JOINED, LEAST_CALLS = 9, 5  # nine calls have two minutes of speech
PAPERS_RANKS = "--node-speaker-rank", 100, "--node-session-rank", 50
VARIANTS: dict[str, tuple[Word, ...]] = {
    "levels": (),
    "back-off, scaled": ("--variant", "back-off"),
    "back-off, as printed": ("--variant", "back-off", "--back-off", "printed", *PAPERS_RANKS),
    "speaker priors": ("--variant", "speaker-priors"),
}


def _cohort(inputs: Inputs, folder: str) -> tuple[Word, ...]:
    listed = inputs.corpus / "background/utt2spk"
    return "--cohort", f"{folder}/stats/background", "--cohort-list", listed, "--cohort-per-speaker", 3


def _recipe(bench: Bench, inputs: Inputs, systems: str = "jfa-llr,jfa-svm,sjfa-llr,sjfa-svm") -> None:
    bench.sjfa("recipe", "corpus", inputs.corpus, "recipe", "--systems", systems)


def structural(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The recipe's steps for each variant against JFA's. Building the tree counts as training."""
    _recipe(bench, inputs)
    once, trials = replace(bench, repeats=1), inputs.corpus / "eval/trials"
    data = "recipe/stats/background", inputs.corpus / "background/utt2spk", "model"
    jfa = once.ours("train-jfa", "recipe/ubm", *data, output="model")
    tree = bench.ours("build-tree", "recipe/jfa/model", "tree", "--by", "movement", output="tree")
    for name, options in VARIANTS.items():
        ours = once.ours("train-sjfa", "recipe/ubm", "tree", *data, *options, output="model")
        yield Row(f"{name}: training", tree + ours, {"JFA": jfa})
    steps: dict[str, tuple[Word, ...]] = {
        "adapt": ("adapt", "recipe/{}/model", "recipe/stats/eval", "out"),
        "svm-train": ("svm-train", "recipe/{}/speakers/eval", "recipe/{}/impostors", "out"),
        "linear scores": ("score", "recipe/{}/speakers/eval", "recipe/stats/eval", trials, "out", "--norm", "tz"),
        "SVM scores": ("score", "recipe/{}/svms/eval", "recipe/stats/eval", trials, "out"),
    }
    steps["linear scores"] += _cohort(inputs, "recipe")
    for name, words in steps.items():
        ours, plain = (
            bench.ours(*(str(word).replace("{}", model) for word in words), output="out") for model in ("sjfa", "jfa")
        )
        yield Row(f"levels: {name}", ours, {"JFA": plain})


def _scored(bench: Bench, inputs: Inputs, folder: str, model: str, stats: str, data: Path) -> tuple[str, str]:
    """The files of a model's linear and SVM scores for the lists in `data`, as the corpus recipe makes them."""
    own, listed = f"{folder}/{model}", inputs.corpus / "background/utt2spk"
    speakers, svms, llr, svm = (f"{own}/{data.name}-{end}" for end in ("speakers", "svms", "llr.txt", "svm.txt"))
    impostors = "--only", listed, "--per-speaker", 6
    bench.sjfa("adapt", f"{own}/model", f"{folder}/stats/background", f"{own}/impostors", *impostors)
    bench.sjfa("adapt", f"{own}/model", stats, speakers, "--enrol", data / "enrol")
    bench.sjfa("svm-train", speakers, f"{own}/impostors", svms)
    bench.sjfa("score", speakers, stats, data / "trials", llr, "--norm", "tz", *_cohort(inputs, folder))
    bench.sjfa("score", svms, stats, data / "trials", svm)
    return llr, svm


def _rates(bench: Bench, key: Path, scores: str) -> tuple[float, float]:
    rates = json.loads(bench.run(SJFA, "eval", key, scores, "--json").output)
    return 100 * rates["eer"], rates["min_dcf"]


def structural_seeds(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The mean over UBMs from three seeds of the EER, and of the minimum DCF."""
    _recipe(bench, inputs)
    rates, training = defaultdict(list), inputs.corpus / "background/utt2spk"
    for seed in SEEDS:
        folder = f"seed-{seed}" if seed else "recipe"
        ubm, stats, tree = f"{folder}/ubm", f"{folder}/stats", f"{folder}/sjfa/tree"
        bench.sjfa("train-ubm", "recipe/feats/background", ubm, "--seed", seed)
        for name in "background", "dev", "eval":
            bench.sjfa("accumulate-stats", ubm, f"recipe/feats/{name}", f"{stats}/{name}")
        bench.sjfa("train-jfa", ubm, f"{stats}/background", training, jfa := f"{folder}/jfa/model")
        bench.sjfa("build-tree", jfa, tree, "--by", "movement")
        bench.sjfa("train-sjfa", ubm, tree, f"{stats}/background", training, f"{folder}/sjfa/model", "--reuse", jfa)
        for model, name in product(("jfa", "sjfa"), ("dev", "eval")):
            files = _scored(bench, inputs, folder, model, f"{stats}/{name}", inputs.corpus / name)
            for backend, file in zip(("llr", "svm"), files, strict=True):
                rates[name, backend, model].append(_rates(bench, inputs.corpus / name / "trials", file))
    for name, backend in product(("dev", "eval"), ("llr", "svm")):
        ours, plain = (np.mean(rates[name, backend, model], axis=0) for model in ("sjfa", "jfa"))
        yield Row(f"{name}, sjfa-{backend}: EER", ours[0], {"JFA": plain[0]}, "%")
        yield Row(f"{name}, sjfa-{backend}: minimum DCF", ours[1], {"JFA": plain[1]}, "")


def _long_calls(bench: Bench, inputs: Inputs) -> Path:
    """Dev's and eval's calls, joined within each chapter. Every pair of one gender and two chapters is a trial."""
    (data := bench.work / "long").mkdir(exist_ok=True)
    names, genders = [], {}
    for part in "dev", "eval":
        features, chapters = Features(bench.work / f"recipe/feats/{part}"), defaultdict(list)
        for row, name in enumerate(features.ids):
            chapters[name.rpartition("-")[0]].append(row)
        for rows in (own for chapter in chapters.values() for own in batched(chapter, CALLS_JOINED, strict=False)):
            if len(rows) >= LEAST_CALLS:
                names.append(name := features.ids[rows[0]])
                write_htk(data / f"{name}.htk", np.concatenate(list(map(features.read, rows))), 100_000, "PLP_E_D_A")
        genders |= read_genders(inputs.corpus / part)
    trials = [
        f"{model} {test} {'non' * (model.split('-')[0] != test.split('-')[0])}target"
        for model, test in product(names, names)
        if genders[model] == genders[test] and model.rpartition("-")[0] != test.rpartition("-")[0]
    ]
    inputs.listing("long/trials", trials)
    inputs.listing("long/enrol", [f"{name} {name}" for name in names])
    return data


def long_calls(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Models that were trained on the short calls, on calls of up to two minutes of speech."""
    _recipe(bench, inputs, "sjfa-llr,sjfa-bo-svm")
    data, training = _long_calls(bench, inputs), ("recipe/stats/background", inputs.corpus / "background/utt2spk")
    bench.sjfa("accumulate-stats", "recipe/ubm", data, "long-stats")
    printed = *VARIANTS["back-off, as printed"], "--reuse", "recipe/jfa/model"
    bench.sjfa("train-sjfa", "recipe/ubm", "recipe/tree", *training, "recipe/printed/model", *printed)
    for model in "jfa", "sjfa", "sjfa-bo", "printed":
        for backend, file in zip(
            ("llr", "svm"), _scored(bench, inputs, "recipe", model, "long-stats", data), strict=True
        ):
            eer, dcf = _rates(bench, data / "trials", file)
            yield Row(f"{model}-{backend}: minimum DCF {dcf:.4f}, EER", eer, {}, "%")
