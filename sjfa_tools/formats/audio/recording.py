"""Where the samples of a recording are: a file or a command, a channel, and perhaps a part."""

from pathlib import Path
from typing import NamedTuple

MOST_SAMPLES = 1 << 30  # 37 hours at 8 kHz, or 3 hours of stereo at 48 kHz


class Conversion(NamedTuple):
    """What a call of sph2pipe does to a file. An end of 0 is that of the file."""

    seconds: tuple[float, float] = 0, 0
    samples: tuple[int, int] = 0, 0
    coding: str = ""  # ULAW or ALAW


class Recording(NamedTuple):
    path: Path  # for a command, its list
    channel: str = ""  # 'a' is the first; none chosen suits mono, and channels that are all alike
    seconds: float = 0  # the most to read; 0 reads all
    conversion: Conversion | None = None
    segment: tuple[float, float] | None = None  # in seconds, after the conversion; an end of -1 is that of the audio
    command: str = ""  # a shell command that writes the audio
    speed: float = 1  # at which it is played

    @property
    def source(self) -> Recording:
        """What must be decoded. The sides of a call have the same source, and so do its segments."""
        return Recording(
            self.path, seconds=0 if self.conversion or self.segment else self.seconds, command=self.command
        )

    @property
    def place(self) -> str:
        """Its name in messages."""
        return f"{self.path}, '{self.command}'" if self.command else str(self.path)
