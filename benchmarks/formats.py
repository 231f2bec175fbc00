"""Other toolkits' formats: whether the real Kaldi agrees with us, and how fast each reader is."""

import json
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import SJFA, Bench, Row, Word
from benchmarks.inputs import Inputs
from sjfa_tools.store.features.folder import Features

TOLERANCE = 1e-4
AGREEMENT_SHARE = TEXT_SHARE = 10  # every tenth recording
TRIALS_A_SIDE, VECTORS = 1000, 200
_READ_FEATURES = """
import sys
from pathlib import Path
from sjfa_tools.store.features.folder import Features
features = Features(Path(sys.argv[1]))
for row in range(len(features)):
    features.read(row)
"""
_READ_WITH_KALDIIO = "import sys, kaldiio\nfor _ in kaldiio.load_ark(sys.argv[1]): pass"
_READ_WITH_LIBSVM = "import sys; from libsvm.svmutil import svm_read_problem as read; read(sys.argv[1], True)"


def kaldi_agreement(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Kaldi's mean log-likelihood of our features under our converted UBM, against that of accumulate-stats.

    Kaldi sums over every Gaussian, so our pruning, which costs about 0.002, is turned off.
    """
    features = Features(bench.work / inputs.features)
    ids, lengths = features.ids[::AGREEMENT_SHARE], features.lengths[::AGREEMENT_SHARE]
    listed = inputs.listing("agreement.scp", [f"{name} {inputs.features}/{name}.htk" for name in ids])
    bench.sjfa("accumulate-stats", inputs.ubm, listed, "agreement-stats", "--beam", 0)
    ours = json.loads(bench.run(SJFA, "info", "agreement-stats", "--json").output)["log_likelihood"]
    bench.sjfa("convert", listed, "agreement.ark", "--to", "kaldi")
    sources = {"HTK files": f"ark:copy-feats --htk-in scp:{listed} ark:- |", "archive": "ark:agreement.ark"}
    for (source, specifier), form in zip(sources.items(), ["kaldi", "kaldi-text"], strict=True):
        bench.sjfa("convert", inputs.ubm, "agreement.dubm", "--to", form)
        lines = bench.run("gmm-global-get-frame-likes", "--average=true", "agreement.dubm", specifier, "ark,t:-").output
        means = dict(map(str.split, lines.splitlines()))
        theirs = np.average([float(means[name]) for name in ids], weights=lengths)
        if not (difference := abs(theirs - ours)) <= TOLERANCE:
            sys.exit(f"Kaldi's mean log-likelihood of our {source} is {theirs:.6f}, and ours is {ours:.6f}")
        stage = f"difference from Kaldi's mean log-likelihood: our {source}, UBM as {form}"
        yield Row(stage, max(difference, sys.float_info.epsilon), {"limit": TOLERANCE}, "nats")


def readers(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Whole processes, start-up included. Kaldi's copy-feats writes to /dev/null."""
    yield from _feature_readers(bench, inputs)
    for form in "htk", "alize", "alize-xml", "kaldi", "kaldi-text":
        bench.sjfa("convert", inputs.ubm, name := f"ubm.{form}", "--to", form)
        yield Row(f"info on a UBM as {form}", _seconds(bench, SJFA, "info", name), {"ours": _info(bench, inputs.ubm)})

    ids = Features(bench.work / inputs.features).ids
    bench.sjfa("adapt", inputs.ubm, inputs.statistics, "vectors", "--only", inputs.listing("only", ids[:VECTORS]))
    bench.sjfa("convert", "vectors", "vectors.libsvm", "--to", "libsvm")
    peer = _seconds(bench, sys.executable, "-c", _READ_WITH_LIBSVM, "vectors.libsvm")
    yield Row(f"read {VECTORS} LIBSVM supervectors", _info(bench, "vectors.libsvm"), {"LIBSVM": peer})

    sides, random = range(TRIALS_A_SIDE), np.random.default_rng(0)
    trials = [(f"m{model} t{test}-A", model == test) for model in sides for test in sides]
    key = inputs.listing("large.key", [f"{trial} {'target' if same else 'nontarget'}" for trial, same in trials])
    scores = inputs.listing("large.txt", [f"{trial} {random.normal(same):.7g}" for trial, same in trials])
    plain = _seconds(bench, SJFA, "eval", key, scores)
    for form in "nist", "alize":
        bench.sjfa("convert", scores, name := f"large.{form}", "--to", form, "--gender", "m")
        yield Row(f"eval of a million results as {form}", _seconds(bench, SJFA, "eval", key, name), {"ours": plain})


def large_archive(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The corpus's features, as often as makes 2 GB."""
    features = Features(bench.work / inputs.features)
    copies = -(-2 * 10**9 // (4 * 48 * sum(features.lengths)))
    lines = [f"{name}.{copy} {inputs.features}/{name}.htk" for copy in range(copies) for name in features.ids]
    listed = inputs.listing("large.scp", lines[: round(len(lines) * 2e9 / (copies * 4 * 48 * sum(features.lengths)))])
    bench.kaldi(f"copy-feats --htk-in scp:{listed} ark:large.ark")
    kaldi = _seconds(bench, "copy-feats", "ark:large.ark", "ark:/dev/null")
    yield Row(
        "read a Kaldi archive of 2 GB",
        _seconds(bench, sys.executable, "-c", _READ_FEATURES, "large.ark"),
        {"Kaldi": kaldi},
    )
    bench.remove("large.ark")


def _feature_readers(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    def ours(path: str) -> float:
        return _seconds(bench, sys.executable, "-c", _READ_FEATURES, path)

    feats = inputs.features
    lines = [f"{name} {feats}/{name}.htk" for name in Features(bench.work / feats).ids]
    whole, tenth = inputs.listing("read.scp", lines), inputs.listing("read-tenth.scp", lines[::TEXT_SHARE])
    kaldi = _seconds(bench, "copy-feats", "--htk-in", f"scp:{whole}", "ark:/dev/null")
    yield Row("read HTK files", ours(feats), {"Kaldi": kaldi})
    yield Row("read HTK files through a list", ours(whole), {"Kaldi": kaldi})
    bench.sjfa("convert", feats, "spro", "--to", "spro")
    yield Row("read SPro files", ours("spro"), {})
    archives = {
        "a Kaldi archive": f"scp:{whole} ark,scp:read.ark,read.index",
        "a compressed archive": f"scp:{whole} ark:- | copy-feats --compress ark:- ark,scp:read.ark,read.index",
        "a text archive, a tenth of the corpus": f"scp:{tenth} ark,t,scp:read.ark,read.index",
    }
    for name, words in archives.items():
        bench.kaldi(f"copy-feats --htk-in {words}")
        kaldi = _seconds(bench, "copy-feats", "scp:read.index", "ark:/dev/null")
        kaldiio = bench.run(sys.executable, "-c", _READ_WITH_KALDIIO, "read.ark", core=True).seconds
        yield Row(f"read {name}", ours("read.index"), {"Kaldi": kaldi, "kaldiio": kaldiio})


def _info(bench: Bench, path: str) -> float:
    return _seconds(bench, SJFA, "info", path)


def _seconds(bench: Bench, *words: Word) -> float:
    return statistics.median(bench.run(*words, core=True).seconds for _ in range(bench.repeats))
