"""Where the audio in a file really ends: a file may be cut short, outrun its header, or be several files joined."""

import io
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

from sjfa_tools.errors import SjfaError

# The start of a file, and the mark of one that follows it: Ogg's first pages, FLAC's first block, and an ID3 tag.
_JOINS = (
    (re.compile(rb"OggS"), re.compile(rb"OggS\0\x02\0{8}")),
    (re.compile(rb"fLaC"), re.compile(rb"fLaC[\0\x80]\0\0\x22")),
    (re.compile(rb"ID3|\xff"), re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x40\x80][\0-\x7f]{4}(?:[A-Z]{3}|\0{3})")),
)
_CHUNK_OR_TAG = re.compile(rb"ID3|TAG|APET|LIST|JUNK|PAD |id3 |cue |bext|iXML|axml|_PMX|smpl|fact")
UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put a size above this in the header
_MAX_JUNK = 1 << 12  # bytes after a WAV file that are not taken for samples
_MAX_CHUNKS = 1 << 16
_MAX_SCANNED = 1 << 30
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_HEADER = 1 << 20


def joined_parts(file: IO[bytes], start: bytes) -> Iterator[IO[bytes]]:
    """The file itself or, if it was joined from several, a copy of each. Decoders would stop after the first."""
    size, starts = file.seek(0, os.SEEK_END), [0]
    if mark := next((mark for kind, mark in _JOINS if kind.match(start)), None):
        starts = _marked_starts(_read_at(file, 0, size), mark) if size <= _MAX_SCANNED else starts
    elif kind := _kind(start):
        while (
            starts[-1] < (end := _stated_end(file, starts[-1], kind)) < size and _kind(_read_at(file, end, 12)) == kind
        ):
            starts.append(end)
        if kind in ("AVI", "ASF", "CAF") and size + 8 < end:  # whose decoders would not notice
            raise SjfaError(f"is truncated: it has {size:,} of {end:,} bytes; copy it again")
    if len(starts) == 1:
        yield file
    else:
        yield from (io.BytesIO(_read_at(file, first, end - first)) for first, end in pairwise([*starts, size]))


def wave_outruns_header(file: IO[bytes], start: bytes) -> bool:
    """Whether a WAV file has more samples than its header says, as when its recorder never wrote the length."""
    if start.startswith(b"RF64"):
        return start[12:16] == b"ds64" and not any(start[28:36])
    if _kind(start) != "WAV":
        return False
    size, end = file.seek(0, os.SEEK_END), 12
    for _ in range(_MAX_CHUNKS):
        if len(chunk := _read_at(file, end, 8)) < 8:
            return False
        first, length = end + 8, int.from_bytes(chunk[4:], "little")
        end = first + length + length % 2
        if chunk.startswith(b"data"):
            break
    if size - first < length < UNKNOWN_SIZE:
        raise SjfaError(f"is truncated: it has {size - first} of {length} bytes of samples; copy it again")
    if size <= end or (length and (size - end <= _MAX_JUNK or end < _stated_end(file, 0, "WAV") <= size + 8)):
        return False
    return not _CHUNK_OR_TAG.match(_read_at(file, end, 4))


def _kind(start: bytes) -> str:
    """Of the containers that state their size."""
    if start[4:8] == b"ftyp":
        return "MP4"
    chunked = {b"RIFFWAVE": "WAV", b"RIFFAVI ": "AVI", b"FORMAIFF": "AIFF", b"FORMAIFC": "AIFF"}
    return (
        "ASF" if start.startswith(_ASF) else "CAF" if start[:4] == b"caff" else chunked.get(start[:4] + start[8:12], "")
    )


def _stated_end(file: IO[bytes], start: int, kind: str) -> int:
    """Where the container that begins at `start` ends, by its own account; `start` if it does not say."""
    if kind in ("WAV", "AVI", "AIFF"):
        size = int.from_bytes(_read_at(file, start + 4, 4), "big" if kind == "AIFF" else "little")
        return start + 8 + size if size < 2**32 - 1 else start
    if kind == "ASF":
        properties = _read_at(file, start, _ASF_HEADER).partition(_ASF_PROPERTIES)[2][:73]
        is_live = len(properties) < 73 or properties[72] & 1
        return start if is_live else start + int.from_bytes(properties[24:32], "little")
    end = start + 8 * (kind == "CAF")
    for _ in range(_MAX_CHUNKS):  # MP4's boxes or CAF's chunks
        if len(head := _read_at(file, end, 16)) < 12 or (end > start and _kind(head) == kind):
            break
        if kind == "CAF":
            size = 12 + int.from_bytes(head[4:12])
        else:
            size = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        if not 8 <= size < 1 << 48:
            return start
        end += size
    return end


def _marked_starts(data: bytes, mark: re.Pattern[bytes]) -> list[int]:
    """A mark starts a part if audio comes before it: not where it follows a tag, or another stream's first page."""
    starts, header_end = [0], 0
    for found in mark.finditer(data):
        if (position := found.start()) > header_end:
            starts.append(position)
        if found[0].startswith(b"OggS"):
            header_end = _page_end(data, position)
        elif found[0].startswith(b"ID3"):
            length = sum(byte << 7 * place for place, byte in enumerate(reversed(found[0][6:10])))
            header_end = max(header_end, position + 20 + length)
    if starts[1:] and header_end >= len(data) and not data.startswith(b"OggS"):  # a tag at the very end
        starts.pop()
    if data.startswith(b"OggS") and _page_end(data, max(data.rfind(b"OggS\0"), 0)) > len(data):
        raise SjfaError("is truncated: it breaks off inside a page; copy it again")
    return starts


def _page_end(data: bytes, page: int) -> int:
    table = page + 27
    segments = data[table - 1] if table <= len(data) else 0
    return table + segments + sum(data[table : table + segments])


def _read_at(file: IO[bytes], position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
