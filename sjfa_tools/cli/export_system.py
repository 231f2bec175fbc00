from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.shared_needs import cohort_needs, prior_needs
from sjfa_tools.stages.export import ExportSettings, export_system


@command("export-system", ExportSettings, example="calibration sjfa stats/background system")
@paths("calibration")
@click.argument("parts", type=PATH, nargs=-1, required=True, metavar="MODEL COHORT [MODEL COHORT]...")
@paths("system")
@click.option("--cohort-list", type=PATH, help="The --cohort-list that 'score' was given.")
@click.option(
    "--wmap", type=PATH, help="When a speaker's model adapts, weight each test by this function from train-wmap."
)
@click.option(
    "--weigh-by",
    type=PATH,
    help="When a speaker's model adapts, weight each test by the ratio that this calibration gives.  [default: "
    "CALIBRATION]",
)
@needs("--weigh-by", "a run without --wmap, which gives the weights itself", lambda given: not given.wmap)
@prior_needs
@cohort_needs
def run(calibration: Path, parts: tuple[Path, ...], system: Path, settings: ExportSettings, **files: Any) -> None:
    """CALIBRATION comes from train-calibration. For each score file that it was trained on, in the same order, give the
    MODEL and the COHORT statistics that made those scores. For SVMs, MODEL is the folder from svm-train. For a network,
    MODEL is its back end, and COHORT is a folder of vectors from embed. A COHORT is needed even for scores without
    --norm, because the system learns from it what its training speech is like.

    Everything is written to the file SYSTEM, which enrol, verify, identify and score can use on any machine.
    """
    if len(parts) % 2:
        raise click.UsageError("each MODEL needs its COHORT, and the output comes last")
    export_system(calibration, list(zip(parts[::2], parts[1::2], strict=True)), system, settings, **files)
