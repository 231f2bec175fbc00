"""The JFA model, m + Vy + Dz + Ux (equation 1), and adaptation to speakers. MAP and ISV are its special cases."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.em import Residual
from sjfa_tools.factors.joint import joint_factors
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.parallel import blocks
from sjfa_tools.settings import Settings, setting

_CACHED_ROWS = 8  # elementwise work on this many supervectors stays in the cache


@dataclass(frozen=True, kw_only=True)
class RelevanceSettings(Settings):
    relevance: float = setting(
        14.0,
        "MAP relevance factor: the number of frames that move a Gaussian's mean halfway to the data.",
        low=1e-3,
        high=1e6,
    )


@dataclass(frozen=True, kw_only=True)
class AdaptSettings(RelevanceSettings):
    estimate: str = setting(
        "in-turn",
        "'in-turn' estimates the session factors x, then the speaker factors y, then the residual z. 'jointly' "
        "estimates them together.",
        choices=("in-turn", "jointly"),
    )


class Resolution(NamedTuple):
    """A model of some of the rows of a speaker's offsets, with its factor in linear scores and its share of kernels."""

    model: Jfa
    rows: slice
    weight: float = 1.0
    share: float = 1.0


@dataclass(frozen=True)
class Jfa:
    ubm: Gmm
    speaker: Subspace  # V
    residual: Residual  # D
    session: Subspace  # U
    speaker_weight: float = 1.0  # scales Vy, which few training speakers make too confident
    metric: np.ndarray | None = None  # (D, D), for linear and SVM scores; see metric.py
    saturation: float = 0.0  # the frames at which each of a test's frames in a Gaussian counts half; 0 is never

    can_estimate_jointly: ClassVar[bool] = True
    tests_are_evidence: ClassVar[bool] = True  # and not merely `compensated`

    @classmethod
    def relevance_map(cls, ubm: Gmm, relevance: float) -> Jfa:
        none = Subspace.empty(ubm.shape)
        return cls(ubm, none, Diagonal.of_relevance(len(ubm.weights), relevance), none)

    def terms(self) -> dict[str, Any]:
        """The fields of a plain model."""
        return {term.name: getattr(self, term.name) for term in fields(Jfa)}

    @property
    def resolutions(self) -> list[Resolution]:
        return [Resolution(self, slice(0, self.ubm.shape[0]))]

    @property
    def shape(self) -> tuple[int, int]:
        """Of a speaker's offsets. The Gaussians' rows come first."""
        return self.resolutions[-1].rows.stop, self.ubm.shape[1]

    def in_metric(self, rows: np.ndarray) -> np.ndarray:
        """Offsets or statistics (B, G, D) as scores weigh them."""
        return rows if self.metric is None else rows @ self.metric

    def compensated(self, recordings: Statistics) -> Statistics:
        """Each recording's statistics without its session offset Ux, estimated with no speaker in mind."""
        return self.session.removed(recordings, self.session_factors(recordings))

    def session_factors(self, recordings: Statistics) -> np.ndarray:
        return self.session.factors(recordings)

    def adapt(self, recordings: Statistics, sizes: np.ndarray | None = None, jointly: bool = False) -> np.ndarray:
        """Speakers' offsets Vy + Dz (speakers, G, D). Each has the next `sizes` recordings; by default, one."""
        sizes = np.ones(len(recordings.n), int) if sizes is None else sizes
        if not jointly:
            return self.offsets_from(self.evidence(recordings).pooled(sizes))
        if not self.can_estimate_jointly:
            raise SjfaError("this variant of Structural JFA is defined only for --estimate in-turn")
        return self.joint_offsets(recordings, sizes)

    def joint_offsets(self, recordings: Statistics, sizes: np.ndarray) -> np.ndarray:
        y, x = joint_factors(self.speaker, self.residual, self.session, recordings, sizes)
        return self.speaker_offsets(self.session.removed(recordings, x).pooled(sizes), y)

    def evidence(self, recordings: Statistics) -> Statistics:
        """What each recording says of its speaker. It depends on no other, so it can be weighted and added up."""
        return self.compensated(recordings)

    def test_vectors(self, sums: Statistics) -> np.ndarray:
        """(B, N): a linear score is the product of one with a speaker's offsets.

        It is the statistics per frame. Frames that follow each other in one Gaussian say much the same, so with a
        `saturation` a Gaussian's n frames count as n / (1 + n / saturation).
        """
        vectors = np.empty((len(sums.n), *self.shape), np.float32)
        for model, rows, weight, _ in self.resolutions:
            n, f = sums.gaussians(rows)
            worth = 1 / (1 + n / model.saturation) if model.saturation else np.ones_like(n)
            worth *= weight / np.maximum(np.vecdot(worth, n), 1e-10)[:, None]
            np.multiply(model.in_metric(f), worth[..., None], out=vectors[:, rows])
        return vectors.reshape(len(vectors), -1)

    def offsets_from(self, sums: Statistics) -> np.ndarray:
        """Speakers' offsets (B, G, D) from sums of `evidence`."""
        return self.speaker_offsets(sums)

    def speaker_offsets(self, speakers: Statistics, y: np.ndarray | None = None) -> np.ndarray:
        """Vy + Dz from statistics that are free of sessions: y unless it is given, then z."""
        if not self.speaker.rank:
            return self.residual.estimate(speakers)
        offsets = self.low_rank_offsets(speakers, y)
        for rows in blocks(len(offsets), _CACHED_ROWS):
            offsets[rows] += self.residual.estimate(speakers.rows(rows).without(offsets[rows]))
        return offsets

    def low_rank_offsets(self, speakers: Statistics, y: np.ndarray | None = None) -> np.ndarray:
        """Vy, weighted."""
        return self.speaker.offsets(self.speaker_weight * (self.speaker.factors(speakers) if y is None else y))
