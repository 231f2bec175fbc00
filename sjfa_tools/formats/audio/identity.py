"""Whether the audio behind a recording has changed: first by what the file system says, and then by its bytes."""

import os
import re
from pathlib import Path
from typing import IO, NamedTuple

import xxhash

from sjfa_tools.formats.audio.archives import archived_wave
from sjfa_tools.formats.audio.recording import Recording

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s|<;]+)""")
_BLOCK = 1 << 16


class SourceState(NamedTuple):
    outward: str  # sizes and modification times, which a copy can keep
    inward: str  # inodes and their times of change, which no writer can choose


def source_state(source: Recording) -> SourceState:
    """A stream has no state but its bytes."""
    if source.stream:
        return SourceState(contents_digest(source), "")
    try:
        states = [path.stat() for path in _files(source)]
    except FileNotFoundError:  # as for a link to nothing, which then fails like any unreadable recording
        return SourceState("", "")
    outward = " ".join(f"{state.st_size}:{state.st_mtime_ns}" for state in states)
    return SourceState(outward, " ".join(f"{state.st_ino}:{state.st_ctime_ns}" for state in states))


def contents_digest(source: Recording) -> str:
    digest = xxhash.xxh3_64()

    def add(file: IO[bytes]) -> None:
        while block := file.read(_BLOCK):
            digest.update(block)

    if source.stream:
        source.stream.seek(0)
        add(source.stream)
    elif source.offset is not None:
        digest.update(archived_wave(source.path, source.offset))
    else:
        for path in _files(source):
            with path.open("rb", buffering=0) as file:
                add(file)
    return digest.hexdigest()


def _files(source: Recording) -> list[Path]:
    """A command is taken to read the files that it names."""
    if not source.command:
        return [source.path]
    words = ("".join(word) for word in _WORD.findall(source.command))
    return [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113 (long words)
