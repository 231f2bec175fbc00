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
    """SCORES are the scores of development trials, one file for each system, and KEY has the trials' labels. Leave out
    KEY if the score files include the labels. Logistic regression finds a weight for each system and an offset, which
    are written to the file CALIBRATION. 'calibrate' applies it, and 'info' shows it.
    """
    require_scores(key, scores)
    train_calibration(key, scores, calibration, settings)
