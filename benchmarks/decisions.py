"""verify and identify, with the system `best` and with large rosters."""

import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import SJFA, Bench, Row
from benchmarks.inputs import Inputs
from sjfa_tools.api import DecisionSettings, Roster, System
from sjfa_tools.parallel import use_cores
from sjfa_tools.store.roster import opened_roster
from sjfa_tools.store.roster_sketches import Sketches
from sjfa_tools.store.roster_values import sealed

RATE = 8000


def best_system(bench: Bench, inputs: Inputs) -> str:
    if not (bench.work / "best-work/system").exists():
        bench.sjfa("recipe", "corpus", inputs.wav_corpus, "best-work", "--systems", "best")
    return "best-work/system"


def _rows(inputs: Inputs, name: str) -> list[list[str]]:
    return [line.split() for line in (inputs.corpus / name).read_text().splitlines()]


def _fill_with_copies(roster: Path, count: int) -> None:
    """Every row of the enrolled speakers again under other names, which a search cannot tell from other speakers."""
    with opened_roster(roster) as file:
        sketches = {}
        for names, joined in file.sketches():
            sketches |= zip(names, map(bytes, np.frombuffer(joined, np.uint8).reshape(len(names), -1)), strict=True)
    copies = {f"copy-{number:07}": name for number, name in zip(range(count - len(sketches)), cycle(sketches))}
    with closing(sqlite3.connect(roster)) as database, database:
        rows = ((copy, sealed(copy, sketches[name])) for copy, name in copies.items())
        database.executemany("INSERT INTO sketches VALUES (?, ?)", rows)
        Sketches(database.execute, writing=True).put(*sketches.popitem())  # which bundles them all
        for table in "speakers", "sums", "traces":
            cells = {row[0]: row[1:] for row in database.execute(f"SELECT * FROM {table}")}
            rows = (
                [copy, *(sealed(copy, cell[8:]) if type(cell) is bytes else cell for cell in cells[name])]
                for copy, name in copies.items()
            )
            database.executemany(f"INSERT INTO {table} VALUES (?{', ?' * len(cells[names[0]])})", rows)


def million_speakers(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """With `pretrained`, start-up included."""
    *files, test = (bench.work / line.split()[1] for line in inputs.wavs[::170])
    bench.remove("roster")
    system, roster = System(), Roster(bench.work / "roster")
    for number, file in enumerate(files):
        system.enrol(roster, str(number), file, force=True)
    _fill_with_copies(roster.path, 1_000_000)
    words = "identify", "pretrained", "roster", test
    seconds = statistics.median(bench.run(SJFA, *words, "-j", 1, core=True).seconds for _ in range(bench.repeats))
    yield Row("identify among a million", seconds, {})
    yield Row("its peak memory", bench.memory(*words, output="out"), {}, "MB")
    bench.remove("roster")


def decisions(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The large roster holds copies of eval's models under other names; a search reads every one."""
    path, models = best_system(bench, inputs), _rows(inputs, "eval/enrol")
    system, roster = System(bench.work / path), Roster(bench.work / "roster")
    files = [bench.work / f"wav/{recording}.wav" for _, recording in models]
    pair = sorted(files, key=lambda file: abs(soundfile.info(file).duration - 20))[:2]

    def median(*words: object) -> float:
        return statistics.median(bench.run(SJFA, *map(str, words), "-j", 1, core=True).seconds for _ in range(5))

    yield Row("the system's file", (bench.work / path).stat().st_size / 1e6, {}, "MB")
    yield Row("verify, two recordings of 20 s", median("verify", path, *pair), {})
    bench.remove("roster")
    enrolling = System(bench.work / path, DecisionSettings(voices="one"))
    for (model, _), file in zip(models, files, strict=True):
        enrolling.enrol(roster, model, file, force=True)  # eval has several models of each speaker
    yield Row("verify --roster", median("verify", path, "--roster", "roster", models[0][0], pair[1]), {})
    yield Row(f"identify among {len(models)}", median("identify", path, "roster", pair[0]), {})
    _fill_with_copies(roster.path, 10_000)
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
