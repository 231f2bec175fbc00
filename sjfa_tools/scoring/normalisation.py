"""Scores of a trial list, with Z, T, ZT, TZ, S or AS normalisation against a cohort.

Z standardises a model's scores by those it gives the cohort's recordings. T standardises a test's scores by those it
gets from the cohort's models. In ZT and TZ, the second step's cohort scores have been through the first. S is the
mean of Z and T. AS is S with each side's statistics from its highest cohort scores alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sjfa_tools.checkpoints import total
from sjfa_tools.errors import SjfaError
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, for_each, ordered_map, scratch
from sjfa_tools.scoring.scorers import MODEL_BLOCK, ProductScorer, Rows, Scorer, all_scores, over_tests, pair_scores

NORMS = ("none", "z", "t", "zt", "tz", "s", "as")
COHORT_TOP = 200


@dataclass(frozen=True)
class Cohort:
    """Recordings of other speakers, each as a model and as a test.

    A score between two rows with the same speaker is no impostor score, and is left out. `speakers` numbers the
    cohort's speakers. The last two list, for each model and test of the trials, those that it has recordings of.
    """

    models: Rows | None  # Z alone needs none
    tests: Rows
    speakers: np.ndarray
    in_models: Sequence[Sequence[int]]
    in_tests: Sequence[Sequence[int]]

    def is_other(self, speakers: Sequence[Sequence[int]], rows: slice = np.s_[:]) -> np.ndarray:
        """(len(speakers), rows of the cohort): false where such a row belongs to one of the speakers listed."""
        other = np.ones((len(speakers), len(self.speakers[rows])), bool)
        for row, own in zip(other, speakers, strict=True):
            for speaker in own:
                row &= self.speakers[rows] != speaker
        return other

    def t_spread(
        self,
        scorer: Scorer,
        tests: Any,
        speakers: Sequence[Sequence[int]],
        z: CohortStatistics | None = None,
        top: int = 0,
    ) -> CohortStatistics:
        """T statistics of tests that have been read, each with the speakers listed. ZT gives its models' `z`."""
        assert self.models
        scores = all_scores(scorer, self.models, tests, len(speakers)).T
        return CohortStatistics.of(z.standardise(scores) if z else scores, self.is_other(speakers), top)


class CohortStatistics(NamedTuple):
    """Mean and deviation of impostor scores."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, other: np.ndarray | None = None, top: int = 0) -> CohortStatistics:
        """Of each row's scores (rows, cohort) where `other` is true; with `top`, of that many of the highest."""
        other = np.ones(scores.shape, bool) if other is None else other
        if top:
            scores = _highest(np.where(other, scores, -np.inf), top)
            other = scores != -np.inf
            scores = np.where(other, scores, 0)
        return cls.of_moments(_moments(scores, other))

    @classmethod
    def of_moments(cls, moments: np.ndarray) -> CohortStatistics:
        if moments[0].min() < 2:
            raise SjfaError("normalisation needs at least two cohort recordings of other speakers; enlarge the cohort")
        mean, square = moments[1:] / moments[0]
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        if not (deviation > 1e-6 * np.abs(mean)).all():
            raise SjfaError("the cohort's scores are all alike; use a cohort of different recordings")
        return cls(mean, deviation)

    def standardise(self, scores: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The last axis of the scores runs over `rows`."""
        return (scores - self.mean[rows]) / self.deviation[rows]


def symmetric(scores: np.ndarray, models: CohortStatistics, tests: CohortStatistics, pairs: np.ndarray) -> np.ndarray:
    """S- or AS-norm of the scores (P,) of pairs (2, P) of a row of the models' statistics and one of the tests'."""
    return (models.standardise(scores, pairs[0]) + tests.standardise(scores, pairs[1])) / 2


@dataclass(frozen=True)
class TzNorm:
    """TZ-norm of linear or SVM scores that keeps the cohort at hand, so that Z statistics can follow a model."""

    cohort: Cohort
    vectors: np.ndarray  # the cohort as tests
    members: CohortStatistics  # their T statistics
    tests: CohortStatistics  # and those of the trials' tests

    @classmethod
    def of(cls, cohort: Cohort, tests: np.ndarray) -> TzNorm:
        """For tests that are vectors (T, N)."""
        vectors = scratch(cohort.tests.count, tests.shape[1])

        def fill(block: slice) -> None:
            vectors[block] = cohort.tests.read(np.arange(block.start, block.stop))

        for_each(fill, blocks(len(vectors), ProductScorer.test_block))
        members = _t_spread(cohort, vectors, cohort.speakers[:, None].tolist())
        return cls(cohort, vectors, members, _t_spread(cohort, tests, cohort.in_tests))

    def t_spread(self, vectors: np.ndarray, models: np.ndarray) -> CohortStatistics:
        """Of further tests (B, N), each made from the recordings of the trials' model with that number."""
        return _t_spread(self.cohort, vectors, [self.cohort.in_models[model] for model in models])

    def z_spread(self, weights: np.ndarray, biases: np.ndarray, models: np.ndarray) -> CohortStatistics:
        """Of weights (B, N) and biases (B,), each a state of the trials' model with that number."""
        scores = self.members.standardise(weights @ self.vectors.T + biases[:, None])
        return CohortStatistics.of(scores, self.cohort.is_other([self.cohort.in_models[model] for model in models]))


def _t_spread(cohort: Cohort, vectors: np.ndarray, speakers: Sequence[Sequence[int]]) -> CohortStatistics:
    def spread(block: slice) -> CohortStatistics:
        return cohort.t_spread(ProductScorer(), vectors[block], speakers[block])

    return CohortStatistics(
        *np.hstack(list(ordered_map(spread, blocks(len(vectors), ProductScorer.test_block), "cohort")))
    )


def score_trials(
    scorer: Scorer,
    models: Rows,
    tests: Rows,
    pairs: np.ndarray,
    norm: str = "none",
    cohort: Cohort | None = None,
    job: Job = ALONE,
    top: int = COHORT_TOP,
) -> np.ndarray:
    """The score of each pair (2, P) of a model's row and a test's row. Every norm but 'none' needs a cohort.

    AS keeps the `top` highest cohort scores. Pairs whose tests are the share of another job get NaN.
    """
    by_test = np.argsort(pairs[1], kind="stable")
    starts = np.searchsorted(pairs[1, by_test], np.arange(tests.count + 1))
    z = cohort_z = None
    if cohort and norm == "as":
        z = _adaptive_z_spread(scorer, models, cohort, top)
    elif cohort and (norm == "s" or "z" in norm):
        z, cohort_z = _z_spreads(scorer, models, cohort, norm)

    def score(block: slice, read: Any) -> tuple[np.ndarray, np.ndarray]:
        trials = by_test[starts[block.start] : starts[block.stop]]
        count, local = block.stop - block.start, pairs[:, trials]
        local[1] -= block.start
        scores = pair_scores(scorer, models, read, count, local)
        if cohort and z and norm in ("s", "as"):
            t = cohort.t_spread(scorer, read, cohort.in_tests[block], top=top if norm == "as" else 0)
            return trials, symmetric(scores, z, t, local)
        if z and norm != "tz":
            scores = z.standardise(scores, local[0])
        if cohort and cohort.models and "t" in norm:
            scores = cohort.t_spread(scorer, read, cohort.in_tests[block], cohort_z).standardise(scores, local[1])
        return trials, z.standardise(scores, local[0]) if z and norm == "tz" else scores

    scores = np.full(pairs.shape[1], np.nan)
    for trials, values in over_tests(scorer, tests, score, "scoring", job):
        scores[trials] = values
    return scores


def _z_spreads(
    scorer: Scorer, models: Rows, cohort: Cohort, norm: str
) -> tuple[CohortStatistics, CohortStatistics | None]:
    """The models' Z statistics and, for ZT, those of the cohort's models."""
    members = cohort.speakers[:, None].tolist()

    def moments(block: slice, read: Any) -> list[np.ndarray]:
        t = cohort.t_spread(scorer, read, members[block]) if cohort.models and norm == "tz" else None

        def of(rows: Rows, speakers: Sequence[Sequence[int]]) -> np.ndarray:
            parts = _against(scorer, rows, speakers, cohort, block, read)
            return np.hstack([_moments(t.standardise(scores) if t else scores, other) for scores, other in parts])

        return [of(models, cohort.in_models), *([of(cohort.models, members)] if cohort.models and norm == "zt" else [])]

    z, *cohort_z = map(CohortStatistics.of_moments, total(over_tests(scorer, cohort.tests, moments, "cohort")))
    return z, cohort_z[0] if cohort_z else None


def _adaptive_z_spread(scorer: Scorer, models: Rows, cohort: Cohort, top: int) -> CohortStatistics:
    """The models' Z statistics from their highest scores. Only those are kept from each block of the cohort."""

    def highest(block: slice, read: Any) -> np.ndarray:
        parts = _against(scorer, models, cohort.in_models, cohort, block, read)
        return np.vstack([_highest(np.where(other, scores, -np.inf), top) for scores, other in parts])

    parts = over_tests(scorer, cohort.tests, highest, "cohort")
    return CohortStatistics.of(reduce(lambda kept, part: _highest(np.hstack([kept, part]), top), parts), top=top)


def _against(
    scorer: Scorer, models: Rows, speakers: Sequence[Sequence[int]], cohort: Cohort, block: slice, read: Any
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each block of models, its scores on a block of the cohort that has been read, and which are impostors'."""
    for cut in blocks(models.count, MODEL_BLOCK):
        scores = all_scores(scorer, models.only(np.arange(cut.start, cut.stop)), read, block.stop - block.start)
        yield scores, cohort.is_other(speakers[cut], block)


def _highest(scores: np.ndarray, top: int) -> np.ndarray:
    """The `top` highest of each row, in no order."""
    return np.partition(scores, -top, axis=1)[:, -top:] if top < scores.shape[1] else scores


def _moments(scores: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The count, sum and sum of squares (3, rows) of each row's scores against other speakers."""
    kept = np.multiply(scores, other, dtype=np.float64)
    return np.array([other.sum(axis=1), kept.sum(axis=1), np.vecdot(kept, kept)])
