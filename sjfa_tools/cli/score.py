from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, job_option, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.shared_needs import cohort_needs
from sjfa_tools.stages.progressive import ProgressiveFiles
from sjfa_tools.stages.score import ScoreSettings, score, scores_frames, uses_cohort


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
@needs(
    "--wmap --weigh-by --trust-wmap --least-change --prior",
    "--progressive unsupervised",
    lambda given: given.progressive == "unsupervised",
)
@needs("--wmap", "a run without --weigh-by, which gives the weights itself", lambda given: not given.weigh_by)
@needs("--trust-wmap", "--wmap", lambda given: given.wmap)
@needs("--prior", "--weigh-by, since a WMAP has its own prior", lambda given: given.weigh_by)
@needs("--threshold", "--progressive threshold", lambda given: given.progressive == "threshold")
@needs("--save --history --shift --z-above", "--progressive", lambda given: given.progressive != "none")
@needs("--shift --z-above", "--norm tza", lambda given: given.norm == "tza")
@needs("--cohort-top", "--norm as", lambda given: given.norm == "as")
@needs("--cohort", "--norm", lambda given: uses_cohort(given.settings, given.weigh_by))
@needs("--cohort-list --by-gender", "--norm and --cohort", lambda given: given.cohort)
@cohort_needs
@needs(
    "--top",
    "frame-by-frame scoring: speakers as MODELS, features as TESTS, and no --progressive or other --method",
    lambda given: scores_frames(given.settings, given.models, given.tests),
)
def run(models: Path, tests: Path, trials: Path, scores: Path, settings: ScoreSettings, **options: Any) -> None:
    """MODELS are speakers or SVMs. TESTS are statistics or features; for SVMs, speakers will do too. TRIALS has lines
    of 'model id', whose labels only --progressive oracle uses. SCORES gets lines of 'model id score' in that order;
    '-' prints them. With --progressive that is also the order in time: a model scores a test, and then learns from it.
    """
    files = ProgressiveFiles(**{field.name: options.pop(field.name) for field in fields(ProgressiveFiles)})
    score(models, tests, trials, scores, settings, progressive=files, **options)
