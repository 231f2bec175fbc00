"""Which steps of a recording are tones, music or noise, by a small perceptron over their cues."""

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.parallel import blocks
from sjfa_tools.sound.cues import REACH, detector_inputs
from sjfa_tools.sound.perceptron import SPEECH_DETECTOR, outputs

_STEPS_AT_ONCE = 4096
_SUREST = 6.0  # log-odds
_CHANGE_COST = 7.0  # a stretch must gather twice this in log-odds
_MARGIN = 2  # steps that go with a sound on each side


def other_sounds(cues: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """True (S,) for the steps that are not speech. Its pauses count as speech."""
    found = _likeliest_path(np.clip(_log_odds(cues, bands), -_SUREST, _SUREST))
    return np.convolve(found, np.ones(2 * _MARGIN + 1, bool))[_MARGIN:-_MARGIN]


def _log_odds(cues: np.ndarray, bands: np.ndarray) -> np.ndarray:
    found = np.empty(len(cues), np.float32)
    for block in blocks(len(cues), _STEPS_AT_ONCE):
        wider = slice(max(block.start - REACH, 0), block.stop + REACH)
        values = detector_inputs(cues[wider], bands[wider])[block.start - wider.start : block.stop - wider.start]
        found[block] = outputs(SPEECH_DETECTOR, values)[:, 0]
    return found


@kernel
def _likeliest_path(log_odds: np.ndarray) -> np.ndarray:
    """Viterbi's search over two states, which needs only the lead of the second. It starts and ends in speech."""
    leads, lead = np.empty(len(log_odds)), -_CHANGE_COST
    for step in range(len(log_odds)):
        leads[step] = lead = min(max(lead, -_CHANGE_COST), _CHANGE_COST) + log_odds[step]
    path, state = np.empty(len(log_odds), np.bool_), False
    for step in range(len(log_odds) - 1, -1, -1):
        path[step] = state = leads[step] > (-_CHANGE_COST if state else _CHANGE_COST)
    return path
