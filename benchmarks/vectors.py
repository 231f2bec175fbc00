"""Back ends on vectors of 256 columns, and scoring straight from audio."""

import statistics
import sys
from collections.abc import Iterator

import kaldiio
import numpy as np

from benchmarks.decisions import best_system
from benchmarks.harness import PEER_SCRIPTS, SJFA, Bench, Row
from benchmarks.inputs import Inputs

COLUMNS, TAKES = 256, 10


def _vectors(bench: Bench, inputs: Inputs, name: str, count: int) -> list[str]:
    """Planted speakers, as NAME.ark and NAME.npz, with NAME.utt2spk. Gives their ids."""
    random = np.random.default_rng(count)
    ids = [f"{name}{row // TAKES:05d}-{random.integers(10**8):08d}-{row % TAKES:05d}" for row in range(count)]
    speakers = random.standard_normal((count // TAKES, COLUMNS), np.float32).repeat(TAKES, axis=0)
    values = speakers * np.geomspace(1.5, 0.2, COLUMNS, dtype=np.float32) + random.standard_normal(
        speakers.shape, np.float32
    )
    kaldiio.save_ark(str(bench.work / f"{name}.ark"), dict(zip(ids, values, strict=True)))
    np.savez(bench.work / f"{name}.npz", ids=ids, vectors=values)
    inputs.listing(f"{name}.utt2spk", [f"{each} {each.partition('-')[0]}" for each in ids])
    return ids


def _trials(inputs: Inputs, models: list[str], tests: list[str], count: int) -> None:
    pairs = np.sort(np.random.default_rng(0).choice(len(models) * len(tests), count, replace=False))
    inputs.listing("pairs", [f"{models[pair // len(tests)]} {tests[pair % len(tests)]}" for pair in pairs.tolist()])


def _require_agreement(bench: Bench, ours: str, theirs: str) -> None:
    found, expected = (np.loadtxt(bench.work / name, usecols=2) for name in (ours, theirs))
    if not np.allclose(found, expected, 1e-4, 1e-3):
        sys.exit(f"{ours} and {theirs} differ by up to {np.abs(found - expected).max()}")


def plda(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Both read the same archives and the same model."""
    _vectors(bench, inputs, "training", 30_000)
    bench.sjfa("train-backend", "training.ark", "training.utt2spk", "backend", "--rescale")
    bench.sjfa("convert", "backend", "kaldi-backend", "--to", "kaldi")
    for shape, (count, models) in {
        "2,000 models by 20,000 tests": (22_000, 2000),
        "pairs of 150,000": (150_000, 0),
    }.items():
        ids = _vectors(bench, inputs, "test", count)
        _trials(inputs, ids[:models] or ids, ids[models:], 10**6)
        enrolled = "ark:test.ark"
        if models:
            bench.kaldi(f"copy-vector ark:test.ark ark,scp:all.ark,all.scp; head -n {models} all.scp >models.scp")
            enrolled = "scp:models.scp"
        script = f"ivector-plda-scoring kaldi-backend/plda {enrolled} ark:test.ark pairs theirs.txt"
        peer = statistics.median(bench.kaldi(script) for _ in range(bench.repeats))
        seconds = bench.ours("score", "kaldi-backend/plda", "test.ark", "pairs", "ours.txt", output="ours.txt")
        _require_agreement(bench, "ours.txt", "theirs.txt")
        yield Row(f"PLDA, a million trials, {shape}", seconds, {"ivector-plda-scoring": peer})


def as_norm(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Cosines of pairs among 150,000 vectors. The peer takes each side of the list apart, or each vector once."""
    _vectors(bench, inputs, "cohort", 6000)
    ids = _vectors(bench, inputs, "test", 150_000)
    _trials(inputs, ids, ids, 600_000)
    bench.sjfa("train-backend", "cohort.npz", "cohort.utt2spk", "backend", "--kind", "cosine", "--no-wccn")
    peers = {}
    for way in "each side", "each vector once":
        command = (
            sys.executable,
            PEER_SCRIPTS / "numpy_as_norm.py",
            "test.npz",
            "cohort.npz",
            "pairs",
            "theirs.txt",
            way,
        )
        peers[f"NumPy, {way}"] = statistics.median(bench.run(*command, core=True).seconds for _ in range(bench.repeats))
    line = "score", "backend", "test.npz", "pairs", "ours.txt", "--norm", "as", "--cohort", "cohort.npz"
    yield Row("AS-norm, 600,000 trials", bench.ours(*line, output="ours.txt"), peers)
    _require_agreement(bench, "ours.txt", "theirs.txt")
    yield Row("its peak memory", bench.memory(*line, output="ours.txt"), {}, "MB")


def from_audio(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The eval set with `best`, beside the commands that the recipe runs for it."""
    system, best = best_system(bench, inputs), "best-work/best"
    configs = PEER_SCRIPTS.parents[1] / "configs/best"
    front_ends = {"mel": "mfcc", "linear": "lfcc", "harmonic": "lfcc", "plp": "plp"}
    for coding, data in {"WAV": bench.work / inputs.wav_corpus / "eval", "Opus": inputs.corpus / "eval"}.items():
        bench.remove("steps")
        steps = []
        for name, kind in front_ends.items():
            own, trained = f"steps/{name}", f"{best}/{name}"
            cohort = "--cohort", f"{trained}/stats/background", "--cohort-list", f"{best}/perturbed/utt2spk"
            steps += [
                (f"extract-{kind}", data, f"{own}/feats", "-C", configs / f"{name}.toml"),
                ("accumulate-stats", f"{trained}/ubm", f"{own}/feats", f"{own}/stats"),
                ("adapt", f"{trained}/sjfa/model", f"{own}/stats", f"{own}/speakers", "--enrol", data / "enrol"),
                (
                    "score",
                    f"{own}/speakers",
                    f"{own}/stats",
                    data / "trials",
                    f"{own}.txt",
                    "--norm",
                    "tz",
                    *cohort,
                    "--cohort-per-speaker",
                    1,
                ),
            ]
        steps.append(
            ("calibrate", f"{best}/calibration-best", *(f"steps/{name}.txt" for name in front_ends), "steps.txt")
        )
        bench.remove("steps.txt")
        peer = sum(bench.run(SJFA, *step, "-j", 1, core=True).seconds for step in steps)
        line = "score", system, data, data / "trials", "ours.txt", "--enrol", data / "enrol", "--least-speech", 0.1
        yield Row(f"score SYSTEM, eval from {coding}", bench.ours(*line, output="ours.txt"), {"step by step": peer})
        yield Row(
            "the same with --voices one",
            bench.ours(*line, "--voices", "one", output="ours.txt"),
            {"step by step": peer},
        )
        _require_agreement(bench, "ours.txt", "steps.txt")
