"""Whether a recording is enough like a system's training speech for its calibration to hold.

Speech visits most Gaussians of a UBM. Music and machines stay in a few, and two such recordings score as one speaker.
"""

from typing import NamedTuple

import numpy as np

from sjfa_tools.gmm.mixture import Gmm

_LENGTH_EXPONENT = 0.4  # the divergence of short speech grows about as its length to minus this power
_OVER_MEDIAN, _OVER_HIGHEST = 3, 1.25


class DomainCheck(NamedTuple):
    frames: float  # of the median training recording
    most_divergence: float

    @classmethod
    def of(cls, ubm: Gmm, counts: np.ndarray) -> DomainCheck:
        """From the counts (B, G) of training recordings."""
        frames = float(np.median(counts.sum(axis=1)))
        divergences = _divergences(ubm, counts, frames)
        return cls(frames, float(max(_OVER_MEDIAN * np.median(divergences), _OVER_HIGHEST * divergences.max())))

    def widened(self, ubm: Gmm, counts: np.ndarray) -> DomainCheck:
        """So that it accepts these recordings too."""
        frames = self.frames or float(np.median(counts.sum(axis=1)))
        return DomainCheck(
            frames, max(self.most_divergence, _OVER_HIGHEST * float(_divergences(ubm, counts, frames).max()))
        )

    def accepts(self, ubm: Gmm, counts: np.ndarray) -> np.ndarray:
        return _divergences(ubm, counts, self.frames) <= self.most_divergence


def _divergences(ubm: Gmm, counts: np.ndarray, usual_frames: float) -> np.ndarray:
    """Kullback-Leibler, of each row's shares of the frames from the UBM's weights, with an allowance for short rows."""
    frames = counts.sum(axis=1, dtype=np.float64)
    shares = counts / frames[:, None]
    divergences = np.vecdot(shares, np.log(np.maximum(shares, 1e-30) / ubm.weights))
    return divergences * np.minimum(frames / usual_frames, 1) ** _LENGTH_EXPONENT
