"""A function for each stage. Each yields rows of the table."""

import statistics
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import SJFA, Bench, Row
from benchmarks.inputs import Inputs
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.ubm import read_gmm

SUBSPACE_RECORDINGS, SUBSPACE_FRAMES = 20_000, 1500
PEER_SHARE = 10  # a slow peer is timed on every tenth recording, and scaled
TESTS, TEST_FRAMES, MODELS_A_TEST = 400, 12_000, 20
SVM_MODELS, SVM_IMPOSTORS = 1000, 2000


def features(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    scp = inputs.listing("wav.scp", inputs.wavs)
    kaldi = bench.kaldi(
        f"""compute-plp-feats --sample-frequency=8000 --frame-length=30 --frame-shift=10 --num-ceps=16 --lpc-order=15 \
            --use-energy=true --dither=0 scp:{scp} ark:- | add-deltas ark:- ark:- |
            apply-cmvn-sliding --norm-vars=true --center=true --cmn-window=300 ark:- ark:out.ark"""
    )
    yield Row("PLP, differences, warping", bench.ours("extract-plp", scp, "out", output="out"), {"Kaldi": kaldi})
    every_frame = bench.ours("extract-plp", scp, "out", "--vad", "none", output="out")
    yield Row("the same, keeping every frame as Kaldi does", every_frame, {"Kaldi": kaldi})


def mixture(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """SIDEKIT is the fastest peer, and prunes nothing. Kaldi's EM and bob.learn.em are many times slower."""
    ubm, feats = inputs.ubm, inputs.features
    sidekit = bench.python_peer("sidekit", "sidekit_mixture.py", "ubm.npz", feats)
    ark = inputs.kaldi_features(feats, Features(bench.work / feats).ids, "all")
    posteriors = bench.kaldi(f"gmm-global-get-post --n=20 --min-post=0.025 ubm.dubm ark:{ark} ark:out.ark")
    ours = bench.ours("accumulate-stats", ubm, feats, "out", output="out")
    yield Row("statistics", ours, {"SIDEKIT float32": sidekit[0], "Kaldi, posteriors only": posteriors})
    dense = bench.ours("accumulate-stats", ubm, feats, "out", "--beam", 0, output="out")
    yield Row("statistics without pruning", dense, {"SIDEKIT float32": sidekit[0]})
    ours = bench.ours("train-ubm", feats, "out", "--initial", ubm, "--iterations", 1, output="out")
    yield Row("one EM iteration", ours, {"SIDEKIT float32": sidekit[1]})


def subspaces(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Every recording is a speaker of its own, which makes V an i-vector extractor."""
    ids = inputs.cuts("cuts", SUBSPACE_RECORDINGS, SUBSPACE_FRAMES)
    bench.sjfa("accumulate-stats", inputs.ubm, "cuts", "cut-stats")
    utt2spk = inputs.listing("cuts.utt2spk", [f"{cut} {cut}" for cut in ids])
    ark, few = inputs.kaldi_features("cuts", ids[::PEER_SHARE], "some"), inputs.kaldi_features("cuts", ids[:1], "one")
    bench.kaldi(f"gmm-global-get-post --n=20 --min-post=0.025 ubm.dubm ark:{ark} ark:post.ark")
    bench.kaldi("gmm-global-to-fgmm ubm.dubm ubm.fgmm")

    def scaled(script: str) -> float:
        """Only the part of Kaldi's time that grows with the recordings is scaled."""
        fixed = bench.kaldi(script.format(few))
        return fixed + (bench.kaldi(script.format(ark)) - fixed) * PEER_SHARE

    for rank in 100, 300:
        bench.kaldi(f"ivector-extractor-init --ivector-dim={rank} --use-weights=false ubm.fgmm 0.ie")
        kaldi = scaled(
            "ivector-extractor-acc-stats --num-threads=1 --update-variances=false --compute-auxf=false "
            "0.ie ark:{} ark,s,cs:post.ark 0.acc"
        )
        kaldi += bench.kaldi("ivector-extractor-est --num-threads=1 --gaussian-min-count=1 0.ie 0.acc 1.ie")
        options = "--speaker-rank", rank, "--session-rank", 0, "--iterations", 1
        ours = bench.ours("train-jfa", "ubm", "cut-stats", utt2spk, "model", *options, output="model")
        yield Row(f"subspace iteration, rank {rank}", ours, {"Kaldi": kaldi})
        kaldi = scaled(
            "ivector-extract --num-threads=1 --compute-objf-change=false 1.ie ark:{} ark,s,cs:post.ark ark:out.ark"
        )
        ours = bench.ours("adapt", "model", "cut-stats", "out", output="out")
        yield Row(f"factor extraction, rank {rank}", ours, {"Kaldi": kaldi})


def likelihood_ratios(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Kaldi selects Gaussians once, then makes one pass over the tests for the UBM and one for each model."""
    tests = inputs.cuts("tests", TESTS, TEST_FRAMES)
    models = Shards(bench.work / inputs.statistics).ids[::150][:MODELS_A_TEST]
    enrol = inputs.listing("top.enrol", [f"{model} {model}" for model in models])
    bench.sjfa("adapt", "ubm", "stats", "top-speakers", "--enrol", enrol)
    speakers = Shards(bench.work / "top-speakers")
    for index, offset in enumerate(speakers.take("offsets", np.arange(len(models)))):
        inputs.kaldi_gmm(f"speaker{index}.dubm", read_gmm(speakers.model_file()).shifted(offset))
    ark = inputs.kaldi_features("tests", tests[::PEER_SHARE], "some")
    kaldi = PEER_SHARE * bench.kaldi(
        f"""gmm-gselect --n=10 ubm.dubm ark:{ark} ark:select.ark
        for model in ubm.dubm speaker*.dubm; do
            gmm-global-get-frame-likes --average=true --gselect=ark:select.ark $model ark:{ark} ark,t:$model.likes
        done"""
    )
    trials = inputs.listing("top.trials", [f"{model} {test}" for test in tests for model in models])
    ours = bench.ours("score", "top-speakers", "tests", trials, "out.txt", output="out.txt")
    yield Row("top-10 likelihood ratios", ours, {"Kaldi": kaldi})


def svms(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    ids = Shards(bench.work / inputs.statistics).ids
    for name, chosen in ("targets", ids[-SVM_MODELS:]), ("impostors", ids[:SVM_IMPOSTORS]):
        bench.sjfa("adapt", "ubm", "stats", name, "--enrol", inputs.listing("enrol", [f"{i} {i}" for i in chosen]))
        bench.sjfa("convert", name, f"{name}.npz")
    loop, batched = bench.python_peer("", "libsvm_loop.py", "ubm.npz", "targets.npz", "impostors.npz")
    ours = bench.ours("svm-train", "targets", "impostors", "out", output="out")
    yield Row("SVM training", ours, {"libsvm, one model at a time": loop, "with all products batched": batched})


def training_memory(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """It follows the sizes of the model and not the lengths of the recordings, so these are cut short."""
    short = "--cepstra", 19, "--lpc-order", 19, "--max-seconds", 3, "--skip-failed"
    bench.sjfa("extract-plp", inputs.listing("wav.scp", inputs.wavs), "wide-feats", *short)
    bench.sjfa("train-ubm", "wide-feats", "wide-ubm", "--gaussians", 2048, "--iterations", 0, "--split-iterations", 1)
    bench.sjfa("accumulate-stats", "wide-ubm", "wide-feats", "wide-stats")
    speakers = [f"{name} {name.split('-')[0]}" for name in Shards(bench.work / "wide-stats").ids]
    bench.remove("out")
    words = "train-jfa", "wide-ubm", "wide-stats", inputs.listing("wide.utt2spk", speakers), "out", "--iterations", 2
    cost = bench.watched(SJFA, *words, "--speaker-rank", 300)
    yield Row("train-jfa, 2,048 x 60, rank 300: peak memory", cost.megabytes, {}, "MB")


def _first_commands(inputs: Inputs, scp: str, feats: str) -> dict[str, tuple[str, ...]]:
    return {
        "extract-plp": ("extract-plp", scp, "out"),
        "train-ubm": ("train-ubm", feats, "out"),
        "accumulate-stats": ("accumulate-stats", inputs.ubm, feats, "out"),
    }


def cores(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    for name, words in _first_commands(inputs, "wav.scp", inputs.features).items():
        one, two = (bench.ours(*words, output="out", jobs=jobs) for jobs in (1, 2))
        yield Row(f"{name} on two cores", two, {"one core": one})


def memory(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    tenth = inputs.listing("tenth.scp", inputs.wavs[::10])
    bench.sjfa("extract-plp", tenth, "tenth")
    small, large = _first_commands(inputs, tenth, "tenth"), _first_commands(inputs, "wav.scp", inputs.features)
    for name in small:
        peaks = [bench.memory(*commands[name], output="out") for commands in (large, small)]
        yield Row(f"{name}, peak memory", peaks[0], {"a tenth of the corpus": peaks[1]}, "MB")


def start_up(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    commands = (SJFA, "--help"), (sys.executable, "-c", "import click")
    ours, floor = (statistics.median(bench.run(*words).seconds for _ in range(21)) for words in commands)
    yield Row("sjfa --help", ours, {"import click": floor})
