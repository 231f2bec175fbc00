"""Models against tests, in blocks. A scorer knows one kind of score; the functions here choose the pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, ordered_map

MODEL_BLOCK = 256
_DENSE = 0.03  # from this share of the pairs on, one matrix product beats a dot product for each


@dataclass(frozen=True)
class Rows:
    """Models or tests, in the form that their scorer takes, read when needed."""

    count: int
    read: Callable[[np.ndarray], Any]

    def only(self, kept: np.ndarray) -> Rows:
        return Rows(len(kept), lambda rows: self.read(kept[rows]))


class Scorer(Protocol):
    test_block: int

    def __call__(self, models: Any, tests: Any, wanted: np.ndarray) -> np.ndarray:
        """Scores (models, tests). Only the entries for which `wanted` is true need to be right."""


class ProductScorer:
    """Linear and SVM scores: models are weights (M, N) and biases (M,), tests are vectors (B, N)."""

    test_block = 256

    def __call__(self, models: tuple[np.ndarray, np.ndarray], tests: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        weights, biases = models
        if wanted.mean() >= _DENSE:
            return weights @ tests.T + biases[:, None]
        scores = np.zeros(wanted.shape, np.float32)
        scores[wanted] = [weights[model] @ tests[test] + biases[model] for model, test in np.argwhere(wanted).tolist()]
        return scores


def pair_scores(scorer: Scorer, models: Rows, tests: Any, count: int, pairs: np.ndarray) -> np.ndarray:
    """Scores of pairs (2, P) of a model's row and a position among `count` tests that have been read."""
    used, position = np.unique(pairs[0], return_inverse=True)
    scores = np.empty(pairs.shape[1])
    for block in blocks(len(used), MODEL_BLOCK):
        inside = (block.start <= position) & (position < block.stop)
        cells = position[inside] - block.start, pairs[1, inside]
        wanted = np.zeros((block.stop - block.start, count), bool)
        wanted[cells] = True
        scores[inside] = scorer(models.read(used[block]), tests, wanted)[cells]
    return scores


def all_scores(scorer: Scorer, models: Rows, tests: Any, count: int) -> np.ndarray:
    """Scores (models, count) of every model on tests that have been read."""
    cuts = [np.arange(block.start, block.stop) for block in blocks(models.count, MODEL_BLOCK)]
    return np.vstack([scorer(models.read(rows), tests, np.ones((len(rows), count), bool)) for rows in cuts])


def over_tests(
    scorer: Scorer, tests: Rows, work: Callable[[slice, Any], Any], label: str, job: Job = ALONE
) -> Iterator[Any]:
    """Call work(rows, those tests) on each of the job's blocks of the tests, in parallel."""

    def run(block: slice) -> Any:
        return work(block, tests.read(np.arange(block.start, block.stop)))

    return ordered_map(run, job.share(blocks(tests.count, scorer.test_block)), label, ahead=4)
