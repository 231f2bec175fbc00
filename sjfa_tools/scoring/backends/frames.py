"""Frame-by-frame likelihood ratios."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.parallel import ordered_map, stacked
from sjfa_tools.scoring.backends.base import RecordingNames
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.backends.top_gaussians import likelihood_ratios
from sjfa_tools.scoring.scorers import Models

type ReadFrames = Callable[[], np.ndarray]


class FrameBackend(LinearBackend):
    """Its own scorer. Recordings are arrays of functions that read their frames (T, D), so that few are in memory."""

    name, test_block, are_cosines = "frames", 2, False

    def __init__(self, jfa: Jfa, jointly: bool, top: int) -> None:
        super().__init__(jfa, jointly)
        self.scorer, self._top, self._ubm = self, top, Aligner(jfa.ubm)

    def tests(self, encoded: Any) -> Any:
        return encoded

    def as_cohort(self, encoded: Any, related: RecordingNames) -> tuple[Models, Any]:
        statistics = stacked((self._ubm.statistics(read())[0] for read in encoded), len(encoded))
        return Models.unbiased(self.jfa.adapt(statistics, jointly=self.jointly)), encoded

    def matrix(self, models: Models, tests: Any) -> np.ndarray:
        rows = np.arange(len(models.weights))
        return np.column_stack(list(ordered_map(lambda read: self._ratios(models, rows, read), tests, ahead=4)))

    def pairs(self, models: Models, tests: Any, pairs: np.ndarray) -> np.ndarray:
        scores = np.empty(pairs.shape[1])
        for test in np.unique(pairs[1]):
            own = pairs[1] == test
            scores[own] = self._ratios(models, pairs[0, own], tests[test])
        return scores

    def _ratios(self, models: Models, rows: np.ndarray, read: ReadFrames) -> np.ndarray:
        """The test's session offset Ux moves the UBM, and with it every speaker."""
        frames, ubm, jfa = read(), self._ubm, self.jfa
        if jfa.session.rank:
            offset = jfa.session.offsets(jfa.session_factors(ubm.statistics(frames)[0]))[0]
            ubm = Aligner(jfa.ubm.shifted(offset))
        return likelihood_ratios(ubm, frames, models.weights.reshape(-1, *jfa.shape), rows, self._top)
