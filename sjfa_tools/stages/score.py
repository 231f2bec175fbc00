"""Models, tests and a trial list to scores."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, UsageError, located
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.ids import rows_of
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.formats.writing import prepare_output
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.progress import done, up_to_date
from sjfa_tools.scoring.normalisation import COHORT_TOP, NORMS, score_trials
from sjfa_tools.scoring.progressive import ProgressiveSettings
from sjfa_tools.settings import setting
from sjfa_tools.stages.cohort import CohortSettings, Members, gender_of, genders_by_id
from sjfa_tools.stages.progressive import Adaptation, ProgressiveFiles, require_new_tests
from sjfa_tools.stages.systems import (
    FrameSystem,
    LinearSystem,
    PldaSystem,
    Recordings,
    SvmSystem,
    System,
    open_recordings,
    require_statistics,
)
from sjfa_tools.store.models import holds_ivectors, require_supervectors
from sjfa_tools.store.parts import Parts
from sjfa_tools.store.record import Record
from sjfa_tools.store.scores import (
    gathered_scores,
    is_score_file,
    score_lines,
    scores_are_current,
    write_scores,
)
from sjfa_tools.store.shards import Shards, is_shard_folder


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(CohortSettings, ProgressiveSettings):
    method: str = setting(
        "auto",
        "Kind of score; auto is svm for SVMs, plda for i-vectors, frames for features without --progressive, "
        "else linear.",
        choices=("auto", "linear", "frames", "svm", "plda"),
    )
    top: int = setting(10, "Gaussians a frame in frame-by-frame scoring.", low=1, high=16384)
    norm: str = setting(
        "none",
        "Score normalisation: z and t in the order applied; s is their mean, and as its adaptive form.",
        choices=(*NORMS, "tza"),
    )
    cohort_top: int = setting(COHORT_TOP, "Highest cohort scores of each model and test that --norm as uses.", low=2)


def score(
    models: Path,
    tests: Path,
    trials: Path,
    scores: Path,
    settings: ScoreSettings,
    cohort: Path | None = None,
    cohort_list: Path | None = None,
    by_gender: Sequence[Path] = (),
    progressive: ProgressiveFiles = ProgressiveFiles(),  # noqa: B008
    job: Job | None = None,
) -> None:
    """Score every trial, in the list's order. The output '-' is standard output. The last job to finish writes it."""
    if job and (scores == Path("-") or progressive.save or progressive.history):
        raise UsageError("--job cannot go with --save, --history or scores on standard output; use a single job")
    _check_options(settings, progressive, bool(cohort))
    stored = Shards(models, "speakers", "svms")
    recordings, listed = open_recordings(tests, stored), read_trials(trials)
    model_rows = rows_of(listed.table, listed.models, stored.catalogue)
    test_rows = rows_of(listed.table, listed.tests, recordings.catalogue)
    rows = np.array([model_rows, test_rows])
    under_ids = listed.under_ids(rows, stored.ids, recordings.ids)
    members = (
        Members.listed(open_recordings(cohort, stored), cohort_list, settings.cohort_per_speaker) if cohort else None
    )
    genders = genders_by_id(by_gender, [stored, members.source]) if by_gender and members else {}

    method = _method(settings, stored, tests)
    inputs = stored.fingerprint, recordings.fingerprint, listed.fingerprint, genders
    cohort_inputs = members and (members.source.fingerprint, members.speakers, members.rows)
    lineage = stored.lineage | {"scoring": _scoring(stored, method, members, bool(by_gender))}
    adaptation = None
    if settings.progressive != "none":
        require_statistics(recordings, "--progressive")
        cohort_stamp = digest(cohort_inputs, bool(by_gender)) if settings.norm == "tza" else ""
        adaptation = Adaptation(stored, listed, under_ids, settings, progressive, cohort_stamp)
        adaptation.require_system(lineage)
    elif stored.histories:
        require_new_tests(stored, under_ids)
    table = settings.table() | {"method": method, "adapted": bool(adaptation or stored.histories)}
    record = Record.of("scores", table, lineage, inputs, cohort_inputs, adaptation and adaptation.fingerprint)
    if scores != Path("-"):
        with suppress(FileNotFoundError):  # another job has removed an earlier result
            prepare_output(scores, "a score file", is_score_file, filter(None, [trials, progressive.weigh_by]))
    sources = [path for path in (models, tests, trials, cohort) if path]
    others_are_current = not adaptation or adaptation.outputs_are_current(record, sources, scores)
    if others_are_current and scores_are_current(scores, record):
        Parts(scores, record.stamp).remove()  # of a run that was killed as it ended
        up_to_date(scores)
        return

    def compute() -> np.ndarray:
        system = FrameSystem(stored, settings.top) if method == "frames" else _PRODUCT_SYSTEMS[method](stored)
        values = np.empty(rows.shape[1])
        for chosen, group in _groups(stored, rows[0], members, genders if by_gender else None):
            values[chosen] = _scored(system, recordings, rows, chosen, settings, group, adaptation, job or ALONE)
        return values

    values = gathered_scores(scores, record, job, compute) if job else compute()
    if values is None:
        done(scores, f"{rows.shape[1]:,} trials", job)
        return
    if not np.isfinite(values).all():
        raise listed.table.error(int(np.argmin(np.isfinite(values))), "the score is not finite; check the features")
    if adaptation:
        adaptation.write()
        if not job:
            done(scores, adaptation.summary())
    if scores == Path("-"):
        sys.stdout.write(score_lines(scores, listed, values))
    else:
        write_scores(scores, record, listed, values)
    done(scores, f"{len(values):,} trials, {method} scoring, normalisation {settings.norm}")


_PRODUCT_SYSTEMS: dict[str, Callable[[Shards], System]] = {"linear": LinearSystem, "svm": SvmSystem, "plda": PldaSystem}


def uses_cohort(settings: ScoreSettings, weigh_by: Path | None) -> bool:
    """Whether scores are normalised, or tests are weighed by their TZ scores."""
    return settings.norm != "none" or (settings.progressive in ("unsupervised", "threshold") and not weigh_by)


def scores_frames(settings: ScoreSettings, models: Path, tests: Path) -> bool:
    tests.stat()
    return _method(settings, Shards(models, "speakers", "svms"), tests) == "frames"


def _check_options(settings: ScoreSettings, files: ProgressiveFiles, has_cohort: bool) -> None:
    mode, norm = settings.progressive, settings.norm
    faults = {
        "--norm tza follows a model that learns; add --progressive, or use tz": mode == "none" and norm == "tza",
        "--progressive takes --norm none, tz or tza": mode != "none" and norm not in ("none", "tz", "tza"),
        "--progressive takes linear or SVM scores, not --method frames": mode != "none" and settings.method == "frames",
        "--progressive unsupervised needs --wmap, a file from train-wmap, or else --weigh-by": (
            mode == "unsupervised" and not (files.wmap or files.weigh_by)
        ),
        f"--norm {norm} needs --cohort": norm != "none" and not has_cohort,
        f"--progressive {mode} weighs trials by TZ scores, and needs --cohort": (
            uses_cohort(settings, files.weigh_by) and not has_cohort
        ),
    }
    if fault := next((message for message, applies in faults.items() if applies), None):
        raise UsageError(fault)


def _scoring(models: Shards, method: str, members: Members | None, by_gender: bool) -> dict[str, Any]:
    """What else, besides the models' lineage, decides how normalised scores are distributed."""
    facts: dict[str, Any] = {"method": method}
    if models.record.kind == "svms":
        facts |= models.record.settings | {"impostors": models.record.details["impostors"]["fingerprint"]}
    if members:
        facts |= members.described() | {"by-gender": by_gender}
    return facts


def _method(settings: ScoreSettings, models: Shards, tests: Path) -> str:
    if settings.progressive != "none":
        require_supervectors(models, "--progressive")
    if settings.method not in ("auto", "plda"):
        require_supervectors(models, f"--method {settings.method}")
    if holds_ivectors(models):
        return "plda"
    are_svms = models.record.kind == "svms"
    if settings.method == "auto":
        is_linear = is_shard_folder(tests) or settings.progressive != "none"
        return "svm" if are_svms else "linear" if is_linear else "frames"
    if settings.method == "plda" or are_svms != (settings.method == "svm"):
        raise FileError(models.path, f"holds {models.record.kind}, which --method {settings.method} cannot score")
    return settings.method


def _groups(
    models: Shards, model_rows: np.ndarray, members: Members | None, genders: dict[str, str] | None
) -> list[tuple[np.ndarray, Members | None]]:
    """The trials that share a cohort, by their numbers, each with that cohort."""
    if members is None or genders is None:
        return [(np.arange(len(model_rows)), members)]
    used, position = np.unique(model_rows, return_inverse=True)
    of_trial = np.array([gender_of(models, row, genders) for row in used])[position]
    return [(np.flatnonzero(of_trial == gender), members.of_gender(gender, genders)) for gender in np.unique(of_trial)]


def _scored(
    system: System,
    tests: Recordings,
    rows: np.ndarray,
    trials: np.ndarray,
    settings: ScoreSettings,
    members: Members | None,
    adaptation: Adaptation | None,
    job: Job,
) -> np.ndarray:
    """Scores of some trials of the list, which is given as pairs (2, all trials) of a model's row and a test's row."""
    used, positions = zip(*(np.unique(side, return_inverse=True) for side in rows[:, trials]), strict=True)
    models, read, pairs = system.models().only(used[0]), system.tests(tests).only(used[1]), np.array(positions)
    norm = settings.norm
    with located(members.source.path) if members else nullcontext():
        in_trials = [system.stored.recordings[row] for row in used[0]], [tests.recordings[row] for row in used[1]]
        cohort = members.cohort(system, *in_trials, norm != "z") if members else None
        if adaptation:
            assert isinstance(system, LinearSystem)
            return adaptation.scored(system, tests, used, pairs, trials, norm, cohort, job)
        return score_trials(system.scorer, models, read, pairs, norm, cohort, job, settings.cohort_top)
