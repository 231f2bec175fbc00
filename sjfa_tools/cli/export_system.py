from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.shared_needs import cohort_needs
from sjfa_tools.stages.export import ExportSettings, export_system


@command("export-system", ExportSettings, example="calibration sjfa stats/background system")
@paths("calibration")
@click.argument("parts", type=PATH, nargs=-1, required=True, metavar="MODEL COHORT [MODEL COHORT]...")
@paths("system")
@click.option("--cohort-list", type=PATH, help="The list that score was given.")
@cohort_needs
def run(calibration: Path, parts: tuple[Path, ...], system: Path, cohort_list: Path, settings: ExportSettings) -> None:
    """CALIBRATION was trained on linear scores under TZ-norm. For each of its score files, in order, give the MODEL
    and the COHORT's statistics that made it. SYSTEM becomes one file that enrol, verify and identify can use anywhere.
    """
    if len(parts) % 2:
        raise click.UsageError("each MODEL needs its COHORT, and the output comes last")
    export_system(calibration, list(zip(parts[::2], parts[1::2], strict=True)), system, settings, cohort_list)
