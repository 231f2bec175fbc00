"""Which trials of a list have the same sound on both sides, and what is to be cut from them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sjfa_tools.parallel import blocks, process_map
from sjfa_tools.sound.landmarks import Landmarks, are_copies, shared_stretches
from sjfa_tools.sound.selection import is_largely_shared, spans_to_cut
from sjfa_tools.sound.spans import NO_SPANS, Span, rounded, union

_PAIRS_AT_ONCE, _LANDMARKS_KEPT = 2048, 2048
_REMEMBERED = 16  # of the tests that a model accepted, so that a trial's cost does not grow with the list

type Group = tuple[int, ...]  # rows of recordings


class CutTrials(NamedTuple):
    """A recording without some of its sound gets a row after those of the recordings, and so does a group of such."""

    groups: list[Group]
    pairs: np.ndarray  # (2, P)
    is_sharing: np.ndarray  # (P,)
    cuts: dict[tuple[int, tuple[Span, ...]], int]  # a recording's row and what is left out of it: the new row


class SharedSound:
    def __init__(self, peaks: dict[int, np.ndarray], recordings: int) -> None:
        self._count = recordings
        self._landmarks = lru_cache(_LANDMARKS_KEPT)(lambda row: Landmarks.of(peaks.get(row, np.empty(0))))

    def without_copies(self, group: Sequence[int]) -> Group:
        kept: list[int] = []
        for row in group:
            if not any(are_copies(self._landmarks(row), self._landmarks(other)) for other in kept):
                kept.append(row)
        return tuple(kept)

    def cut(self, groups: list[Group], pairs: np.ndarray, accepted: np.ndarray | None = None) -> CutTrials:
        """Models that learn from their `accepted` trials keep their sound, as in a roster, and those tests' counts too.

        If much of such a model's enrolment is shared, the trial gets the empty group.
        """
        found, held = (
            CutTrials([*groups], pairs.copy(), np.zeros(pairs.shape[1], bool), {}),
            _held(groups, pairs, accepted),
        )
        shared = self._search({(row, test) for rows, test in zip(held, pairs[1].tolist(), strict=True) for row in rows})
        numbers = {group: number for number, group in enumerate(groups)}

        def without(row: int, spans: Iterable[np.ndarray]) -> int:
            whole = rounded(union(np.concatenate([*spans])))
            return found.cuts.setdefault((row, whole), self._count + len(found.cuts)) if whole else row

        for trial, (model, test) in enumerate(pairs.T.tolist() if shared else ()):
            if not any((row, test) in shared for row in held[trial]):
                continue
            of_known, of_test = zip(
                *(shared.get((row, test), (NO_SPANS, NO_SPANS)) for row in held[trial]), strict=True
            )
            found.pairs[1, trial], found.is_sharing[trial] = without(test, of_test), True
            known = list(zip(group := groups[model], of_known, strict=False))
            if accepted is None:
                group = tuple(without(row, [spans]) for row, spans in known)
            elif is_largely_shared((self._landmarks(row).peaks, spans) for row, spans in known):
                group = ()
            if group not in numbers:
                numbers[group] = len(found.groups)
                found.groups.append(group)
            found.pairs[0, trial] = numbers[group]
        return found

    def _search(self, pairs: set[tuple[int, int]]) -> dict[tuple[int, int], tuple[np.ndarray, ...]]:
        def search(some: list[tuple[int, int]]) -> dict[tuple[int, int], tuple[np.ndarray, ...]]:
            stretches = {pair: shared_stretches(*map(self._landmarks, pair)) for pair in some}
            return {pair: tuple(map(spans_to_cut, both)) for pair, both in stretches.items() if both.size}

        ordered = sorted(pairs, key=lambda pair: (pair[1] // (_LANDMARKS_KEPT // 2), pair))
        parts = process_map(search, [ordered[cut] for cut in blocks(len(ordered), _PAIRS_AT_ONCE)], "comparing sound")
        return {pair: spans for part in parts for pair, spans in part.items()}


def _held(groups: list[Group], pairs: np.ndarray, accepted: np.ndarray | None) -> list[Group]:
    """At each trial, the model's enrolment and then the last tests that it accepted."""
    if accepted is None:
        return [groups[model] for model in pairs[0].tolist()]
    held, latest = [], defaultdict[int, deque[int]](lambda: deque(maxlen=_REMEMBERED))
    for model, test, is_accepted in zip(*pairs.tolist(), accepted.tolist(), strict=True):
        held.append((*groups[model], *latest[model]))
        latest[model].extend([test] * is_accepted)
    return held
