"""Models, tests and a trial list to scores."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.lists import read_genders, read_trials, rows_of
from sjfa_tools.formats.record import Record
from sjfa_tools.formats.scores import is_score_file, score_lines, score_record, write_scores
from sjfa_tools.formats.shards import Shards
from sjfa_tools.formats.writing import prepare_output
from sjfa_tools.progress import log, up_to_date
from sjfa_tools.scoring.normalisation import NORMS, score_trials
from sjfa_tools.settings import Settings, setting
from sjfa_tools.stages.cohort import Members, gender_of
from sjfa_tools.stages.systems import FrameSystem, LinearSystem, Recordings, SvmSystem, open_recordings


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(Settings):
    method: str = setting(
        "auto",
        "Kind of score; auto is svm for SVMs, frames for tests that are features, and otherwise linear.",
        choices=("auto", "linear", "frames", "svm"),
    )
    top: int = setting(10, "Gaussians a frame in frame-by-frame scoring.", low=1, high=16384)
    norm: str = setting("none", "Score normalisation; the letters are in the order applied.", choices=NORMS)
    cohort_per_speaker: int = setting(0, "Most recordings of one speaker of --cohort-list, by id; 0 takes all.")


def score(
    models: Path,
    tests: Path,
    trials: Path,
    scores: Path,
    settings: ScoreSettings,
    cohort: Path | None = None,
    cohort_list: Path | None = None,
    by_gender: Sequence[Path] = (),
) -> None:
    """Score every trial, in the list's order. The output '-' is standard output."""
    if (settings.norm == "none") == bool(cohort) or (not cohort and (cohort_list or by_gender)):
        raise SjfaError("score normalisation needs both --norm and --cohort")
    stored = Shards(models, "speakers", "svms")
    recordings, listed = open_recordings(tests, stored), read_trials(trials)
    model_rows = rows_of(listed.table, listed.table.column(0), stored.ids, models)
    test_rows = rows_of(listed.table, listed.table.column(1), recordings.ids, tests)
    members = (
        Members.listed(open_recordings(cohort, stored), cohort_list, settings.cohort_per_speaker) if cohort else None
    )
    genders = {name: gender for folder in by_gender for name, gender in read_genders(folder).items()}

    method = _method(settings, stored, recordings)
    inputs = stored.fingerprint, recordings.fingerprint, listed.names, genders
    cohort_inputs = members and (members.source.fingerprint, members.speakers, members.rows)
    record = Record.of("scores", settings.table() | {"method": method}, stored.lineage, inputs, cohort_inputs)
    if scores != Path("-"):
        prepare_output(scores, "a score file", is_score_file, [trials])
        if (earlier := score_record(scores)) and earlier.stamp == record.stamp:
            up_to_date(scores)
            return

    system = FrameSystem(stored, settings.top) if method == "frames" else _PRODUCT_SYSTEMS[method](stored)
    values = np.empty(len(model_rows))
    for chosen, group in _groups(stored, model_rows, members, genders if by_gender else None):
        values[chosen] = _scored(system, recordings, np.array([model_rows, test_rows])[:, chosen], settings.norm, group)
    if not np.isfinite(values).all():
        raise listed.table.error(int(np.argmin(np.isfinite(values))), "the score is not finite; check the features")
    if scores == Path("-"):
        sys.stdout.write(score_lines(listed, values))
    else:
        write_scores(scores, record, listed, values)
    log.info("%s: %s trials, %s scoring, normalisation %s", scores, f"{len(values):,}", method, settings.norm)


_PRODUCT_SYSTEMS = {"linear": LinearSystem, "svm": SvmSystem}


def _method(settings: ScoreSettings, models: Shards, tests: Recordings) -> str:
    are_svms = models.record.kind == "svms"
    if settings.method == "auto":
        return "svm" if are_svms else "linear" if isinstance(tests, Shards) else "frames"
    if are_svms != (settings.method == "svm"):
        raise FileError(models.path, f"holds {models.record.kind}, which --method {settings.method} cannot score")
    return settings.method


def _groups(
    models: Shards, model_rows: np.ndarray, members: Members | None, genders: dict[str, str] | None
) -> list[tuple[np.ndarray, Members | None]]:
    """The trials that share a cohort, as a mask, each with that cohort."""
    if members is None or genders is None:
        return [(np.ones(len(model_rows), bool), members)]
    used, position = np.unique(model_rows, return_inverse=True)
    of_trial = np.array([gender_of(models, row, genders) for row in used])[position]
    return [(of_trial == gender, members.of_gender(gender, genders)) for gender in np.unique(of_trial)]


def _scored(
    system: LinearSystem, tests: Recordings, rows: np.ndarray, norm: str, members: Members | None
) -> np.ndarray:
    """Scores of the pairs (2, trials) of a model's row and a test's row."""
    (used_models, used_tests), pairs = zip(*(np.unique(side, return_inverse=True) for side in rows), strict=True)
    work = system.scorer, system.models().only(used_models), system.tests(tests).only(used_tests), np.array(pairs)
    if not members:
        return score_trials(*work)
    in_models = [system.stored.recordings[row] for row in used_models]
    with located(members.source.path):
        cohort = members.cohort(system, in_models, [tests.recordings[row] for row in used_tests], "t" in norm)
        return score_trials(*work, norm, cohort)
