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
    "--enrol", type=PATH, help="With a SYSTEM or a back end: lines of 'model id...'.  [default: models are recordings]"
)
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
@click.option("--run-pipes", is_flag=True, help="With a SYSTEM: run the commands in a wav.scp that you trust.")
@click.option("--skip-failed", is_flag=True, help="With a SYSTEM: give 0 to the trials of audio that cannot be read.")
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
    """TRIALS has lines of 'model id', whose labels only --progressive oracle uses. SCORES gets lines of 'model id
    score' in that order; '-' prints them. With --progressive that is also the order in time: a model scores a test, and
    then learns from it. MODELS and TESTS are one of these pairs:

    \b
    a SYSTEM     audio: a folder or a wav.scp. Scores are log-likelihood ratios, and 0 if undecided
    pretrained   the same
    a back end   vectors: a folder from embed, a Kaldi .ark or .scp, or an .npz
    speakers     statistics or features; vectors, if they were adapted to vectors
    SVMs         statistics, features or speakers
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
