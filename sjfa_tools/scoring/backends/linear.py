"""Linear scoring: the first-order expansion of the log-likelihood ratio around the UBM."""

from typing import Any

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.backends.base import Backend, RecordingNames
from sjfa_tools.scoring.scorers import Models


class LinearBackend(Backend):
    """A model is a speaker's offsets. With `jointly`, the cohort's factors are estimated so."""

    name, has_biases = "linear", False

    def __init__(self, jfa: Jfa, jointly: bool = False) -> None:
        self.jfa, self.jointly = jfa, jointly

    def evidence(self, encoded: Statistics) -> Statistics:
        return self.jfa.evidence(encoded)

    def models(self, sums: Statistics) -> Models:
        return Models.unbiased(self.jfa.offsets_from(sums))

    def tests(self, encoded: Any) -> Any:
        return self.pooled_tests(
            self.evidence(encoded) if self.jfa.tests_are_evidence else self.jfa.compensated(encoded)
        )

    def evidence_and_tests(self, encoded: Statistics) -> tuple[Statistics, np.ndarray]:
        if self.jfa.tests_are_evidence:
            return super().evidence_and_tests(encoded)
        return self.evidence(encoded), self.tests(encoded)

    def pooled_tests(self, sums: Statistics) -> np.ndarray:
        return self.jfa.test_vectors(sums)

    def self_tests(self, sums: Statistics) -> np.ndarray:
        return self.tests(sums.gaussians(slice(self.jfa.ubm.shape[0])))  # a tree's nodes may follow them

    @property
    def columns(self) -> int:
        return self.jfa.speaker.rank or self.jfa.ubm.means.size

    def embeddings(self, encoded: Statistics) -> np.ndarray:
        """The speaker factors y or, for a model without V, the supervectors."""
        if self.jfa.speaker.rank:
            return self.jfa.speaker.factors(self.jfa.compensated(encoded))
        scale = np.sqrt(self.jfa.ubm.weights, dtype=np.float32)[:, None]
        return (self.jfa.resolutions[0].model.adapt(encoded) * scale).reshape(len(encoded.n), -1)

    def as_cohort(self, encoded: Any, related: RecordingNames) -> tuple[Models, Any]:
        if not self.jointly:
            return super().as_cohort(encoded, related)
        return Models.unbiased(self.jfa.adapt(encoded, jointly=True)), self.tests(encoded)
