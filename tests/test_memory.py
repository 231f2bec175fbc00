"""The first three commands stream their input. tracemalloc counts NumPy's arrays, without the noise of a process."""

import tracemalloc
from pathlib import Path

import soundfile
from conftest import sjfa, write_rows

STEPS = [
    "extract-plp {0}.scp {0}/feats --vad none",
    "train-ubm {0}/feats {0}/ubm --gaussians 4 --iterations 1 --split-iterations 1",
    "accumulate-stats {0}/ubm {0}/feats {0}/stats",
]


def peak_bytes(line):
    tracemalloc.start()
    try:
        sjfa(line, "-j", 1)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_peak_memory_does_not_grow_with_the_corpus(empty, random):
    soundfile.write("a.wav", random.normal(0, 0.1, 30 * 8000), 8000)
    for name, count in {"warm-up": 1, "small": 12, "large": 60, "large-again": 60}.items():
        write_rows(f"{name}.scp", [(f"r{i}", "a.wav") for i in range(count)])
    for step in STEPS:
        sjfa(step.format("warm-up"))
        small = peak_bytes(step.format("small"))
        # The lesser of two runs, because the interpreter now and then enlarges a table of its own.
        large = min(peak_bytes(step.format(name)) for name in ("large", "large-again"))
        assert large - small < 0.05 * sum(file.stat().st_size for file in Path("large/feats").iterdir()), step
