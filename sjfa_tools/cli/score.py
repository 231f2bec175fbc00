from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, job_option, paths
from sjfa_tools.cli.typed import typed
from sjfa_tools.errors import SjfaError
from sjfa_tools.stages.progressive import ProgressiveFiles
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
@click.option("--wmap", type=PATH, help="From train-wmap: the weights of --progressive unsupervised.")
@click.option("--weigh-by", type=PATH, help="From calibrate: take those weights from these ratios of the same trials.")
@click.option("--trust-wmap", is_flag=True, help="Use a WMAP whose scores had no record of their system.")
@click.option("--save", type=PATH, help="Write the adapted models to this folder; a later run can go on from it.")
@click.option("--history", type=PATH, help="Write what went into each model, and with what weight, to this file.")
@job_option
def run(models: Path, tests: Path, trials: Path, scores: Path, settings: ScoreSettings, **options: Any) -> None:
    """MODELS are speakers or SVMs. TESTS are statistics or features; for SVMs, speakers will do too. TRIALS has lines
    of 'model id', whose labels only --progressive oracle uses. SCORES gets lines of 'model id score' in that order;
    '-' prints them. With --progressive that is also the order in time: a model scores a test, and then learns from it.
    """
    if settings.progressive == "none" and (
        idle := typed("threshold", "least_change", "z_above", "shift", "prior", "trust_wmap")
    ):
        raise SjfaError(f"{idle[0]} does nothing without --progressive; add that, or leave it out")
    if settings.norm != "as" and typed("cohort_top"):
        raise SjfaError("--cohort-top does nothing without --norm as; add that, or leave it out")
    files = ProgressiveFiles(**{field.name: options.pop(field.name) for field in fields(ProgressiveFiles)})
    score(models, tests, trials, scores, settings, progressive=files, **options)
