"""Where the samples of a recording are: a file, a command or a stream; a channel; and perhaps a part."""

from pathlib import Path
from typing import IO, NamedTuple

from sjfa_tools.errors import SjfaError

MAX_SAMPLES = 1 << 30  # 37 hours at 8 kHz, or 3 hours of stereo at 48 kHz


def require_within_limit(samples: float) -> None:
    if samples > MAX_SAMPLES:
        raise SjfaError(f"has over {MAX_SAMPLES:,} samples, the limit; cut it into parts")


class Conversion(NamedTuple):
    """What a call of sph2pipe does to a file. An end of 0 is that of the file."""

    seconds: tuple[float, float] = 0, 0
    samples: tuple[int, int] = 0, 0
    coding: str = ""  # ULAW or ALAW


class Declared(NamedTuple):
    """What the user says of a file, as HTK's SOURCERATE, SOURCEFORMAT, BYTEORDER and HEADERSIZE do."""

    rate: int = 0  # replaces that of the header
    byte_order: str = ""  # 'little' or 'big', if the file may be bare 16-bit samples
    header_bytes: int = 0  # before such samples


class Recording(NamedTuple):
    path: Path  # for a command, its list; for a stream, only a name
    channel: str = ""  # 'a' is the first; none chosen suits mono, and channels that are all alike
    seconds: float = 0  # the most to read; 0 reads all
    conversion: Conversion | None = None
    segment: tuple[float, float] | None = None  # in seconds, after the conversion; an end of -1 is that of the audio
    command: str = ""  # a shell command that writes the audio
    speed: float = 1  # at which it is played
    declared: Declared = Declared()
    offset: int | None = None  # of its WAV file, if the path is a Kaldi archive
    stream: IO[bytes] | None = None  # a seekable copy of what a pipe or a caller gave

    @property
    def source(self) -> Recording:
        """What must be decoded. The sides of a call have the same source, and so do its segments."""
        seconds = 0 if self.conversion or self.segment else self.seconds
        return Recording(
            self.path,
            seconds=seconds,
            command=self.command,
            declared=self.declared,
            offset=self.offset,
            stream=self.stream,
        )

    @property
    def selection(self) -> tuple[object, ...]:
        """All that decides which samples are taken from the file."""
        return self[1:-1]

    @property
    def place(self) -> str:
        """Its name in messages."""
        if self.offset is not None:
            return f"{self.path}:{self.offset}"
        return f"{self.path}, '{self.command}'" if self.command else str(self.path)
