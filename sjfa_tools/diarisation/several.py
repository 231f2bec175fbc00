"""Recordings that are tested or enrolled, and turn out to hold several voices."""

from typing import NamedTuple

import numpy as np

from sjfa_tools.diarisation.audio import Signal
from sjfa_tools.diarisation.diariser import duration, find_voices
from sjfa_tools.diarisation.embedding import statistics_of, supervectors
from sjfa_tools.diarisation.turns import Span
from sjfa_tools.encoders import Encoder
from sjfa_tools.encoders.gmm import GmmEncoder
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.samples import as_floats
from sjfa_tools.progress import untracked
from sjfa_tools.scoring.backends.plda import unit_length
from sjfa_tools.scoring.verifier import Encoding, Verifier

_LEAST_SECONDS = 2.0  # a shorter sound may be a cough or a door, and hardly moves a voiceprint
_QUICK_SECONDS, _QUICK_GAUSSIANS = 120, 256
_CHUNK_FRAMES, _FEWEST_CHUNKS, _STRONG_AXIS = 150, 4, 0.07


class EncodedVoice(NamedTuple):
    encoding: Encoding
    turns: tuple[Span, ...]


def several_voices(verifier: Verifier, samples: np.ndarray, rate: int, whole: Encoding) -> list[EncodedVoice]:
    """Two or more, or else none. This needs no further network.

    `whole` is the recording's own encoding. It may have a fault, since a mixture of channels can seem unfamiliar.
    """
    if whole.is_one_voice or len(samples) < 2 * _LEAST_SECONDS * rate:
        return []
    if _is_plainly_one(verifier.subsystems[0].encoder, samples, rate, whole.seconds):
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


def _is_plainly_one(encoder: Encoder, samples: np.ndarray, rate: int, seconds: float) -> bool:
    """A quick look at a UBM's statistics of each second and a half. Two voices give them one strong principal axis.

    Warping and large UBMs weaken that axis, so they get no quick look. A network has had its own.
    """
    if not (isinstance(encoder, GmmEncoder) and 0 < seconds <= _QUICK_SECONDS):
        return False
    if encoder.front_end.normalise != "mean" or len(encoder.aligner.gmm.weights) > _QUICK_GAUSSIANS:
        return False
    features = extract_features(as_floats(samples), rate, encoder.front_end)
    if (count := len(features) // _CHUNK_FRAMES) < _FEWEST_CHUNKS:
        return False
    chunks = unit_length(supervectors(statistics_of(encoder, np.array_split(features, count))))
    chunks -= chunks.mean(axis=0)
    variances = np.linalg.eigvalsh(chunks @ chunks.T)[1:]
    return bool(variances[-1] < variances.mean() * (1 + _STRONG_AXIS * np.sqrt(count)))


def allowing_for_voices(best: np.ndarray | float, voices: np.ndarray | int, tested: np.ndarray | int) -> np.ndarray:
    """The log-likelihood ratio that a speaker is one of the voices, from the `best` of those that could be tested.

    It is the logarithm of the voices' mean ratio, so it lies between the best and ln(voices) less. We take the value
    there that says least. A voice that was too short to test has a ratio of 1.
    """
    allowance = np.log(voices)
    cautious = np.clip(0.0, best - allowance, best)
    return np.where(np.less(tested, voices), np.maximum(cautious, -allowance), cautious)
