"""Running and timing commands, and the rows of the table."""

import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

SJFA = Path(sys.executable).with_name("sjfa")
PEER_SCRIPTS = Path(__file__).with_name("peers")
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_FORCED_KERNELS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _FORCED_KERNELS}
ENVIRONMENT |= dict.fromkeys([*_THREADS, "ORT_DISABLE_TELEMETRY"], "1")

Word = str | int | float | Path


@dataclass(frozen=True)
class Row:
    """Our figure and those that it is compared with, in the same unit."""

    stage: str
    ours: float
    others: dict[str, float]
    unit: str = "s"

    def __str__(self) -> str:
        others = "; ".join(f"{name} {value:.3g} ({value / self.ours:.2f}x)" for name, value in self.others.items())
        return f"| {self.stage} | {self.ours:.3g} {self.unit} | {others} |"


@dataclass(frozen=True)
class Cost:
    seconds: float
    output: str
    cpu: float = 0
    megabytes: float = 0


@dataclass(frozen=True)
class Bench:
    work: Path
    peers: Path
    repeats: int

    def run(self, *words: Word, core: bool = False) -> Cost:
        """Run a command in the work folder; with `core`, all its processes on one core."""
        first_core = {min(os.sched_getaffinity(0))}
        environment = ENVIRONMENT | {
            "PATH": os.pathsep.join([str(SJFA.parent), f"{self.peers}/kaldi/bin", os.environ["PATH"]])
        }
        with (self.work / "log").open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, words)),
                cwd=self.work,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                preexec_fn=(lambda: os.sched_setaffinity(0, first_core)) if core else None,
            )
            output = process.communicate()[0]
            seconds = time.perf_counter() - start
        if process.returncode:
            sys.exit(f"failed: {words}\n{(self.work / 'log').read_text()[-2000:]}")
        return Cost(seconds, output)

    def watched(self, *words: Word) -> Cost:
        """Run a command, and also give its CPU time and the peak memory of its processes, mapped files aside."""
        finished, peak, before = threading.Event(), [0.0], resource.getrusage(resource.RUSAGE_CHILDREN)

        def watch() -> None:
            while not finished.wait(0.05):
                peak[0] = max(peak[0], sum(map(_anonymous_megabytes, _children(os.getpid()))))

        threading.Thread(target=watch, daemon=True).start()
        try:
            cost = self.run(*words)
        finally:
            finished.set()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return replace(cost, cpu=after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, megabytes=peak[0])

    def sjfa(self, *words: Word) -> None:
        """Make an input, untimed."""
        self.run(SJFA, *words)

    def ours(self, *words: Word, output: str, jobs: int = 1) -> float:
        """Median seconds of a command, start-up and files included. Its output is removed before each run."""
        return statistics.median(self._fresh(words, output, jobs).seconds for _ in range(self.repeats))

    def memory(self, *words: Word, output: str) -> float:
        """Peak resident megabytes of a command."""
        self.remove(output)
        report = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        report += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
        return float(self.run(sys.executable, "-c", report, SJFA, *words, "-j", 1).output.split()[-1])

    def kaldi(self, script: str) -> float:
        """Seconds of a shell script of Kaldi's programs."""
        return self.run("bash", "-eo", "pipefail", "-c", script, core=True).seconds

    def python_peer(self, environment: str, script: str, *words: Word) -> list[float]:
        """The seconds that a script in peers/ prints. They leave out its start-up."""
        python = self.peers / environment / "bin/python" if environment else sys.executable
        return list(map(float, self.run(python, PEER_SCRIPTS / script, *words, core=True).output.split()))

    def _fresh(self, words: tuple[Word, ...], output: str, jobs: int) -> Cost:
        self.remove(output)
        os.sync()
        return self.run(SJFA, *words, "-j", jobs, core=jobs == 1)

    def remove(self, output: str) -> None:
        path = self.work / output
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _children(process: int) -> list[int]:
    with suppress(OSError):
        own = [
            int(child)
            for path in Path(f"/proc/{process}/task").glob("*/children")
            for child in path.read_text().split()
        ]
        return own + [descendant for child in own for descendant in _children(child)]
    return []


def _anonymous_megabytes(process: int) -> float:
    """Pages that forked workers share count once for each."""
    with suppress(OSError):
        return sum(map(int, re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text()))) / 1024
    return 0
