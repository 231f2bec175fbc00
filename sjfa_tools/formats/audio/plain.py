"""WAV, FLAC and the other files that libsndfile reads to their end; and bare samples."""

import os
import re
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.extents import UNKNOWN_SIZE
from sjfa_tools.formats.audio.recording import Declared, require_within_limit
from sjfa_tools.formats.audio.sound import Decoded, Sound
from sjfa_tools.formats.writing import replacing

# In libsndfile's notes on a header.
_SHORT_DATA = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) +: (\d+) \(should be (\d+)\)")
_UNKNOWN_LENGTH = 2**63 - 1


def decode_plain(source: Path | IO[bytes], seconds: float = 0) -> Decoded | None:
    """The first `seconds`, or all. None if libsndfile does not know the coding, or would have to guess the length."""
    try:
        file = soundfile.SoundFile(os.fsencode(source) if isinstance(source, Path) else source)
    except soundfile.SoundFileError, TypeError:
        return None
    with file:
        if (sizes := _SHORT_DATA.search(file.extra_info)) and int(sizes[2]) < int(sizes[1]) < UNKNOWN_SIZE:
            raise SjfaError(f"is truncated: it has {sizes[2]} of {sizes[1]} bytes of samples; copy it again")
        if file.frames == _UNKNOWN_LENGTH or file.subtype.startswith("MPEG"):
            return None
        count = round(min(seconds * file.samplerate, file.frames)) if seconds else file.frames
        require_within_limit(count * file.channels)
        # NumPy converts 16-bit samples several times faster than libsndfile does.
        stored = "int16" if file.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"
        try:
            samples = file.read(count, dtype=stored, always_2d=True)
        except soundfile.SoundFileError as error:
            if file.format == "OGG":  # FFmpeg is less strict about the times of pages
                return None
            raise SjfaError(f"cannot be read as audio: {getattr(error, 'error_string', error)}".rstrip(".")) from None
        return Decoded.of(Sound.of(samples, file.samplerate), file.format, file.subtype)


def decode_bare(file: IO[bytes], declared: Declared) -> Decoded:
    """One channel of 16-bit samples."""
    count = max(file.seek(0, os.SEEK_END) - declared.header_bytes, 0) // 2
    require_within_limit(count)
    file.seek(declared.header_bytes)
    samples = np.frombuffer(file.read(2 * count), ">i2" if declared.byte_order == "big" else "<i2")
    return Decoded.of(Sound([samples.astype(np.int16, copy=False)], declared.rate), "RAW", "PCM_16")


def write_wav(path: Path, samples: np.ndarray, rate: int) -> None:
    """Write 16-bit PCM."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        soundfile.write(file, samples, rate, "PCM_16", format="WAV")
