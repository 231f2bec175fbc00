"""Recordings that are tested or enrolled, and turn out to hold several voices."""

from typing import NamedTuple

import numpy as np

from sjfa_tools.diarisation.diariser import find_voices
from sjfa_tools.progress import untracked
from sjfa_tools.scoring.verifier import Encoding, Verifier
from sjfa_tools.sound.selection import Selection
from sjfa_tools.sound.spans import Span, duration, rounded, within

_LEAST_SECONDS = 2.0  # a shorter sound may be a cough or a door, and hardly moves a voiceprint
_LONG_SECONDS, _SAMPLES, _SAMPLE_SECONDS = 60, 4, 3


class EncodedVoice(NamedTuple):
    encoding: Encoding
    turns: tuple[Span, ...] = ()  # if the recording has other voices too


def encode_voices(verifier: Verifier, selection: Selection, counts_voices: bool) -> list[EncodedVoice]:
    """Each of several voices, or else the whole as one, which may have a fault. This needs no further network."""
    kept, whole = selection.kept, None
    if not counts_voices or duration(kept) < 2 * _LEAST_SECONDS:
        return [EncodedVoice(verifier.encode(selection))]
    # A long recording is sampled first, so that a conversation is not encoded whole in vain.
    may_be_one = (
        duration(kept) < _LONG_SECONDS or verifier.encode(_sampled(selection), True, declines=False).is_one_voice
    )
    if may_be_one and (whole := verifier.encode(selection, counts_voices)).is_one_voice:
        return [EncodedVoice(whole)]
    with untracked():
        voices = find_voices(selection.signal, verifier, kept=kept)
    heard = [voice.turns for voice in voices if voice.is_speech and duration(voice.pieces) >= _LEAST_SECONDS]
    encoded = [
        EncodedVoice(verifier.encode(selection._replace(chosen=within(turns, kept))), rounded(turns))
        for turns in heard * (len(heard) > 1)
    ]
    usable = [voice for voice in encoded if voice.encoding.seconds >= _LEAST_SECONDS]
    return usable if len(usable) > 1 else [EncodedVoice(whole or verifier.encode(selection))]


def _sampled(selection: Selection) -> Selection:
    kept = selection.kept
    starts = np.linspace(kept[0, 0], kept[-1, 1], _SAMPLES + 2)[1:-1]
    return selection._replace(chosen=within(np.column_stack([starts, starts + _SAMPLE_SECONDS]), kept))


def allowing_for_voices(best: np.ndarray | float, voices: np.ndarray | int, tested: np.ndarray | int) -> np.ndarray:
    """The log-likelihood ratio that a speaker is one of the voices, from the `best` of those that could be tested.

    It is the logarithm of the voices' mean ratio, so it lies between the best and ln(voices) less. We take the value
    there that says least. A voice that was too short to test has a ratio of 1.
    """
    allowance = np.log(voices)
    cautious = np.clip(0.0, best - allowance, best)
    return np.where(np.less(tested, voices), np.maximum(cautious, -allowance), cautious)
