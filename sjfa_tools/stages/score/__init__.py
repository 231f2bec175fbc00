"""Models, tests and a trial list to scores."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, UsageError, located
from sjfa_tools.factors.jfa import AdaptSettings
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.ids import rows_of
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import distinct, in_blocks
from sjfa_tools.progress import done
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.normalisation import COHORT_TOP, NORMS, Normaliser, score_trials
from sjfa_tools.scoring.scorers import MODEL_BLOCK, Rows
from sjfa_tools.settings import setting
from sjfa_tools.stages.score.progressive import Adaptation, ProgressiveFiles, ProgressiveSettings, require_new_tests
from sjfa_tools.store.cohort import CohortSettings, Members, gender_of, genders_by_id
from sjfa_tools.store.enrolment import Enrolment
from sjfa_tools.store.kaldi_backends import is_kaldi_backend, open_model
from sjfa_tools.store.record import Record
from sjfa_tools.store.recordings import Recordings, encoded, holds_speakers, open_recordings
from sjfa_tools.store.scores import prepare_scores, write_scores
from sjfa_tools.store.shards import is_shard_folder
from sjfa_tools.store.speakers import Speakers
from sjfa_tools.store.tensors import holds_kind
from sjfa_tools.store.texts import gathered, text_is_current
from sjfa_tools.store.vectors import Vectors


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(CohortSettings, ProgressiveSettings):
    method: str = setting(
        "auto",
        "Scoring method. 'auto' chooses 'svm' for SVMs, the back end's own method for vectors, 'frames' (frame by "
        "frame) for features without --progressive, and otherwise 'linear'.",
        choices=("auto", "linear", "frames", "svm", "cosine", "plda"),
    )
    top: int = setting(
        10, "Number of best Gaussians to use for each frame in frame-by-frame scoring.", low=1, high=16384
    )
    norm: str = setting(
        "none",
        "Score normalisation. 'z' is Z-norm and 't' is T-norm; 'zt' and 'tz' apply both, in that order. 's' is their "
        "mean (S-norm), and 'as' is adaptive S-norm. 'tza' is 'tz' with Z-norm statistics that follow a "
        "--progressive model.",
        choices=NORMS,
    )
    cohort_top: int = setting(
        COHORT_TOP,
        "With --norm as, the number of highest cohort scores to use for each model and each test.",
        low=2,
        formerly=200,
    )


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
    enrol: Path | None = None,
) -> None:
    """Score every trial, in the list's order. The output '-' is standard output. The last job to finish writes it.

    If `models` is a back end, they are enrolled on the tests: as `enrol` lists them, or else one on each.
    """
    if job and (scores == Path("-") or progressive.save or progressive.history):
        raise UsageError("--job cannot go with --save, --history or scores on standard output; use a single job")
    _check_options(settings, progressive, bool(cohort))
    if is_backend(models):
        recordings: Recordings = Vectors(tests)
        stored: Speakers = Enrolment(open_model(models), recordings, AdaptSettings(), enrol)  # type: ignore[arg-type]
    else:
        stored = Speakers(models, "speakers", "svms", "backend", "system")
        recordings = open_recordings(tests, stored)
    listed = read_trials(trials)
    model_rows = rows_of(listed.table, listed.models, stored.catalogue)
    test_rows = rows_of(listed.table, listed.tests, recordings.catalogue)
    rows = np.array([model_rows, test_rows])
    under_ids = listed.under_ids(rows, stored.ids, recordings.ids)
    members = (
        Members.listed(open_recordings(cohort, stored), cohort_list, settings.cohort_per_speaker) if cohort else None
    )
    if members and isinstance(recordings, Vectors):
        members = members.beside(recordings)
    genders = genders_by_id(by_gender, [stored, members.source]) if by_gender and members else {}

    method = _method(settings, stored, tests)
    inputs = stored.fingerprint, recordings.fingerprint, listed.fingerprint, genders
    cohort_inputs = members and (members.source.fingerprint, members.speakers, members.rows)
    lineage = stored.lineage | {"scoring": scoring_facts(stored, method, members, bool(by_gender))}
    adaptation = None
    if settings.progressive != "none":
        if holds_speakers(recordings):
            raise FileError(tests, "holds speakers, and --progressive needs statistics or features")
        other_norm = [] if settings.norm == "tza" else [settings.norm, settings.cohort_top]
        cohort_stamp = "" if settings.norm in ("none", "tz") else digest(cohort_inputs, bool(by_gender), *other_norm)
        adaptation = Adaptation(stored, listed, under_ids, settings, progressive, cohort_stamp)
        adaptation.require_system(lineage)
    elif stored.histories:
        require_new_tests(stored, under_ids)
    table = settings.table() | {"method": method, "adapted": bool(adaptation or stored.histories)}
    table |= {"cohort-speakers": members.grouping()} if members else {}
    table |= {"weigher": adaptation.weigher} if adaptation and adaptation.weigher else {}
    record = Record.of("scores", table, lineage, inputs, cohort_inputs, adaptation and adaptation.fingerprint)
    prepare_scores(scores, filter(None, [trials, enrol, progressive.weigh_by]))
    sources = [path for path in (models, tests, trials, cohort) if path]
    others_are_current = not adaptation or adaptation.outputs_are_current(record, sources, scores)
    if others_are_current and text_is_current(scores, record):
        return

    def compute() -> Arrays:
        backend = _backend(stored, method, settings, trains=bool(adaptation or (members and settings.norm != "z")))
        values = np.empty(rows.shape[1])
        for chosen, cohort, gender in _groups(stored, rows[0], members, genders if by_gender else None):
            values[chosen] = _scored(
                backend, stored, recordings, rows, chosen, settings, cohort, gender, adaptation, job or ALONE
            )
        return {"trials": (own := np.flatnonzero(~np.isnan(values))), "scores": values[own]}

    def join(parts: Iterable[Arrays]) -> np.ndarray:
        values = np.full(rows.shape[1], np.nan)
        for part in parts:
            values[part["trials"]] = part["scores"]
        return values

    if (values := gathered(scores, record, job, compute, join)) is None:
        done(scores, f"{rows.shape[1]:,} trials", job)
        return
    if not np.isfinite(values).all():
        raise listed.table.error(int(np.argmin(np.isfinite(values))), "the score is not finite; check the features")
    if adaptation:
        adaptation.write()
        if not job:
            done(scores, adaptation.summary())
    write_scores(scores, record, listed, values)
    done(scores, f"{len(values):,} trials, {method} scoring, normalisation {settings.norm}")


def is_backend(models: Path) -> bool:
    return holds_kind(models, "backend") or is_kaldi_backend(models)


def uses_cohort(settings: ScoreSettings, weigh_by: Path | None) -> bool:
    """Whether scores are normalised, or tests are weighed by their TZ scores."""
    return settings.norm != "none" or (settings.progressive in ("unsupervised", "threshold") and not weigh_by)


def scores_frames(settings: ScoreSettings, models: Path, tests: Path) -> bool:
    tests.stat()
    return not is_backend(models) and _method(settings, Speakers(models), tests) == "frames"


def _check_options(settings: ScoreSettings, files: ProgressiveFiles, has_cohort: bool) -> None:
    mode, norm = settings.progressive, settings.norm
    faults = {
        "--norm tza follows a model that learns from its trials; add --progressive, or use tz": mode == "none"
        and norm == "tza",
        "--progressive takes --norm s, as, none, tz or tza": mode != "none" and norm in ("z", "t", "zt"),
        "--progressive takes any kind of score but not --method frames": mode != "none" and settings.method == "frames",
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


def scoring_facts(
    models: Speakers, method: str, members: Members | None = None, by_gender: bool = False
) -> dict[str, Any]:
    """What else, besides the models' lineage, decides how normalised scores are distributed."""
    facts: dict[str, Any] = {"method": method}
    if models.record.kind == "svms":
        facts |= models.record.settings | {"impostors": models.record.details["impostors"]["fingerprint"]}
    if members:
        facts |= members.described() | {"by-gender": by_gender}
    return facts


def _method(settings: ScoreSettings, models: Speakers, tests: Path) -> str:
    if models.are_vectors:
        if settings.method not in ("auto", "cosine", "plda"):
            models.require_supervectors(f"--method {settings.method}")
        if settings.method not in ("auto", own := models.model_file().record.settings.get("kind", "plda")):
            raise FileError(
                models.model_file().path,
                f"is a {own} back end, and --method cannot change that; train another with train-backend --kind",
            )
        return own
    are_svms = models.record.kind == "svms"
    if settings.method == "auto":
        is_linear = is_shard_folder(tests) or settings.progressive != "none"
        return "svm" if are_svms else "linear" if is_linear else "frames"
    if settings.method in ("cosine", "plda") or are_svms != (settings.method == "svm"):
        raise FileError(
            models.path,
            f"holds {models.record.kind}, which --method {settings.method} cannot score; leave out --method",
        )
    return settings.method


def _groups(
    models: Speakers, model_rows: np.ndarray, members: Members | None, genders: dict[str, str] | None
) -> list[tuple[np.ndarray, Members | None, str]]:
    """The trials that share a cohort, by their numbers, each with that cohort and its gender, if it has one."""
    if members is None or genders is None:
        return [(np.arange(len(model_rows)), members, "")]
    used, position = np.unique(model_rows, return_inverse=True)
    of_trial = np.array([gender_of(models, row, genders) for row in used])[position]
    return [
        (np.flatnonzero(of_trial == gender), members.of_gender(gender, genders), gender)
        for gender in np.unique(of_trial)
    ]


def _backend(models: Speakers, method: str, settings: ScoreSettings, trains: bool) -> Backend:
    backend = models.backend(trains)
    if method != "frames":
        return backend
    from sjfa_tools.scoring.backends.frames import FrameBackend  # loads numba

    assert isinstance(backend, LinearBackend)
    return FrameBackend(backend.jfa, backend.jointly, settings.top)


def _scored(
    backend: Backend,
    stored: Speakers,
    recordings: Recordings,
    rows: np.ndarray,
    trials: np.ndarray,
    settings: ScoreSettings,
    members: Members | None,
    gender: str,
    adaptation: Adaptation | None,
    job: Job,
) -> np.ndarray:
    """Scores of some trials of the list, which is given as pairs (2, all trials) of a model's row and a test's row."""
    used, positions = zip(*(distinct(side) for side in rows[:, trials]), strict=True)
    pairs, file = np.array(positions), stored.model_file()
    numbers = Rows.of(used[0], members.own_speakers(stored, used[0]) if members else ())
    tests = encoded(recordings, file, backend.name).only(
        used[1], members.own_speakers(recordings, used[1]) if members else ()
    )
    with located(members.source.path) if members else nullcontext():
        cohort = members.cohort(backend, file, settings.norm != "z") if members else None
        normaliser = Normaliser(settings.norm, cohort, settings.cohort_top, backend.scorer)
        if adaptation:
            return adaptation.scored(
                backend, normaliser, numbers, tests, pairs, trials, ["", "f", "m"].index(gender), job
            )
        models, same_as = numbers.mapped(partial(stored.models, backend)), None
        if backend.takes_vectors:
            models = Rows.of(in_blocks(models.read, models.count, MODEL_BLOCK), models.speakers)
            if isinstance(stored, Enrolment):
                same_as = stored.positions_among(*used)
        return score_trials(normaliser, models, tests.mapped(backend.tests), pairs, job, same_as)
