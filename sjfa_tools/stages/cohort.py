"""Choosing the cohort for score normalisation: by list, by speaker and by gender."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.paths import matching_ids
from sjfa_tools.formats.lists.speakers import read_genders, read_selection
from sjfa_tools.scoring.normalisation import Cohort
from sjfa_tools.settings import Settings, setting
from sjfa_tools.stages.systems import Recordings, System


@dataclass(frozen=True, kw_only=True)
class CohortSettings(Settings):
    cohort_per_speaker: int = setting(0, "Most recordings of one speaker of --cohort-list, by id; 0 takes all.")


def genders_by_id(folders: Sequence[Path], sources: Sequence[Recordings]) -> dict[str, str]:
    """The genders in data folders, also under the ids of those recordings of the sources that they list by path."""
    genders = {name: gender for folder in folders for name, gender in read_genders(folder).items()}
    unlisted = [name for source in sources for names in source.recordings for name in names if name not in genders]
    if not (genders and unlisted):
        return genders
    with located("--by-gender"):
        paths = matching_ids(dict.fromkeys(unlisted), list(genders), {}, Path())
    return genders | {name: genders[path] for name, path in paths.items()}


def gender_of(source: Recordings, row: int, genders: dict[str, str]) -> str:
    found = {genders.get(name, "") for name in source.recordings[row]}
    if len(found) > 1 or "" in found:
        raise FileError(source.path, f"'{source.ids[row]}' has no single gender in the folders of --by-gender")
    return found.pop()


@dataclass(frozen=True)
class Members:
    """The rows of a source that form the cohort, and the speaker of every row that was listed."""

    source: Recordings
    rows: list[int]
    speakers: dict[int, str]

    @classmethod
    def listed(cls, source: Recordings, listing: Path | None, per_speaker: int) -> Members:
        """Without a list, every row is a member and a speaker of its own."""
        if listing:
            return cls(source, *read_selection(listing, source.catalogue, per_speaker))
        return cls(source, list(range(len(source))), dict(enumerate(source.ids)))

    def described(self) -> dict[str, int | str]:
        """As the record of scores has it."""
        return {"cohort-size": len(self.rows), "cohort-ids": digest(sorted(self.source.ids[row] for row in self.rows))}

    def of_gender(self, gender: str, genders: dict[str, str]) -> Members:
        if not (rows := [row for row in self.rows if gender_of(self.source, row, genders) == gender]):
            raise FileError(self.source.path, f"the cohort has no recordings of gender {gender}; add some")
        return replace(self, rows=rows)

    def cohort(self, system: System, models: list[list[str]], tests: list[list[str]], as_models: bool) -> Cohort:
        """The cohort for models and tests that were made from the recordings given. Z alone needs no `as_models`."""
        numbers = np.unique(list(self.speakers.values()), return_inverse=True)[1].tolist()
        number_of = dict(zip(self.speakers, numbers, strict=True))
        speaker_of = {name: speaker for row, speaker in number_of.items() for name in self.source.recordings[row]}
        spoken: dict[int, list[str]] = {speaker: [] for speaker in numbers}
        for name, speaker in speaker_of.items():
            spoken[speaker].append(name)

        def speakers_in(groups: list[list[str]]) -> list[list[int]]:
            return [[speaker_of[name] for name in names if name in speaker_of] for names in groups]

        rows, speakers = np.array(self.rows), [number_of[row] for row in self.rows]
        cohort_tests = system.tests(self.source).only(rows)
        own = [spoken[speaker] for speaker in speakers]
        cohort_models = system.cohort_models(self.source, rows, own) if as_models else None
        return Cohort(cohort_models, cohort_tests, np.array(speakers), speakers_in(models), speakers_in(tests))
