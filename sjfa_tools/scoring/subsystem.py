"""One part of a system: an encoder, a back end and a normaliser.

A model scores a test differently than the test's model would score it. So both are scored, and their mean is taken.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.encoders import Encoder
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import distinct, in_blocks
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.normalisation import CohortStatistics, Normaliser, score_trials
from sjfa_tools.scoring.progressive import (
    Items,
    Learners,
    LearningSettings,
    ProgressiveScorer,
    agreement,
    self_scores,
    shifted,
)
from sjfa_tools.scoring.scorers import Models, OwnSpeakers, Rows
from sjfa_tools.scoring.weighing import Lessons

_ROWS_AT_ONCE = 64


class NormalisedVector(NamedTuple):
    """A model's weights and bias or a test's vector (N,), with the statistics of its impostor scores."""

    vector: np.ndarray
    statistics: CohortStatistics
    bias: float = 0.0
    factor: float = 1.0  # on a model's normalised scores


@dataclass(frozen=True)
class Subsystem:
    encoder: Encoder
    backend: Backend
    normaliser: Normaliser
    may_shrink: bool = True  # unless the calibration was trained on the uncorrected scores of models that learned

    @property
    def is_symmetric(self) -> bool:
        """Whether one direction tells all."""
        return self.backend.takes_vectors and self.normaliser.norm in ("none", "s", "as")

    @property
    def shrinks(self) -> bool:
        """Whether the scores of a model that has learned are scaled by its `agreement`. They must be centred on 0."""
        norm = self.normaliser.norm
        return self.may_shrink and (
            norm in ("z", "zt", "s", "tza") or (norm == "none" and self.backend.scorer.are_cosines)
        )

    def test(self, sums: Statistics) -> NormalisedVector:
        vectors = self.backend.pooled_tests(sums)
        return NormalisedVector(vectors[0], self.normaliser.t(vectors))

    def model(self, enrolment: Statistics, learned: Statistics | None, share: float, shift: float) -> NormalisedVector:
        """A model whose tests make up a `share` of its weight, as it would stand in a progressive run."""
        backend, normaliser, factor = self.backend, self.normaliser, 1.0
        model = initial = backend.models(enrolment)
        z = initial_z = normaliser.z(initial)
        if learned:
            model = backend.models(enrolment.plus(learned))
            z = z if normaliser.norm == "tz" else normaliser.z(model)
            if self.shrinks and shift < 0:
                factor = agreement(initial.weights, model.weights).item()
        if share and normaliser.norm == "tza" and shift > 0:
            z = shifted(z, self_scores(backend, normaliser, enrolment, initial, initial_z), share, shift)
        return NormalisedVector(model.weights[0], z, model.biases.item(), factor)

    def score(self, model: NormalisedVector, test: NormalisedVector) -> float:
        raw = model.vector @ test.vector + model.bias
        return model.factor * self.normaliser(raw, model.statistics, test.statistics).item()

    def comparer(
        self, encoded: Statistics, groups: Sequence[Sequence[int]], speakers: OwnSpeakers = ()
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From pairs (2, P) of groups of rows to the scores (2, P) of both directions.

        `speakers` are each group's in the cohort.
        """
        backend, normaliser = self.backend, self.normaliser

        def both(rows: np.ndarray) -> tuple[Models, np.ndarray]:
            sums = backend.pooled(encoded.rows, [groups[row] for row in rows])
            return backend.models(sums), backend.pooled_tests(sums)

        def scores(pairs: np.ndarray) -> np.ndarray:
            return normaliser(score_trials(Normaliser(), models, tests, pairs), z.rows(pairs[0]), t.rows(pairs[1]))

        def directions(pairs: np.ndarray) -> np.ndarray:
            if self.is_symmetric:
                return np.array([scores(pairs)] * 2)
            return scores(np.hstack([pairs, pairs[::-1]])).reshape(2, -1)

        models, tests = (Rows.of(part, speakers) for part in in_blocks(both, len(groups), _ROWS_AT_ONCE, "models"))
        z, t = normaliser.of_models(models), normaliser.of_tests(tests)
        return directions

    def adapted_scores(
        self,
        encoded: Statistics,
        groups: Sequence[Sequence[int]],
        pairs: np.ndarray,
        lessons: Lessons,
        settings: LearningSettings,
    ) -> np.ndarray:
        """Of pairs (2, P) of a group and a row, whose models learn the lessons. Their items are rows too."""
        (models, tests), local = zip(*map(distinct, pairs), strict=True)

        def learners(rows: np.ndarray) -> Learners:
            sums = self.backend.pooled(encoded.rows, own := [groups[model] for model in models[rows]])
            return Learners.new(self.backend.models(sums), sums, np.array(list(map(len, own))))

        items = Items(self.backend, Rows.of(encoded).only(tests))
        lessons = lessons._replace(items=np.searchsorted(tests, lessons.items))
        scorer = ProgressiveScorer(
            self.backend, self.normaliser, settings, items, np.array(local), lessons, self.shrinks
        )
        scores, estimate = np.empty(pairs.shape[1]), self.backend.estimator([[]] * len(models))
        for *_, trials, own in scorer.score(Rows(len(models), learners), estimate):
            scores[trials] = own
        return scores
