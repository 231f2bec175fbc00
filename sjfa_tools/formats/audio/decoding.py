"""A recording's bytes to samples, by the decoder that suits its contents. Messages leave its name to the caller."""

import io
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio import sphere
from sjfa_tools.formats.audio.archives import archived_wave
from sjfa_tools.formats.audio.containers import require_no_playlist
from sjfa_tools.formats.audio.extents import joined_parts, wave_outruns_header
from sjfa_tools.formats.audio.pipes import run_command
from sjfa_tools.formats.audio.plain import decode_bare, decode_plain
from sjfa_tools.formats.audio.recording import Recording, require_within_limit
from sjfa_tools.formats.audio.sound import Decoded, Sound, in_sequence
from sjfa_tools.formats.audio_marks import HEAD_BYTES, has_header, is_media

_SPHERE_HEAD = 1 << 16
_BUFFER = 1 << 12  # most reads are of headers, for which Python's 128 KiB is too much
_GLIMPSE_SECONDS = 0.01
_SUMMARY_RATE = 8000  # keeps a long video small


def read_audio(recording: Recording, max_rate: int = 0) -> tuple[np.ndarray, int]:
    """One channel as float32 between -1 and 1, and its rate."""
    return decode(recording.source, max_rate).take(recording)


def decode(source: Recording, max_rate: int = 0) -> Sound:
    """All channels of a recording's `source`. Compressed audio is brought down to `max_rate`, to save memory."""
    if source.declared.rate:
        return _decoded(source._replace(seconds=0), 0).sound._replace(rate=source.declared.rate)
    return _decoded(source, max_rate).sound


def read_rate(source: Recording) -> int:
    """The rate that the audio states, from no more of it than is needed; 0 if it cannot be read."""
    try:
        if not source.command:
            with opened(source) as file:
                if _head(file).startswith(sphere.MAGIC):
                    return sphere.sphere_header(file.read(_SPHERE_HEAD)).rate
        return _decoded(source._replace(seconds=_GLIMPSE_SECONDS), 0).rate
    except SjfaError, OSError:
        return 0


def audio_summary(source: Recording) -> dict[str, object]:
    """What a recording holds. All of it is decoded, because headers can be wrong."""
    sound, container, coding, rate, seconds = _decoded(source, _SUMMARY_RATE)
    coding, _, compression = coding.partition(",")
    facts = {"kind": "audio", "container": container, "coding": coding} | (
        {"compression": compression} if compression else {}
    )
    return facts | {"rate": rate, "channels": len(sound.channels), "samples": round(seconds * rate), "seconds": seconds}


def opened(source: Recording) -> AbstractContextManager[IO[bytes]]:
    if source.command:
        return io.BytesIO(run_command(source.command))
    if source.offset is not None:
        return io.BytesIO(archived_wave(source.path, source.offset))
    return nullcontext(source.stream) if source.stream else source.path.open("rb", _BUFFER)


def _decoded(source: Recording, max_rate: int) -> Decoded:
    with opened(source) as file:
        if not (start := _head(file)):
            raise SjfaError("cannot be read as audio: it is empty")
        require_no_playlist(start, source.path)
        if source.declared.byte_order and not has_header(start):
            return decode_bare(file, source.declared)
        parts: list[Decoded] = []
        try:
            for part in joined_parts(file, start):
                is_on_disk = part is file and not (source.command or source.stream) and source.offset is None
                parts.append(_decoded_part(part, source.path if is_on_disk else None, source.seconds, max_rate))
                require_within_limit(sum(each.sound.length * len(each.sound.channels) for each in parts))
            return in_sequence(parts)
        except MemoryError:
            raise SjfaError("has more samples than fit in memory; copy it again, or cut it up") from None


def _decoded_part(file: IO[bytes], path: Path | None, seconds: float, max_rate: int) -> Decoded:
    start = _head(file)
    if start.startswith(sphere.MAGIC):
        samples, header = sphere.decode_sphere(file.read())
        return Decoded.of(Sound.of(samples, header.rate), "NIST", header.coding + ",shorten" * header.shortened)
    outruns_header = wave_outruns_header(file, start)
    if not (outruns_header or is_media(start)):
        file.seek(0)
        # libsndfile is quicker with a path, but would take any file that is named so for MP3.
        if plain := decode_plain(path if path and path.suffix.lower() != ".mp3" else file, seconds):
            return plain
    from sjfa_tools.formats.audio.media import decode_media  # loads FFmpeg

    return decode_media(file, seconds, max_rate, ignore_length=outruns_header)


def _head(file: IO[bytes]) -> bytes:
    """The first bytes. The file is left at its start."""
    file.seek(0)
    start = file.read(HEAD_BYTES)
    file.seek(0)
    return start
