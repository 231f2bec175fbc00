"""Models, tests and a trial list to scores."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.lists import read_genders, read_trials, read_utt2spk, rows_of
from sjfa_tools.formats.record import Record
from sjfa_tools.formats.scores import is_score_file, score_lines, score_record, write_scores
from sjfa_tools.formats.shards import Shards
from sjfa_tools.formats.writing import prepare_output
from sjfa_tools.progress import log, up_to_date
from sjfa_tools.scoring.normalisation import NORMS, Cohort, score_trials
from sjfa_tools.settings import Settings, setting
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


@dataclass(frozen=True)
class _Members:
    """Rows of the cohort's source, with the speaker of each."""

    source: Recordings
    speakers: dict[int, str]

    @classmethod
    def listed(cls, source: Recordings, listing: Path | None, per_speaker: int) -> "_Members":
        if not listing:
            return cls(source, dict(enumerate(source.ids)))
        table = read_utt2spk(listing, speaker_optional=True)
        rows = rows_of(table, table.column(0), source.ids, source.path).tolist()
        speakers, taken = {}, Counter[str]()
        for row, speaker in sorted(zip(rows, table.column(-1), strict=True)):
            taken[speaker] += 1
            if not per_speaker or taken[speaker] <= per_speaker:
                speakers[row] = speaker
        return cls(source, speakers)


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
        _Members.listed(open_recordings(cohort, stored), cohort_list, settings.cohort_per_speaker) if cohort else None
    )
    genders = {name: gender for folder in by_gender for name, gender in read_genders(folder).items()}

    method = _method(settings, stored, recordings)
    inputs = stored.fingerprint, recordings.fingerprint, listed.names, genders
    cohort_inputs = members and (members.source.fingerprint, members.speakers)
    record = Record.of("scores", settings.table() | {"method": method}, stored.lineage, inputs, cohort_inputs)
    if scores != Path("-"):
        prepare_output(scores, "a score file", is_score_file, [trials])
        if (earlier := score_record(scores)) and earlier.stamp == record.stamp:
            up_to_date(scores)
            return

    system = FrameSystem(stored, settings.top) if method == "frames" else _PRODUCT_SYSTEMS[method](stored)
    values = np.empty(len(model_rows))
    for chosen, group in _groups(stored, model_rows, members, genders, bool(by_gender)):
        values[chosen] = _scored(system, recordings, model_rows[chosen], test_rows[chosen], settings.norm, group)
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
    models: Shards, model_rows: np.ndarray, members: _Members | None, genders: dict[str, str], by_gender: bool
) -> list[tuple[np.ndarray, _Members | None]]:
    """The trials that share a cohort, as a mask, each with that cohort."""
    if not (members and by_gender):
        return [(np.ones(len(model_rows), bool), members)]

    def gender_of(source: Recordings, row: int) -> str:
        found = {genders.get(name, "") for name in source.recordings[row]}
        if len(found) > 1 or "" in found:
            raise FileError(source.path, f"'{source.ids[row]}' has no single gender in the folders of --by-gender")
        return found.pop()

    used, position = np.unique(model_rows, return_inverse=True)
    trial_genders = np.array([gender_of(models, row) for row in used])[position]
    groups: list[tuple[np.ndarray, _Members | None]] = []
    for gender in np.unique(trial_genders):
        alike = {row: speaker for row, speaker in members.speakers.items() if gender_of(members.source, row) == gender}
        if not alike:
            raise FileError(members.source.path, f"the cohort has no recordings of gender {gender}; add some")
        groups.append((trial_genders == gender, _Members(members.source, alike)))
    return groups


def _scored(
    system: LinearSystem,
    tests: Recordings,
    model_rows: np.ndarray,
    test_rows: np.ndarray,
    norm: str,
    members: _Members | None,
) -> np.ndarray:
    used_models, model_positions = np.unique(model_rows, return_inverse=True)
    used_tests, test_positions = np.unique(test_rows, return_inverse=True)
    pairs = np.array([model_positions, test_positions])
    work = system.scorer, system.models().only(used_models), system.tests(tests).only(used_tests), pairs
    if not members:
        return score_trials(*work)

    source, rows = members.source, np.array(list(members.speakers))
    speakers = np.unique(list(members.speakers.values()), return_inverse=True)[1]
    speaker_of = {name: speaker for row, speaker in zip(rows, speakers, strict=True) for name in source.recordings[row]}
    spoken: dict[int, list[str]] = {}
    for name, speaker in speaker_of.items():
        spoken.setdefault(speaker, []).append(name)

    def speakers_in(holder: Recordings, used: np.ndarray) -> list[list[int]]:
        return [[speaker_of[name] for name in holder.recordings[row] if name in speaker_of] for row in used]

    cohort_tests = system.tests(source).only(rows)
    as_models = system.cohort_models(source, rows, [spoken.get(s, []) for s in speakers]) if "t" in norm else None
    cohort = Cohort(
        as_models, cohort_tests, speakers, speakers_in(system.stored, used_models), speakers_in(tests, used_tests)
    )
    with located(source.path):
        return score_trials(*work, norm, cohort)
