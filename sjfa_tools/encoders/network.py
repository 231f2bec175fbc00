"""A pretrained network as an encoder."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import soxr

from sjfa_tools.encoders import Encoded, Encoder
from sjfa_tools.errors import NoSpeech, SjfaError
from sjfa_tools.frontend.fbank import FbankSettings
from sjfa_tools.frontend.features import extract_features, static_features
from sjfa_tools.frontend.samples import as_floats
from sjfa_tools.frontend.spectrum import mel
from sjfa_tools.frontend.voice import near_frames
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import even_blocks
from sjfa_tools.settings import Settings, setting

_MIN_RATE = 8000
_MIN_FRAMES, _TOO_LITTLE = 20, "no speech: there is under 0.2 s of it"
_WINDOW = 2000  # frames; speech of twice this length or more is embedded in windows
_PIECE_SECONDS = 60  # of audio whose features are computed at once
_TELEPHONE_BAND, _UPPER_BAND = (300, 3400), (4500, 7000)
_NARROW_DB = 44  # by which the upper band of narrow-band speech lies below the telephone band
_LIMITS = {"sample_rate": (_MIN_RATE, 48_000), "output_dim": (2, 4096), "normalize_samples": (0, 1)}
# Cosines that the chunks and the windows of one speaker mostly reach, and those of two do not.
_WIDE_CHUNKS, _NARROW_CHUNKS, _WINDOWS = 0.42, 0.48, 0.8
_JUDGED_FRAMES = 150
_SUSPECT, NOT_SPEECH = 0.35, 0.45  # in noisiness; speech stays under the first, and music is mostly over 0.6
_NOISINESS_MARGIN = 0.15  # by which a recording may exceed those of a system's own corpus
_PROBE_FRAMES = 157, 230, 203, 120


@dataclass(frozen=True)
class Network:
    """`embed` takes features (T, D). Files that give the same embeddings may share an `identity`."""

    embed: Callable[[np.ndarray], np.ndarray]
    front_end: FbankSettings
    columns: int
    identity: str
    embed_with_chunks: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None  # see `CamPlusPlus`
    noise: np.ndarray | None = None  # the direction of the embeddings of all that is not speech, if it is known


def front_end_of(metadata: Mapping[str, str]) -> tuple[FbankSettings, int]:
    """The features that a network takes and the size of its embedding, from the metadata of sherpa-onnx's exports.

    WeSpeaker trains on the 16-bit scale, with Hamming's window and the mean removed, though its exports may not say so.
    """
    if (framework := metadata.get("framework", "")) not in ("3d-speaker", "wespeaker"):
        found = (
            f"is from the framework {framework[:40]!r}"
            if framework
            else "has no metadata that says what input it takes"
        )
        raise SjfaError(f"{found}; use a speaker network of 3D-Speaker's or WeSpeaker's, as sherpa-onnx exports them")
    is_wespeaker, normalisation = framework == "wespeaker", metadata.get("feature_normalize_type", "")
    given = {"normalize_samples": str(int(not is_wespeaker))} | dict(metadata)
    rate, columns, unit_samples = (_whole_number(given, name, *limits) for name, limits in _LIMITS.items())
    if normalisation not in ("", "global-mean"):
        raise SjfaError(f"asks for the feature normalisation {normalisation[:40]!r}, and only 'global-mean' is known")
    normalise = "mean" if normalisation or is_wespeaker else "none"
    front_end = FbankSettings(
        sample_rate=rate, povey=not is_wespeaker, unit_samples=bool(unit_samples), normalise=normalise
    )
    return front_end, columns


def _whole_number(metadata: Mapping[str, str], name: str, low: int, high: int) -> int:
    if not (re.fullmatch("[0-9]{1,9}", text := metadata.get(name, "")) and low <= int(text) <= high):
        raise SjfaError(f"its metadata must give {name} from {low} to {high}, not {text[:40]!r}; export it again")
    return int(text)


def probe_features() -> list[np.ndarray]:
    """Ripples that drift along the frequencies as harmonics and formants do, from which to recognise a network."""
    found = []
    for number, frames in enumerate(_PROBE_FRAMES, 1):
        times, bands = np.ogrid[:frames, : FbankSettings.filters]
        harmonics = np.sin(bands * (0.5 + 0.4 * number) + np.sin(times / (9 + number))) * np.exp(-bands / 40)
        formants = np.sin(bands / (3 + number) + times / 7) + np.sin(times / (3 + number / 2))
        found.append((2 * (harmonics + formants)).astype(np.float32))
    return found


def noise_features(front_end: FbankSettings) -> list[np.ndarray]:
    """Of white noise, as it is and through the telephone band."""
    rate, random = front_end.sample_rate, np.random.default_rng(0)
    sounds = ((random.normal(0, 0.05, 4 * own).astype(np.float32), own) for own in (rate, _MIN_RATE))
    return [extract_features(soxr.resample(*sound, rate), rate, replace(front_end, vad="none")) for sound in sounds]


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    vad: str = setting(
        "energy", "Voice activity detector that selects the speech for a network.", choices=("energy", "etsi", "none")
    )
    padding: float = setting(
        0.0, "Also give the network this many seconds of audio on each side of the detected speech.", high=10
    )


class _Window(NamedTuple):
    embedding: np.ndarray
    frames: int
    spoken: int  # of those frames
    power: np.ndarray  # of its speech, in each filter
    least_cosine: float  # among its chunks


@dataclass(frozen=True)
class NetworkEncoder(Encoder):
    network: Network
    settings: NetworkSettings = NetworkSettings()
    typical_seconds: float = 0.0
    most_noisiness: float = NOT_SPEECH  # of a familiar recording

    @property
    def rates(self) -> tuple[float, int]:
        return _MIN_RATE, self.network.front_end.sample_rate

    @property
    def usual_seconds(self) -> float:
        return self.typical_seconds

    def encode(self, samples: np.ndarray, rate: int, counts_voices: bool = False) -> Encoded:
        """The mean of the windows' embeddings, by their lengths."""
        self.require_rate(rate)
        windows = [self._heard_in(*window) for window in self._windows(samples, rate)]
        windows = list(compress(windows, self._are_speech(np.array([window.embedding for window in windows]))))
        embeddings, frames, spoken, powers, cosines = map(np.array, zip(*windows, strict=True))
        if spoken.sum() < _MIN_FRAMES:
            raise NoSpeech(_TOO_LITTLE)
        mean, seconds = np.average(embeddings, 0, frames)[None], spoken.sum().item() / self.network.front_end.frame_rate
        is_familiar = self.noisiness(mean).item() < self.most_noisiness
        is_narrow_band = self.is_narrow_band(powers.sum(axis=0), rate)
        is_one_voice = counts_voices and (
            cosines.min() >= (_NARROW_CHUNKS if is_narrow_band else _WIDE_CHUNKS)
            and _least_cosine(embeddings) >= _WINDOWS
        )
        return Encoded(Statistics.of_vectors(mean), seconds, is_familiar, is_narrow_band, is_one_voice)

    def familiar_limits(self, encoded: Statistics) -> np.ndarray:
        usual = np.quantile(self.noisiness(encoded.f[:, 0]), 0.99).item()
        return np.array([self.typical_seconds, max(self.most_noisiness, usual + _NOISINESS_MARGIN)])

    def embedding(self, features: np.ndarray) -> np.ndarray:
        """Of log filter outputs (T, D), before any normalisation."""
        return self._embedded(features)[0]

    def noisiness(self, embeddings: np.ndarray) -> np.ndarray:
        """The cosines of embeddings (N, R) with that of noise."""
        if self.network.noise is None:
            return np.zeros(len(embeddings))
        return embeddings @ self.network.noise / np.linalg.norm(embeddings, axis=1)

    def is_narrow_band(self, power: np.ndarray, rate: int) -> bool:
        """By the sums of the filter outputs too, since a telephone call may be stored at any rate."""
        centres = self.network.front_end.mel_points(self.rates[1])[1:-1]
        lower, upper = (
            power[(mel(low) < centres) & (centres < mel(high))].sum() for low, high in (_TELEPHONE_BAND, _UPPER_BAND)
        )
        return bool(rate == _MIN_RATE or upper < lower * 10 ** (-_NARROW_DB / 10))

    def _heard_in(self, features: np.ndarray, is_speech: np.ndarray) -> _Window:
        """Music is left out, since to the network it is all one speaker, whom strangers would share."""
        embedding, chunks = self._embedded(features)
        if self.settings.vad != "none" and self.noisiness(np.vstack([embedding, chunks])).max() > _SUSPECT:
            parts = even_blocks(len(features), _JUDGED_FRAMES)
            are_speech = self._are_speech(np.array([self.embedding(features[part]) for part in parts]))
            if not (kept := np.repeat(are_speech, [part.stop - part.start for part in parts])).all():
                features, is_speech = features[kept], is_speech[kept]
                embedding, chunks = self._embedded(features)
        power = np.exp(features).sum(axis=0, where=is_speech[:, None])
        return _Window(embedding, len(features), int(is_speech.sum()), power, _least_cosine(chunks))

    def _are_speech(self, embeddings: np.ndarray) -> np.ndarray:
        """All but those that are noisy, and much noisier than the clearest."""
        noisiness = self.noisiness(embeddings) * (self.settings.vad != "none")
        return noisiness < max(NOT_SPEECH, noisiness.min() + _SUSPECT)

    def _embedded(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        network = self.network
        features = features - features.mean(axis=0) if network.front_end.normalise == "mean" else features
        both = network.embed_with_chunks
        found, chunks = both(features) if both else (network.embed(features), np.empty((0, network.columns)))
        if not (np.isfinite(found).all() and found.any()):
            raise SjfaError("the network gives it no embedding, only zeros or NaN; check the recording")
        return found, chunks

    def _windows(self, samples: np.ndarray, rate: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The frames that the network hears, and which are speech. Memory does not grow with the recording."""
        waiting, is_speech = np.empty((0, self.network.front_end.filters), np.float32), np.empty(0, bool)
        fault = NoSpeech(_TOO_LITTLE)
        for piece in even_blocks(len(samples), _PIECE_SECONDS * rate):
            try:
                features, spoken = self._frames(as_floats(samples[piece]), rate)
                waiting, is_speech = np.concatenate([waiting, features]), np.concatenate([is_speech, spoken])
            except NoSpeech as error:
                fault = error
            while len(waiting) >= 2 * _WINDOW:
                yield waiting[:_WINDOW], is_speech[:_WINDOW]
                waiting, is_speech = waiting[_WINDOW:], is_speech[_WINDOW:]
        if len(waiting) < _MIN_FRAMES:
            raise fault
        yield waiting, is_speech

    def _frames(self, samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
        front_end = replace(self.network.front_end, vad=self.settings.vad)
        samples = samples if rate == front_end.sample_rate else soxr.resample(samples, rate, front_end.sample_rate)
        features, speech = static_features(samples, front_end.sample_rate, front_end)
        heard = near_frames(speech, round(self.settings.padding * front_end.frame_rate), len(features))
        return features[heard], near_frames(speech, 0, len(features))[heard]


def _least_cosine(embeddings: np.ndarray) -> float:
    lengths = np.linalg.norm(embeddings, axis=1)
    return float((embeddings @ embeddings.T / np.outer(lengths, lengths)).min()) if len(embeddings) else -1.0
