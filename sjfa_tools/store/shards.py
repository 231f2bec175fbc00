"""Folders of shards: statistics, vectors, speakers and SVMs, a row for each id.

Each shard says which of how many it is, so a folder needs no index. Shards are made in a hidden folder inside the
output and moved up when all are there: an earlier result stays whole until then, and an interrupted run goes on.
Jobs write theirs straight into the output, and a reader refuses it until all are there.
"""

import os
import shutil
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.ids import Catalogue
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.formats.writing import copy_access, privately, remove_abandoned
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, ordered_map
from sjfa_tools.progress import up_to_date
from sjfa_tools.store.record import KINDS, Lineage, Record, wrong_kind
from sjfa_tools.store.tensors import TensorFile, holds_kind, intact, write_tensors

SHARD_ROWS = 256
_SHARDS, _MODEL, _UNFINISHED = "shard-*.safetensors", "model.safetensors", ".unfinished-"
_RUN_AGAIN = (
    "run the command that makes it again, or only the job concerned: --job K/N writes shards K, K + N and so on"
)


def _shard_name(number: int) -> str:
    return _SHARDS.replace("*", f"{number:05d}")


def is_shard_folder(path: Path) -> bool:
    return path.is_dir() and (any(path.glob(_SHARDS)) or any(path.glob(_UNFINISHED + "*")))


class Shards:
    """A complete folder of shards. `recordings[i]` lists the recordings that row i was made from.

    Only models that progressive adaptation saved have `histories`: the tests that each has met since.
    """

    def __init__(self, path: Path, *kinds: str) -> None:
        self.path = path
        if not is_shard_folder(path):
            path.stat()
            raise wrong_kind(path, "a folder without shards" if path.is_dir() else "a single file", *kinds)
        self._files = [TensorFile(shard) for shard in sorted(path.glob(_SHARDS))]
        if not self._files:
            raise FileError(path, "is unfinished; run the command that makes it again")
        self.record = max(self._files, key=lambda file: file.path.stat().st_mtime_ns).record
        if kinds and self.record.kind not in kinds:
            raise wrong_kind(path, KINDS[self.record.kind], *kinds)
        found = {file.record.details["shard"]: file for file in self._files if file.record.stamp == self.record.stamp}
        numbers = range(1, self.record.details["shards"] + 1)
        if missing := [_shard_name(number) for number in numbers if number not in found]:
            raise FileError(path, f"lacks {some(missing)}; {_RUN_AGAIN}")
        if len(self._files) != len(numbers):
            raise FileError(path, f"holds shards from different runs; {_RUN_AGAIN}")
        self._files = [found[number] for number in numbers]
        self.record = self._files[0].record

        details = [file.record.details for file in self._files]
        self.ids: list[str] = [name for shard in details for name in shard["ids"]]
        self.recordings: list[list[str]] = [names for shard in details for names in shard["recordings"]]
        self.histories: list[list[list[Any]]] = [tests for shard in details for tests in shard.get("histories", [])]
        self.fingerprint = digest([file.record.checksum for file in self._files])
        self._starts = np.cumsum([0, *(len(shard["ids"]) for shard in details)])
        self._model: TensorFile | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def lineage(self) -> Lineage:
        return self.record.lineage

    @property
    def catalogue(self) -> Catalogue:
        failures = self.path / str(self.record.details.get("failures", ""))
        return Catalogue(self.path, self.ids, self.audio_files, failures if failures.name == FAILURES_NAME else None)

    def audio_files(self) -> dict[str, str]:
        """The file that each id was extracted from, where that is known. A model of other recordings has ''."""
        home, stored = self.path.resolve(), (file.record.details.get("audio", {}) for file in self._files)
        files = {name: os.path.normpath(f"{home}/{path}") for paths in stored for name, path in paths.items()}
        return files | {name: "" for name, own in zip(self.ids, self.recordings, strict=True) if own != [name]}

    def model_file(self) -> TensorFile:
        """The UBM or model that the rows belong to."""
        file = self._model = self._model or TensorFile(self.path / _MODEL)
        if file.record.checksum != self.record.details["model"]:
            raise FileError(file.path, "is not the model of the shards beside it; make the folder again")
        return file

    def verify(self, job: Job = ALONE) -> None:
        """Check the checksums of a job's shards now, and not when the rows are first read."""
        for file in *([self.model_file()] if "model" in self.record.details else []), *job.share(self._files):
            file.verify()

    def rows_sharing(self, groups: Sequence[Sequence[str]]) -> list[list[int]]:
        """For each group of recordings, the rows that were made from any of them."""
        rows: dict[str, list[int]] = {}
        for row, names in enumerate(self.recordings):
            for name in names:
                rows.setdefault(name, []).append(row)
        return [[row for name in group for row in rows.get(name, [])] for group in groups]

    def has(self, name: str) -> bool:
        return name in self._files[0]

    def take(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Rows of one array, read into memory."""
        shards = np.searchsorted(self._starts, rows, "right") - 1
        local = rows - self._starts[shards]
        breaks = (np.flatnonzero((np.diff(shards) != 0) | (np.diff(local) != 1)) + 1).tolist()
        taken = self._files[shards[0]].unfilled_rows(name, len(rows))
        runs: dict[int, list[tuple[int, np.ndarray]]] = {}
        for start, stop in pairwise([0, *breaks, len(rows)]):
            runs.setdefault(shards[start], []).append((int(local[start]), taken[start:stop]))
        for shard, own in runs.items():
            self._files[shard].read_rows(name, own)
        return taken

    def statistics(self, rows: np.ndarray) -> Statistics:
        return Statistics(self.take("n", rows), self.take("f", rows))


def shards_are_current(path: Path, record: Record, model: TensorFile | None, job: Job | None = None) -> bool:
    """Whether the folder already holds this work. Raises if it holds something that must not be replaced."""
    if path.exists() and not path.is_dir():
        raise FileError(path, f"is a file, and {KINDS[record.kind]} need a folder; choose another name")
    foreign = any(_is_foreign(shard, record.kind) for shard in path.glob(_SHARDS))
    if (path / _MODEL).exists() and not is_shard_folder(path):
        foreign = not (model and intact(path / _MODEL, model.record))
    if foreign or any(path.glob("*.htk")):
        raise FileError(path, f"holds something other than {KINDS[record.kind]}; choose another folder")
    remove_abandoned(path.absolute())
    earlier = None
    with suppress(SjfaError, OSError):
        if (earlier := Shards(path)).record.stamp == record.stamp:
            earlier.verify(job or ALONE)
            if not job:
                _remove_unfinished(path, record.stamp)  # a run was killed at its very end
            up_to_date(path)
            return True
    if earlier and earlier.record.details.get("saved") and not record.details.get("saved"):
        raise FileError(path, "holds models that have learned from their trials; remove it or choose another folder")
    return False


def _is_foreign(shard: Path, kind: str) -> bool:
    try:
        return bool(shard.stat().st_size) and not holds_kind(shard, kind) and shard.exists()
    except FileNotFoundError:  # another job has removed it
        return False


def write_shards(
    path: Path,
    record: Record,
    model: TensorFile | None,
    recordings: dict[str, list[str]],
    compute: Callable[[np.ndarray], Arrays],
    shard_rows: int = SHARD_ROWS,
    spread: Callable[..., Iterator[None]] = ordered_map,
    histories: Sequence[Sequence[Any]] = (),
    audio: Mapping[str, str] = {},
    job: Job | None = None,
) -> None:
    """Write a row for each key of `recordings`. `compute` gives the arrays for some rows, and `spread` runs it.

    `audio` has the files of ids, by which lists that give paths are checked. If `compute` leaves rows out, its array
    `kept` lists the others.
    """
    ids, cuts = list(recordings), blocks(len(recordings), shard_rows)
    numbers, home = range(1, len(cuts) + 1), path.resolve()

    def write_file(file: Path, own_record: Record, arrays: Arrays) -> None:
        """A file that replaces none gets the mode of the first shard, so that a folder that was shared stays so."""
        earlier = path / (file.name if (path / file.name).exists() else _shard_name(1))
        with privately():
            write_tensors(file, own_record, arrays)
        copy_access(earlier, file)

    def write(folder: Path, number: int) -> None:
        shard, cut = folder / _shard_name(number), cuts[number - 1]
        if not intact(shard, record):
            arrays = compute(rows := np.arange(cut.start, cut.stop))
            names = [ids[row] for row in arrays.pop("kept", rows)]
            details = record.details | {"shard": number, "shards": len(cuts)}
            details |= {"model": model.record.checksum} if model else {}
            details |= {"ids": names, "recordings": [recordings[name] for name in names]}
            details |= {"audio": {name: os.path.relpath(audio[name], home) for name in names if audio.get(name)}}
            details |= {"histories": histories[cut]} if histories else {}
            write_file(shard, replace(record, details=details), arrays)

    def fill(folder: Path, share: Job) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        list(spread(partial(write, folder), share.share(numbers), record.kind))
        if model and share.number == 1:
            write_file(folder / _MODEL, model.record, model.arrays())

    if not job:
        with _staged(path, record) as folder:
            fill(folder, ALONE)
        return
    fill(path, job)
    if job.number == 1:
        _remove_shards(path, but={_shard_name(number) for number in numbers})
        _remove_unfinished(path)


@contextmanager
def _staged(path: Path, record: Record) -> Iterator[Path]:
    """Name a hidden folder, whose files then replace the output's. It outlasts an interruption, but not bad input."""
    existed, folder = path.exists(), path / (_UNFINISHED + record.stamp)
    try:
        yield folder
    except SjfaError:
        shutil.rmtree(folder)
        if not existed:
            with suppress(OSError):
                path.rmdir()
        raise
    _remove_shards(path)
    for finished in sorted(folder.glob("*.safetensors")):
        finished.replace(path / finished.name)
    _remove_unfinished(path)


def _remove_shards(path: Path, but: Container[str] = ()) -> None:
    for shard in list(path.glob(_SHARDS)):
        if shard.name not in but:
            shard.unlink(missing_ok=True)


def _remove_unfinished(path: Path, stamp: str = "*") -> None:
    for staged in path.glob(_UNFINISHED + stamp):
        shutil.rmtree(staged, ignore_errors=True)
