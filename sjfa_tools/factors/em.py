"""The EM loop that every term of equation 1 is trained by."""

from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, setting

type Block = Callable[[], Statistics]


@dataclass(frozen=True, kw_only=True)
class EmSettings(Settings):
    iterations: int = setting(10, "Maximum number of EM iterations for each matrix.", low=1, high=1000)
    tolerance: float = setting(1e-5, "Stop when the relative gain in log-likelihood is less than this.", high=1)
    minimum_divergence: bool = setting(
        True, "Apply the minimum-divergence step, which rescales each matrix so that its factors fit their prior."
    )


class Sums(NamedTuple):
    """What an E step collects over a block."""

    rows: int
    objective: float  # log-likelihood with the term, less that without it
    correlations: np.ndarray  # statistics times factors: the first bracket of equation 10
    weighted_moments: np.ndarray  # counts times the factors' second moments: its second bracket
    moments: np.ndarray  # the factors' second moments, for minimum divergence


class Term(Protocol):
    """A term of equation 1: a prior on offsets of the Gaussians' means. It is a dataclass, and learns its arrays."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def expect(self, statistics: Statistics) -> Sums: ...

    def maximised(self, sums: Sums, minimum_divergence: bool) -> Self: ...


class Residual(Protocol):
    """A term of full rank: Dz."""

    @property
    def variances(self) -> np.ndarray: ...

    def estimate(self, statistics: Statistics) -> np.ndarray:
        """Posterior means of the offsets (B, G, D)."""

    def shrinkage(self, n: np.ndarray) -> np.ndarray:
        """About what share (B, G) of an observed offset the estimate takes, at these counts."""


def fit[T: Term](
    term: T,
    blocks: Sequence[Block],
    settings: EmSettings,
    log_likelihood: float = 0,
    name: str = "",
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> T:
    """Train a term by EM. `log_likelihood` is that of the data without it, which the stopping rule is relative to."""
    learned = [part.name for part in fields(term) if isinstance(getattr(term, part.name), np.ndarray)]
    iteration, previous, converged = 0, -np.inf, False
    if state := checkpoints.load(name):
        term = replace(term, **{part: np.array(state[part]) for part in learned})
        iteration, previous, converged = state["progress"].tolist()
    while iteration < settings.iterations and not converged:
        iteration = int(iteration) + 1
        label = name and f"{name}, iteration {iteration}"
        sums = Sums(*checkpoints.summed(label, partial(_expect, term), blocks))
        term = term.maximised(sums, settings.minimum_divergence)
        gain, previous = sums.objective - previous, sums.objective
        converged = bool(settings.tolerance) and gain < settings.tolerance * abs(log_likelihood + sums.objective)
        progress = np.array([iteration, previous, converged], float)
        checkpoints.save(name, {part: getattr(term, part) for part in learned} | {"progress": progress})
        if name:
            log.info("%s: log-likelihood gain %.4f a row", label, sums.objective / sums.rows)
        del sums  # before the next ones are made
    return term


def _expect(term: Term, block: Block) -> Sums:
    return term.expect(block())
