"""Enrolment, verification and identification straight from audio, and features and error rates for arrays."""

from sjfa_tools.api.answers import DecisionSettings, Identification, Verdict
from sjfa_tools.api.arrays import det_plot, error_rates, features
from sjfa_tools.api.audio import Audio, Excerpt
from sjfa_tools.api.labels import labelled
from sjfa_tools.api.roster import Roster
from sjfa_tools.api.system import System
from sjfa_tools.errors import SjfaError

__all__ = [
    "Audio",
    "DecisionSettings",
    "Excerpt",
    "Identification",
    "Roster",
    "SjfaError",
    "System",
    "Verdict",
    "det_plot",
    "error_rates",
    "features",
    "labelled",
]
