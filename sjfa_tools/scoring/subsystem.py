"""One front end's share of a deployed system: TZ-normalised linear scores, for one trial at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.encoders.domain import DomainCheck
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.backends.linear import linear_vectors
from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.progressive import score_shift


class Side(NamedTuple):
    """A model's weights or a test's vector (N,), with the mean and deviation of its impostor scores."""

    vector: np.ndarray
    mean: float
    deviation: float


def tz_score(product: np.ndarray | float, model: np.ndarray | tuple[float, float], test: Side) -> np.ndarray:
    """Normalise the product of a test's vector with models whose mean and deviation are the rows of `model`."""
    return np.asarray((product - test.mean) / test.deviation - model[0]) / model[1]


@dataclass(frozen=True)
class Subsystem:
    jfa: Jfa
    cohort_models: np.ndarray  # (C, N)
    cohort_tests: np.ndarray  # (C, N)
    members: CohortStatistics  # the T statistics of `cohort_tests`
    familiar: DomainCheck

    def test(self, statistics: Statistics) -> Side:
        """From a recording's statistics, which are one row."""
        vector = linear_vectors(self.jfa, statistics)[0]
        return _side(vector, self.cohort_models @ vector)

    def model(self, sums: Statistics) -> Side:
        """From one row of summed evidence."""
        weights = self.jfa.offsets_from(sums).ravel()
        return _side(weights, self.members.standardise(self.cohort_tests @ weights))

    def adapted(self, enrolment: Statistics, learned: Statistics, share: float, most_shift: float) -> Side:
        """The model once tests make up a `share` of its weight, normalised as `score --norm tza` does it."""
        gaussians = slice(self.jfa.ubm.shape[0])
        own = self.test(Statistics(enrolment.n[:, gaussians], enrolment.f[:, gaussians]))
        shift = score_shift(self.score(self.model(enrolment), own), share, most_shift)
        model = self.model(Statistics(enrolment.n + learned.n, enrolment.f + learned.f))
        return model._replace(mean=model.mean + float(shift) * model.deviation)

    @staticmethod
    def score(model: Side, test: Side) -> float:
        return float(tz_score(model.vector @ test.vector, (model.mean, model.deviation), test))


def _side(vector: np.ndarray, cohort_scores: np.ndarray) -> Side:
    mean, deviation = CohortStatistics.of(cohort_scores[None])
    return Side(vector, mean.item(), deviation.item())
