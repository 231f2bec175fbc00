"""verify and identify with the system `best`."""

import statistics
import time
from collections.abc import Iterator

import soundfile

from benchmarks.harness import SJFA, Bench, Row
from benchmarks.inputs import Inputs
from sjfa_tools.api import Roster, System
from sjfa_tools.parallel import use_cores
from sjfa_tools.store.roster import opened_roster

RATE = 8000


def best_system(bench: Bench, inputs: Inputs) -> str:
    if not (bench.work / "best-work/system").exists():
        bench.sjfa("recipe", "corpus", inputs.wav_corpus, "best-work", "--systems", "best")
    return "best-work/system"


def _rows(inputs: Inputs, name: str) -> list[list[str]]:
    return [line.split() for line in (inputs.corpus / name).read_text().splitlines()]


def decisions(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The large roster holds copies of eval's models under other names; a search reads every one."""
    path, models = best_system(bench, inputs), _rows(inputs, "eval/enrol")
    system, roster = System(bench.work / path), Roster(bench.work / "roster")
    files = [bench.work / f"wav/{recording}.wav" for _, recording in models]
    pair = sorted(files, key=lambda file: abs(soundfile.info(file).duration - 20))[:2]

    def median(*words: object) -> float:
        return statistics.median(bench.run(SJFA, *map(str, words), "-j", 1, core=True).seconds for _ in range(5))

    yield Row("verify, two recordings of 20 s", median("verify", path, *pair), {})
    bench.remove("roster")
    for (model, _), file in zip(models, files, strict=True):
        system.enrol(roster, model, file, force=True)  # eval has several models of each speaker
    yield Row("verify --roster", median("verify", path, "--roster", "roster", models[0][0], pair[1]), {})
    yield Row(f"identify among {len(models)}", median("identify", path, "roster", pair[0]), {})
    with opened_roster(roster.path, writing=True) as stored:
        sketches = {name: bytes(sketch) for some in stored.sketches() for name, sketch in some.items()}
        for number in range(10_000 - len(models)):
            model = models[number % len(models)][0]
            stored.put(f"copy-{number}", stored.speaker(model), sketches[model])
    yield Row("identify among 10,000", median("identify", path, "roster", pair[0]), {})
    yield Row("the roster of 10,000", roster.path.stat().st_size / 1e9, {}, "GB")
    bench.remove("roster")

    audio = [soundfile.read(file, dtype="float32") for file in files[:100]]
    with use_cores(1):
        start = time.perf_counter()
        for known, questioned in zip(audio[::2], audio[1::2], strict=True):
            system.verify(known, questioned)
        speed = sum(len(samples) for samples, _ in audio) / RATE / (time.perf_counter() - start)
    yield Row("verify from Python", speed, {}, "times real time")
