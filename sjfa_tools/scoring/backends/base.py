"""What every back end does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import stacked
from sjfa_tools.scoring.scorers import Models, ProductScorer, Scorer

_RECORDINGS_AT_ONCE = 256

type Estimator = Callable[[Statistics, np.ndarray], Models]
type RecordingNames = Sequence[Sequence[str]]  # for each row, the recordings of its speaker


class Backend(ABC):
    """From encoded recordings, a row each, to models and tests. A vector is encoded as one Gaussian's statistics."""

    name: ClassVar[str]
    scorer: Scorer = ProductScorer()
    has_biases: ClassVar[bool] = True
    takes_vectors: ClassVar[bool] = (
        False  # its models are short, and swapping two recordings leaves their score the same
    )

    @abstractmethod
    def evidence(self, encoded: Statistics) -> Statistics:
        """What each recording says of its speaker. It depends on no other, so it can be weighted and added up."""

    @abstractmethod
    def models(self, sums: Statistics) -> Models:
        """From sums of evidence."""

    @abstractmethod
    def tests(self, encoded: Any) -> Any:
        """What the `scorer` takes: vectors (B, N), unless the scores are frame by frame."""

    @abstractmethod
    def self_tests(self, sums: Statistics) -> np.ndarray:
        """The tests that the very recordings behind sums of evidence would give."""

    def pooled_tests(self, sums: Statistics) -> np.ndarray:
        """Sums of evidence as tests, so that the two sides of a trial can change places."""
        return self.self_tests(sums)

    def evidence_and_tests(self, encoded: Statistics) -> tuple[Statistics, np.ndarray]:
        return (evidence := self.evidence(encoded)), self.pooled_tests(evidence)

    @property
    @abstractmethod
    def columns(self) -> int:
        """Of the `embeddings`."""

    @abstractmethod
    def embeddings(self, encoded: Statistics) -> np.ndarray:
        """A vector for each recording, for use with another back end."""

    def pooled(self, read: Callable[[np.ndarray], Statistics], groups: Sequence[Sequence[int]]) -> Statistics:
        """The sums of evidence of groups of recordings, whose rows are read a few groups at a time."""
        sizes, members = np.array(list(map(len, groups))), np.fromiter(chain.from_iterable(groups), int)
        runs = whole_groups(sizes, _RECORDINGS_AT_ONCE)
        return stacked((self.evidence(read(members[rows])).pooled(sizes[run]) for run, rows in runs), len(groups))

    def as_cohort(self, encoded: Any, related: RecordingNames) -> tuple[Models, Any]:
        """Each recording as a model and as a test."""
        evidence, tests = self.evidence_and_tests(encoded)
        return self.models(evidence), tests

    def estimator(self, recordings: RecordingNames) -> Estimator:
        """`models` for speakers who learn. It also gets the position of each row's speaker among these."""
        return lambda sums, _: self.models(sums)
