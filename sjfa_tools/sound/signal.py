"""A long recording, read a stretch at a time so that no copy of the whole is made."""

from typing import NamedTuple

import numpy as np
import soxr

from sjfa_tools.frontend.samples import as_floats, checked_samples


class Signal(NamedTuple):
    samples: np.ndarray  # one channel, as int16 or as floats between -1 and 1
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def whole(self) -> np.ndarray:
        return np.array([(0, self.seconds)])

    def stretch(self, start: float, end: float, rate: int = 0) -> np.ndarray:
        """As float32, at another sample rate if one is given."""
        own = self.samples[round(start * self.rate) : round(end * self.rate)]
        own = checked_samples(as_floats(own))
        return own if rate in (0, self.rate) else soxr.resample(own, self.rate, rate)

    def joined(self, spans: np.ndarray, rate: int = 0) -> np.ndarray:
        """The stretches between starts and ends (N, 2), one after another."""
        whole = np.concatenate([self.stretch(start, end) for start, end in spans])
        return whole if rate in (0, self.rate) else soxr.resample(whole, self.rate, rate)

    def only(self, spans: np.ndarray) -> np.ndarray:
        """A union of spans, cut out. The voice detector then goes by their level and noise alone.

        By another speaker's, it could keep this one's noise, in which strangers sound alike.
        """
        return self.samples if np.array_equal(spans, self.whole) else self.joined(np.vstack([(0, 0), spans]))
