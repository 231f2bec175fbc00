"""Audio from standard input, a pipe or an open file. Decoders go back and forth, so they get a copy."""

import sys
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from sjfa_tools.errors import FileError
from sjfa_tools.formats.audio.recording import Recording

STANDARD_INPUT = Path("-")
_BLOCK, _MAX_IN_MEMORY, _MAX_BYTES = 1 << 20, 1 << 24, 1 << 34


def is_stream(path: Path) -> bool:
    """Whether the path can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_socket()


def buffered(recording: Recording) -> Recording:
    """The recording, with a copy of its bytes if its path is a stream's."""
    path = recording.path
    if not is_stream(path):
        return recording
    if path != STANDARD_INPUT:
        with path.open("rb") as pipe:
            return recording._replace(stream=seekable_copy(pipe, path))
    if not sys.stdin or sys.stdin.isatty():
        raise FileError(path, "stands for standard input, but nothing is piped in; give a file, or pipe one in")
    return recording._replace(stream=seekable_copy(sys.stdin.buffer, path))


def seekable_copy(file: IO[bytes], name: object) -> IO[bytes]:
    """The rest of a file. A long one goes to a temporary file that has no name, so nothing is ever left behind."""
    copy = SpooledTemporaryFile(_MAX_IN_MEMORY)  # noqa: SIM115 (it lives as long as its recording)
    while block := file.read(_BLOCK):
        copy.write(block)
        if copy.tell() > _MAX_BYTES:
            raise FileError(name, f"gives over {_MAX_BYTES >> 30} GiB, the limit for a stream; save it as a file")
    if not copy.tell():
        raise FileError(name, "gave no bytes; check what writes to it or, for an open file, seek to its start")
    return copy
