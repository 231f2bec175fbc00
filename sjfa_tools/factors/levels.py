"""Multiresolution Structural JFA: the Gaussians, and each coarser level of their tree, are a JFA of their own.

Statistics and offsets have the rows of the Gaussians, and then those of each level from the top down. A score is the
weighted sum of the levels' scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sjfa_tools.factors.jfa import Jfa, Resolution
from sjfa_tools.gmm.coarse import CoarseMixtures
from sjfa_tools.gmm.mixture import Statistics


@dataclass(frozen=True, kw_only=True)
class Multiresolution(Jfa):
    """The inherited terms are those of the Gaussians. `weights` and `shares` are theirs, and then the levels'."""

    mixtures: CoarseMixtures
    levels: Sequence[Jfa]
    weights: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(
        cls, leaves: Jfa, mixtures: CoarseMixtures, levels: Sequence[Jfa], weights: np.ndarray, shares: np.ndarray
    ) -> Multiresolution:
        return cls(**leaves.terms(), mixtures=mixtures, levels=levels, weights=weights, shares=shares)

    @cached_property
    def resolutions(self) -> list[Resolution]:
        models = [Jfa(**self.terms()), *self.levels]
        ends = np.cumsum([model.ubm.shape[0] for model in models]).tolist()
        rows = map(slice, [0, *ends[:-1]], ends, strict=True)
        return list(map(Resolution, models, rows, self.weights.tolist(), self.shares.tolist(), strict=True))

    def evidence(self, recordings: Statistics) -> Statistics:
        parts = [own.model.evidence(statistics) for own, statistics in self._each(recordings)]
        return Statistics(*map(np.hstack, zip(*parts, strict=True)))

    def offsets_from(self, sums: Statistics) -> np.ndarray:
        return np.hstack([own.model.offsets_from(sums.gaussians(own.rows)) for own in self.resolutions])

    def joint_offsets(self, recordings: Statistics, sizes: np.ndarray) -> np.ndarray:
        return np.hstack([own.model.joint_offsets(statistics, sizes) for own, statistics in self._each(recordings)])

    def _each(self, recordings: Statistics) -> list[tuple[Resolution, Statistics]]:
        return list(zip(self.resolutions, [recordings, *self.mixtures.statistics(recordings)], strict=True))
