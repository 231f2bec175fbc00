"""Structural JFA with speaker priors (equation 12)."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.nodes import Nodes
from sjfa_tools.gmm.mixture import Statistics


@dataclass(frozen=True, kw_only=True)
class SpeakerPriors(Jfa):
    """A JFA whose every Gaussian starts from the speaker's mean at its parent, in place of the UBM's."""

    nodes: Nodes

    can_estimate_jointly = False

    def _adapt_in_turn(self, recordings: Statistics, sizes: np.ndarray) -> np.ndarray:
        priors = self.nodes.speaker_means(recordings, sizes)
        left = recordings.without(np.repeat(priors, sizes, axis=0), overwrite=True)
        return priors + super()._adapt_in_turn(left, sizes)
