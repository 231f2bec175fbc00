"""Encoders that start from a front end and a UBM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sjfa_tools.encoders import Encoded, Encoder
from sjfa_tools.encoders.domain import DomainCheck
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.samples import as_floats
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import stacked

_QUICK_SECONDS, _QUICK_GAUSSIANS = 120, 256
_CHUNK_FRAMES, _FEWEST_CHUNKS, _STRONG_AXIS = 150, 4, 0.07
_RELEVANCE = 2


@dataclass(frozen=True)
class GmmEncoder(Encoder):
    """A recording's statistics under the UBM. Without a `domain`, every sound counts as familiar."""

    front_end: FrontEndSettings
    aligner: Aligner
    domain: DomainCheck | None

    @property
    def rates(self) -> tuple[float, int]:
        rate = self.front_end.sample_rate
        return 2 * self.front_end.band(rate)[1], rate

    @property
    def usual_seconds(self) -> float:
        return self._seconds(self.domain.frames if self.domain else 0)

    def encode(self, samples: np.ndarray, rate: int, counts_voices: bool = False) -> Encoded:
        self.require_rate(rate)
        features = extract_features(as_floats(samples), rate, self.front_end)
        seconds, count = self._seconds(len(features)), len(features) // _CHUNK_FRAMES
        # Warping and large UBMs weaken what the quick look goes by.
        can_look = self.front_end.normalise == "mean" and len(self.aligner.gmm.weights) <= _QUICK_GAUSSIANS
        if counts_voices and can_look and count >= _FEWEST_CHUNKS and seconds <= _QUICK_SECONDS:
            chunks = self.statistics_of(np.array_split(features, count))
            statistics, is_one_voice = chunks.pooled(np.array([count])), not _has_strong_axis(supervectors(chunks))
        else:
            statistics, is_one_voice = self.aligner.statistics(features)[0], False
        is_familiar = not self.domain or self.domain.accepts(self.aligner.gmm, statistics.n).item()
        return Encoded(statistics, seconds, is_familiar, is_one_voice=is_one_voice)

    def familiar_limits(self, encoded: Statistics) -> np.ndarray:
        return np.array((self.domain or DomainCheck(0, 0)).widened(self.aligner.gmm, encoded.n))

    def statistics_of(self, pieces: Sequence[np.ndarray]) -> Statistics:
        return stacked((self.aligner.statistics(frames)[0] for frames in pieces), len(pieces))

    def _seconds(self, frames: float) -> float:
        return frames * self.front_end.shift_ms / 1000


@dataclass(frozen=True)
class IvectorEncoder(GmmEncoder):
    total: Subspace  # T

    def familiar_limits(self, encoded: Statistics) -> np.ndarray:
        """An i-vector no longer has the counts, so only the calibration's own reference will judge."""
        return np.array([self.domain.frames if self.domain else 1, np.finfo(np.float32).max])

    def encode(self, samples: np.ndarray, rate: int, counts_voices: bool = False) -> Encoded:
        encoded = super().encode(samples, rate, counts_voices)
        return encoded._replace(statistics=Statistics.of_vectors(self.total.factors(encoded.statistics)))


def supervectors(statistics: Statistics) -> np.ndarray:
    """(B, G x D), scaled so that chance moves each Gaussian about alike."""
    return (statistics.f / np.sqrt(statistics.n + _RELEVANCE)[:, :, None]).reshape(len(statistics.n), -1)


def _has_strong_axis(chunks: np.ndarray) -> bool:
    """Two voices give the supervectors of a recording's chunks one strong principal axis."""
    chunks = chunks / np.linalg.norm(chunks, axis=1, keepdims=True)
    chunks -= chunks.mean(axis=0)
    variances = np.linalg.eigvalsh(chunks @ chunks.T)[1:]
    return bool(variances[-1] >= variances.mean() * (1 + _STRONG_AXIS * np.sqrt(len(chunks))))
