"""What the jobs of one piece of work leave for each other: a hidden file each, beside the output."""

import re
from pathlib import Path

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import some
from sjfa_tools.formats.digests import digest
from sjfa_tools.jobs import Job
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, intact, write_tensors


class Parts:
    """The parts of the work that has this stamp. Jobs of different totals can leave theirs side by side."""

    def __init__(self, output: Path, stamp: str = "*") -> None:
        self._folder, self._prefix = output.parent, f".{digest(output.name)}.{stamp}.job-"
        self._record = Record.of("part", {}, {}, stamp)

    def _path(self, job: Job) -> Path:
        return self._folder / f"{self._prefix}{job.number}-of-{job.total}"

    def _present(self) -> dict[Path, Job]:
        paths = self._folder.glob(f"{self._prefix}*")
        return {path: Job(*map(int, re.findall(r"\d+", path.name)[-2:])) for path in paths}

    def has(self, job: Job) -> bool:
        return intact(self._path(job), self._record)

    def write(self, job: Job, arrays: Arrays) -> None:
        write_tensors(self._path(job), self._record, arrays)

    def read(self, job: Job) -> Arrays:
        return TensorFile(self._path(job), "part").arrays()

    def jobs(self) -> tuple[list[Job], list[Job]]:
        """The jobs that are done and those that are not, of the total that is nearest to being complete."""
        present = set(self._present().values())
        teams = [[Job(number, total) for number in range(1, total + 1)] for total in {job.total for job in present}]
        team = min(teams, key=lambda team: (len(set(team) - present), len(team)), default=[])
        return [job for job in team if job in present], [job for job in team if job not in present]

    def remove(self) -> None:
        for path in self._present():
            path.unlink(missing_ok=True)


def unfinished(missing: list[Job]) -> str:
    return f"is unfinished: it lacks job {some(list(map(str, missing)))}; run what is missing"
