"""Training that resumes, or that jobs share: checkpoints in a hidden folder beside the output."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays, Checkpoints, total
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.digests import digest
from sjfa_tools.jobs import Job
from sjfa_tools.progress import log
from sjfa_tools.store.parts import Parts, unfinished
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, checkpoint_folder, write_tensors


@dataclass(frozen=True)
class Turn:
    """What a run does: a `job`'s share of the next E step, the `update` after it, or else all that is left."""

    job: Job | None = None
    update: bool = False


ALL_TURNS = Turn()


class _TurnOverError(Exception):
    """The rest is for a later run."""


def resume_training(output: Path, record: Record, turn: Turn, train_and_write: Callable[[Checkpoints], None]) -> bool:
    """Go on with the training that the record describes, and say whether it is finished."""
    folder = checkpoint_folder(output, record.stamp)
    is_new = not folder.exists()
    try:
        train_and_write(_FileCheckpoints(output, folder, turn))
    except _TurnOverError:
        return False
    except SjfaError:
        if is_new and not turn.job:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    for finished in output.parent.glob(checkpoint_folder(output, "*").name):
        shutil.rmtree(finished, ignore_errors=True)
    return True


class _FileCheckpoints(Checkpoints):
    def __init__(self, output: Path, folder: Path, turn: Turn) -> None:
        self._output, self._folder, self._turn = output, folder, turn
        self._added: Parts | None = None
        self._went_on = folder.exists()

    def load(self, name: str) -> Arrays | None:
        try:
            return TensorFile(self._folder / digest(name), "part").arrays()
        except SjfaError, FileNotFoundError:  # a damaged checkpoint costs only time
            return None

    def save(self, name: str, state: Arrays) -> None:
        self._folder.mkdir(exist_ok=True)
        write_tensors(self._folder / digest(name), Record.of("part", {}, {}), state)
        if self._added:
            self._added.remove()

    def kept(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        if arrays := self.load(name):
            return arrays
        arrays = compute()
        if self._turn.update:
            self.save(name, arrays)
        return arrays

    def summed[T](
        self, name: str, expect: Callable[[T], Sequence[Any]], pieces: Sequence[T], ahead: int = 1
    ) -> list[Any]:
        parts = Parts(self._folder / "sums", digest(name))
        if job := self._turn.job:
            if not parts.has(job):
                sums = super().summed(name, expect, job.share(pieces), ahead)
                self._folder.mkdir(exist_ok=True)
                shapes = {"scalars": np.array([not np.ndim(value) for value in sums], np.int32)}
                parts.write(job, {str(index): np.asarray(value) for index, value in enumerate(sums)} | shapes)
            log.info("%s: job %s has accumulated %s", self._output, job, name)
            raise _TurnOverError
        if not self._turn.update:
            return super().summed(name, expect, pieces, ahead)
        if self._added:
            raise _TurnOverError
        done, missing = parts.jobs()
        if missing:
            raise FileError(self._output, f"{name} {unfinished(missing)}, and then --update")
        if not done and self._went_on:  # the last update, repeated
            log.warning("%s: no job has accumulated %s yet", self._output, name)
            raise _TurnOverError
        if not done:
            raise FileError(self._output, f"no job has accumulated {name}; run the same command with --job K/N first")
        self._added = parts
        return total(_values(parts.read(job)) for job in done)


def _values(part: Arrays) -> list[Any]:
    return [part[str(i)].item() if scalar else np.array(part[str(i)]) for i, scalar in enumerate(part["scalars"])]
