"""The four steps in order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sjfa_tools.diarisation.clustering import cluster
from sjfa_tools.diarisation.embedding import embed_pieces
from sjfa_tools.diarisation.resegmentation import resegment
from sjfa_tools.diarisation.segmentation import Segmenter, detected_activity, network_activity, pieces_of
from sjfa_tools.encoders.gmm import GmmEncoder
from sjfa_tools.scoring.verifier import Verifier
from sjfa_tools.sound.selection import Selection
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spans import covers, duration

_HEARING_SECONDS = 20  # of a voice, to tell whether it is speech
_PIECE_ALLOWANCE = 0.15  # short pieces of speech seem noisier than whole recordings
_LEAST_SECONDS = 0.25  # of a voice


class Voice(NamedTuple):
    """Starts and ends (N, 2) in seconds: of a speaker's turns, and of the pieces in which they talk alone."""

    turns: np.ndarray
    pieces: np.ndarray
    is_speech: bool = True

    def sample(self, seconds: float) -> np.ndarray:
        """Pieces from all over the recording that last about this long in all, or else every piece."""
        spans = self.pieces if len(self.pieces) else self.turns
        return spans[:: max(round(duration(spans) / seconds), 1)]


def find_voices(
    signal: Signal,
    verifier: Verifier,
    segmenter: Segmenter | None = None,
    speakers: int | None = None,
    kept: np.ndarray | None = None,
) -> list[Voice]:
    """In the order in which they first talk. Without a `segmenter`, no overlap is found.

    With `kept`, only those spans are heard.
    """
    verifier.require_rate(signal.rate)
    activity = network_activity(signal, segmenter) if segmenter else detected_activity(signal)
    if kept is not None:
        activity.tracks[~covers(kept, activity.times(np.arange(len(activity.tracks))))] = False
    pieces = pieces_of(activity, signal)
    spans, labels, are_speech = activity.times(pieces.frames), np.empty(0, int), np.ones(2, bool)
    if len(spans):
        labels = cluster(embeddings := embed_pieces(signal, spans, verifier.subsystems), speakers)
        excess = embeddings.weights * (embeddings.excess_noisiness - _PIECE_ALLOWANCE)
        are_speech = np.bincount(labels, excess, minlength=2) <= 0
    turns = enumerate(resegment(activity, pieces, labels, may_add=speakers != 1 and len(spans) > 0))
    voices = [
        Voice(own, spans[labels == label], are_speech[label]) for label, own in turns if duration(own) >= _LEAST_SECONDS
    ]
    return sorted(voices, key=lambda voice: voice.turns[0, 0])


def speaking_voices(
    signal: Signal, verifier: Verifier, segmenter: Segmenter | None, speakers: int | None
) -> tuple[list[Voice], float]:
    """Those that sound like speech, and the seconds that were left out. A segmenter tells speech from music itself."""
    kept = None if segmenter else Selection.of(signal).kept
    voices, left_out = [], 0.0 if kept is None else signal.seconds - duration(kept)
    for voice in find_voices(signal, verifier, segmenter, speakers, kept):
        if voice.is_speech and _is_familiar(voice, signal, verifier):
            voices.append(voice)
        else:
            left_out += duration(voice.turns)
    return voices, left_out


def _is_familiar(voice: Voice, signal: Signal, verifier: Verifier) -> bool:
    """Whether every UBM of the system takes it for speech. The energy detector also keeps music."""
    if not (encoders := [part.encoder for part in verifier.subsystems if isinstance(part.encoder, GmmEncoder)]):
        return True
    samples = signal.joined(voice.sample(_HEARING_SECONDS))
    judges = (replace(encoder, front_end=replace(encoder.front_end, vad="none")) for encoder in encoders)
    return all(judge.encode(samples, signal.rate).is_familiar for judge in judges)
