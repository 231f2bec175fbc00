"""The four steps in order."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from sjfa_tools.diarisation.audio import Signal
from sjfa_tools.diarisation.clustering import cluster
from sjfa_tools.diarisation.embedding import embed_pieces
from sjfa_tools.diarisation.resegmentation import resegment
from sjfa_tools.diarisation.segmentation import Segmenter, detected_activity, network_activity, pieces_of
from sjfa_tools.encoders.gmm import GmmEncoder
from sjfa_tools.scoring.verifier import Verifier

_HEARING_SECONDS = 20  # of a voice, to tell whether it is speech


class Voice(NamedTuple):
    """Starts and ends (N, 2) in seconds: of a speaker's turns, and of the pieces in which they talk alone."""

    turns: np.ndarray
    pieces: np.ndarray

    def sample(self, seconds: float) -> np.ndarray:
        """Pieces from all over the recording that last about this long in all, or else every piece."""
        spans = self.pieces if len(self.pieces) else self.turns
        return spans[:: max(round(duration(spans) / seconds), 1)]


def duration(spans: np.ndarray) -> float:
    return float(np.sum(spans[:, 1] - spans[:, 0]))


def find_voices(
    signal: Signal, verifier: Verifier, segmenter: Segmenter | None = None, speakers: int | None = None
) -> list[Voice]:
    """In the order in which they first talk. Without a `segmenter`, no overlap is found."""
    verifier.require_rate(signal.rate)
    activity = network_activity(signal, segmenter) if segmenter else detected_activity(signal)
    pieces = pieces_of(activity, signal)
    spans, labels = activity.times(pieces.frames), np.zeros(len(pieces.frames), int)
    if len(spans) > 1 and speakers != 1:
        labels = cluster(embed_pieces(signal, spans, verifier.subsystems), speakers)
    turns = resegment(activity, pieces, labels)
    voices = [Voice(own, spans[labels == label]) for label, own in enumerate(turns) if len(own)]
    return sorted(voices, key=lambda voice: voice.turns[0, 0])


def spoken_voices(signal: Signal, verifier: Verifier, segmenter: Segmenter | None, speakers: int | None) -> list[Voice]:
    """The energy detector also keeps music. So a voice goes if a UBM of the system finds it unlike speech."""
    voices = find_voices(signal, verifier, segmenter, speakers)
    for encoder in (part.encoder for part in verifier.subsystems):
        if isinstance(encoder, GmmEncoder):
            judge = replace(encoder, front_end=replace(encoder.front_end, vad="none"))
            samples = (signal.joined(voice.sample(_HEARING_SECONDS)) for voice in voices)
            voices = list(compress(voices, [judge.encode(own, signal.rate).is_familiar for own in samples]))
    return voices
