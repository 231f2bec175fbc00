"""A long recording, read a stretch at a time so that no copy of the whole is made."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from sjfa_tools.diarisation.turns import stretches
from sjfa_tools.evaluation.der import Turn
from sjfa_tools.frontend.samples import as_floats, checked_samples


class Signal(NamedTuple):
    samples: np.ndarray  # one channel, as int16 or as floats between -1 and 1
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def stretch(self, start: float, end: float, rate: int = 0) -> np.ndarray:
        """As float32, at another sample rate if one is given."""
        own = self.samples[round(start * self.rate) : round(end * self.rate)]
        own = checked_samples(as_floats(own))
        return own if rate in (0, self.rate) else soxr.resample(own, self.rate, rate)

    def joined(self, spans: np.ndarray, rate: int = 0) -> np.ndarray:
        """The stretches between starts and ends (N, 2), one after another."""
        whole = np.concatenate([self.stretch(start, end) for start, end in spans])
        return whole if rate in (0, self.rate) else soxr.resample(whole, self.rate, rate)

    def only(self, regions: Iterable[Sequence[float]]) -> np.ndarray:
        """One speaker's regions, which may overlap, cut out. The voice detector then goes by their level and noise.

        By another speaker's, it could keep their noise, in which strangers sound alike.
        """
        covered = stretches(Turn(start, end, "") for start, end in regions)
        return self.joined(np.array([(0, 0), *((start, end) for start, end, inside in covered if inside)]))
