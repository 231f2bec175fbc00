from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.settings import Settings
from sjfa_tools.stages.calibration import calibrate


@command("calibrate", Settings, example="calibration eval/jfa.txt eval/isv.txt eval/fused.txt")
@paths("calibration")
@click.argument("scores", type=PATH, nargs=-1, required=True)
@paths("output")
@click.option("--trust-scores", is_flag=True, help="Take scores that no record vouches for to be the right systems'.")
def run(calibration: Path, scores: tuple[Path, ...], output: Path, trust_scores: bool, settings: Settings) -> None:
    """SCORES come from the systems that CALIBRATION was trained on, in the same order, and all hold the same trials.
    OUTPUT gets lines of 'model id score' in the first file's order, with natural logarithms; '-' prints them.
    """
    calibrate(calibration, scores, output, trust_scores)
