"""The part of a recording that counts: what was chosen of it, without other sounds and without shared sound."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sjfa_tools.sound.landmarks import Landmarks, peak_times, shared_stretches
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spans import NO_SPANS, covers, duration, union, within, without
from sjfa_tools.sound.survey import Survey

_LEAST_SHARED = 0.4  # seconds; less is the edge of a sound that is left out anyway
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
        """Those of its landmarks. They include other sounds', in case a part of one was taken for speech."""
        return self.survey.peaks[covers(self.chosen, peak_times(self.survey.peaks))]

    def without_sound_of(self, others: Iterable[Landmarks]) -> Selection:
        own = Landmarks.of(self.peaks)
        found = [spans_to_cut(shared_stretches(own, other)[0], self.speech) for other in others]
        return self._replace(shared=union(np.concatenate([self.shared, *found])))


def spans_to_cut(stretches: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """Those of the shared stretches that lie in a recording's speech, widened."""
    if not len(stretches):
        return NO_SPANS
    spoken = [span for span in union(stretches) if duration(within(span[None], speech)) >= _LEAST_SHARED]
    return union(((start - _MARGIN) // _GRID * _GRID, -((-end - _MARGIN) // _GRID) * _GRID) for start, end in spoken)
