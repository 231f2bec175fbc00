from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli.common import PATH, command, job_option, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.shared_needs import cohort_needs, prior_needs
from sjfa_tools.scoring.verifier import SpeechSettings
from sjfa_tools.stages.score import ScoreSettings, is_backend, score, scores_frames, uses_cohort
from sjfa_tools.stages.score.progressive import ProgressiveFiles
from sjfa_tools.store.names import is_system


@dataclass(frozen=True, kw_only=True)
class _Settings(SpeechSettings, ScoreSettings):
    pass


def _is_system(given: Any) -> bool:
    return is_system(given.models)


@command(
    "score", _Settings, example="speakers/dev stats/dev data/dev/trials dev.txt --norm tz --cohort stats/background"
)
@paths("models", "tests", "trials", "scores")
@click.option(
    "--enrol",
    type=PATH,
    help="With a SYSTEM or a back end, make a model from each line 'model id...' of this list.  [default: each model "
    "is one recording]",
)
@click.option(
    "--cohort", type=PATH, help="The cohort for --norm: recordings of other speakers, in any form that TESTS may have."
)
@click.option(
    "--cohort-list",
    type=PATH,
    help="Use only the cohort recordings in this list, which has lines of 'id [speaker]', as a utt2spk does. No "
    "cohort recording is scored against its own speaker.",
)
@click.option(
    "--by-gender",
    type=PATH,
    multiple=True,
    help="Normalise each model with the cohort recordings of its gender, as given by this data folder. Repeat the "
    "option to cover both the models and the cohort.",
)
@click.option(
    "--wmap", type=PATH, help="With --progressive unsupervised, weight each test by this function from train-wmap."
)
@click.option(
    "--weigh-by",
    type=PATH,
    help="With --progressive unsupervised, weight each test by its log-likelihood ratio in this file, which "
    "'calibrate' wrote for the same trials. This replaces --wmap.",
)
@click.option(
    "--trust-wmap",
    is_flag=True,
    help="Accept a WMAP even if its training scores had no record of the system that made them.",
)
@click.option(
    "--save",
    type=PATH,
    help="With --progressive, write the adapted models to this folder. A later run can take it as MODELS.",
)
@click.option(
    "--history",
    type=PATH,
    help="With --progressive, write the recordings that went into each model, and their weights, to this file.",
)
@click.option(
    "--run-pipes",
    is_flag=True,
    help="With a SYSTEM, run the shell commands in a wav.scp. Use this only with a list that you trust.",
)
@click.option(
    "--skip-failed",
    is_flag=True,
    help="With a SYSTEM, go on if a recording cannot be read, and give its trials a score of 0.",
)
@job_option
@needs("--least-speech --voices --run-pipes --skip-failed", "a SYSTEM as MODELS", _is_system)
@needs("--enrol", "a SYSTEM or a back end as MODELS", lambda given: _is_system(given) or is_backend(given.models))
@needs(
    "--cohort --cohort-list --cohort-per-speaker --cohort-top --by-gender --norm --method --top --wmap --weigh-by "
    "--trust-wmap --save --history --protocol --prior --shift --least-change --z-above --threshold",
    "MODELS other than a SYSTEM, which has its own cohorts and settings",
    lambda given: not _is_system(given),
)
@needs(
    "--wmap --weigh-by --trust-wmap --least-change --protocol --prior",
    "--progressive unsupervised",
    lambda given: given.progressive == "unsupervised",
)
@needs("--wmap", "a run without --weigh-by, which gives the weights itself", lambda given: not given.weigh_by)
@needs("--trust-wmap", "--wmap", lambda given: given.wmap)
@prior_needs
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
def run(
    models: Path,
    tests: Path,
    trials: Path,
    scores: Path,
    settings: _Settings,
    run_pipes: bool,
    skip_failed: bool,
    **options: Any,
) -> None:
    """TRIALS has lines of 'model id'. Any labels in it are used only by --progressive oracle. Lines of 'model id score'
    are written to SCORES in the same order, or printed if SCORES is '-'. With --progressive, the trials are taken to
    happen in that order: a model scores a test, and then adapts to it.

    What TESTS may be depends on MODELS:

    \b
    MODELS                          TESTS
    a SYSTEM file, or 'pretrained'  audio: a folder or a wav.scp
    a back end from train-backend   vectors: a folder from embed, a Kaldi .ark or .scp, or an .npz
    speakers from adapt             statistics or features; vectors, if the speakers were made from vectors
    SVMs from svm-train             statistics, features or speakers

    A SYSTEM gives log-likelihood ratios, and gives 0 to a trial that it cannot decide.
    """
    if is_system(models):
        from sjfa_tools.stages.score.system import score_audio  # loads numba

        if settings.progressive not in ("none", "unsupervised"):
            raise click.UsageError("a SYSTEM takes --progressive unsupervised, and no other kind")
        speech, learn = SpeechSettings.from_table(settings.table()), settings.progressive != "none"
        score_audio(
            models, tests, trials, scores, speech, options["enrol"], learn, run_pipes, skip_failed, options["job"]
        )
        return
    files = ProgressiveFiles(**{field.name: options.pop(field.name) for field in fields(ProgressiveFiles)})
    score(models, tests, trials, scores, ScoreSettings.from_table(settings.table()), progressive=files, **options)
