"""The EM loop that every term of equation 1 is trained by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self, TypeVar

import numpy as np

from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import ordered_map
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, setting

Block = Callable[[], Statistics]


@dataclass(frozen=True, kw_only=True)
class EmSettings(Settings):
    iterations: int = setting(10, "Most EM iterations for each matrix.", low=1, high=1000)
    tolerance: float = setting(1e-5, "Stop when the log-likelihood gains less than this share of itself.", high=1)
    minimum_divergence: bool = setting(True, "Rescale each matrix so that its factors fit their prior.")


@dataclass
class Sums:
    """What an E step collects over a block."""

    rows: int
    objective: float  # log-likelihood with the term, less that without it
    correlations: np.ndarray  # statistics times factors: the first bracket of equation 10
    weighted_moments: np.ndarray  # counts times the factors' second moments: its second bracket
    moments: np.ndarray  # the factors' second moments, for minimum divergence

    def __iadd__(self, other: "Sums") -> Self:
        for part in fields(self):
            total = getattr(self, part.name)
            total += getattr(other, part.name)
            setattr(self, part.name, total)
        return self


class Term(Protocol):
    """A term of equation 1: a prior on offsets of the Gaussians' means."""

    def expect(self, statistics: Statistics) -> Sums: ...

    def maximised(self, sums: Sums, minimum_divergence: bool) -> Self: ...


class Residual(Term, Protocol):
    """A term of full rank: Dz."""

    @property
    def variances(self) -> np.ndarray: ...

    def estimate(self, statistics: Statistics) -> np.ndarray:
        """Posterior means of the offsets (B, G, D)."""

    def shrinkage(self, n: np.ndarray) -> np.ndarray:
        """About what share (B, G) of an observed offset the estimate takes, at these counts."""


T = TypeVar("T", bound=Term)


def fit(term: T, blocks: Sequence[Block], settings: EmSettings, log_likelihood: float = 0, name: str = "") -> T:
    """Train a term by EM. `log_likelihood` is that of the data without it, which the stopping rule is relative to."""
    previous = -np.inf
    for iteration in range(1, settings.iterations + 1):
        sums = _expect(term, blocks, name and f"{name}, iteration {iteration}")
        term = term.maximised(sums, settings.minimum_divergence)
        if name:
            log.info("%s, iteration %d: log-likelihood gain %.4f a row", name, iteration, sums.objective / sums.rows)
        if settings.tolerance and sums.objective - previous < settings.tolerance * abs(log_likelihood + sums.objective):
            break
        previous = sums.objective
    return term


def _expect(term: Term, blocks: Sequence[Block], label: str) -> Sums:
    parts = ordered_map(lambda block: term.expect(block()), blocks, label)
    sums = next(parts)
    for part in parts:
        sums += part
    return sums
