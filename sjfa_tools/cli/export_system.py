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
@click.option("--cohort-list", type=PATH, help="The list that score was given.")
@click.option("--wmap", type=PATH, help="Weigh the tests that models learn from by this WMAP.")
@click.option("--weigh-by", type=PATH, help="Weigh them by this calibration.  [default: CALIBRATION]")
@needs("--weigh-by", "a run without --wmap, which gives the weights itself", lambda given: not given.wmap)
@prior_needs
@cohort_needs
def run(calibration: Path, parts: tuple[Path, ...], system: Path, settings: ExportSettings, **files: Any) -> None:
    """For each score file that CALIBRATION was trained on, in order, give the MODEL and the COHORT's statistics that
    made it. For SVMs, MODEL is their folder. For a network, they are its back end and vectors from embed. Scores
    without --norm need a COHORT too, to show what the training speech is like. SYSTEM becomes one file that enrol,
    verify, identify and score can use anywhere.
    """
    if len(parts) % 2:
        raise click.UsageError("each MODEL needs its COHORT, and the output comes last")
    export_system(calibration, list(zip(parts[::2], parts[1::2], strict=True)), system, settings, **files)
