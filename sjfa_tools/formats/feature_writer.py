"""Bringing a folder of features up to date, without spoiling what else it holds."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.feature_folder import FAILURES_NAME, RECORD_NAME, file_name, file_state, read_record
from sjfa_tools.formats.htk import write_htk
from sjfa_tools.formats.record import Record, digest, require_together
from sjfa_tools.formats.recording import Recording
from sjfa_tools.formats.shards import is_shard_folder
from sjfa_tools.formats.writing import write_text

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s|<;]+)""")


class FeatureWriter:
    """The folder's record has an entry for each recording: its `origin` (the AUDIO argument) and its `audio` file and,
    once its features are whole, their `stamp`, `state` and `frames`. Paths are relative to the folder.

    Recordings that this origin no longer lists are removed. Those of other origins stay, unless `exclusive`.
    """

    def __init__(
        self,
        folder: Path,
        record: Record,
        origin: Path,
        recordings: dict[str, Recording],
        labels: Mapping[str, object],
        exclusive: bool,
        **storage: bool,
    ) -> None:
        if folder.is_file() or is_shard_folder(folder):
            raise FileError(folder, "exists and is not a folder of features; choose another name")
        self.folder, self._record, self._storage = folder, record, storage
        self._existed, self._earlier = folder.exists(), read_record(folder)
        self.entries: dict[str, dict[str, Any]] = dict(self._earlier.details["recordings"] if self._earlier else {})
        relative = cache(lambda path: os.path.relpath(path.resolve(), folder.resolve()))
        place, made_with = relative(origin), digest(record.stamp, storage)
        audio_of = {name: f"{relative(path.parent)}/{path.name}" for name, (path, *_) in recordings.items()}
        wanted = {name: {"origin": place, "audio": audio} for name, audio in audio_of.items()}
        self._stamps = {
            name: f"{made_with}:{_fingerprint(each, labels.get(name))}" for name, each in recordings.items()
        }

        self._refuse_foreign_files(set(wanted))
        others = {} if exclusive else {name: entry for name, entry in self.entries.items() if entry["origin"] != place}
        if self._earlier and others.keys() - wanted.keys():
            require_together(folder, self._earlier.lineage, origin, record.lineage)
        for name in sorted(others.keys() & wanted.keys()):
            if (audio := folder / others[name]["audio"]).exists() and not audio.samefile(recordings[name].path):
                raise FileError(folder, f"already holds '{name}', from {audio}; use another id, or --exclusive")
        self._unlisted = self.entries.keys() - wanted.keys() - others.keys()
        self.missing = [name for name in wanted if not self._is_current(name, audio_of[name])]
        self.entries |= {name: wanted[name] for name in self.missing}

    def begin(self) -> None:
        """Mark the missing recordings as unfinished, so that no reader takes an old file for a new one."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.save()

    def write(self, name: str, features: np.ndarray) -> dict[str, Any]:
        """Write the file, perhaps in another process, and return what the recording's entry gains by it."""
        path, layout = self.folder / file_name(name), self._record.lineage["front end"]
        write_htk(path, features, layout["period"], layout["kind"], **self._storage)
        return {"stamp": self._stamps[name], "state": file_state(path), "frames": len(features)}

    def save(self) -> None:
        write_text(self.folder / RECORD_NAME, replace(self._record, details={"recordings": self.entries}).text())

    def finish(self, failures: dict[str, str], skip_failed: bool) -> None:
        """List the failures with their causes. Unless they are skipped, they leave the folder unfinished."""
        for name in self._unlisted | (failures.keys() if skip_failed else set()):
            (self.folder / file_name(name)).unlink(missing_ok=True)
            del self.entries[name]
        if failures:
            write_text(self.folder / FAILURES_NAME, "".join(f"{name} {cause}\n" for name, cause in failures.items()))
        else:
            (self.folder / FAILURES_NAME).unlink(missing_ok=True)
        self.save()

    def undo(self) -> None:
        """Leave the folder as it was. Only for a run that wrote no features."""
        if self._earlier:
            write_text(self.folder / RECORD_NAME, self._earlier.text())
        else:
            (self.folder / RECORD_NAME).unlink()
        if not self._existed:
            with suppress(OSError):
                self.folder.rmdir()

    def _refuse_foreign_files(self, wanted: set[str]) -> None:
        needed = {file_name(name) for name in wanted - self.entries.keys()}
        needed |= set() if self._earlier else {FAILURES_NAME}
        if foreign := sorted(needed & {path.name for path in self.folder.glob("*")}):
            raise FileError(self.folder, f"holds {some(foreign)}, which sjfa did not write; choose another folder")

    def _is_current(self, name: str, audio: str) -> bool:
        entry = self.entries.get(name, {})
        if (entry.get("stamp"), entry.get("audio")) != (self._stamps[name], audio):
            return False
        path = self.folder / file_name(name)
        return path.exists() and file_state(path) == entry["state"]


def _fingerprint(recording: Recording, labels: object) -> str:
    """What the features depend on, besides the settings. A command is taken to read the files that it names."""
    path, channel, seconds, *rest = recording
    if recording.command:
        words = ("".join(word) for word in _WORD.findall(recording.command))
        state: object = [file_state(Path(word)) for word in words if os.path.isfile(word)]  # noqa: PTH113 (long words)
    else:
        state = file_state(path)
    return f"{state}:{[channel, seconds]}" + (f":{digest(rest, labels)}" if any(rest) or labels else "")
