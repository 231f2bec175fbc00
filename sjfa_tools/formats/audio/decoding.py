"""Audio files to samples, and samples to WAV."""

import io
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sjfa_tools.errors import SjfaError, located
from sjfa_tools.formats.audio import sphere
from sjfa_tools.formats.audio.pipes import run_command
from sjfa_tools.formats.audio.recording import MOST_SAMPLES, Conversion, Recording
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import replacing

# In libsndfile's notes on a header. Whole Ogg files from some telephones lack the bit too, but end with a page.
_SHORT_DATA = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) +: (\d+) \(should be (\d+)\)")
_CUT_PAGE = re.compile(r"lacks an end-of-stream bit.*Junk after the last page", re.DOTALL)
_MP3_COUNT = re.compile(rb"\0{4}(?:Xing|Info)\0{3}")  # without this tag, the length of an MP3 is an estimate
_MP3_SLACK = 2 * 1152  # samples; encoders count the first frames differently
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put a size above this in the header
_HEAD, _SPHERE_HEAD = 1 << 12, 1 << 16
OVERSHOOT = 0.5  # seconds by which a segment or label may end after its audio, as in Kaldi


class Sound(NamedTuple):
    """Decoded audio, from which each side and segment is taken."""

    samples: np.ndarray  # (count, channels), as int16 or float32
    rate: int

    def take(self, recording: Recording) -> tuple[np.ndarray, int]:
        """One channel as float32 between -1 and 1, and its rate."""
        conversion = recording.conversion or Conversion()
        samples = self._segment(self._excerpt(conversion), recording.segment or (0, -1))
        if recording.seconds:
            samples = samples[: round(min(recording.seconds * self.rate, len(samples)))]
        channel = ord(recording.channel or "a") - ord("a")
        if channel >= samples.shape[1]:
            raise SjfaError(f"has no channel {recording.channel.upper()}")
        if not recording.channel and (samples[:, 1:] != samples[:, :1]).any():
            raise SjfaError("its channels differ; choose one with :A or :B after the path, or extract with --channel")
        side = sphere.companded(samples[:, channel], conversion.coding) if conversion.coding else samples[:, channel]
        scaled = side.astype(np.float32)
        if side.dtype == np.int16:
            scaled *= 2**-15
        return scaled, self.rate

    def _excerpt(self, conversion: Conversion) -> np.ndarray:
        start, end = (conversion.samples[i] or int(conversion.seconds[i] * self.rate) for i in (0, 1))
        if start and start >= len(self.samples):
            raise SjfaError(f"lasts {len(self.samples) / self.rate:g} s, and sph2pipe is told to start after that")
        return self.samples[start : end or None]

    def _segment(self, samples: np.ndarray, segment: tuple[float, float]) -> np.ndarray:
        (start, end), duration = segment, len(samples) / self.rate
        if (start and start >= duration) or end > duration + OVERSHOOT:
            raise SjfaError(f"lasts {duration:g} s, so it has no segment from {start:g} to {end:g}; correct the times")
        return samples[int(start * self.rate + 0.5) : int(end * self.rate + 0.5) if end >= 0 else None]


def read_audio(recording: Recording) -> tuple[np.ndarray, int]:
    """One channel as float32 between -1 and 1, and its rate. Messages leave the file's name to the caller."""
    return decode(recording.source).take(recording)


def decode(source: Recording) -> Sound:
    """All channels of a recording's `source`."""
    if source.command:
        data = run_command(source.command)
        return _from_sphere(data) if data.startswith(sphere.MAGIC) else _from_libsndfile(io.BytesIO(data), data, 0)
    if not (start := head(source.path, _HEAD)):
        raise SjfaError("cannot be read as audio: it is empty")
    if start.startswith(sphere.MAGIC):
        return _from_sphere(source.path.read_bytes())
    return _from_libsndfile(os.fsencode(source.path), start, source.seconds)


def read_rate(source: Recording) -> int:
    """The sample rate, from the header alone unless a command must be run; 0 if the audio cannot be read."""
    try:
        if source.command:
            return decode(source).rate
        if (start := head(source.path, _SPHERE_HEAD)).startswith(sphere.MAGIC):
            return sphere.sphere_header(start).rate
        return soundfile.info(os.fsencode(source.path)).samplerate
    except SjfaError, OSError, soundfile.SoundFileError, TypeError:
        return 0


def _from_sphere(data: bytes) -> Sound:
    samples, header = sphere.decode_sphere(data)
    return Sound(samples, header.rate)


def _from_libsndfile(source: bytes | io.BytesIO, start: bytes, seconds: float) -> Sound:
    try:
        with soundfile.SoundFile(source) as file:
            if file.frames * file.channels > MOST_SAMPLES:
                raise SjfaError(f"its header gives over {MOST_SAMPLES:,} samples, the limit; cut it into parts")
            if (sizes := _SHORT_DATA.search(file.extra_info)) and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
                raise SjfaError(f"is truncated: it has {sizes[2]} of {sizes[1]} bytes of samples; copy it again")
            # NumPy converts 16-bit samples several times faster than libsndfile does.
            stored = "int16" if file.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"
            count = round(min(seconds * file.samplerate, file.frames)) if seconds else file.frames
            samples = file.read(count, dtype=stored, always_2d=True)
            cut_mp3 = len(samples) < count - _MP3_SLACK and _MP3_COUNT.search(start, 0, _HEAD)
            if cut_mp3 or _CUT_PAGE.search(file.extra_info):
                raise SjfaError(
                    f"is truncated: it breaks off after {len(samples) / file.samplerate:g} s; copy it again"
                )
            return Sound(samples, file.samplerate)
    except MemoryError:
        raise SjfaError("its header gives more samples than fit in memory; copy it again, or cut it up") from None
    except (soundfile.SoundFileError, TypeError) as error:
        raise SjfaError(f"cannot be read as audio: {getattr(error, 'error_string', str(error)).rstrip('.')}") from None


def write_wav(path: Path, samples: np.ndarray, rate: int) -> None:
    """Write 16-bit PCM."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        soundfile.write(file, samples, rate, "PCM_16", format="WAV")


def audio_summary(path: Path) -> dict[str, object] | None:
    """What an audio file holds, or None if it is not one. A SPHERE file is checked in full."""
    if path.is_file() and head(path, len(sphere.MAGIC)) == sphere.MAGIC:
        with located(path):
            samples, header = sphere.decode_sphere(path.read_bytes())
        coding = {"container": "NIST", "coding": header.coding} | (
            {"compression": "shorten"} if header.shortened else {}
        )
        rate, (count, channels) = header.rate, samples.shape
    else:
        try:
            info = soundfile.info(os.fsencode(path))
        except soundfile.SoundFileError, TypeError:
            return None
        coding = {"container": info.format, "coding": info.subtype}
        rate, count, channels = info.samplerate, info.frames, info.channels
    return {"kind": "audio", **coding, "rate": rate, "channels": channels, "samples": count, "seconds": count / rate}
