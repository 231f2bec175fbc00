"""The scorer for frame-by-frame likelihood ratios."""

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.scoring.backends.top_gaussians import likelihood_ratios


class FrameScorer:
    """Models are offsets (M, G, D). A test is its frames and the UBM to score them against."""

    test_block = 2

    def __init__(self, model: Jfa, top: int) -> None:
        self.model, self.top, self.ubm = model, top, Aligner(model.ubm)

    def prepared(self, frames: np.ndarray) -> tuple[np.ndarray, Aligner]:
        """A test. Its session offset Ux moves the UBM, and with it every speaker."""
        session = self.model.session
        if not session.rank:
            return frames, self.ubm
        offset = session.offsets(self.model.session_factors(self.ubm.statistics(frames)[0]))[0]
        return frames, Aligner(self.model.ubm.shifted(offset))

    def __call__(self, models: np.ndarray, tests: list[tuple[np.ndarray, Aligner]], wanted: np.ndarray) -> np.ndarray:
        scores = np.zeros(wanted.shape)
        for test, (frames, ubm) in enumerate(tests):
            rows = np.flatnonzero(wanted[:, test])
            scores[rows, test] = likelihood_ratios(ubm, frames, models, rows, self.top)
        return scores
