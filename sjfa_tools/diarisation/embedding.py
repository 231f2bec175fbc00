"""The second step: a vector for each piece, from a system's network or else from its factors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sjfa_tools.encoders.gmm import GmmEncoder, IvectorEncoder, supervectors
from sjfa_tools.encoders.network import NetworkEncoder
from sjfa_tools.frontend.features import extract_features, static_features
from sjfa_tools.parallel import blocks, ordered_map
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.backends.plda import unit_length
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.sound.signal import Signal

# A network's embedding of d seconds has the weight (d - _DEAD_SECONDS) / _UNIT_SECONDS.
_DEAD_SECONDS, _UNIT_SECONDS = 0.2, 0.95
_WIDE_BAND, _NARROW_BAND = 0.725, 0.825  # thresholds; on the telephone, strangers are too alike for any lower one
_DOUBT, _LEAST_CLARITY = 0.24, 0.85
_FACTOR_THRESHOLD, _FACTOR_DOUBT = 0.825, 0.2
_DOUBTFUL_COLUMNS, _DOUBTFUL_PIECES = 100, 4  # with fewer factors or pieces, cosines are less sure
_OVER_NEIGHBOURS = 1.1  # some neighbouring pieces are of two speakers
_NETWORK_PIECES, _FACTOR_PIECES = 8, 128  # in a batch
_FOLDED_COLUMNS = 1024


class Embeddings(NamedTuple):
    """Unit `vectors` (P, R). With `weights` a and b, two of one speaker have a cosine near √(a/(1+a) x b/(1+b)).

    The `threshold` and the `doubt` are those of `cluster`.
    """

    vectors: np.ndarray
    weights: np.ndarray
    threshold: float
    doubt: float
    excess_noisiness: np.ndarray | float = -1.0  # of each piece, over the most that a network's encoder accepts


def embed_pieces(signal: Signal, spans: np.ndarray, subsystems: Sequence[Subsystem]) -> Embeddings:
    """`spans` (P, 2) are starts and ends in seconds, in order of time."""
    for part in subsystems:
        if isinstance(part.encoder, NetworkEncoder):
            return _by_network(signal, spans, part.encoder)
    return _by_factors(signal, spans, subsystems)


def _by_network(signal: Signal, spans: np.ndarray, encoder: NetworkEncoder) -> Embeddings:
    """Noise and echo make one speaker's pieces less alike. Neighbouring pieces show that, and lower the threshold."""
    front_end = replace(encoder.network.front_end, vad="none")

    def embed(batch: slice) -> tuple[np.ndarray, np.ndarray]:
        stretches = (signal.stretch(start, end, front_end.sample_rate) for start, end in spans[batch])
        features = [static_features(samples, front_end.sample_rate, front_end)[0] for samples in stretches]
        return np.array(list(map(encoder.embedding, features))), np.exp(np.concatenate(features)).sum(axis=0)

    vectors, powers = zip(*ordered_map(embed, blocks(len(spans), _NETWORK_PIECES), "embedding"), strict=True)
    is_narrow_band = encoder.is_narrow_band(np.sum(powers, axis=0), signal.rate)
    weights = (spans[:, 1] - spans[:, 0] - _DEAD_SECONDS) / _UNIT_SECONDS
    units, expected = unit_length(np.concatenate(vectors)), np.sqrt(weights / (1 + weights))
    neighbours = np.vecdot(units, np.roll(units, 1, 0)) / (expected * np.roll(expected, 1))
    clarity = np.quantile(neighbours, 0.5, weights=np.minimum(weights, np.roll(weights, 1)), method="inverted_cdf")
    threshold = _NARROW_BAND if is_narrow_band else _WIDE_BAND * np.clip(clarity, _LEAST_CLARITY, 1)
    return Embeddings(units, weights, threshold, _DOUBT, encoder.noisiness(units) - encoder.most_noisiness)


def _by_factors(signal: Signal, spans: np.ndarray, subsystems: Sequence[Subsystem]) -> Embeddings:
    """Each batch is spread over the whole recording, so that the features of all are normalised alike.

    How alike one speaker's pieces are depends on the model, so the recording's neighbouring pieces must tell.
    """
    count, seconds = -(-len(spans) // _FACTOR_PIECES), spans[:, 1] - spans[:, 0]
    batches, rate = [np.arange(first, len(spans), count) for first in range(count)], subsystems[0].encoder.rates[1]

    def embed(rows: np.ndarray) -> np.ndarray:
        samples = signal.joined(spans[rows], rate)
        return np.hstack([unit_length(_factors(part, samples, rate, seconds[rows])) for part in subsystems])

    vectors = unit_length(np.concatenate([*ordered_map(embed, batches, "embedding")]))[
        np.concatenate(batches).argsort()
    ]
    neighbours = np.average(
        np.vecdot(vectors, np.roll(vectors, 1, 0)), weights=np.minimum(seconds, np.roll(seconds, 1))
    )
    alike, typical = np.clip(_OVER_NEIGHBOURS * neighbours, 0.05, 0.9), np.average(seconds, weights=seconds)
    doubt = _FACTOR_DOUBT * np.sqrt((1 + _DOUBTFUL_COLUMNS / vectors.shape[1]) * (1 + _DOUBTFUL_PIECES / len(vectors)))
    return Embeddings(vectors, seconds / typical * alike / (1 - alike), _FACTOR_THRESHOLD, doubt)


def _factors(part: Subsystem, samples: np.ndarray, rate: int, seconds: np.ndarray) -> np.ndarray:
    """Of pieces that follow each other. Within a recording the session factors tell speakers apart too."""
    encoder, backend = part.encoder, part.backend
    assert isinstance(encoder, GmmEncoder)
    features = extract_features(samples, rate, replace(encoder.front_end, vad="none"))
    pieces = np.split(features, np.rint(seconds.cumsum()[:-1] / seconds.sum() * len(features)).astype(int))
    statistics = encoder.statistics_of(pieces)
    if isinstance(encoder, IvectorEncoder):
        return encoder.total.factors(statistics)
    assert isinstance(backend, LinearBackend)
    if backend.jfa.speaker.rank:
        return np.hstack([backend.jfa.speaker.factors(statistics), backend.jfa.session.factors(statistics)])
    # Without V, the supervectors are folded, which keeps their cosines but for a little noise.
    whole = supervectors(statistics)
    return (
        np.pad(whole, [(0, 0), (0, -whole.shape[1] % _FOLDED_COLUMNS)]).reshape(len(whole), -1, _FOLDED_COLUMNS).sum(1)
    )
