"""Every command, and each option that changes its work: on a tiny input, at the usual size, and with large models."""

import shutil
from collections.abc import Iterator

from benchmarks.harness import SJFA, Bench
from benchmarks.inputs import Inputs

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
    "adapt, every recording": "adapt sjfa stats out",
    "adapt --estimate jointly, the cohort": "adapt sjfa stats out --only cohort --estimate jointly",
    "adapt --only, the cohort": "adapt sjfa stats impostors --only cohort",
    "adapt --enrol": "adapt sjfa stats speakers --enrol enrol",
    "svm-train": "svm-train speakers impostors svms",
    "score": "score speakers stats trials out",
    "score, frame by frame": "score speakers feats trials out",
    "score --norm zt": f"score speakers stats trials out --norm zt {TZ}",
    "score --norm tz": f"score speakers stats trials llr.txt --norm tz {TZ}",
    "score, SVMs": "score svms stats trials out",
    "score --norm tz, SVMs": f"score svms stats trials svm.txt --norm tz {TZ}",
    "train-wmap": "train-wmap trials llr.txt wmap",
    "score --progressive": f"score speakers stats trials out.txt --wmap wmap {TZA} --save out",
    "score --progressive oracle, SVMs": f"score svms stats trials out --progressive oracle --norm tza {TZ}",
    "eval": "eval trials llr.txt svm.txt",
    "eval --bootstrap 1000": "eval trials llr.txt svm.txt --bootstrap 1000",
    "eval --det": "eval trials llr.txt svm.txt --det det.png",
    "info, statistics": "info stats",
    "convert, statistics to npz": "convert stats out",
    "convert, features to kaldi": "convert feats out --to kaldi",
    "prepare subset": "prepare subset . out --per-speaker 2",
}
SIZES = {
    "tiny": {"columns": "", "gaussians": 8, "ranks": "--speaker-rank 3 --session-rank 2", "shape": "2/2"},
    "usual": {"columns": "", "gaussians": 512, "ranks": "", "shape": "8/4/4/4"},
    "large": {
        "columns": "--cepstra 19 --lpc-order 19",
        "gaussians": 2048,
        "ranks": "--speaker-rank 300",
        "shape": "8/4/4/4",
    },
}


def _lists(bench: Bench, inputs: Inputs, size: str) -> None:
    """Training takes every speaker of the corpus, since a rank of 300 needs as many."""
    corpus = inputs.corpus
    audio = [line.replace(" ", " ../") for line in inputs.wavs]
    if size == "tiny":
        corpus = bench.work / "tiny-corpus"
        bench.sjfa(
            "prepare", "synthetic", corpus, "--speakers", 8, "--trial-speakers", 4, "--recordings", 3, "--seconds", 2
        )
        audio = [f"{path.stem} {path}" for path in sorted(corpus.glob("*/audio/*.wav"))]
    speakers = [(corpus / name / "utt2spk").read_text().splitlines() for name in ("background", "dev", "eval")]
    inputs.listing(f"{size}/wav.scp", audio)
    inputs.listing(f"{size}/utt2spk", [line for lines in speakers for line in lines])
    inputs.listing(f"{size}/cohort", speakers[0][::2])
    for name in "enrol", "trials":
        shutil.copyfile(corpus / "eval" / name, bench.work / size / name)


def commands(bench: Bench, inputs: Inputs) -> Iterator[str]:
    """Single runs on two cores. The tiny input runs twice, so that its second run finds the caches warm."""
    cells = {}
    for size in "tiny", *SIZES:
        folder = bench.work / size
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        _lists(bench, inputs, size)
        inside = Bench(folder, bench.peers, 1)
        for name, line in COMMANDS.items():
            inside.remove("out")
            cost = inside.watched(SJFA, *line.format(**SIZES[size]).split(), "-j", 2)
            cells[name, size] = (
                f"{cost.seconds:.2f}" if size == "tiny" else f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB"
            )
        shutil.rmtree(folder)
    for name in COMMANDS:
        yield f"| {name} | {' | '.join(cells[name, size] for size in SIZES)} |"
