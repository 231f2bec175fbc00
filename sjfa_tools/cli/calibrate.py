from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.settings import Settings
from sjfa_tools.stages.calibration import calibrate


@command("calibrate", Settings, example="calibration eval/jfa.txt eval/isv.txt eval/fused.txt")
@paths("calibration")
@click.argument("scores", type=PATH, nargs=-1, required=True)
@paths("output")
@click.option(
    "--trust-scores",
    is_flag=True,
    help="Accept score files even if no record shows that they come from the systems that CALIBRATION was trained on.",
)
def run(calibration: Path, scores: tuple[Path, ...], output: Path, trust_scores: bool, settings: Settings) -> None:
    """CALIBRATION comes from train-calibration. SCORES are one file for each system that it was trained on, in the same
    order, and must all hold the same trials. Several systems are fused into one score.

    Lines of 'model id score' are written to OUTPUT in the first file's order, or printed if OUTPUT is '-'. The scores
    are natural logarithms.
    """
    calibrate(calibration, scores, output, trust_scores)
