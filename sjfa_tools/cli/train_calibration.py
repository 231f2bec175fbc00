from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.shared_needs import require_scores
from sjfa_tools.stages.calibration import CalibrationSettings, train_calibration


@command("train-calibration", CalibrationSettings, example="data/dev/trials dev/jfa.txt dev/isv.txt calibration")
@paths("key")
@click.argument("scores", type=PATH, nargs=-1)
@paths("calibration")
def run(key: Path, scores: tuple[Path, ...], calibration: Path, settings: CalibrationSettings) -> None:
    """SCORES are development trials, a file for each system, and KEY has their labels. CALIBRATION gets a weight for
    each system and an offset, by logistic regression. 'calibrate' applies it, and 'info' shows it. Scores that carry
    their labels need no KEY.
    """
    require_scores(key, scores)
    train_calibration(key, scores, calibration, settings)
