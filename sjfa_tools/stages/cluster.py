"""Starting, following and cancelling jobs with submitit, on Slurm or on this machine."""

import io
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError
from submitit.slurm.slurm import SlurmInfoWatcher

from sjfa_tools.errors import SjfaError
from sjfa_tools.stages.cluster_settings import SubmitSettings

# A job's result is the command's exit status and standard output.
Task = submitit.Job[tuple[int, bytes]]
# Slurm forgets a job some minutes after its end; such a job is ENDED.
_UNEVENTFUL_ENDS = "COMPLETED", "ENDED"
_FAILURES = "BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"


def _run_command(folder: Path, arguments: list[str]) -> tuple[int, bytes]:
    """What a job does. The arguments reach it in submitit's pickle, so no shell reads them."""
    print("# sjfa", shlex.join(arguments).encode("unicode_escape").decode(), flush=True)
    command = [sys.executable, "-P", "-m", "sjfa_tools", *arguments]
    process = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    return process.returncode, process.stdout


class Local:
    """Jobs as processes of this machine."""

    def __init__(self, folder: Path, settings: SubmitSettings) -> None:
        self.executor: submitit.Executor = submitit.LocalExecutor(folder)
        self.executor.update_parameters(timeout_min=settings.minutes(), signal_delay_s=1, stderr_to_stdout=True)
        self.tasks: list[Task] = []

    def start(self, commands: list[list[str]]) -> list[Task]:
        # submitit's controllers inherit standard error, and print a traceback when they are cancelled.
        ours = os.dup(2)
        try:
            with (self.executor.folder / "controllers.err").open("ab") as theirs:
                os.dup2(theirs.fileno(), 2)
            self.tasks = self.executor.map_array(partial(_run_command, Path.cwd()), commands)
        finally:
            os.dup2(ours, 2)
            os.close(ours)
        return self.tasks

    def may_have_result(self, task: Task) -> bool:
        return task.paths.result_pickle.exists()

    def cancel(self) -> None:
        for task in self.tasks:
            task.cancel()
        for task in self.tasks:
            task.wait()


class Slurm:
    """Jobs on the cluster. They bear the folder's name, which finds even those whose sbatch was interrupted."""

    def __init__(self, folder: Path, settings: SubmitSettings) -> None:
        for program in "sbatch", "squeue", "scancel", "srun":
            if not shutil.which(program):
                raise SjfaError(f"Slurm's {program} is not on the PATH; use a login node, or choose --executor local")
        # These would hide our jobs from squeue and scancel, or give them the id of an array that we are part of.
        for name in [name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_", "SLURM_ARRAY_"))]:
            del os.environ[name]
        self.selection = [f"--user={os.getuid()}", f"--name={folder.name}"]
        self.executor = submitit.SlurmExecutor(folder)
        self.executor.update_parameters(
            job_name=folder.name,
            partition=settings.partition or None,
            account=settings.account or None,
            cpus_per_task=settings.cores,
            mem=settings.memory or None,
            time=settings.minutes(),
            array_parallelism=settings.array,
            additional_parameters={"no-requeue": True} | settings.sbatch_options(),
            stderr_to_stdout=True,
            use_srun=False,
            wckey=None,
        )

    def start(self, commands: list[list[str]]) -> list[Task]:
        try:
            with redirect_stderr(io.StringIO()):  # submitit prints what it also raises
                tasks = self.executor.map_array(partial(_run_command, Path.cwd()), commands)
        except (FailedJobError, FailedSubmissionError) as error:
            raise SjfaError(f"Slurm did not take the jobs: {'; '.join(str(error).splitlines())}") from None
        watcher = _QueueWatcher(self.selection)
        for task in tasks:
            task.watcher = watcher
            watcher.register_job(task.job_id)
        return tasks

    def may_have_result(self, task: Task) -> bool:
        """A file from another node can take a while to show, and submitit waits for it."""
        return task.paths.result_pickle.exists() or task.state in _UNEVENTFUL_ENDS

    def cancel(self) -> None:
        subprocess.run(["scancel", *self.selection], start_new_session=True)  # out of reach of a second Ctrl-C


class _QueueWatcher(SlurmInfoWatcher):
    """Asks squeue. submitit's own watcher asks sacct, so without accounting it waits for a killed job for ever."""

    def __init__(self, selection: list[str]) -> None:
        super().__init__(delay_s=30)
        self.selection = selection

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
        return self.get_state(job_id, mode) in _UNEVENTFUL_ENDS + _FAILURES
