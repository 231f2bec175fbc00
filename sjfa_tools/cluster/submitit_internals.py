"""Every use of submitit beyond its public interface. tests/test_library_internals.py checks them after an upgrade."""

import os
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError
from submitit.slurm.slurm import SlurmInfoWatcher

# A job's result is the command's exit status and standard output.
Task = submitit.Job[tuple[int, bytes]]
REFUSALS = FailedJobError, FailedSubmissionError  # what an executor raises when sbatch does not take a job
LOG_PREFIX = "submitit "  # of its own lines in a job's log
# Slurm forgets a job some minutes after its end; such a job is ENDED.
UNEVENTFUL_ENDS = "COMPLETED", "ENDED"
_FAILURES = "BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"


def log_path(task: Task) -> Path:
    return task.paths.stdout


def has_result(task: Task) -> bool:
    return task.paths.result_pickle.exists()


def result_of(task: Task) -> tuple[int, bytes] | None:
    """Wait some seconds for the result of a job that has ended, and return nothing if there is none."""
    try:
        return task.result()
    except UncompletedJobError:
        return None


def remove_working_files(folder: Path) -> None:
    """Leave only the job scripts and the logs."""
    for pattern in "*.pkl", ".submission_file_*":
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)


class QueueWatcher(SlurmInfoWatcher):
    """Asks squeue. submitit's own watcher asks sacct, so without accounting it waits for a killed job for ever."""

    def __init__(self, selection: list[str]) -> None:
        super().__init__(delay_s=30)
        self.selection = selection

    def follow(self, task: Task) -> None:
        task.watcher = self
        self.register_job(task.job_id)

    def _make_command(self) -> list[str]:
        return ["squeue", *self.selection, "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r"]

    def read_info(self, string: Any) -> dict[str, dict[str, str]]:
        listed = super().read_info("JobID|State|Reason\n" + os.fsdecode(string))
        # Jobs that were cancelled before they began are listed only as their array.
        return {
            job_id: listed.get(job_id) or listed.get(job_id.partition("_")[0], {"State": "ENDED"})
            for job_id in self._registered - self._finished
        }

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode) in UNEVENTFUL_ENDS + _FAILURES
