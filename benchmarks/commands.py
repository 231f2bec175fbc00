"""Every command, and each option that changes its work: on a tiny input, at the usual size, and with large models."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from time import perf_counter

from benchmarks.harness import SJFA, Bench, Cost, Row
from benchmarks.inputs import Inputs
from sjfa_tools.api import features
from sjfa_tools.estimators import JFA, UBM
from sjfa_tools.parallel import use_cores

TZ = "--cohort stats --cohort-list cohort"
TZA = f"--progressive unsupervised --norm tza {TZ}"
# A command that makes `out` is only timed. The others make the inputs of those below them.
COMMANDS = {
    "extract-plp": "extract-plp wav.scp feats {columns}",
    "extract-plp --vad etsi": "extract-plp wav.scp out --vad etsi {columns}",
    "extract-plp --compress": "extract-plp wav.scp out --compress {columns}",
    "extract-lfcc": "extract-lfcc wav.scp out",
    "extract-mfcc": "extract-mfcc wav.scp out",
    "train-ubm": "train-ubm feats ubm --gaussians {gaussians}",
    "accumulate-stats": "accumulate-stats ubm feats stats",
    "accumulate-stats --beam 0": "accumulate-stats ubm feats out --beam 0",
    "train-jfa": "train-jfa ubm stats utt2spk jfa {ranks}",
    "train-jfa --order vdu --diagonal em": "train-jfa ubm stats utt2spk out {ranks} --order vdu --diagonal em",
    "build-tree": "build-tree ubm out --shape {shape}",
    "build-tree --by movement": "build-tree jfa tree --by movement --shape {shape}",
    "train-sjfa": "train-sjfa ubm tree stats utt2spk sjfa {ranks}",
    "train-ivectors": "train-ivectors ubm stats utt2spk extractor",
    "adapt, i-vectors": "adapt extractor stats ivectors --enrol enrol",
    "score, PLDA": "score ivectors stats trials out",
    "adapt, every recording": "adapt sjfa stats out",
    "adapt --estimate jointly, the cohort": "adapt sjfa stats out --only cohort --estimate jointly",
    "adapt --only, impostors": "adapt sjfa stats impostors --only others",
    "adapt --enrol": "adapt sjfa stats speakers --enrol enrol",
    "svm-train": "svm-train speakers impostors svms",
    "svm-train --nap 32": "svm-train speakers impostors out --nap {nap}",
    "score": "score speakers stats trials out",
    "score, frame by frame": "score speakers feats trials out",
    "score --norm zt": f"score speakers stats trials out --norm zt {TZ}",
    "score --norm as": f"score speakers stats trials out --norm as {TZ}",
    "score --norm tz": f"score speakers stats trials llr.txt --norm tz {TZ}",
    "score, SVMs": "score svms stats trials out",
    "score --norm tz, SVMs": f"score svms stats trials svm.txt --norm tz {TZ}",
    "train-wmap": "train-wmap trials llr.txt wmap",
    "score --progressive": f"score speakers stats trials out.txt --wmap wmap {TZA} --save out",
    "score --progressive oracle, SVMs": f"score svms stats trials out --progressive oracle --norm tza {TZ}",
    "train-calibration": "train-calibration trials llr.txt svm.txt calibration",
    "calibrate": "calibrate calibration llr.txt svm.txt fused.txt",
    "eval": "eval trials llr.txt svm.txt",
    "eval --bootstrap 1000": "eval trials llr.txt svm.txt --bootstrap 1000",
    "eval --det": "eval trials llr.txt svm.txt --det det.png",
    "eval --report": "eval trials llr.txt svm.txt fused.txt --report report.html",
    "info, statistics": "info stats",
    "convert, statistics to npz": "convert stats out",
    "convert, features to kaldi": "convert feats out --to kaldi",
    "prepare subset": "prepare subset . out --per-speaker 2",
    "prepare folder": "prepare folder table.csv out",
    "prepare check": "prepare check {corpus}",
    "export-system": "export-system calibration sjfa stats svms stats system --cohort-list cohort",
    "embed, i-vectors": "embed extractor wav.scp vectors",
    "train-backend": "train-backend vectors utt2spk plda",
    "score, a back end": "score plda vectors trials out --enrol enrol",
    "score, a system": "score system wav.scp trials out --enrol enrol",
    "recalibrate": "recalibrate system {corpus}/dev out",
    "validate": "validate system {corpus}/dev",
    "verify --report": "verify system {first} {last} --report case.html",
    "enrol": "enrol system people ann {first} --voices one",
    "identify": "identify system people {last}",
    "diarise": "diarise system {corpus}/dev out",
}
SIZES = {
    "tiny": {"columns": "", "gaussians": 8, "ranks": "--speaker-rank 3 --session-rank 2", "shape": "2/2", "nap": 2},
    "usual": {"columns": "", "gaussians": 512, "ranks": "", "shape": "8/4/4/4", "nap": 32},
    "large": {
        "nap": 32,
        "columns": "--cepstra 19 --lpc-order 19",
        "gaussians": 2048,
        "ranks": "--speaker-rank 300",
        "shape": "8/4/4/4",
    },
}


def _lists(bench: Bench, inputs: Inputs, size: str) -> dict[str, object]:
    """Gives the paths that commands name. Training takes every speaker, since a rank of 300 needs as many."""
    corpus = inputs.corpus
    audio = [line.replace(" ", " ../") for line in inputs.wavs]
    if size == "tiny":
        corpus = bench.work / "tiny-corpus"
        bench.sjfa(
            "prepare", "synthetic", corpus, "--speakers", 8, "--trial-speakers", 4, "--recordings", 3, "--seconds", 4
        )
        audio = [f"{path.stem} {path}" for path in sorted(corpus.glob("*/audio/*.wav"))]
    speakers = [(corpus / name / "utt2spk").read_text().splitlines() for name in ("background", "dev", "eval")]
    inputs.listing(f"{size}/wav.scp", audio)
    inputs.listing(f"{size}/utt2spk", [line for lines in speakers for line in lines])
    files = dict(line.split() for line in audio)
    rows = (line.split() for lines in speakers for line in lines)
    inputs.listing(f"{size}/table.csv", ["path,speaker", *(f"{files[name]},{speaker}" for name, speaker in rows)])
    inputs.listing(f"{size}/cohort", speakers[0][::2])
    inputs.listing(f"{size}/others", speakers[0][1::2])
    for name in "enrol", "trials":
        shutil.copyfile(corpus / "eval" / name, bench.work / size / name)
    return {"corpus": corpus, "first": audio[0].split()[1], "last": audio[-1].split()[1]}


def _repeat_lists(folder: Path, times: int) -> None:
    """Every recording, speaker, model and trial again under other names. The cohort stays as it is."""
    for name, renamed in ("wav.scp", 1), ("utt2spk", 2), ("enrol", 2), ("trials", 2):
        rows = [line.split() for line in (folder / name).read_text().splitlines()]
        copies = [
            [*(f"{copy}-{cell}" for cell in row[:renamed]), *row[renamed:]] for copy in range(1, times) for row in rows
        ]
        (folder / name).write_text("".join(" ".join(row) + "\n" for row in rows + copies))


def _costs(bench: Bench, inputs: Inputs, size: str, names: Iterable[str], times: int = 1) -> dict[str, Cost]:
    folder, costs = bench.work / size, {}
    bench.remove(size)
    folder.mkdir()
    values = _lists(bench, inputs, size) | SIZES[size]
    _repeat_lists(folder, times)
    inside = Bench(folder, bench.peers, 1)
    for name in names:
        inside.remove("out")
        costs[name] = inside.watched(SJFA, *COMMANDS[name].format(**values).split(), "-j", 2)
    shutil.rmtree(folder)
    return costs


def _cell(cost: Cost) -> str:
    return f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB"


def tenfold(bench: Bench, inputs: Inputs) -> Iterator[str]:
    """The main chain at the usual size, and with ten times the recordings, speakers, models and trials."""
    names = [name for name, line in COMMANDS.items() if "out" not in line.split() and "{corpus}" not in line]
    usual, larger = (_costs(bench, inputs, "usual", names, times) for times in (1, 10))
    for name in names:
        yield f"| {name} | {_cell(usual[name])} | {_cell(larger[name])} |"


def commands(bench: Bench, inputs: Inputs) -> Iterator[str]:
    """Single runs on two cores. The tiny input runs twice, so that its second run finds the caches warm."""
    _, tiny, usual, large = (_costs(bench, inputs, size, COMMANDS) for size in ("tiny", *SIZES))
    for name in COMMANDS:
        yield f"| {name} | {tiny[name].seconds:.2f} | {_cell(usual[name])} | {_cell(large[name])} |"


def from_python(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The chain through the estimators, beside the same commands, on a tenth of the corpus and on all of it."""
    for share in 10, 1:
        lines = inputs.wavs[: len(inputs.wavs) // share]
        names, paths = zip(*map(str.split, lines), strict=True)
        speakers = [name.split("-")[0] for name in names]
        inputs.listing("chain.scp", lines)
        inputs.listing("chain.utt2spk", list(map("{} {}".format, names, speakers, strict=True)))
        commands = {
            "features": ("extract-plp", "chain.scp", "chain/feats"),
            "UBM": ("train-ubm", "chain/feats", "chain/ubm"),
            "statistics": ("accumulate-stats", "chain/ubm", "chain/feats", "chain/stats"),
            "JFA": ("train-jfa", "chain/ubm", "chain/stats", "chain.utt2spk", "chain/jfa"),
        }
        bench.remove("chain")
        with use_cores(1):
            times = [perf_counter()]
            frames = [features(bench.work / path) for path in paths]
            times.append(perf_counter())
            ubm = UBM().fit(frames)
            times.append(perf_counter())
            statistics = ubm.transform(frames)
            times.append(perf_counter())
            JFA().fit(statistics, speakers)
            times.append(perf_counter())
        for (step, words), (start, end) in zip(commands.items(), pairwise(times), strict=True):
            seconds = bench.run(SJFA, *words, "-j", 1).seconds
            yield Row(f"{step} of {len(names):,} recordings from Python", end - start, {"the command": seconds})
    bench.remove("chain")
