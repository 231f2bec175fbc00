"""One part of a system: an encoder, a back end and a normaliser.

A model scores a test differently than the test's model would score it. So both are scored, and their mean is taken.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.encoders import Encoder
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import distinct, in_blocks
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.normalisation import CohortStatistics, Normaliser, score_trials
from sjfa_tools.scoring.progressive import Learners, LearningSettings, ProgressiveScorer, self_scores, shifted
from sjfa_tools.scoring.scorers import Models, OwnSpeakers, Rows

_ROWS_AT_ONCE = 64


class NormalisedVector(NamedTuple):
    """A model's weights and bias or a test's vector (N,), with the statistics of its impostor scores."""

    vector: np.ndarray
    statistics: CohortStatistics
    bias: float = 0.0


@dataclass(frozen=True)
class Subsystem:
    encoder: Encoder
    backend: Backend
    normaliser: Normaliser

    @property
    def is_symmetric(self) -> bool:
        """Whether one direction tells all."""
        return self.backend.takes_vectors and self.normaliser.norm in ("none", "s", "as")

    def test(self, sums: Statistics) -> NormalisedVector:
        vectors = self.backend.pooled_tests(sums)
        return NormalisedVector(vectors[0], self.normaliser.t(vectors))

    def model(self, enrolment: Statistics, learned: Statistics | None, share: float, shift: float) -> NormalisedVector:
        """A model whose tests make up a `share` of its weight, as it would stand in a progressive run."""
        backend, normaliser = self.backend, self.normaliser
        model = initial = backend.models(enrolment)
        z = initial_z = normaliser.z(initial)
        if learned:
            model = backend.models(enrolment.plus(learned))
            z = z if normaliser.norm == "tz" else normaliser.z(model)
        if share and normaliser.norm == "tza":
            z = shifted(z, self_scores(backend, normaliser, enrolment, initial, initial_z), share, shift)
        return NormalisedVector(model.weights[0], z, model.biases.item())

    def score(self, model: NormalisedVector, test: NormalisedVector) -> float:
        return self.normaliser(model.vector @ test.vector + model.bias, model.statistics, test.statistics).item()

    def list_scores(
        self, encoded: Statistics, groups: Sequence[Sequence[int]], pairs: np.ndarray, speakers: OwnSpeakers = ()
    ) -> np.ndarray:
        """(2, P): both directions of pairs (2, P) of groups of rows. `speakers` are each group's in the cohort."""
        backend = self.backend

        def both(rows: np.ndarray) -> tuple[Models, np.ndarray]:
            sums = backend.pooled(encoded.rows, [groups[row] for row in rows])
            return backend.models(sums), backend.pooled_tests(sums)

        def scores(trials: np.ndarray) -> np.ndarray:
            return score_trials(self.normaliser, Rows.of(models, speakers), Rows.of(tests, speakers), trials)

        models, tests = in_blocks(both, len(groups), _ROWS_AT_ONCE, "models")
        if self.is_symmetric:
            return np.array([scores(pairs)] * 2)
        return scores(np.hstack([pairs, pairs[::-1]])).reshape(2, -1)

    def adapted_scores(
        self,
        encoded: Statistics,
        groups: Sequence[Sequence[int]],
        pairs: np.ndarray,
        weights: np.ndarray,
        settings: LearningSettings,
    ) -> np.ndarray:
        """Of pairs (2, P) of a group and a row, whose models learn from each with its weight."""
        (models, tests), local = zip(*map(distinct, pairs), strict=True)

        def learners(rows: np.ndarray) -> Learners:
            sums = self.backend.pooled(encoded.rows, own := [groups[model] for model in models[rows]])
            return Learners.new(self.backend.models(sums), sums, np.array(list(map(len, own))))

        tz, rows = self.normaliser if self.normaliser.norm == "tz" else None, Rows.of(encoded).only(tests)
        scorer = ProgressiveScorer(self.backend, self.normaliser, settings, rows, lambda own, _: weights[own], tz)
        scores, estimate = np.empty(len(weights)), self.backend.estimator([[]] * len(models))
        for *_, trials, outcome in scorer.score(Rows(len(models), learners), estimate, np.array(local)):
            scores[trials] = outcome.scores
        return scores
