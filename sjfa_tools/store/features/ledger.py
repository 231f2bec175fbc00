"""What a folder of features holds, according to its record and the journals of its jobs.

Both have an entry for each of their recordings: its `origin` (the AUDIO argument), its `audio` file and, once its
features are whole, their `stamp`, `state` and `frames`, with the `audio_state` and the `contents` that they were made
from. Paths are relative to the folder.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.jobs import Job
from sjfa_tools.store.record import Record, require_together

RECORD_NAME, JOURNALS_NAME = "features.json", "journals"
_JOURNAL = re.compile(r"([0-9a-f]{16})-(\d+)-([0-9a-f]{16})-(\d{1,5})-of-(\d{1,5})\.jsonl")

type Entries = dict[str, dict[str, Any]]


class Run(NamedTuple):
    """The jobs that share one extraction. Of an origin's runs, that of the highest generation counts."""

    origin: str  # a digest
    generation: int
    plan: str  # a digest of the settings and the list
    total: int

    def journal(self, folder: Path, number: int) -> Path:
        return folder / JOURNALS_NAME / f"{self.origin}-{self.generation}-{self.plan}-{number}-of-{self.total}.jsonl"


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD_NAME
    return Record.parse(path.read_bytes(), path, "features") if path.is_file() else None


def list_runs(folder: Path) -> dict[Run, list[int]]:
    """The jobs that have begun, with each origin's runs from oldest to newest."""
    runs = defaultdict(list)
    for path in (folder / JOURNALS_NAME).glob("*.jsonl"):
        if parts := _JOURNAL.fullmatch(path.name):
            runs[Run(parts[1], int(parts[2]), parts[3], int(parts[5]))].append(int(parts[4]))
    return {run: sorted(runs[run]) for run in sorted(runs)}


def read_journals(folder: Path, run: Run, numbers: Iterable[int]) -> dict[int, Record]:
    """A journal is a job's record, and then a line, with its checksum, for each file written since."""
    journals = {}
    for number in numbers:
        with suppress(FileNotFoundError):  # another job has just cleared it away
            first, *lines = (path := run.journal(folder, number)).read_bytes().split(b"\n")
            journals[number] = Record.parse(first, path, "features")
            for text, _, check in (line.decode("latin-1").rpartition(" ") for line in lines):
                if check == digest(text):  # or else the line was cut short or damaged, and its file is made again
                    journals[number].details["recordings"].update(json.loads(text))
    return journals


def append_entry(journal: Path, name: str, entry: dict[str, Any]) -> None:
    text = json.dumps({name: entry})
    with journal.open("ab", buffering=0) as file:
        file.write(f"\n{text} {digest(text)}".encode())


def unfinished_jobs(run: Run, journals: dict[int, Record]) -> list[Job]:
    finished = {number for number, journal in journals.items() if journal.details["finished"]}
    return [Job(number, run.total) for number in range(1, run.total + 1) if number not in finished]


class Ledger:
    """The `entries` of all origins, and the `records` of their front ends, from the journals of `runs`."""

    def __init__(self, folder: Path, runs: dict[Run, list[int]]) -> None:
        self.folder = folder
        self.records: dict[str, Record] = {}
        self._awaited: dict[str, list[Job]] = {}
        self._claims: dict[str, Entries] = defaultdict(dict)
        journals = {run: read_journals(folder, run, numbers) for run, numbers in runs.items()}
        # The record is read last, because entries are moved into it before their journals are removed.
        self.record = read_record(folder)
        if self.record:
            for name, entry in self.record.details["recordings"].items():
                self._claims[entry["origin"]][name] = entry
            self.records = dict.fromkeys(self._claims, self.record)
        for run, found in journals.items():
            if found:
                self._add(run, found)
        self.entries: Entries = {}
        for claims in self._claims.values():
            for name, entry in claims.items():
                if name not in self.entries or _written(entry) > _written(self.entries[name]):
                    self.entries[name] = entry

    def whole_record(self) -> Record | None:
        """The record that single runs would have left."""
        return self.record and replace(self.record, details={"recordings": self.entries})

    def require_finished(self) -> None:
        for origin, jobs in self._awaited.items():
            if jobs:
                shown = some([f"job {job}" for job in jobs]) if jobs[0].total > 1 else "the job"
                cause = f"{shown} of the extraction from {(self.folder / origin).resolve()} did not finish"
                raise FileError(self.folder, f"{cause}; wait for it, or run it with the latest list and settings")
        claims = [claim for entries in self._claims.values() for claim in entries.items()]
        if unfinished := [name for name, entry in claims if "stamp" not in entry]:
            failed = (self.folder / FAILURES_NAME).exists()
            remedy = f"see {FAILURES_NAME} there, or extract with --skip-failed" if failed else "extract them again"
            raise FileError(self.folder, f"has no features for {some(unfinished)}; {remedy}")
        # Runs that began at the same time could not refuse each other.
        for name, entry in claims:
            if entry["audio"] != self.entries[name]["audio"]:
                self.require_same_audio(name, self.folder / entry["audio"])
        for origin, record in self.records.items():
            assert self.record
            require_together(self.folder, self.record.lineage, self.folder / origin, record.lineage)

    def require_same_audio(self, name: str, audio: Path) -> None:
        held = self.folder / self.entries[name]["audio"]
        if held.exists() and audio.exists() and not held.samefile(audio):
            raise FileError(self.folder, f"already holds '{name}', from {held}; use another id, or --exclusive")

    def _add(self, run: Run, journals: dict[int, Record]) -> None:
        self.record = next(iter(journals.values()))
        origin = self.record.details["origin"]
        self.records[origin], self._awaited[origin] = self.record, unfinished_jobs(run, journals)
        if not self._awaited[origin]:
            self._claims[origin].clear()
        for journal in journals.values():
            self._claims[origin] |= journal.details["recordings"]


def choose_run(runs: Iterable[Run], origin: str, plan: str, total: int) -> Run:
    """Join the origin's latest run, or begin the next. Jobs that start together all come to the same answer."""
    none = Run(digest(origin), 0, "", 0)
    latest = max((run for run in runs if run.origin == none.origin), default=none)
    joins = total > 1 and (latest.plan, latest.total) == (plan, total)
    return latest if joins else Run(none.origin, latest.generation + 1, plan, total)


def _written(entry: dict[str, Any]) -> int:
    return entry["state"][1] if "state" in entry else 0
