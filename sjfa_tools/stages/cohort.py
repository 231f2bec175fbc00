"""Choosing the cohort for score normalisation: by list, by speaker and by gender."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.lists import read_utt2spk, rows_of
from sjfa_tools.scoring.normalisation import Cohort
from sjfa_tools.stages.systems import LinearSystem, Recordings


def gender_of(source: Recordings, row: int, genders: dict[str, str]) -> str:
    found = {genders.get(name, "") for name in source.recordings[row]}
    if len(found) > 1 or "" in found:
        raise FileError(source.path, f"'{source.ids[row]}' has no single gender in the folders of --by-gender")
    return found.pop()


@dataclass(frozen=True)
class Members:
    """The rows of a source that form the cohort, and a number for the speaker of every row that was listed."""

    source: Recordings
    rows: list[int]
    speakers: dict[int, int]

    @classmethod
    def listed(cls, source: Recordings, listing: Path | None, per_speaker: int) -> "Members":
        """Without a list, every row is a member and a speaker of its own."""
        speakers = {row: row for row in range(len(source))}
        if listing:
            table = read_utt2spk(listing, speaker_optional=True)
            listed = rows_of(table, table.column(0), source.ids, source.path).tolist()
            numbers = np.unique(table.column(-1), return_inverse=True)[1].tolist()
            speakers = dict(sorted(zip(listed, numbers, strict=True)))
        rows, taken = [], Counter[int]()
        for row, speaker in speakers.items():
            taken[speaker] += 1
            if not per_speaker or taken[speaker] <= per_speaker:
                rows.append(row)
        return cls(source, rows, speakers)

    def of_gender(self, gender: str, genders: dict[str, str]) -> "Members":
        if not (rows := [row for row in self.rows if gender_of(self.source, row, genders) == gender]):
            raise FileError(self.source.path, f"the cohort has no recordings of gender {gender}; add some")
        return replace(self, rows=rows)

    def cohort(self, system: LinearSystem, models: list[list[str]], tests: list[list[str]], as_models: bool) -> Cohort:
        """The cohort for models and tests that were made from the recordings given. Z alone needs no `as_models`."""
        speaker_of = {name: speaker for row, speaker in self.speakers.items() for name in self.source.recordings[row]}
        spoken: dict[int, list[str]] = {speaker: [] for speaker in self.speakers.values()}
        for name, speaker in speaker_of.items():
            spoken[speaker].append(name)

        def speakers_in(groups: list[list[str]]) -> list[list[int]]:
            return [[speaker_of[name] for name in names if name in speaker_of] for names in groups]

        rows, speakers = np.array(self.rows), [self.speakers[row] for row in self.rows]
        cohort_tests = system.tests(self.source).only(rows)
        own = [spoken[speaker] for speaker in speakers]
        cohort_models = system.cohort_models(self.source, rows, own) if as_models else None
        return Cohort(cohort_models, cohort_tests, np.array(speakers), speakers_in(models), speakers_in(tests))
