"""Continuous progressive adaptation (McLaren et al.): a model scores a trial, and then learns from it.

A trial's weight depends on the initial model alone. So every later state of a model is known in advance, and many
states are estimated, and meet the cohort, in one matrix product.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, in_blocks, ordered_map
from sjfa_tools.scoring.backends.base import Backend, Estimator
from sjfa_tools.scoring.normalisation import CohortStatistics, Normaliser
from sjfa_tools.scoring.scorers import Models, OwnSpeakers, Rows
from sjfa_tools.settings import Settings, setting

_STEPS_AT_ONCE = 256
_TESTS_AT_ONCE = 64
_TRIALS_AT_ONCE = 2048  # in one batch of parallel work
_TRIALS_PER_MODEL = 16  # count each model as this many more trials, to limit a batch's memory
_SHIFT_PER_SELF_SCORE = 1 / 16  # the scores of a model with a low self score have little room to rise
_MIN_WEIGHT = 1e-3


@dataclass(frozen=True, kw_only=True)
class AdaptationSettings(Settings):
    prior: float = setting(
        0.03,
        "Prior of a target, where tests are weighed by likelihood ratios.",
        low=1e-9,
        high=1 - 1e-6,
        formerly=0.03,
    )
    shift: float = setting(
        3.0, "The most by which tza lowers scores as a model learns; 0 is the paper's method.", high=100, formerly=3.0
    )


@dataclass(frozen=True, kw_only=True)
class LearningSettings(AdaptationSettings):
    least_change: float = setting(
        0.05,
        "Estimate a model again once its sums have gained this much weight; 0 is after every trial.",
        high=1,
        formerly=0.0,
    )
    z_above: float = setting(
        0.0, "Under tza, renew the Z statistics only after a trial that weighs more.", high=1, formerly=0.0
    )

    def is_due(self, weight: float, pending: float) -> bool:
        """Whether a model is estimated again after a test of this weight, with which `pending` weight is waiting."""
        return weight > 0 and (pending >= self.least_change or 0 < self.z_above < weight)


def posterior(llrs: np.ndarray | float, prior: float) -> np.ndarray:
    """The probability of a target, from log-likelihood ratios: equation 1 without its mixtures."""
    return np.exp(-np.logaddexp(0, np.log((1 - prior) / prior) - llrs))


def learning_weights(llrs: np.ndarray, prior: float) -> np.ndarray:
    """The posteriors, with 0 for those so small that a stranger's recording should leave no trace."""
    weights = posterior(llrs, prior)
    return np.where(weights < _MIN_WEIGHT, 0, weights)


def follows_models(normaliser: Normaliser) -> bool:
    """Whether Z statistics are renewed as a model learns. Under plain TZ they stay those of the initial model."""
    return normaliser.norm not in ("none", "tz")


def self_scores(
    backend: Backend,
    normaliser: Normaliser,
    sums: Statistics,
    models: Models,
    z: CohortStatistics,
    own: OwnSpeakers = (),
) -> np.ndarray:
    """The normalised score that each model gives the recordings that it was made from."""
    tests = backend.self_tests(sums)
    return normaliser(np.vecdot(models.weights, tests) + models.biases, z, normaliser.t(tests, own))


def shifted(z: CohortStatistics, self_scores: np.ndarray, shares: np.ndarray | float, most: float) -> CohortStatistics:
    """The Z statistics with which tza lowers the scores of models, once tests make up a share of their weight."""
    shifts = np.clip(_SHIFT_PER_SELF_SCORE * self_scores, 0, most) * shares
    return z._replace(mean=z.mean + shifts * z.deviation)


class Learners(NamedTuple):
    """Models as they stand, a row each."""

    current: Models
    initial: Models
    sums: Statistics  # of weighted evidence, equations 5 and 6
    enrolled: np.ndarray  # recordings of the initial model
    learned: np.ndarray  # the weight of all tests in the sums
    pending: np.ndarray  # the part of it that came after the last estimate
    z: np.ndarray  # (M, 2): the mean and deviation that follow the model, or NaN
    self_scores: np.ndarray  # each one's score for its own recordings when Z began to follow it, or NaN

    @classmethod
    def new(cls, models: Models, sums: Statistics, enrolled: np.ndarray) -> Learners:
        """With copies of what will change."""
        current, (learned, pending) = Models(*map(np.array, models)), np.zeros((2, count := len(enrolled)))
        unknown = np.full((count, 2), np.nan), np.full(count, np.nan)
        return cls(current, models, Statistics(*map(np.array, sums)), enrolled, learned, pending, *unknown)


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


class ProgressiveScorer:
    """For encoded `tests`. `weigh` gives some trials' weights from their numbers and initial scores under `tz`."""

    def __init__(
        self,
        backend: Backend,
        normaliser: Normaliser,
        settings: LearningSettings,
        tests: Rows,
        weigh: Callable[[np.ndarray, np.ndarray], np.ndarray],
        tz: Normaliser | None = None,
    ) -> None:
        self._backend, self._normaliser, self._settings, self._weigh, self._tz = (
            backend,
            normaliser,
            settings,
            weigh,
            tz,
        )
        both = tests.mapped(lambda encoded: (backend.tests(encoded), backend.evidence(encoded)))
        self._vectors, self._evidence = in_blocks(both.read, tests.count, _TESTS_AT_ONCE, "tests")
        vectors = Rows.of(self._vectors, tests.speakers)
        self._t = {each: each.of_tests(vectors) for each in {normaliser, tz or normaliser}}

    def score(
        self, learners: Rows, estimate: Estimator, pairs: np.ndarray, job: Job = ALONE
    ) -> Iterator[tuple[slice, Learners, np.ndarray, Outcome]]:
        """Score pairs (2, P) of a learner's row and a test's, each learner's in their order.

        Yields batches: the learners' rows, what has become of them, and the numbers and outcomes of their trials.
        """
        by_model, sizes = np.argsort(pairs[0], kind="stable"), np.bincount(pairs[0])
        starts = np.concatenate([[0], np.cumsum(sizes)])

        def run(batch: slice) -> tuple[slice, Learners, np.ndarray, Outcome]:
            trials, (some, own) = by_model[starts[batch.start] : starts[batch.stop]], learners.block(batch)
            local = pairs[:, trials] - [[batch.start], [0]]
            outcome = self._run(some, own, lambda sums, rows: estimate(sums, rows + batch.start), local, trials)
            return batch, some, trials, outcome

        batches = [batch for batch, _ in whole_groups(sizes + _TRIALS_PER_MODEL, _TRIALS_AT_ONCE)]
        return ordered_map(run, job.share(batches), "adapting", ahead=2)

    def _run(
        self, learners: Learners, own: OwnSpeakers, estimate: Estimator, pairs: np.ndarray, trials: np.ndarray
    ) -> Outcome:
        owners, tests, normaliser, tz = pairs[0], pairs[1], self._normaliser, self._tz
        initial, initial_z = np.full(len(trials), np.nan), CohortStatistics.neutral(len(trials))
        if tz:
            initial_z = tz.z(learners.initial, own).rows(owners)
            initial = tz(self._products(learners.initial, pairs), initial_z, self._t[tz].rows(tests))
        weights = self._weigh(trials, initial)
        if follows_models(normaliser) and np.isnan(learners.self_scores).any():
            z = normaliser.z(learners.current, own)
            found = self_scores(self._backend, normaliser, learners.sums, learners.current, z, own)
            new = np.isnan(learners.self_scores)
            learners.z[new], learners.self_scores[new] = np.transpose(z)[new], found[new]
        runs, shares = self._plan(learners, owners, weights)
        raw, z = self._follow(learners, own, estimate, pairs, weights, runs)
        if normaliser.norm == "tza":
            z = shifted(z, learners.self_scores[owners], shares, self._settings.shift)
        elif not follows_models(normaliser):
            z = initial_z if normaliser.norm == "tz" else CohortStatistics.neutral(len(trials))
        return Outcome(normaliser(raw, z, self._t[normaliser].rows(tests)), weights, initial)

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
                if self._settings.is_due(weight, pending):
                    cuts.append(position)
                    pending = 0
            learners.learned[model], learners.pending[model] = learned, pending
            runs.append(np.split(own, cuts))
        return runs, shares

    def _follow(
        self,
        learners: Learners,
        own: OwnSpeakers,
        estimate: Estimator,
        pairs: np.ndarray,
        weights: np.ndarray,
        runs: list[list[np.ndarray]],
    ) -> tuple[np.ndarray, CohortStatistics]:
        """Take the models through their runs of trials. The result is the raw scores, and the Z statistics at each."""
        scores, z = np.empty(len(weights)), np.empty((len(weights), 2))

        def score(model: int, trials: np.ndarray) -> None:
            scores[trials] = self._products(learners.current, pairs[:, trials])
            z[trials] = learners.z[model]

        def learn(model: int, trials: np.ndarray) -> None:
            for test, weight in zip(pairs[1, trials].tolist(), weights[trials].tolist(), strict=True):
                if weight:
                    learners.sums.n[model] += weight * self._evidence.n[test]
                    learners.sums.f[model] += weight * self._evidence.f[test]

        for model, its_runs in enumerate(runs):
            score(model, its_runs[0])
        steps = [_Step(model, *pair) for model, its_runs in enumerate(runs) for pair in pairwise(its_runs)]
        for some in (steps[block] for block in blocks(len(steps), _STEPS_AT_ONCE)):
            sums = Statistics(*(np.empty((len(some), *part.shape[1:]), np.float32) for part in self._evidence))
            for row, step in enumerate(some):
                learn(step.model, step.learned)
                sums.n[row], sums.f[row] = learners.sums.rows(step.model)
            models = np.array([step.model for step in some])
            estimates, renewed = estimate(sums, models), {}
            rows = np.flatnonzero(weights[[step.learned[-1] for step in some]] > self._settings.z_above)
            if follows_models(self._normaliser) and len(rows):
                found = self._normaliser.z(estimates.rows(rows), own and [own[model] for model in models[rows]])
                renewed = dict(zip(rows.tolist(), np.transpose(found), strict=True))
            for row, step in enumerate(some):
                learners.current.weights[step.model] = estimates.weights[row]
                learners.current.biases[step.model] = estimates.biases[row]
                learners.z[step.model] = renewed.get(row, learners.z[step.model])
                score(step.model, step.scored)
        for model, its_runs in enumerate(runs):
            learn(model, its_runs[-1])
        return scores, CohortStatistics(*z.T)

    def _products(self, models: Models, pairs: np.ndarray) -> np.ndarray:
        products = [models.weights[model] @ self._vectors[test] for model, test in pairs.T.tolist()]
        return np.array(products) + models.biases[pairs[0]]
