"""Bringing a folder of features up to date, without spoiling what else it holds."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio.identity import contents_digest, source_state
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.formats.toolkits.htk import write_htk
from sjfa_tools.formats.writing import remove_abandoned, write_text
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.store.features.folder import file_name, file_state
from sjfa_tools.store.features.ledger import (
    JOURNALS_NAME,
    RECORD_NAME,
    Entries,
    Ledger,
    Run,
    append_entry,
    choose_run,
    list_runs,
    read_journals,
    read_record,
    unfinished_jobs,
)
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import is_shard_folder


class Share:
    """A job's part of the recordings: all the sides and segments of every Nth audio file. Job 1 also tidies up."""

    def __init__(self, folder: Path, origin: Path, listed: dict[str, Recording], job: Job) -> None:
        relative = cache(lambda path: os.path.relpath(Path(path).resolve(), folder.resolve()))
        self.origin, self.job, self.place = origin, job, relative(origin)
        parts = {name: os.path.split(recording.path) for name, recording in listed.items()}
        self.audio = {name: f"{relative(parent)}/{file}" for name, (parent, file) in parts.items()}
        sources = {name: (self.audio[name], recording.command, recording.offset) for name, recording in listed.items()}
        ours = set(job.share(list(dict.fromkeys(sources.values()))))
        self.recordings = {name: recording for name, recording in listed.items() if sources[name] in ours}
        self.listing = digest([(name, self.audio[name], *recording.selection) for name, recording in listed.items()])


class FeatureWriter:
    """Each job writes its own files and journal. A run that is alone ends by moving its journal into the record.

    Recordings that this origin no longer lists are removed. Those of other origins stay, unless `exclusive`.
    Jobs belong together if they have the same list, record, storage and `options`.
    """

    def __init__(
        self,
        folder: Path,
        record: Record,
        share: Share,
        labels: Mapping[str, object],
        options: object,
        exclusive: bool,
        **storage: bool,
    ) -> None:
        if folder.is_file() or is_shard_folder(folder):
            raise FileError(folder, "exists and is not a folder of features; choose another name")
        self.folder, self._record, self._share, self._storage = folder, record, share, storage
        self._existed, made_with, job = folder.exists(), digest(record.stamp, storage), share.job
        states, self._contents = cache(source_state), cache(contents_digest)
        self._states = {name: states(each.source) for name, each in share.recordings.items()}
        self._stamps = {
            name: digest(made_with, self._states[name].outward, each.selection, labels.get(name))
            for name, each in share.recordings.items()
        }
        # Files are looked for before the journals are read, as every job announces a file before it writes it.
        present = {file for file in [FAILURES_NAME, *map(file_name, share.recordings)] if (folder / file).exists()}
        runs = list_runs(folder)
        self._run = choose_run(runs, share.place, digest(made_with, share.listing, options, exclusive), job.total)
        self._journal = self._run.journal(folder, job.number)
        ledger = Ledger(folder, runs | {self._run: [job.number]})
        ours = {file_name(name) for name in share.recordings if name in ledger.entries}
        if foreign := sorted(present - ours - ({FAILURES_NAME} if ledger.record or runs else set())):
            raise FileError(folder, f"holds {some(foreign)}, which sjfa did not write; choose another folder")

        self._evicts = exclusive or self._replaces_others(ledger)
        taken = {
            name: entry | {"origin": share.place}
            for name, entry in ledger.entries.items()
            if self._evicts or entry["origin"] == share.place
        }
        self._unlisted = taken.keys() - share.audio.keys()
        self._inherited = {name: taken[name] for name in taken if name in share.audio and name not in self._stamps}
        self.entries: Entries = {name: taken.get(name) or ledger.entries.get(name, {}) for name in share.recordings}
        self.missing = [name for name in share.recordings if not self._is_current(name)]
        self.entries |= {name: {"origin": share.place, "audio": share.audio[name]} for name in self.missing}
        self.entries = {
            name: entry | {"audio_state": self._states[name].inward} for name, entry in self.entries.items()
        }

    def begin(self) -> None:
        """Mark the missing recordings as unfinished, so that no reader takes an old file for a new one."""
        remove_abandoned(self._journal.parent.absolute())  # a run with nothing left to do writes no file there
        if self.missing:
            self._write_journal(finished=False, failures={})

    def write(self, name: str, features: np.ndarray, contents: str) -> dict[str, Any]:
        """Write the file and note it in the journal, perhaps in another process. Return what its entry gains.

        `contents` is the digest of the audio that was read.
        """
        path, layout = self.folder / file_name(name), self._record.lineage["front end"]
        write_htk(path, features, layout["period"], layout["kind"], **self._storage)
        made = {"stamp": self._stamps[name], "state": file_state(path), "frames": len(features), "contents": contents}
        append_entry(self._journal, name, self.entries[name] | made)
        return made

    def finish(self, failures: dict[str, str], skip_failed: bool) -> None:
        """List the failures with their causes. Unless they are skipped, they leave the folder unfinished."""
        job = self._share.job
        for name in failures if skip_failed else ():
            (self.folder / file_name(name)).unlink(missing_ok=True)
            del self.entries[name]
        if job.number == 1:
            self._tidy()
        if job == ALONE:
            self._write_failures(failures)
            self._remove_runs(run for run in list_runs(self.folder) if run.origin == self._run.origin)
            return
        self._write_journal(finished=True, failures=failures)
        if failures or ((self.missing or job.number == 1) and self._failures_are_stale()):
            self._gather_failures()
        runs = list_runs(self.folder)
        older = [run for run in runs if run.origin == self._run.origin and run < self._run]
        if older and len(runs[self._run]) == job.total and not unfinished_jobs(self._run, self._siblings()):
            self._remove_runs(older)

    def undo(self) -> None:
        """Leave the folder as it was. Only for a run that was alone and wrote no features."""
        self._remove_runs([self._run])
        if not self._existed:
            with suppress(OSError):
                self.folder.rmdir()

    def _replaces_others(self, ledger: Ledger) -> bool:
        """Whether all that other origins hold is to be made again with another front end. Clashes are refused."""
        share, lineage = self._share, self._record.lineage
        others = {name: entry["origin"] for name, entry in ledger.entries.items() if entry["origin"] != share.place}
        records = [record for origin, record in ledger.records.items() if origin != share.place]
        if staying := others.keys() - share.audio.keys():
            for record in records:
                require_together(self.folder, record.lineage, share.origin, lineage)
        for name in sorted(others.keys() & share.recordings.keys()):
            ledger.require_same_audio(name, share.recordings[name].path)
        return not staying and any(record.lineage != lineage for record in records)

    def _is_current(self, name: str) -> bool:
        entry = self.entries[name]
        if (entry.get("stamp"), entry.get("audio")) != (self._stamps[name], self._share.audio[name]):
            return False
        path = self.folder / file_name(name)
        if not (path.exists() and file_state(path) == entry["state"]):
            return False
        # The audio is read only if something has touched it, which a copy of the same bytes does too.
        if entry["audio_state"] == self._states[name].inward:
            return True
        with suppress(OSError, SjfaError):
            return entry["contents"] == self._contents(self._share.recordings[name].source)
        return False

    def _write_journal(self, **details: object) -> None:
        details |= {"origin": self._share.place, "recordings": self.entries}
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        write_text(self._journal, replace(self._record, details=details).text())

    def _tidy(self) -> None:
        """Remove what is no longer listed, and renew the record unless jobs of other origins may need it."""
        for name in self._unlisted:
            (self.folder / file_name(name)).unlink(missing_ok=True)
        earlier = None if self._evicts else read_record(self.folder)
        held = earlier.details["recordings"] if earlier else {}
        kept = {name: entry for name, entry in held.items() if entry["origin"] != self._share.place}
        if self._share.job == ALONE or not kept:
            details = {"recordings": kept | self._inherited | self.entries}
            write_text(self.folder / RECORD_NAME, replace(self._record, details=details).text())
        if self._evicts:
            self._remove_runs(run for run in list_runs(self.folder) if run.origin != self._run.origin)

    def _remove_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            for number in range(1, run.total + 1):
                run.journal(self.folder, number).unlink(missing_ok=True)
        if self._share.job == ALONE:
            with suppress(OSError):
                (self.folder / JOURNALS_NAME).rmdir()

    def _siblings(self) -> dict[int, Record]:
        return read_journals(self.folder, self._run, list_runs(self.folder).get(self._run, []))

    def _failures_are_stale(self) -> bool:
        """Whether the list of failures names a recording of this job. Job 1 answers for those of earlier runs."""
        try:
            lines = "\n" + (self.folder / FAILURES_NAME).read_text(encoding="utf-8")
        except FileNotFoundError:
            return False
        return self._share.job.number == 1 or any(f"\n{name} " in lines for name in self.missing)

    def _gather_failures(self) -> None:
        """Jobs may write the list at the same time, so each writes until it finds nothing new."""
        written = None
        while True:
            found = sorted(pair for each in self._siblings().values() for pair in each.details["failures"].items())
            if found == written:
                return
            self._write_failures(dict(written := found))

    def _write_failures(self, failures: dict[str, str]) -> None:
        if failures:
            write_text(self.folder / FAILURES_NAME, "".join(f"{name} {cause}\n" for name, cause in failures.items()))
        else:
            (self.folder / FAILURES_NAME).unlink(missing_ok=True)
