"""The part of a recording that counts: what was chosen of it, without other sounds and without shared sound."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sjfa_tools.sound.landmarks import Landmarks, peak_times, shared_stretches
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spans import NO_SPANS, covers, union, within, without
from sjfa_tools.sound.survey import Survey

_MOST_SHARED = 0.4
_MARGIN, _GRID = 0.25, 0.5  # seconds; on a grid, one greeting is cut alike against many recordings


class Selection(NamedTuple):
    signal: Signal
    survey: Survey
    chosen: np.ndarray  # spans
    shared: np.ndarray = NO_SPANS

    @classmethod
    def of(cls, signal: Signal, regions: Iterable[tuple[float, float]] | None = None) -> Selection:
        return cls(signal, Survey.of(signal), signal.whole if regions is None else within(union(regions), signal.whole))

    @property
    def speech(self) -> np.ndarray:
        return without(self.chosen, self.survey.other_sounds)

    @property
    def kept(self) -> np.ndarray:
        return without(self.speech, self.shared)

    @property
    def peaks(self) -> np.ndarray:
        """Those of the landmarks in its speech."""
        return self.survey.peaks[covers(self.speech, peak_times(self.survey.peaks))]

    def without_sound_of(self, others: Iterable[Landmarks]) -> Selection:
        own = Landmarks.of(self.peaks)
        found = [spans_to_cut(shared_stretches(own, other)[0]) for other in others]
        return self._replace(shared=union(np.concatenate([self.shared, *found])))


def spans_to_cut(stretches: np.ndarray) -> np.ndarray:
    """Shared stretches, widened."""
    return union(((start - _MARGIN) // _GRID * _GRID, -((-end - _MARGIN) // _GRID) * _GRID) for start, end in stretches)


def is_largely_shared(recordings: Iterable[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether a model that cannot be made again is too much a model of shared sound, given peaks and shared spans."""
    inside = np.concatenate([np.empty(0, bool), *(covers(spans, peak_times(peaks)) for peaks, spans in recordings)])
    return bool(inside.sum() > _MOST_SHARED * len(inside))
