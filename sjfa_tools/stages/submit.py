"""Send a command out as jobs, wait for them, and send again those that fail."""

import secrets
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from sjfa_tools.cluster.executors import Local, Slurm
from sjfa_tools.cluster.settings import SubmitSettings
from sjfa_tools.cluster.submitit_internals import LOG_PREFIX, Task, log_path, remove_working_files, result_of
from sjfa_tools.errors import SjfaError
from sjfa_tools.jobs import Job
from sjfa_tools.progress import log

_BAD_USAGE = 2
_SECONDS_BETWEEN_LINES = 60


class BadUsage(SjfaError):
    """A job refused its options, and would do so again."""


class Command(NamedTuple):
    name: str
    arguments: list[str]
    options: set[str]  # all that it has

    def line(self, *options: str) -> list[str]:
        return [self.name, *options, *self.arguments]


def submit(command: Command, settings: SubmitSettings) -> bytes:
    """Run the command as jobs, and return what they wrote to standard output."""
    if "--jobs" in command.options:
        command = command._replace(arguments=["-j", str(settings.cores), *command.arguments])
    shares = [Job(number, settings.array) for number in range(1, settings.array + 1)]
    array = {f"job {job}": command.line("--job", str(job)) for job in shares}
    trains = "--update" in command.options
    in_rounds = settings.rounds == "all" or (settings.rounds == "ubm" and command.name == "train-ubm")
    with _noted_signals() as signals:
        submission = _Submission(command.name, settings, signals)
        if "--job" not in command.options or settings.array == 1 or (trains and not in_rounds):
            return submission.run({"the job": command.line()})
        if not trains:
            return submission.run(array)
        while True:
            submission.run(array)
            if submission.run({"the update": command.line("--update")}).split()[-1:] != [b"unfinished"]:
                return b""


@contextmanager
def _noted_signals() -> Iterator[list[int]]:
    """Signals are only noted, so that none strikes between starting a job and learning its id."""
    signals: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda number, _: signals.append(number)) for number in numbers}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Submission:
    def __init__(self, name: str, settings: SubmitSettings, signals: list[int]) -> None:
        self.name, self.retries, self.signals = name, settings.retries, signals
        self.folder = settings.log_folder() / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self.cluster = (Slurm if settings.executor == "slurm" else Local)(self.folder, settings)
        self.warnings: set[str] = set()

    def run(self, commands: dict[str, list[str]]) -> bytes:
        """Run named commands side by side, until each has succeeded."""
        outputs: dict[str, bytes] = {}
        for retries in range(self.retries, -1, -1):
            left = {name: line for name, line in commands.items() if name not in outputs}
            failures = self._attempt(left, outputs)
            if not failures:
                return b"".join(outputs[name] for name in commands)
            if retries:
                for failure in failures:
                    log.warning("%s: %s; sending it again", self.name, failure)
        tries = f" after {self.retries + 1} tries" if self.retries else ""
        heading = f"{self.name}: {len(failures):,} of {len(commands):,} jobs failed{tries}"
        raise SjfaError("\n  ".join([heading, *failures]))

    def _attempt(self, commands: dict[str, list[str]], outputs: dict[str, bytes]) -> list[str]:
        """Add to `outputs`, and describe the jobs that failed."""
        try:
            tasks = {}
            for name, task in zip(commands, self.cluster.start(list(commands.values())), strict=True):
                tasks[name] = task
                self._stop_if_signalled()
            sent = f"{len(tasks):,} jobs" if len(tasks) > 1 else next(iter(tasks))
            log.info("%s: sent %s; logs in %s", self.name, sent, self.folder)
            failures = {}
            for name, task in self._as_they_end(tasks):
                status, output = self._result(task)
                if status == 0:
                    outputs[name] = output
                    self._repeat_warnings(task)
                    continue
                message = (_messages(task) or ["no message"])[-1].removeprefix("Error: ")
                if status == _BAD_USAGE:
                    raise BadUsage(f"{self.name}: {message} (log: {log_path(task)})")
                failures[name] = f"{name} {_ending(task, status)}: {message} (log: {log_path(task)})"
            return [failures[name] for name in commands if name in failures]
        except BaseException:
            self.cluster.cancel()
            self._stop_if_signalled()
            raise
        finally:
            remove_working_files(self.folder)

    def _as_they_end(self, tasks: dict[str, Task]) -> Iterator[tuple[str, Task]]:
        waiting = dict(tasks)
        start = last_line = time.monotonic()
        while waiting:
            time.sleep(min(0.05 + (time.monotonic() - start) / 50, 2))
            ended = [name for name, task in waiting.items() if task.done()]
            self._stop_if_signalled()
            yield from ((name, waiting.pop(name)) for name in ended)
            if waiting and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                states = (f"{count:,} {state}" for state, count in Counter(map(_state, waiting.values())).items())
                log.info("%s: %s ended, %s", self.name, f"{len(tasks) - len(waiting):,}", ", ".join(states))
                last_line = time.monotonic()

    def _stop_if_signalled(self) -> None:
        if self.signals:
            raise SjfaError(f"{self.name}: stopped by {signal.Signals(self.signals[0]).name}; its jobs are cancelled")

    def _result(self, task: Task) -> tuple[int | None, bytes]:
        result = result_of(task) if self.cluster.may_have_result(task) else None
        return result or (None, b"")

    def _repeat_warnings(self, task: Task) -> None:
        for line in _messages(task):
            if line.startswith("Warning: ") and line not in self.warnings:
                self.warnings.add(line)
                log.warning("%s", line.removeprefix("Warning: "))


def _messages(task: Task) -> list[str]:
    """The lines of a job's log, without submitit's and the command line."""
    with suppress(FileNotFoundError):
        lines = log_path(task).read_text(errors="replace").splitlines()
        return [line.strip() for line in lines if line.strip() and not line.startswith((LOG_PREFIX, "# "))]
    return []


def _state(task: Task) -> str:
    reason = task.get_info("cache").get("Reason", "None")
    return task.state.lower() + ("" if reason == "None" else f" ({reason})")


def _ending(task: Task, status: int | None) -> str:
    if status is None:
        return f"ended without a result, in state {task.state}"
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
