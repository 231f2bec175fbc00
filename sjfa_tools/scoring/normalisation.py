"""Z, T, ZT, TZ, S and AS normalisation against a cohort, and the normalised scores of a trial list.

Z standardises a model's scores by those it gives the cohort's recordings. T standardises a test's scores by those it
gets from the cohort's models. In ZT and TZ, the second step's cohort scores have been through the first. S is the
mean of Z and T. AS is S with each side's statistics from its highest cohort scores alone. TZa is TZ for a model that
learns, with Z statistics that follow it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, ordered_map, stacked
from sjfa_tools.scoring.scorers import MODEL_BLOCK, Models, OwnSpeakers, ProductScorer, Rows, Scorer, pair_scores

NORMS = ("none", "z", "t", "zt", "tz", "s", "as", "tza")
COHORT_TOP = 200
_LARGE_COHORT = 2000
_MIN_DEVIATION = 2e-5  # as a share of the mean; less is rounding error, as among the support vectors of an SVM


class Cohort(NamedTuple):
    """Recordings of other speakers, each as a model and as a test, with the number of its speaker."""

    models: Models | None  # None will do for Z-norm
    tests: Any
    speakers: np.ndarray


class CohortStatistics(NamedTuple):
    """The mean and deviation of each model's or test's impostor scores."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def neutral(cls, count: int) -> CohortStatistics:
        return cls(np.zeros(count), np.ones(count))

    @classmethod
    def of(cls, scores: np.ndarray, top: int = 0) -> CohortStatistics:
        """Of scores (rows, cohort), or of each row's `top` highest. Those of -inf are left out. They are reordered."""
        if 0 < top < scores.shape[1]:
            scores.partition(-top)
            scores = scores[:, -top:]
        counts = (counted := scores != -np.inf).sum(axis=1)
        kept = np.where(counted, scores, np.float64(0))
        mean = kept.sum(axis=1) / np.maximum(counts, 1)
        return cls.checked(counts, mean, np.vecdot(kept, kept) / np.maximum(counts, 1) - mean**2)

    @classmethod
    def checked(cls, counts: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> CohortStatistics:
        if counts.min() < 2:
            raise SjfaError("normalisation needs at least two cohort recordings of other speakers; enlarge the cohort")
        if not (variance > (_MIN_DEVIATION * mean) ** 2).all():
            raise SjfaError("the cohort's scores are all alike; use a cohort of different recordings")
        return cls(mean, np.sqrt(variance))

    def rows(self, index: np.ndarray) -> CohortStatistics:
        return CohortStatistics(self.mean[index], self.deviation[index])

    def standardise(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.mean) / self.deviation


class Normaliser:
    """One of the `NORMS`. AS keeps the `top` highest cohort scores.

    `members` are the cohort's own statistics under the first step of TZ or ZT. They are computed unless given.
    """

    def __init__(
        self,
        norm: str = "none",
        cohort: Cohort | None = None,
        top: int = COHORT_TOP,
        scorer: Scorer = ProductScorer(),  # noqa: B008
        members: CohortStatistics | None = None,
    ) -> None:
        self.norm, self.cohort, self.top, self.scorer, self.members = norm, cohort, top, scorer, members
        self._steps = "zt" if norm in ("s", "as") else norm.removeprefix("none").removesuffix("a")
        self._nearest = None
        if cohort and norm == "as" and scorer.are_cosines and len(cohort.speakers) >= max(_LARGE_COHORT, 2 * top):
            from sjfa_tools.scoring.nearest_cosines import NearestCosines  # loads numba

            self._nearest = NearestCosines(cohort.tests, cohort.speakers, top)
        if cohort and not members and norm in ("tz", "tza"):
            self.members = self.of_tests(Rows.of(cohort.tests, cohort.speakers[:, None].tolist()))
        elif cohort and not members and norm == "zt":
            self.members = self.of_models(Rows.of(cohort.models, cohort.speakers[:, None].tolist()))

    def __call__(self, scores: np.ndarray, z: CohortStatistics, t: CohortStatistics) -> np.ndarray:
        """Normalise raw scores, given the statistics of each one's model and test."""
        if self.norm in ("s", "as"):
            return (z.standardise(scores) + t.standardise(scores)) / 2
        first, second = (z, t) if self._steps == "zt" else (t, z)
        return second.standardise(first.standardise(scores))

    def z(self, models: Models, speakers: OwnSpeakers = ()) -> CohortStatistics:
        """Of a block of models."""
        if not (self.cohort and "z" in self._steps):
            return CohortStatistics.neutral(len(models.weights))
        if self._nearest:
            return CohortStatistics.checked(*self._nearest.moments(models.weights, speakers))
        return self._statistics(self.scorer.matrix(models, self.cohort.tests), speakers, "z")

    def t(self, tests: Any, speakers: OwnSpeakers = ()) -> CohortStatistics:
        """Of a block of tests."""
        if not (self.cohort and self.cohort.models and "t" in self._steps):
            return CohortStatistics.neutral(len(tests))
        if self._nearest:
            return CohortStatistics.checked(*self._nearest.moments(tests, speakers))
        return self._statistics(self.scorer.matrix(self.cohort.models, tests).T, speakers, "t")

    def of_models(self, models: Rows) -> CohortStatistics:
        is_needed = self.cohort and "z" in self._steps
        return _by_block(self.z, models, MODEL_BLOCK) if is_needed else CohortStatistics.neutral(models.count)

    def of_tests(self, tests: Rows) -> CohortStatistics:
        return _by_block(self.t, tests, self.scorer.test_block)

    def _statistics(self, scores: np.ndarray, speakers: OwnSpeakers, step: str) -> CohortStatistics:
        """A score (rows, cohort) between two recordings of one speaker is no impostor's, and is left out."""
        assert self.cohort
        if self.members and step == self._steps[-1]:
            scores = self.members.standardise(scores)
        for row, own in enumerate(speakers):
            for speaker in own:
                scores[row, self.cohort.speakers == speaker] = -np.inf
        return CohortStatistics.of(scores, self.top if self.norm == "as" else 0)


def _by_block(statistics: Callable[[Any, OwnSpeakers], CohortStatistics], rows: Rows, size: int) -> CohortStatistics:
    parts = ordered_map(lambda cut: statistics(*rows.block(cut)), blocks(rows.count, size), "cohort", ahead=4)
    return stacked(parts, rows.count)


def score_trials(
    normaliser: Normaliser,
    models: Rows,
    tests: Rows,
    pairs: np.ndarray,
    job: Job = ALONE,
    same_as: np.ndarray | None = None,
) -> np.ndarray:
    """The score of each pair (2, P) of a model's row and a test's row. Those of another job's tests get NaN.

    `same_as` has for each model the test that gets the same scores from the cohort, or -1. S and AS use it.
    """
    by_test = np.argsort(pairs[1])
    starts = np.searchsorted(pairs[1, by_test], np.arange(tests.count + 1))
    raw, t = np.full(pairs.shape[1], np.nan), CohortStatistics(*np.full((2, tests.count), np.nan))

    def score(cut: slice) -> None:
        trials, (read, speakers) = by_test[starts[cut.start] : starts[cut.stop]], tests.block(cut)
        raw[trials] = pair_scores(normaliser.scorer, models, read, pairs[:, trials] - [[0], [cut.start]])
        t.mean[cut], t.deviation[cut] = normaliser.t(read, speakers)

    list(ordered_map(score, job.share(blocks(tests.count, normaliser.scorer.test_block)), "scoring", ahead=4))
    z = np.full((2, models.count), np.nan)
    if same_as is not None and normaliser.norm in ("s", "as"):
        z[:, same_as >= 0] = t.rows(same_as[same_as >= 0])
    if len(rest := np.flatnonzero(np.isnan(z[0]))):
        speakers = models.speakers and [models.speakers[row] for row in rest.tolist()]
        z[:, rest] = normaliser.of_models(models.only(rest, speakers))
    return normaliser(raw, CohortStatistics(*z[:, pairs[0]]), t.rows(pairs[1]))
