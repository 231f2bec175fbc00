"""Scores of a trial list, with Z, T, ZT or TZ normalisation against a cohort.

Z standardises a model's scores by those it gives the cohort's recordings. T standardises a test's scores by those it
gets from the cohort's models. In ZT and TZ, the second step's cohort scores have been through the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sjfa_tools.checkpoints import total
from sjfa_tools.errors import SjfaError
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, for_each, ordered_map, scratch
from sjfa_tools.scoring.scorers import MODEL_BLOCK, ProductScorer, Rows, Scorer, all_scores, over_tests, pair_scores

NORMS = ("none", "z", "t", "zt", "tz")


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
        self, scorer: Scorer, tests: Any, speakers: Sequence[Sequence[int]], z: "Spread | None" = None
    ) -> "Spread":
        """T statistics of tests that have been read, each with the speakers listed. ZT gives its models' `z`."""
        assert self.models
        scores = all_scores(scorer, self.models, tests, len(speakers)).T
        return Spread.of(z.standardise(scores) if z else scores, self.is_other(speakers))


class Spread(NamedTuple):
    """Mean and deviation of impostor scores."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, other: np.ndarray) -> "Spread":
        """Of each row's scores against the cohort."""
        return cls.of_moments(_moments(scores, other))

    @classmethod
    def of_moments(cls, moments: np.ndarray) -> "Spread":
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


@dataclass(frozen=True)
class TzNorm:
    """TZ-norm of linear or SVM scores that keeps the cohort at hand, so that Z statistics can follow a model."""

    cohort: Cohort
    vectors: np.ndarray  # the cohort as tests
    members: Spread  # their T statistics
    tests: Spread  # and those of the trials' tests

    @classmethod
    def of(cls, cohort: Cohort, tests: np.ndarray) -> "TzNorm":
        """For tests that are vectors (T, N)."""
        vectors = scratch(cohort.tests.count, tests.shape[1])

        def fill(block: slice) -> None:
            vectors[block] = cohort.tests.read(np.arange(block.start, block.stop))

        for_each(fill, blocks(len(vectors), ProductScorer.test_block))
        members = _t_spread(cohort, vectors, cohort.speakers[:, None].tolist())
        return cls(cohort, vectors, members, _t_spread(cohort, tests, cohort.in_tests))

    def t_spread(self, vectors: np.ndarray, models: np.ndarray) -> Spread:
        """Of further tests (B, N), each made from the recordings of the trials' model with that number."""
        return _t_spread(self.cohort, vectors, [self.cohort.in_models[model] for model in models])

    def z_spread(self, weights: np.ndarray, biases: np.ndarray, models: np.ndarray) -> Spread:
        """Of weights (B, N) and biases (B,), each a state of the trials' model with that number."""
        scores = self.members.standardise(weights @ self.vectors.T + biases[:, None])
        return Spread.of(scores, self.cohort.is_other([self.cohort.in_models[model] for model in models]))


def _t_spread(cohort: Cohort, vectors: np.ndarray, speakers: Sequence[Sequence[int]]) -> Spread:
    def spread(block: slice) -> Spread:
        return cohort.t_spread(ProductScorer(), vectors[block], speakers[block])

    return Spread(*np.hstack(list(ordered_map(spread, blocks(len(vectors), ProductScorer.test_block), "cohort"))))


def score_trials(
    scorer: Scorer,
    models: Rows,
    tests: Rows,
    pairs: np.ndarray,
    norm: str = "none",
    cohort: Cohort | None = None,
    job: Job = ALONE,
) -> np.ndarray:
    """The score of each pair (2, P) of a model's row and a test's row. Every norm but 'none' needs a cohort.

    Pairs whose tests are the share of another job get NaN.
    """
    by_test = np.argsort(pairs[1], kind="stable")
    starts = np.searchsorted(pairs[1, by_test], np.arange(tests.count + 1))
    z, cohort_z = _z_spreads(scorer, models, cohort, norm) if cohort and "z" in norm else (None, None)

    def score(block: slice, read: Any) -> tuple[np.ndarray, np.ndarray]:
        trials = by_test[starts[block.start] : starts[block.stop]]
        count, local = block.stop - block.start, pairs[:, trials]
        local[1] -= block.start
        scores = pair_scores(scorer, models, read, count, local)
        if z and norm != "tz":
            scores = z.standardise(scores, local[0])
        if cohort and cohort.models and "t" in norm:
            scores = cohort.t_spread(scorer, read, cohort.in_tests[block], cohort_z).standardise(scores, local[1])
        return trials, z.standardise(scores, local[0]) if z and norm == "tz" else scores

    scores = np.full(pairs.shape[1], np.nan)
    for trials, values in over_tests(scorer, tests, score, "scoring", job):
        scores[trials] = values
    return scores


def _z_spreads(scorer: Scorer, models: Rows, cohort: Cohort, norm: str) -> tuple[Spread, Spread | None]:
    """The models' Z statistics and, for ZT, those of the cohort's models."""
    members = cohort.speakers[:, None].tolist()

    def moments(block: slice, read: Any) -> list[np.ndarray]:
        count, t = block.stop - block.start, None
        if cohort.models and norm == "tz":
            t = cohort.t_spread(scorer, read, members[block])

        def of(rows: Rows, speakers: Sequence[Sequence[int]]) -> np.ndarray:
            parts = []
            for cut in blocks(rows.count, MODEL_BLOCK):
                scores = all_scores(scorer, rows.only(np.arange(cut.start, cut.stop)), read, count)
                parts.append(_moments(t.standardise(scores) if t else scores, cohort.is_other(speakers[cut], block)))
            return np.hstack(parts)

        return [of(models, cohort.in_models), *([of(cohort.models, members)] if cohort.models and norm == "zt" else [])]

    z, *cohort_z = map(Spread.of_moments, total(over_tests(scorer, cohort.tests, moments, "cohort")))
    return z, cohort_z[0] if cohort_z else None


def _moments(scores: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The count, sum and sum of squares (3, rows) of each row's scores against other speakers."""
    kept = np.multiply(scores, other, dtype=np.float64)
    return np.array([other.sum(axis=1), kept.sum(axis=1), np.vecdot(kept, kept)])
