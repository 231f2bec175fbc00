"""Trials that test nothing, and labels that cannot all be true."""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError, some
from sjfa_tools.formats.lists.trials import Trials


@dataclass(frozen=True)
class KeyCheck:
    """Recordings are numbers, and copies of one have the same number."""

    trials: Trials
    enrolment: list[list[int]]  # the recordings of each model
    models: np.ndarray  # each trial's position in `enrolment`
    tests: np.ndarray  # each trial's recording

    def require_no_self_trials(self) -> None:
        enrolled = np.array([_pair(model, each) for model, own in enumerate(self.enrolment) for each in own])
        if len(rows := np.flatnonzero(np.isin(_pair(self.models, self.tests), enrolled))):
            raise self._error(rows, "tests a recording against itself, since the model is enrolled on it", "remove it")

    def require_one_label_a_pair(self, labels: np.ndarray) -> None:
        """A model of one recording stands for that recording, so a pair may also come back reversed."""
        kinds: dict[frozenset[int], int] = {}
        first_free = self._recording_count()
        numbers = [
            own[0] if len({*own}) == 1 else kinds.setdefault(frozenset(own), first_free + len(kinds))
            for own in self.enrolment
        ]
        sides = np.sort([np.array(numbers)[self.models], self.tests], axis=0)
        _, firsts, groups = np.unique(_pair(*sides), return_index=True, return_inverse=True)
        if len(rows := np.flatnonzero(labels != labels[firsts[groups]])):
            line = self.trials.table.lines[firsts[groups[rows[0]]]]
            cause = f"is a {_label(labels[rows[0]])}, but line {line} gives the same recordings the other label"
            raise self._error(rows, cause, "correct one of them")

    def label_against_speakers(self, labels: np.ndarray, speakers: dict[int, str]) -> SjfaError | None:
        """The error for a label that the speakers contradict, among trials whose recordings all have a known one."""
        numbers = {speaker: number for number, speaker in enumerate(dict.fromkeys(speakers.values()))}
        of_recordings = np.full(self._recording_count(), -1)
        for recording in speakers.keys() & range(len(of_recordings)):
            of_recordings[recording] = numbers[speakers[recording]]
        of_models, of_tests = [of_recordings[own].tolist() for own in self.enrolment], of_recordings[self.tests]
        spoken = [_pair(model, speaker) for model, own in enumerate(of_models) for speaker in own if speaker >= 0]
        are_known = np.array([min(own) >= 0 for own in of_models])[self.models] & (of_tests >= 0)
        if not len(rows := np.flatnonzero(are_known & (np.isin(_pair(self.models, of_tests), spoken) != labels))):
            return None
        model = " and ".join(sorted({speakers[each] for each in self.enrolment[self.models[rows[0]]]}))
        found = f"the model to {model} and the test to {speakers[self.tests[rows[0]]]}"
        return self._error(rows, f"is a {_label(labels[rows[0]])}, but utt2spk gives {found}", "correct one of the two")

    def chained_nontarget(self, labels: np.ndarray) -> SjfaError | None:
        """The error for a non-target whose two sides are joined by enrolments and target trials, if there is one."""
        first_model = self._recording_count()
        neighbours = defaultdict[int, list[tuple[int, int]]](list)  # each with the row of its trial, or -1
        enrolments = [(first_model + model, each, -1) for model, own in enumerate(self.enrolment) for each in own]
        targets = np.column_stack([first_model + self.models, self.tests, np.arange(len(labels))])[labels].tolist()
        for one, other, row in [*enrolments, *targets]:
            neighbours[one].append((other, row))
            neighbours[other].append((one, row))
        groups = np.arange(first_model + len(self.enrolment))
        grouped: set[int] = set()
        for start in list(neighbours):
            if start not in grouped:
                grouped.update(reached := _steps_from(start, neighbours))
                groups[list(reached)] = start
        if not len(rows := np.flatnonzero(~labels & (groups[first_model + self.models] == groups[self.tests]))):
            return None
        start, node, lines = int(first_model + self.models[rows[0]]), int(self.tests[rows[0]]), []
        steps = _steps_from(start, neighbours)
        while node != start:
            node, row = steps[node]
            lines += [self.trials.table.lines[row]] if row >= 0 else []
        chain = f"the targets on line {some(list(map(str, sorted(lines))), 8)}" if lines else "the enrolments"
        return self._error(rows, f"is a non-target, but {chain} make its two sides one speaker", "correct the key")

    def _recording_count(self) -> int:
        return 1 + max(int(self.tests.max()), *map(max, self.enrolment))

    def _error(self, rows: np.ndarray, cause: str, remedy: str) -> SjfaError:
        trial = f"{self.trials.models[rows[0]]} {self.trials.tests[rows[0]]}"
        count = f" ({len(rows):,} trials are like this)" if len(rows) > 1 else ""
        return self.trials.table.error(rows[0], f"the trial '{trial}' {cause}{count}; {remedy}")


def _pair(first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray:
    return np.left_shift(first, 32, dtype=np.int64) + second


def _label(is_target: bool) -> str:
    return "target" if is_target else "non-target"


def _steps_from(start: int, neighbours: dict[int, list[tuple[int, int]]]) -> dict[int, tuple[int, int]]:
    """For each node that can be reached, the node and the row before it on a shortest way there."""
    steps, queue = {start: (start, -1)}, deque([start])
    while queue:
        for other, row in neighbours[node := queue.popleft()]:
            if other not in steps:
                steps[other] = node, row
                queue.append(other)
    return steps
