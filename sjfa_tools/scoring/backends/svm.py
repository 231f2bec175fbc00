"""SVMs on supervectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.backends.base import Estimator, RecordingNames
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.scorers import Models
from sjfa_tools.scoring.supervectors import KernelSettings, Supervectors
from sjfa_tools.settings import setting

if TYPE_CHECKING:
    from sjfa_tools.scoring.backends.svm_training import SvmTrainer

type LeftOut = Callable[[RecordingNames], list[list[int]]]  # the impostors that share each row's recordings


@dataclass(frozen=True, kw_only=True)
class SvmSettings(KernelSettings):
    cost: float = setting(1.0, "Cost of a margin error, libsvm's C.", low=1e-6, high=1e6)
    nap: int = setting(
        0,
        "Number of session directions that nuisance attribute projection (NAP) removes; 0 turns it off. Try 32.",
        high=1000,
        formerly=0,
    )


class SvmBackend(LinearBackend):
    """It needs a `trainer` only to make models."""

    name, has_biases = "svm", True
    trainer: SvmTrainer

    def __init__(self, jfa: Jfa, settings: SvmSettings, jointly: bool = False) -> None:
        super().__init__(jfa, jointly)
        self.settings, self.supervectors = settings, Supervectors(jfa, settings)
        self.left_out: LeftOut = lambda recordings: [[] for _ in recordings]

    def set_impostors(self, vectors: np.ndarray, speakers: np.ndarray | None, left_out: LeftOut) -> None:
        """From their supervectors (K, N) and, for NAP, the number (K,) of each one's speaker."""
        from sjfa_tools.scoring.backends.nap import nuisance_basis
        from sjfa_tools.scoring.backends.svm_training import SvmTrainer  # loads numba

        nuisance = None if speakers is None else nuisance_basis(vectors, speakers, self.settings.nap)
        self.trainer, self.left_out = SvmTrainer(vectors, self.settings.cost, nuisance), left_out

    def models(self, sums: Statistics) -> Models:
        return self.trainer.train(self.pooled_tests(sums), [[]] * len(sums.n))

    def pooled_tests(self, sums: Statistics) -> np.ndarray:
        return self.supervectors(self.jfa.offsets_from(sums))

    def tests(self, encoded: Any) -> np.ndarray:
        """The supervectors of statistics, or of offsets (B, G, D) that were estimated earlier."""
        are_offsets = isinstance(encoded, np.ndarray)
        return self.supervectors(encoded if are_offsets else self.jfa.adapt(encoded, jointly=self.jointly))

    def as_cohort(self, encoded: Any, related: RecordingNames) -> tuple[Models, Any]:
        return self.trainer.train(tests := self.tests(encoded), self.left_out(related)), tests

    def estimator(self, recordings: RecordingNames) -> Estimator:
        left_out = self.left_out(recordings)
        return lambda sums, positions: self.trainer.train(self.pooled_tests(sums), [left_out[i] for i in positions])
