"""Continuous progressive adaptation (McLaren et al.): a model scores a trial, and then learns from it.

A trial's weight depends on the initial model alone. So every later state of a model is known in advance, and many
states are estimated, and meet the cohort, in one matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import blocks, rows_at
from sjfa_tools.scoring.normalisation import CohortStatistics, TzNorm
from sjfa_tools.settings import Settings, setting

_STEPS_AT_ONCE = 256
_SHIFT_A_CEILING = 1 / 16  # the scores of a model with a low ceiling have little room to rise


@dataclass(frozen=True, kw_only=True)
class LearningSettings(Settings):
    prior: float = setting(
        0.03, "Prior of a target, where tests are weighed by likelihood ratios.", low=1e-9, high=1 - 1e-6
    )
    shift: float = setting(
        3.0, "The most by which tza lowers scores as a model learns; 0 is the paper's method.", high=100
    )


@dataclass(frozen=True, kw_only=True)
class ProgressiveSettings(LearningSettings):
    progressive: str = setting(
        "none",
        "Let each model learn from its trials, weighted by their scores, by their labels, or by a hard decision.",
        choices=("none", "unsupervised", "oracle", "threshold"),
    )
    threshold: float = setting(3.5, "The TZ score from which --progressive threshold takes a test.", low=-1e6, high=1e6)
    least_change: float = setting(
        0.05, "Estimate a model again once its sums have gained this much weight; 0 is after every trial.", high=1
    )
    z_above: float = setting(0.0, "Under tza, renew the Z statistics only after a trial that weighs more.", high=1)


def posterior(llrs: np.ndarray | float, prior: float) -> np.ndarray:
    """The probability of a target, from log-likelihood ratios: equation 1 without its mixtures."""
    return np.exp(-np.logaddexp(0, np.log((1 - prior) / prior) - llrs))


def score_shift(ceilings: np.ndarray | float, shares: np.ndarray | float, most: float) -> np.ndarray:
    """By how much tza lowers a model's scores, once tests make up a share of its weight."""
    return np.clip(_SHIFT_A_CEILING * ceilings, 0, most) * shares


class Learners(NamedTuple):
    """Models as they stand, a row each. A score is `weights` (M, N) times the test's vector, plus `biases` (M,)."""

    weights: np.ndarray
    biases: np.ndarray
    initial_weights: np.ndarray
    initial_biases: np.ndarray
    n: np.ndarray  # the weighted sums of evidence, equations 5 and 6
    f: np.ndarray
    enrolled: np.ndarray  # recordings of the initial model
    learned: np.ndarray  # the weight of all tests in the sums
    pending: np.ndarray  # the part of it that came after the last estimate
    z: np.ndarray  # (M, 2): the mean and deviation in force under tza, or NaN
    ceilings: np.ndarray  # the TZ score that each gave its own recordings when tza began, or NaN


class Outcome(NamedTuple):
    """For each trial: its score, the weight that it then got, and its TZ score against the initial model, or NaN."""

    scores: np.ndarray
    weights: np.ndarray
    initial: np.ndarray


class _Step(NamedTuple):
    """A model learns from some trials, is estimated again, and scores the next ones."""

    model: int
    learned: np.ndarray
    scored: np.ndarray


@dataclass(frozen=True)
class ProgressiveScorer:
    """The tests as `vectors` (T, N) and as `evidence`, and what turns their scores into better models.

    `weigh` gives the weights of some trials from their numbers and initial TZ scores. `estimate` gives weights and
    biases from rows of sums and the number of each row's model. `as_tests` gives vectors from sums.
    """

    settings: ProgressiveSettings
    norm: str
    tz: TzNorm | None
    vectors: np.ndarray
    evidence: Statistics
    weigh: Callable[[np.ndarray, np.ndarray], np.ndarray]
    estimate: Callable[[Statistics, np.ndarray], tuple[np.ndarray, np.ndarray]]
    as_tests: Callable[[Statistics], np.ndarray]

    def run(self, learners: Learners, models: np.ndarray, pairs: np.ndarray, trials: np.ndarray) -> Outcome:
        """Score the pairs (2, P) of a learner's row and a test's, each learner's in their order. The learners change.

        `models` and `trials` are the numbers by which the cohort, `weigh` and `estimate` know the rows and the pairs.
        """
        owners, tests = pairs
        initial = np.full(len(trials), np.nan)
        if self.tz:
            initial_z = self.tz.z_spread(learners.initial_weights, learners.initial_biases, models)
            raw = self._products(learners.initial_weights, learners.initial_biases, pairs)
            initial = initial_z.standardise(self.tz.tests.standardise(raw, tests), owners)
        weights = self.weigh(trials, initial)
        if self.tz and self.norm == "tza":
            self._begin_tza(self.tz, learners, models)
        runs, shares = self._plan(learners, owners, weights)
        scores, z = self._follow(learners, models, pairs, weights, runs)
        if self.tz and self.norm == "tz":
            scores = initial_z.standardise(self.tz.tests.standardise(scores, tests), owners)
        elif self.tz and self.norm == "tza":
            shifts = score_shift(learners.ceilings[owners], shares, self.settings.shift)
            scores = z.standardise(self.tz.tests.standardise(scores, tests)) - shifts
        return Outcome(scores, weights, initial)

    def _begin_tza(self, tz: TzNorm, learners: Learners, models: np.ndarray) -> None:
        if len(new := np.flatnonzero(np.isnan(learners.ceilings))):
            weights, biases = learners.weights[new], learners.biases[new]
            z, own = (
                tz.z_spread(weights, biases, models[new]),
                self.as_tests(Statistics(learners.n[new], learners.f[new])),
            )
            learners.z[new] = np.transpose(z)
            raw = np.vecdot(weights, own) + biases
            learners.ceilings[new] = z.standardise(tz.t_spread(own, models[new]).standardise(raw))

    def _plan(
        self, learners: Learners, owners: np.ndarray, weights: np.ndarray
    ) -> tuple[list[list[np.ndarray]], np.ndarray]:
        """Each model's trials, cut where it is estimated again; and at each trial, the tests' share of its weight."""
        runs, shares = [], np.empty(len(owners))
        for model, enrolled in enumerate(learners.enrolled.tolist()):
            own, cuts = np.flatnonzero(owners == model), []
            learned, pending = float(learners.learned[model]), float(learners.pending[model])
            for position, (trial, weight) in enumerate(zip(own.tolist(), weights[own].tolist(), strict=True), 1):
                shares[trial] = learned / (enrolled + learned)
                learned, pending = learned + weight, pending + weight
                if weight and (pending >= self.settings.least_change or 0 < self.settings.z_above < weight):
                    cuts.append(position)
                    pending = 0
            learners.learned[model], learners.pending[model] = learned, pending
            runs.append(np.split(own, cuts))
        return runs, shares

    def _follow(
        self,
        learners: Learners,
        models: np.ndarray,
        pairs: np.ndarray,
        weights: np.ndarray,
        runs: list[list[np.ndarray]],
    ) -> tuple[np.ndarray, CohortStatistics]:
        """Take the models through their runs of trials. The result is the raw scores, and the Z statistics at each."""
        scores, z = np.empty(len(weights)), np.empty((len(weights), 2))
        tz = self.tz if self.norm == "tza" else None

        def score(model: int, trials: np.ndarray) -> None:
            scores[trials] = self._products(learners.weights, learners.biases, pairs[:, trials])
            z[trials] = learners.z[model]

        def learn(model: int, trials: np.ndarray) -> None:
            for test, weight in zip(pairs[1, trials].tolist(), weights[trials].tolist(), strict=True):
                if weight:
                    learners.n[model] += weight * self.evidence.n[test]
                    learners.f[model] += weight * self.evidence.f[test]

        for model, own in enumerate(runs):
            score(model, own[0])
        steps = [_Step(model, *pair) for model, own in enumerate(runs) for pair in pairwise(own)]
        for some in (steps[block] for block in blocks(len(steps), _STEPS_AT_ONCE)):
            sums = Statistics(*(np.empty((len(some), *part.shape[1:]), np.float32) for part in self.evidence))
            for row, step in enumerate(some):
                learn(step.model, step.learned)
                sums.n[row], sums.f[row] = learners.n[step.model], learners.f[step.model]
            numbers = models[[step.model for step in some]]
            estimates = self.estimate(sums, numbers)
            renewed = {}
            if tz and len(rows := np.flatnonzero(weights[[step.learned[-1] for step in some]] > self.settings.z_above)):
                spread = tz.z_spread(rows_at(estimates[0], rows), estimates[1][rows], numbers[rows])
                renewed = dict(zip(rows.tolist(), np.transpose(spread), strict=True))
            for row, step in enumerate(some):
                learners.weights[step.model], learners.biases[step.model] = estimates[0][row], estimates[1][row]
                learners.z[step.model] = renewed.get(row, learners.z[step.model])
                score(step.model, step.scored)
        for model, own in enumerate(runs):
            learn(model, own[-1])
        return scores, CohortStatistics(*z.T)

    def _products(self, weights: np.ndarray, biases: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        return np.array([weights[model] @ self.vectors[test] for model, test in pairs.T.tolist()]) + biases[pairs[0]]
