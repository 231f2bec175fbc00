"""Enrolment, verification, identification and diarisation from audio, and features and error rates for arrays."""

from sjfa_tools.api.answers import DecisionSettings, Identification, RecordingUse, Verdict
from sjfa_tools.api.arrays import det_plot, error_rates, features
from sjfa_tools.api.audio import Audio, Excerpt
from sjfa_tools.api.labels import labelled
from sjfa_tools.api.roster import Roster
from sjfa_tools.api.system import System
from sjfa_tools.api.turns import diarisation_error, read_rttm, timeline_plot, write_audacity, write_rttm
from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.errors import SjfaError
from sjfa_tools.evaluation.der import Turn

__all__ = [
    "Audio",
    "DecisionSettings",
    "Diarisation",
    "Excerpt",
    "Identification",
    "RecordingUse",
    "Roster",
    "SjfaError",
    "System",
    "Turn",
    "Verdict",
    "det_plot",
    "diarisation_error",
    "error_rates",
    "features",
    "labelled",
    "read_rttm",
    "timeline_plot",
    "write_audacity",
    "write_rttm",
]
