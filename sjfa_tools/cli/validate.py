import json
from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.reports.rate_table import validation_lines
from sjfa_tools.stages.validate import ValidationSettings, validate


@command("validate", ValidationSettings, example="pretrained our-speakers --report validation.html")
@paths("system", "data")
@click.option("--report", type=PATH, help="Write the table, with Tippett and calibration plots, to this .html file.")
@click.option(
    "--run-pipes", is_flag=True, help="Run the shell commands in a wav.scp. Use this only with a list that you trust."
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def run(
    system: Path, data: Path, report: Path | None, run_pipes: bool, as_json: bool, settings: ValidationSettings
) -> None:
    """SYSTEM is a system file or the word 'pretrained'. DATA is a data folder, or a folder or table of speakers as for
    'prepare folder'. Use speakers on whom the system was not calibrated.

    If DATA has a list of trials, those are scored. Otherwise every pair of recordings from different sessions is a
    trial, unless their genders are known to differ. A trial that the system declines to decide counts with a
    log-likelihood ratio of 0.
    """
    result = validate(system, data, settings, report, run_pipes)
    click.echo(json.dumps(result) if as_json else "\n".join(validation_lines(result)))
