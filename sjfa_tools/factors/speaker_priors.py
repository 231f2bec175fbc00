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

    can_estimate_jointly = tests_are_evidence = False

    def evidence(self, recordings: Statistics) -> Statistics:
        """At the Gaussians and at the nodes. Each x is estimated around the recording's own mean at the parent."""
        nodes = self.nodes.hierarchy.summed(recordings)
        priors = self.nodes.speaker_means(nodes, remove_sessions=True)
        x = self.session_factors(recordings.without(priors, overwrite=True))
        return self.nodes.hierarchy.joined(self.session.removed(recordings, x), nodes)

    def offsets_from(self, sums: Statistics) -> np.ndarray:
        gaussians, nodes = self.nodes.hierarchy.apart(sums)
        priors = self.nodes.speaker_means(nodes)
        return priors + self.speaker_offsets(gaussians.without(priors))
