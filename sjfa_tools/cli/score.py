from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.stages.score import ScoreSettings, score


@command(
    "score", ScoreSettings, example="speakers/dev stats/dev data/dev/trials dev.txt --norm tz --cohort stats/background"
)
@paths("models", "tests", "trials", "scores")
@click.option("--cohort", type=PATH, help="Other speakers' recordings for --norm, in a form that TESTS could have.")
@click.option(
    "--cohort-list",
    type=PATH,
    help="Lines of 'id [speaker]', such as a utt2spk: use only these, and never one against its own speaker.",
)
@click.option(
    "--by-gender",
    type=PATH,
    multiple=True,
    help="Give each model a cohort of its gender. Repeat it for the data folders of the models and of the cohort.",
)
def run(models: Path, tests: Path, trials: Path, scores: Path, settings: ScoreSettings, **cohort: Any) -> None:
    """MODELS are speakers or SVMs. TESTS are statistics or features; for SVMs, speakers will do too. TRIALS has lines
    of 'model id', whose labels are never used. SCORES gets lines of 'model id score' in that order; '-' prints them.
    """
    score(models, tests, trials, scores, settings, **cohort)
