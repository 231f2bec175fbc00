"""Starting, following and cancelling jobs with submitit, on Slurm or on this machine."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import cached_property, partial
from itertools import batched
from pathlib import Path

import submitit

from sjfa_tools.cluster.settings import SubmitSettings
from sjfa_tools.cluster.submitit_internals import REFUSALS, UNEVENTFUL_ENDS, QueueWatcher, Task, has_result
from sjfa_tools.errors import SjfaError

_DEFAULT_MAX_ARRAY_SIZE = 1001  # Slurm's own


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
        return has_result(task)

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

    def start(self, commands: list[list[str]]) -> Iterator[Task]:
        """Send as few arrays as the cluster allows. Each is sent only when its first job is asked for."""
        watcher = QueueWatcher(self.selection)
        for array in batched(commands, self._max_array_size if len(commands) > 1 else 1, strict=False):
            try:
                with redirect_stderr(io.StringIO()):  # submitit prints what it also raises
                    tasks = self.executor.map_array(partial(_run_command, Path.cwd()), array)
            except REFUSALS as error:
                raise SjfaError(f"Slurm did not take the jobs: {'; '.join(str(error).splitlines())}") from None
            for task in tasks:
                watcher.follow(task)
                yield task

    @cached_property
    def _max_array_size(self) -> int:
        """The lower of Slurm's two limits. A limit of 0 forbids arrays, and submitit sends one job without an array."""
        try:
            config = subprocess.run(["scontrol", "show", "config"], capture_output=True).stdout
        except OSError:
            config = b""
        limits = re.findall(rb"(?im)^(?:MaxArraySize *= *|SchedulerParameters *=.*\bmax_array_tasks=)(\d+)", config)
        return max(1, min(map(int, limits), default=_DEFAULT_MAX_ARRAY_SIZE))

    def may_have_result(self, task: Task) -> bool:
        """A file from another node can take a while to show, and submitit waits for it."""
        return has_result(task) or task.state in UNEVENTFUL_ENDS

    def cancel(self) -> None:
        subprocess.run(["scancel", *self.selection], start_new_session=True)  # out of reach of a second Ctrl-C
