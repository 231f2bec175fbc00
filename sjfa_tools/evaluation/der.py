"""The diarisation error rate (DER)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.settings import Settings, setting

type Spans = Sequence[tuple[float, float]]


class Turn(NamedTuple):
    start: float  # in seconds
    end: float
    speaker: str


@dataclass(frozen=True, kw_only=True)
class CollarSettings(Settings):
    collar: float = setting(
        0.25, "With RTTM files, do not score this many seconds on each side of a reference boundary."
    )


class Errors(NamedTuple):
    """In seconds. Time in which several people talk counts once for each of them."""

    speech: float
    missed: float
    false_alarm: float
    confusion: float

    def rates(self) -> dict[str, float]:
        """As shares of the speech. Without any speech, a false alarm is a rate of 1."""
        whole = self.speech or self.false_alarm or 1.0
        shares = {name: getattr(self, name) / whole for name in self._fields[1:]}
        return {"der": sum(shares.values())} | shares | {"speech_seconds": self.speech}


def diarisation_errors(
    reference: Sequence[Turn], found: Sequence[Turn], collar: float, scored: Spans | None = None
) -> Errors:
    """Of one recording, or of its `scored` spans, with the speakers paired so that they agree for longest."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import coo_array

    sides = [[turn for turn in turns if turn.end > turn.start] for turns in (reference, found)]
    collars = [(time - collar, time + collar) for turn in sides[0] for time in turn[:2]]
    times = np.unique([*(turn[:2] for turns in sides for turn in turns), *collars, *(scored or [])])
    if len(times) < 2:
        return Errors(0.0, 0.0, 0.0, 0.0)

    def holding(spans: Spans | Sequence[Turn], owners: np.ndarray | None = None) -> coo_array:
        """How many of each owner's spans hold each interval between the times."""
        first, last = np.searchsorted(times, np.array([span[:2] for span in spans], float).reshape(-1, 2)).T
        owners, sizes = np.zeros(len(spans), int) if owners is None else owners, last - first
        intervals = np.arange(sizes.sum()) + np.repeat(last - sizes.cumsum(), sizes)
        shape = owners.max(initial=0) + 1, len(times) - 1
        return coo_array((np.ones(len(intervals)), (np.repeat(owners, sizes), intervals)), shape).tocsr()

    seconds = np.diff(times) * (holding(collars).sum(axis=0) == 0)
    if scored is not None:
        seconds *= holding(scored).sum(axis=0) > 0
    true, told = (
        holding(turns, np.unique([turn.speaker for turn in turns], return_inverse=True)[1]) for turns in sides
    )
    rows, columns = linear_sum_assignment(((true * seconds) @ told.T).toarray(), maximize=True)
    talking, heard, correct = (own.sum(axis=0) for own in (true, told, true[rows].minimum(told[columns])))
    both = np.minimum(talking, heard)
    return Errors(*(float(seconds @ count) for count in (talking, talking - both, heard - both, both - correct)))
