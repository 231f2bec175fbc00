"""A recording in a Kaldi archive, which wav-copy and extract-segments write as a key and then a whole WAV file."""

import os
from pathlib import Path

from sjfa_tools.errors import SjfaError

_RIFF_HEADER = 8  # bytes: the mark, and the size of what follows


def archived_wave(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        header, available = os.pread(file.fileno(), _RIFF_HEADER, offset), os.fstat(file.fileno()).st_size - offset
        if len(header) < _RIFF_HEADER or not header.startswith(b"RIFF"):
            raise SjfaError(
                "no WAV file starts at this byte; the archive is cut short, or is not the one that was listed"
            )
        if (size := _RIFF_HEADER + int.from_bytes(header[4:], "little")) > available:
            raise SjfaError(f"is truncated: the archive has {available:,} of its {size:,} bytes; copy it again")
        file.seek(offset)
        return file.read(size)
