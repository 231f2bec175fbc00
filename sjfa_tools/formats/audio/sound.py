"""Decoded audio, and the side or segment that a recording takes from it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.channels import are_alike
from sjfa_tools.formats.audio.recording import Conversion, Recording
from sjfa_tools.formats.audio.sphere import companded
from sjfa_tools.frontend.samples import as_floats

_OVERSHOOT = 0.5  # seconds by which a segment or label may end after its audio, as in Kaldi


def require_labels_fit(regions: Iterable[tuple[float, float]], duration: float) -> None:
    if (last := max((end for _, end in regions), default=0)) > duration + _OVERSHOOT:
        raise SjfaError(f"lasts {duration:g} s, but its labels reach {last:g} s; are they those of this recording?")


class Sound(NamedTuple):
    channels: Sequence[np.ndarray]  # each (count,), as int16 or float32
    rate: int

    @classmethod
    def of(cls, samples: np.ndarray, rate: int) -> Sound:
        """From samples (count, channels)."""
        return cls(list(samples.T), rate)

    @property
    def length(self) -> int:
        return len(self.channels[0])

    def take(self, recording: Recording, as_stored: bool = False) -> tuple[np.ndarray, int]:
        """One channel as float32 between -1 and 1, and its rate. `as_stored` leaves int16 as it is, without a copy."""
        conversion = recording.conversion or Conversion()
        span = self._segment(self._excerpt(conversion), recording.segment or (0, -1))
        if recording.seconds:
            span = span[: round(min(recording.seconds * self.rate, len(span)))]
        channels = [channel[span.start : span.stop] for channel in self.channels]
        chosen = ord(recording.channel or "a") - ord("a")
        if chosen >= len(channels):
            raise SjfaError(f"has no channel {recording.channel.upper()}")
        if not recording.channel and not all(are_alike(channels[0], other, self.rate) for other in channels[1:]):
            raise SjfaError("its channels differ; choose one with :A or :B after its path or, in extraction, --channel")
        side = channels[chosen]
        if conversion.coding:
            side = companded(np.ascontiguousarray(side), conversion.coding)
        return side if as_stored else as_floats(side), self.rate

    def resampled(self, rate: int) -> Sound:
        """As float32."""
        channels = map(as_floats, self.channels)
        return Sound([each if rate == self.rate else soxr.resample(each, self.rate, rate) for each in channels], rate)

    def _excerpt(self, conversion: Conversion) -> range:
        start, end = (conversion.samples[i] or int(conversion.seconds[i] * self.rate) for i in (0, 1))
        if start and start >= self.length:
            raise SjfaError(f"lasts {self.length / self.rate:g} s, and sph2pipe is told to start after that")
        return range(self.length)[start : end or None]

    def _segment(self, span: range, segment: tuple[float, float]) -> range:
        (start, end), duration = segment, len(span) / self.rate
        if (start and start >= duration) or end > duration + _OVERSHOOT:
            raise SjfaError(f"lasts {duration:g} s, so it has no segment from {start:g} to {end:g}; correct the times")
        return span[int(start * self.rate + 0.5) : int(end * self.rate + 0.5) if end >= 0 else None]


class Decoded(NamedTuple):
    """A sound, with what its file holds. The sound's own rate may be lower."""

    sound: Sound
    container: str
    coding: str
    rate: int
    seconds: float

    @classmethod
    def of(cls, sound: Sound, container: str, coding: str) -> Decoded:
        return cls(sound, container, coding, sound.rate, sound.length / sound.rate)


def in_sequence(parts: Sequence[Decoded]) -> Decoded:
    """One after the other. A part of one channel is heard on all, and a channel that a part lacks is silent there."""
    if len(parts) == 1:
        return parts[0]
    sounds = _at_lowest_rate(parts)

    def channel(sound: Sound, index: int) -> np.ndarray:
        index *= len(sound.channels) > 1
        return sound.channels[index] if index < len(sound.channels) else np.zeros(sound.length, np.float32)

    count = max(len(sound.channels) for sound in sounds)
    channels = [np.concatenate([channel(sound, index) for sound in sounds]) for index in range(count)]
    return _combined(parts, Sound(channels, sounds[0].rate), sum(part.seconds for part in parts))


def side_by_side(tracks: Sequence[Decoded]) -> Decoded:
    """The channels of all tracks, in order. Shorter tracks end in silence."""
    if len(tracks) == 1:
        return tracks[0]
    sounds = _at_lowest_rate(tracks)
    length = max(sound.length for sound in sounds)
    channels = [np.pad(channel, (0, length - len(channel))) for sound in sounds for channel in sound.channels]
    return _combined(tracks, Sound(channels, sounds[0].rate), max(track.seconds for track in tracks))


def _at_lowest_rate(parts: Sequence[Decoded]) -> list[Sound]:
    """A higher rate would claim a band that some of them lack."""
    rate = min(part.sound.rate for part in parts)
    return [part.sound.resampled(rate) for part in parts]


def _combined(parts: Sequence[Decoded], sound: Sound, seconds: float) -> Decoded:
    return parts[0]._replace(sound=sound, rate=min(part.rate for part in parts), seconds=seconds)
