"""Audio as callers give it: a file, or samples with their rate."""

import os
from collections.abc import Iterable
from numbers import Number
from pathlib import Path
from typing import cast

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.decoding import Sound, read_audio
from sjfa_tools.formats.audio.listing import with_channel
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.stored.roster import is_roster

Audio = str | os.PathLike[str] | tuple[np.ndarray, int]
_HIGHEST_RATE = 384_000


def name_of(audio: Audio) -> str:
    if isinstance(audio, str | os.PathLike):
        return os.fspath(audio)
    if not isinstance(audio, tuple):
        raise SjfaError("expected a path or a tuple; an array needs its sample rate, as in (samples, rate)")
    return "samples"


def recordings_in(audio: Audio | Iterable[Audio]) -> list[Audio]:
    """One recording or several, as a list."""
    is_pair = isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], Number)
    recordings = [audio] if is_pair or isinstance(audio, str | os.PathLike | np.ndarray) else list(audio)
    if not recordings:
        raise SjfaError("a speaker needs at least one recording")
    return cast(list[Audio], recordings)


def samples_of(audio: Audio) -> tuple[np.ndarray, int]:
    """One channel as float32 between -1 and 1, and its rate. 'call.sph:B' picks a channel."""
    if not isinstance(audio, tuple):
        if is_roster(Path(audio)):
            raise SjfaError("is a roster, and not audio; check the order of the arguments, and give verify --roster")
        try:
            return read_audio(with_channel(os.fspath(audio)))
        except OSError as error:
            raise SjfaError(f"{error.strerror}; give the path of an audio file") from None
    samples, rate = np.asarray(audio[0]), audio[1]
    if samples.dtype.kind != "f" and samples.dtype not in (np.int16, np.int32):
        raise SjfaError(f"expected floats, int16 or int32, not {samples.dtype}")
    if samples.ndim not in (1, 2) or not isinstance(rate, int | np.integer) or not 0 < rate <= _HIGHEST_RATE:
        raise SjfaError("expected (samples, rate): an array of (count,) or (count, channels), and a whole number in Hz")
    if samples.dtype == np.int32:
        samples = samples / 2**31
    if samples.ndim == 2 and 0 < len(samples) < samples.shape[1]:  # as librosa and torchaudio give them
        samples = samples.T
    return Sound(samples[:, None] if samples.ndim == 1 else samples, int(rate)).take(Recording(Path()))
