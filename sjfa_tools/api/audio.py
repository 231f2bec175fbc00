"""Audio as callers give it: a file, its bytes, samples with their rate, or a part of any of these."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import IO, Any

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.decoding import decode
from sjfa_tools.formats.audio.listing import with_channel
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.sound import Sound
from sjfa_tools.formats.audio.streams import buffered, seekable_copy
from sjfa_tools.store.roster import is_roster

_HIGHEST_RATE = 384_000
_BYTES = bytes | bytearray | memoryview


@dataclass(frozen=True)
class Excerpt:
    """Part of a recording: its `regions`, if any are given, of one `channel`."""

    audio: Audio
    regions: Sequence[tuple[float, float]] | None = None  # starts and ends in seconds
    channel: str = ""  # 'A' is the first

    def __post_init__(self) -> None:
        if isinstance(self.audio, Excerpt):
            raise SjfaError("an Excerpt cannot hold another; give the regions and the channel together")
        if self.channel.lower() not in ("", *"abcdefgh"):
            raise SjfaError(f"a channel is a letter from A to H, not {self.channel!r}")
        if self.regions is not None:  # an array or a generator will do
            object.__setattr__(self, "regions", [tuple(region) for region in self.regions])
        if not all(0 <= start <= end < 1e15 for start, end in self.regions or ()):
            raise SjfaError("a region is (start, end) in seconds, and the start is neither negative nor after the end")


Audio = str | os.PathLike[str] | _BYTES | IO[bytes] | tuple[np.ndarray, int] | Excerpt


def as_excerpt(audio: Audio) -> Excerpt:
    return audio if isinstance(audio, Excerpt) else Excerpt(audio)


def name_of(audio: Audio) -> str:
    """Return the name that messages and rosters use for a recording."""
    audio = as_excerpt(audio).audio
    if isinstance(audio, str | os.PathLike):
        return os.fspath(audio)
    if isinstance(audio, _BYTES):
        return "bytes"
    if hasattr(audio, "read"):
        return name if isinstance(name := getattr(audio, "name", None), str) else "an open file"
    if not isinstance(audio, tuple):
        raise SjfaError(
            "expected a path, bytes, an open file or a tuple; an array needs its sample rate, as in (samples, rate)"
        )
    return "samples"


def recordings_in(audio: Audio | Iterable[Audio]) -> list[Audio]:
    """One recording or several, as a list."""
    given: Any = audio
    is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Number)
    is_one = is_pair or hasattr(given, "read") or isinstance(given, str | _BYTES | np.ndarray)
    if not (recordings := list(given) if isinstance(given, Iterable) and not is_one else [given]):
        raise SjfaError("a speaker needs at least one recording")
    return recordings


def recording_of(audio: Audio) -> Recording:
    """Return a recording's path or name, and its channel. 'call.sph:B' picks a channel."""
    excerpt = as_excerpt(audio)
    is_path = isinstance(excerpt.audio, str | os.PathLike)
    recording = with_channel(name_of(audio)) if is_path else Recording(Path(name_of(audio)))
    return recording._replace(channel=excerpt.channel.lower() or recording.channel)


def samples_of(audio: Audio, max_rate: int = 0, as_stored: bool = False) -> tuple[np.ndarray, int]:
    """One channel as `Sound.take` gives it, and its rate. Compressed audio is brought down to `max_rate`."""
    recording, given = recording_of(audio), as_excerpt(audio).audio
    if isinstance(given, tuple):
        return _sound(*given).take(recording, as_stored)
    try:
        return decode((recording := _with_bytes(recording, given)).source, max_rate).take(recording, as_stored)
    except OSError as error:
        raise SjfaError(f"{error.strerror or 'cannot be read'}; give the path of an audio file") from None


def _with_bytes(recording: Recording, given: Any) -> Recording:
    if isinstance(given, _BYTES):
        return recording._replace(stream=io.BytesIO(given))
    if isinstance(given, str | os.PathLike):
        if is_roster(recording.path):
            raise SjfaError(
                "is a roster, and not audio; check the order of the arguments. verify takes a roster with --roster"
            )
        return buffered(recording)
    if getattr(given, "closed", False) or isinstance(given, io.TextIOBase):
        raise SjfaError("is closed, or open as text; open it with the mode 'rb'")
    return recording._replace(stream=seekable_copy(given, recording.path))


def _sound(given: np.ndarray, rate: int) -> Sound:
    samples = np.asarray(given)
    if samples.dtype.kind != "f" and samples.dtype not in (np.int16, np.int32):
        raise SjfaError(f"expected floats, int16 or int32, not {samples.dtype}")
    if samples.ndim not in (1, 2) or not isinstance(rate, int | np.integer) or not 0 < rate <= _HIGHEST_RATE:
        raise SjfaError("expected (samples, rate): an array of (count,) or (count, channels), and a whole number in Hz")
    if samples.dtype == np.int32:
        samples = samples / 2**31
    if samples.ndim == 2 and 0 < len(samples) < samples.shape[1]:  # as librosa and torchaudio give them
        samples = samples.T
    return Sound.of(samples if samples.ndim == 2 and samples.size else samples.reshape(-1, 1), int(rate))
