"""Continuous progressive adaptation (McLaren et al.): a model scores a trial, and then learns from it.

No weight depends on a model that has learned. So every later state of a model is known in advance, and many states are
estimated, and meet the cohort, in one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, earlier_sums, ordered_map, stacked
from sjfa_tools.scoring.backends.base import Backend, Estimator
from sjfa_tools.scoring.normalisation import CohortStatistics, Normaliser
from sjfa_tools.scoring.scorers import Models, OwnSpeakers, Rows
from sjfa_tools.scoring.weighing import Lessons, WeighingSettings
from sjfa_tools.settings import setting

_STEPS_AT_ONCE = 256
_TESTS_AT_ONCE = 64
_TRIALS_AT_ONCE = 2048  # in one batch of parallel work
_TRIALS_PER_MODEL = 16  # count each model as this many more trials, to limit a batch's memory
_SHIFT_PER_SELF_SCORE = 1 / 16  # the scores of a model with a low self score have little room to rise
_UNDONE = 0.8  # of the gain in scores that learning brings, as an exponent
FROM_THE_MODEL = -1.0  # in place of a shift


@dataclass(frozen=True, kw_only=True)
class AdaptationSettings(WeighingSettings):
    shift: float = setting(
        FROM_THE_MODEL,
        "How to correct the rise in scores as a model adapts. -1 scales them down by how far the model has moved, "
        "where the kind of score allows it. A positive value makes --norm tza lower them by at most that much. 0 "
        "makes no correction, as in the progressive adaptation paper.",
        low=FROM_THE_MODEL,
        high=100,
        formerly=3.0,
    )


@dataclass(frozen=True, kw_only=True)
class LearningSettings(AdaptationSettings):
    least_change: float = setting(
        0.25,
        "Re-estimate an adapting model once the weights of its tests have changed by this much in total; 0 does so "
        "after every trial.",
        high=1,
        formerly=0.0,
    )
    z_above: float = setting(
        0.0,
        "With --norm tza, recompute a model's Z-norm statistics only after a test whose weight is above this.",
        high=1,
        formerly=0.0,
    )

    def is_due(self, weight: float, pending: float) -> bool:
        """Whether a model is estimated again after this change of weight, with which `pending` is waiting."""
        return weight > 0 and (pending >= self.least_change or 0 < self.z_above < weight)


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


def agreement(initial: np.ndarray, current: np.ndarray) -> np.ndarray:
    """The factor on the scores of models that have learned, from the cosine of their initial and current weights.

    The mean of n recordings has less noise than one, so a target's score per unit of its length is larger. Its cosine
    with one of the recordings is the inverse of that gain. So the corrected score estimates what the initial model's
    does, with less noise, and the calibration still holds. For that lesser noise, a little of the gain is kept.
    """
    lengths = np.sqrt(np.vecdot(initial, initial) * np.vecdot(current, current))
    return np.clip(np.vecdot(initial, current) / np.maximum(lengths, 1e-30), 0, 1) ** _UNDONE


class Learners(NamedTuple):
    """Models as they stand, a row each."""

    current: Models
    initial: Models
    sums: Statistics  # of weighted evidence, equations 5 and 6
    enrolled: np.ndarray  # recordings of the initial model
    learned: np.ndarray  # the weight of all tests in the sums
    pending: np.ndarray  # by how much the weights have changed since the last estimate
    z: np.ndarray  # (M, 2): the mean and deviation that follow the model, or NaN
    self_scores: np.ndarray  # each one's score for its own recordings when a shift began to follow it, or NaN

    @classmethod
    def new(cls, models: Models, sums: Statistics, enrolled: np.ndarray) -> Learners:
        """With copies of what will change."""
        current, (learned, pending) = Models(*map(np.array, models)), np.zeros((2, count := len(enrolled)))
        unknown = np.full((count, 2), np.nan), np.full(count, np.nan)
        return cls(current, models, Statistics(*map(np.array, sums)), enrolled, learned, pending, *unknown)


class Items:
    """The evidence and the vectors of encoded `tests`, and then of `further` sums of evidence."""

    def __init__(self, backend: Backend, tests: Rows, further: Rows | None = None) -> None:
        further = further or Rows(0, np.asarray)
        both = (
            tests.mapped(backend.evidence_and_tests),
            further.mapped(lambda sums: (sums, backend.pooled_tests(sums))),
        )
        work = [(rows, cut) for rows in both for cut in blocks(rows.count, _TESTS_AT_ONCE)]
        parts = ordered_map(lambda piece: piece[0].block(piece[1])[0], work, "tests")
        self.evidence, self.vectors = stacked(parts, tests.count + further.count)
        self._speakers = tests.speakers and list(chain(tests.speakers, [()] * further.count))
        self._t: dict[Normaliser, CohortStatistics] = {}

    def t(self, normaliser: Normaliser) -> CohortStatistics:
        if normaliser not in self._t:
            self._t[normaliser] = normaliser.of_tests(Rows.of(self.vectors, self._speakers))
        return self._t[normaliser]

    def scores(self, normaliser: Normaliser, models: Rows, pairs: np.ndarray) -> np.ndarray:
        """Of pairs (2, P) of a model's row and an item. Each model is read once."""
        t, scores, by_model = self.t(normaliser), np.empty(pairs.shape[1]), np.argsort(pairs[0])
        starts = np.searchsorted(pairs[0, by_model], np.arange(models.count + 1))

        def score(cut: slice) -> None:
            trials = by_model[starts[cut.start] : starts[cut.stop]]
            (some, speakers), local = models.block(cut), pairs[:, trials] - [[cut.start], [0]]
            raw = normaliser.scorer.pairs(some, self.vectors, local)
            scores[trials] = normaliser(raw, normaliser.z(some, speakers).rows(local[0]), t.rows(local[1]))

        list(ordered_map(score, blocks(models.count, _STEPS_AT_ONCE // 2), "initial scores"))
        return scores


class _Step(NamedTuple):
    """A model learns the lessons of some trials, is estimated again, and scores the next ones."""

    model: int
    learned: np.ndarray
    scored: np.ndarray


class ProgressiveScorer:
    """For trials (2, P) of a learner's row and an item, with their `lessons`. Each learner's are in order of time.

    If it `shrinks`, scores are scaled by their models' `agreement`, unless the settings ask for a shift.
    """

    def __init__(
        self,
        backend: Backend,
        normaliser: Normaliser,
        settings: LearningSettings,
        items: Items,
        pairs: np.ndarray,
        lessons: Lessons,
        shrinks: bool,
    ) -> None:
        self._backend, self._normaliser, self._settings = backend, normaliser, settings
        self._items, self._t, self._pairs, self._lessons = items, items.t(normaliser), pairs, lessons
        self._shrinks, self._shifts = shrinks and settings.shift < 0, normaliser.norm == "tza" and settings.shift > 0
        count = pairs.shape[1]
        self._first_lessons = np.searchsorted(lessons.trials, np.arange(count + 1))
        self._gains, self._changes = (
            np.bincount(lessons.trials, weights, count) for weights in (lessons.changes, np.abs(lessons.changes))
        )

    def score(
        self, learners: Rows, estimate: Estimator, job: Job = ALONE
    ) -> Iterator[tuple[slice, Learners, np.ndarray, np.ndarray]]:
        """Yields batches: the learners' rows, what has become of them, and the numbers and scores of their trials."""
        by_model, sizes = np.argsort(self._pairs[0], kind="stable"), np.bincount(self._pairs[0])
        starts = np.concatenate([[0], np.cumsum(sizes)])

        def run(batch: slice) -> tuple[slice, Learners, np.ndarray, np.ndarray]:
            trials, (some, own) = by_model[starts[batch.start] : starts[batch.stop]], learners.block(batch)
            owners = self._pairs[0, trials] - batch.start
            scores = self._run(some, own, lambda sums, rows: estimate(sums, rows + batch.start), owners, trials)
            return batch, some, trials, scores

        batches = [batch for batch, _ in whole_groups(sizes + _TRIALS_PER_MODEL, _TRIALS_AT_ONCE)]
        return ordered_map(run, job.share(batches), "adapting", ahead=2)

    def _run(
        self, learners: Learners, own: OwnSpeakers, estimate: Estimator, owners: np.ndarray, trials: np.ndarray
    ) -> np.ndarray:
        normaliser = self._normaliser
        if follows_models(normaliser) and (new := np.isnan(learners.z[:, 0])).any():
            learners.z[new] = np.transpose(normaliser.z(learners.current, own))[new]
        if self._shifts and (new := np.isnan(learners.self_scores)).any():
            z = CohortStatistics(*learners.z.T)
            learners.self_scores[new] = self_scores(self._backend, normaliser, learners.sums, learners.current, z, own)[
                new
            ]

        learned = learners.learned[owners] + earlier_sums(self._gains[trials], owners)
        learners.learned[:] += np.bincount(owners, self._gains[trials], len(learners.learned))
        raw, z, agreements = self._follow(learners, own, estimate, trials, self._plan(learners, owners, trials))
        if self._shifts:
            shares = learned / (learners.enrolled[owners] + learned)
            z = shifted(z, learners.self_scores[owners], shares, self._settings.shift)
        elif not follows_models(normaliser):
            z = normaliser.z(learners.initial, own).rows(owners)
        return normaliser(raw, z, self._t.rows(self._pairs[1, trials])) * agreements

    def _plan(self, learners: Learners, owners: np.ndarray, trials: np.ndarray) -> list[list[np.ndarray]]:
        """The positions of each model's trials, cut where it is estimated again."""
        runs = []
        for model, own in enumerate(np.split(np.arange(len(owners)), np.bincount(owners).cumsum()[:-1])):
            cuts, pending, changes = [], float(learners.pending[model]), self._changes[trials[own]]
            for position in np.flatnonzero(changes).tolist():
                if self._settings.is_due(changes[position], pending := pending + changes[position]):
                    cuts.append(position + 1)
                    pending = 0
            learners.pending[model] = pending
            runs.append(np.split(own, cuts))
        return runs

    def _follow(
        self,
        learners: Learners,
        own: OwnSpeakers,
        estimate: Estimator,
        trials: np.ndarray,
        runs: list[list[np.ndarray]],
    ) -> tuple[np.ndarray, CohortStatistics, np.ndarray]:
        """Take the models through their runs. The result is the raw scores, and the Z statistics and agreements."""
        (scores, agreements), z = np.ones((2, len(trials))), np.empty((len(trials), 2))
        evidence, vectors, current = self._items.evidence, self._items.vectors, learners.current

        def score(model: int, positions: np.ndarray) -> None:
            products = [current.weights[model] @ vectors[test] for test in self._pairs[1, trials[positions]].tolist()]
            scores[positions] = np.array(products) + current.biases[model]
            z[positions] = learners.z[model]
            if self._shrinks:
                agreements[positions] = agreement(learners.initial.weights[model], current.weights[model])

        def learn(model: int, positions: np.ndarray) -> None:
            changes: dict[int, float] = {}
            for trial in trials[positions][self._changes[trials[positions]] > 0].tolist():
                for lesson in range(*self._first_lessons[trial : trial + 2]):
                    item = self._lessons.items[lesson]
                    changes[item] = changes.get(item, 0) + float(self._lessons.changes[lesson])
            for item, change in changes.items():
                learners.sums.n[model] += change * evidence.n[item]
                learners.sums.f[model] += change * evidence.f[item]

        for model, its_runs in enumerate(runs):
            score(model, its_runs[0])
        steps = [_Step(model, *pair) for model, its_runs in enumerate(runs) for pair in pairwise(its_runs)]
        for some in (steps[block] for block in blocks(len(steps), _STEPS_AT_ONCE)):
            sums = Statistics(*(np.empty((len(some), *part.shape[1:]), np.float32) for part in evidence))
            for row, step in enumerate(some):
                learn(step.model, step.learned)
                sums.n[row], sums.f[row] = learners.sums.rows(step.model)
            models = np.array([step.model for step in some])
            estimates, renewed = estimate(sums, models), {}
            rows = np.flatnonzero(self._changes[trials[[step.learned[-1] for step in some]]] > self._settings.z_above)
            if len(rows) and follows_models(self._normaliser):
                found = self._normaliser.z(estimates.rows(rows), own and [own[model] for model in models[rows]])
                renewed = dict(zip(rows.tolist(), np.transpose(found), strict=True))
            for row, step in enumerate(some):
                current.weights[step.model], current.biases[step.model] = estimates.weights[row], estimates.biases[row]
                learners.z[step.model] = renewed.get(row, learners.z[step.model])
                score(step.model, step.scored)
        for model, its_runs in enumerate(runs):
            learn(model, its_runs[-1])
        return scores, CohortStatistics(*z.T), agreements
