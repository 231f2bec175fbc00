"""Encoders that start from a front end and a UBM."""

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

    def encode(self, samples: np.ndarray, rate: int) -> Encoded:
        self.require_rate(rate)
        features = extract_features(as_floats(samples), rate, self.front_end)
        statistics = self.aligner.statistics(features)[0]
        is_familiar = not self.domain or self.domain.accepts(self.aligner.gmm, statistics.n).item()
        return Encoded(statistics, self._seconds(len(features)), is_familiar)

    def _seconds(self, frames: float) -> float:
        return frames * self.front_end.shift_ms / 1000


@dataclass(frozen=True)
class IvectorEncoder(GmmEncoder):
    total: Subspace  # T

    def encode(self, samples: np.ndarray, rate: int) -> Encoded:
        encoded = super().encode(samples, rate)
        return encoded._replace(statistics=Statistics.of_vectors(self.total.factors(encoded.statistics)))
