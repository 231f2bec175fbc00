"""Recordings that are tested or enrolled, and turn out to hold several voices."""

from typing import NamedTuple

import numpy as np

from sjfa_tools.diarisation.audio import Signal
from sjfa_tools.diarisation.diariser import duration, find_voices
from sjfa_tools.diarisation.turns import Span
from sjfa_tools.progress import untracked
from sjfa_tools.scoring.verifier import Encoding, Verifier

_LEAST_SECONDS = 2.0  # a shorter sound may be a cough or a door, and hardly moves a voiceprint


class EncodedVoice(NamedTuple):
    encoding: Encoding
    turns: tuple[Span, ...]


def several_voices(verifier: Verifier, samples: np.ndarray, rate: int, whole: Encoding) -> list[EncodedVoice]:
    """Two or more, or else none. This needs no further network.

    `whole` is the recording's own encoding. It may have a fault, since a mixture of channels can seem unfamiliar.
    """
    if whole.is_one_voice or len(samples) < 2 * _LEAST_SECONDS * rate:
        return []
    with untracked():
        voices = find_voices(signal := Signal(samples, rate), verifier)
    heard = [
        voice.turns.round(2).tolist()
        for voice in voices
        if voice.is_speech and duration(voice.pieces) >= _LEAST_SECONDS
    ]
    if len(heard) < 2:
        return []
    encoded = [EncodedVoice(verifier.encode(signal.only(turns), rate), tuple(map(tuple, turns))) for turns in heard]
    usable = [voice for voice in encoded if voice.encoding.seconds >= _LEAST_SECONDS]
    return usable if len(usable) > 1 else []


def allowing_for_voices(best: np.ndarray | float, voices: np.ndarray | int, tested: np.ndarray | int) -> np.ndarray:
    """The log-likelihood ratio that a speaker is one of the voices, from the `best` of those that could be tested.

    It is the logarithm of the voices' mean ratio, so it lies between the best and ln(voices) less. We take the value
    there that says least. A voice that was too short to test has a ratio of 1.
    """
    allowance = np.log(voices)
    cautious = np.clip(0.0, best - allowance, best)
    return np.where(np.less(tested, voices), np.maximum(cautious, -allowance), cautious)
