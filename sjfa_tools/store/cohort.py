"""Choosing the cohort for score normalisation: by list, by speaker and by gender."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.paths import matching_ids
from sjfa_tools.formats.lists.speakers import read_genders, read_selection
from sjfa_tools.parallel import in_blocks
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.normalisation import Cohort
from sjfa_tools.scoring.scorers import OwnSpeakers
from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.recordings import Recordings, encoded
from sjfa_tools.store.shards import SHARD_ROWS
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.vectors import Vectors


@dataclass(frozen=True, kw_only=True)
class CohortSettings(Settings):
    cohort_per_speaker: int = setting(
        0, "Use at most this many recordings of each speaker in --cohort-list, chosen by id; 0 uses all."
    )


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
        raise FileError(
            source.path,
            f"'{source.ids[row]}' has no single gender in the folders of --by-gender; add its data folder, or correct "
            "spk2gender",
        )
    return found.pop()


@dataclass(frozen=True)
class Members:
    """The rows of a source that form the cohort, and the speaker of every row that was listed."""

    source: Recordings
    rows: list[int]
    speakers: dict[int, str]
    shares_ids: bool = True  # an id means the same recording here as in the trials

    @classmethod
    def listed(cls, source: Recordings, listing: Path | None, per_speaker: int) -> Members:
        """Without a list, every row is a member and a speaker of its own."""
        if listing:
            return cls(source, *read_selection(listing, source.catalogue, per_speaker))
        return cls(source, list(range(len(source))), dict(enumerate(source.ids)))

    def described(self) -> dict[str, int | str]:
        """As the record of scores has it."""
        return {"cohort-size": len(self.rows), "cohort-ids": digest(sorted(self.source.ids[row] for row in self.rows))}

    def grouping(self) -> str:
        """A fingerprint of which members are of one speaker."""
        firsts: dict[str, int] = {}
        return digest([firsts.setdefault(self.speakers[row], position) for position, row in enumerate(self.rows)])

    def beside(self, tests: Vectors) -> Members:
        """Two sets of vectors may both be numbered from 0, and have no recording in common."""
        assert isinstance(self.source, Vectors)
        ours = dict(zip(self.source.ids, self.source.values, strict=True))
        same = (
            np.allclose(ours[name], tests.values[row], 1e-2, 1e-3) for row, name in enumerate(tests.ids) if name in ours
        )
        return replace(self, shares_ids=all(same))

    def of_gender(self, gender: str, genders: dict[str, str]) -> Members:
        if not (rows := [row for row in self.rows if gender_of(self.source, row, genders) == gender]):
            raise FileError(self.source.path, f"the cohort has no recordings of gender {gender}; add some")
        return replace(self, rows=rows)

    @cached_property
    def _numbers(self) -> dict[int, int]:
        """The number of each listed row's speaker."""
        numbers = np.unique(list(self.speakers.values()), return_inverse=True)[1].tolist()
        return dict(zip(self.speakers, numbers, strict=True))

    @cached_property
    def _speaker_of(self) -> dict[str, int]:
        return {name: speaker for row, speaker in self._numbers.items() for name in self.source.recordings[row]}

    def own_speakers(self, source: Recordings, rows: np.ndarray) -> OwnSpeakers:
        """For some rows of models or tests, the cohort's speakers that they were made from."""
        speaker_of, recordings = self._speaker_of, source.recordings
        if not self.shares_ids or speaker_of.keys().isdisjoint(chain.from_iterable(recordings)):
            return ()
        return [[speaker_of[name] for name in recordings[row] if name in speaker_of] for row in rows.tolist()]

    def cohort(self, backend: Backend, model: TensorFile, as_models: bool = True) -> Cohort:
        """Each member as a test and, with `as_models`, as a model, which every norm but Z needs."""
        spoken = defaultdict[int, list[str]](list)
        for name, speaker in self._speaker_of.items():
            spoken[speaker].append(name)
        recordings = encoded(self.source, model, backend.name).only(np.array(self.rows))
        speakers = np.array([self._numbers[row] for row in self.rows])

        def both(rows: np.ndarray) -> tuple[Any, ...]:
            read, related = recordings.read(rows), [spoken[speaker] for speaker in speakers[rows]]
            return backend.as_cohort(read, related) if as_models else (backend.tests(read),)

        *models, tests = in_blocks(both, len(speakers), SHARD_ROWS, "cohort models")
        return Cohort(models[0] if models else None, tests, speakers)
