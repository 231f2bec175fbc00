"""What a submitted command asks of the cluster. Text that Slurm or submitit would read as more than text is refused."""

import math
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from sjfa_tools.errors import SjfaError
from sjfa_tools.jobs import MAX_JOBS
from sjfa_tools.settings import Settings, setting

# With these changed, jobs could not be followed. sbatch also takes their abbreviations.
_RESERVED = "array clusters error job-name nodes ntasks output parsable quiet requeue test-only wait wrap"


@dataclass(frozen=True, kw_only=True)
class SubmitSettings(Settings):
    executor: str = setting(
        "slurm",
        "'slurm' sends the jobs to the cluster. 'local' starts them all on this machine.",
        choices=("slurm", "local"),
    )
    array: int = setting(8, "Number of jobs that share the work, if COMMAND has --job.", low=1, high=MAX_JOBS)
    rounds: str = setting(
        "ubm",
        "Which training commands run each EM iteration as a job array: none, only train-ubm, or all. The others run "
        "as a single job.",
        choices=("none", "ubm", "all"),
    )
    partition: str = setting("", "Slurm partition. Without this, the cluster's default is used.", exact=True)
    account: str = setting("", "Slurm account. Without this, your default account is used.", exact=True)
    cores: int = setting(1, "Number of cores for each job.", low=1)
    memory: str = setting("4G", "Memory for each job, such as 500M or 16G; '' uses the cluster's default.", exact=True)
    time: str = setting("4:00:00", "Time limit for each job, as MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS.")
    sbatch: str = setting("", "Further long options of sbatch, such as '--qos=low --exclusive'.", exact=True)
    retries: int = setting(2, "Number of times that a failed job is submitted again.")
    logs: str = setting("logs", "Folder for the jobs' logs. The compute nodes must be able to write to it.", exact=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self.table().items():
            _require_plain(name, str(value))
        if not re.fullmatch(r"(\d+([KMGT]B?)?)?", self.memory, re.IGNORECASE):
            raise SjfaError(f"memory must be a whole number and a unit, such as 500M or 16G, not {self.memory!r}")
        self.minutes()
        self.sbatch_options()

    def minutes(self) -> int:
        """The time limit, from any of sbatch's forms."""
        if form := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", self.time):
            parts = [int(part) for part in form[2].split(":")]
            units = (3600, 60, 1) if form[1] or len(parts) == 3 else (60, 1)
            if seconds := 86400 * int(form[1] or 0) + sum(map(math.prod, zip(parts, units, strict=False))):
                return math.ceil(seconds / 60)
        raise SjfaError(f"time must be above 0, as MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS, not {self.time!r}")

    def sbatch_options(self) -> dict[str, str | bool]:
        try:
            words = shlex.split(self.sbatch)
        except ValueError:
            raise SjfaError(f"sbatch has an unclosed quotation: {self.sbatch}") from None
        options: dict[str, str | bool] = {}
        for word in words:
            if not (option := re.fullmatch(r"--([a-z][a-z0-9-]*)(?:=(.+))?", word)):
                raise SjfaError(f"sbatch takes options as --NAME or --NAME=VALUE, not {word!r}")
            if any(name.startswith(option[1]) for name in _RESERVED.split()):
                raise SjfaError(
                    f"sbatch cannot take --{option[1]}, because submit could then not keep track of the jobs"
                )
            options[option[1]] = option[2] or True
        return options

    def log_folder(self) -> Path:
        folder = Path(self.logs).expanduser().absolute()
        _require_plain("the path of the logs", str(folder), forbidden="\\%")
        return folder


def _require_plain(name: str, text: str, forbidden: str = "\\") -> None:
    """A line break would end an #SBATCH line, in which a backslash escapes, and % starts a pattern of file names."""
    for character in text:
        if character in forbidden or not character.isprintable():
            raise SjfaError(f"{name} cannot hold {character!r}, which Slurm would not take as text: {text!r}")
