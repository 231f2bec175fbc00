"""The `sjfa` program. A command's module is imported only when it is called, which keeps start-up short."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from sjfa_tools import __version__

TASKS = {
    "Answers from recordings": {
        "verify": "Decide whether recordings are of the same speaker.",
        "enrol": "Enrol a speaker from audio.",
        "identify": "Decide which enrolled speaker a recording is of, if any.",
        "diarise": "Find who speaks when.",
        "roster": "List or remove enrolled speakers.",
    },
    "Checking a system": {
        "validate": "Measure how well a system does on your own labelled recordings.",
        "recalibrate": "Fit a system's calibration and cohorts to your own labelled recordings.",
    },
    "The pipeline, in order": {
        "prepare": "Make the data folders of a corpus.",
        "extract-plp": "Compute PLP features from audio.",
        "train-ubm": "Train a universal background model.",
        "accumulate-stats": "Collect each recording's statistics under a UBM.",
        "train-jfa": "Train a joint factor analysis model.",
        "adapt": "Make speaker models from a UBM, a trained model or a back end.",
        "svm-train": "Train a linear SVM for each speaker.",
        "score": "Score a list of trials.",
        "train-calibration": "Train a calibration, which turns scores into log-likelihood ratios.",
        "eval": "Measure error rates, draw DET curves and write a report.",
    },
    "Other features and models": {
        "extract-lfcc": "Compute linear-frequency cepstra from audio.",
        "extract-mfcc": "Compute mel-frequency cepstra from audio.",
        "build-tree": "Cluster the Gaussians of a UBM into a tree.",
        "train-sjfa": "Train a Structural JFA model.",
        "train-ivectors": "Train an i-vector extractor with LDA and PLDA.",
        "embed": "Compute a vector for each recording, from audio.",
        "train-backend": "Train a cosine or PLDA back end on vectors.",
        "train-wmap": "Train the WMAP function, which weights tests in progressive adaptation.",
    },
    "From scores to a system": {
        "calibrate": "Turn the scores of one or more systems into log-likelihood ratios.",
        "export-system": "Put a trained system into one file.",
    },
    "Whole experiments": {
        "recipe": "Run a shell recipe that ships with the package.",
        "submit": "Run a command as jobs on a Slurm cluster.",
    },
    "Files": {
        "info": "Say what a file holds and what made it.",
        "convert": "Write a file in another format.",
    },
}
COMMANDS = {name: text for commands in TASKS.values() for name, text in commands.items()}
_SPELLINGS = {"diarize": "diarise"}


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (cmd_name := _SPELLINGS.get(cmd_name, cmd_name)) not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            from sjfa_tools.errors import suggestion

            ctx.fail(f"no such command '{cmd_name}'{suggestion(cmd_name, COMMANDS)}")
        return import_module(f"{__name__}.{cmd_name.replace('-', '_')}").run

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        """click would import every command for its help."""
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for task, commands in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


@click.group(
    "sjfa",
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
    epilog="Example: sjfa verify known.wav questioned.wav",
)
@click.version_option(__version__, message="sjfa-tools %(version)s")
def program() -> None:
    """Speaker verification with pretrained networks and joint factor analysis. Give a command --help for more."""


def main() -> None:
    # Commands spread their own work over the cores; BLAS reads these when it is loaded.
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[name] = "1"
    sys.argv[0] = "sjfa"
    # Imports make many objects and no garbage; collecting among them would cost more than a small job does.
    gc.set_threshold(200_000)
    try:
        program()
    finally:
        gc.freeze()
