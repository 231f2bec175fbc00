"""Which recordings are the same: one file under several names, or the same samples in several files.

Only the start of each file is decoded, and then the whole of those that start alike. Commands are compared as text.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import xxhash

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio import sphere
from sjfa_tools.formats.audio.decoding import audio_summary, read_audio
from sjfa_tools.formats.audio.recording import Conversion, Recording
from sjfa_tools.formats.reading import head
from sjfa_tools.parallel import blocks, process_map

_START_SECONDS = 1
_SPHERE_HEAD = 1 << 12
_FILES_AT_ONCE = 256


def originals(recordings: Sequence[Recording]) -> list[int]:
    """For each recording, the position of the first that is the same. Sides and segments of one file differ."""
    keys = list(map(_side_key, recordings))
    sides = {key: Recording(each.path, key[1], offset=each.offset) for key, each in zip(keys, recordings, strict=True)}
    readable = {key: side for key, side in sides.items() if not isinstance(key[0], str)}
    alike = _repeated(_without_lone_spheres(readable), partial(_fingerprint, seconds=_START_SECONDS))
    same = _repeated({key: sides[key] for key in alike}, _fingerprint)
    first: dict[Hashable, int] = {}
    return [
        first.setdefault((same.get(key, key), _excerpt(recording)), position)
        for position, (key, recording) in enumerate(zip(keys, recordings, strict=True))
    ]


type _SideKey = tuple[str | tuple[int, int, int | None], str]  # a command or a place in a file; and a channel


def _side_key(recording: Recording) -> _SideKey:
    if recording.command:
        return " ".join(recording.command.split()), recording.channel or "a"
    status = recording.path.stat()
    return (status.st_dev, status.st_ino, recording.offset), recording.channel or "a"


def _excerpt(recording: Recording) -> Hashable:
    return recording.segment or (0, -1), (recording.conversion or Conversion())._replace(coding="")


def _each[T](sides: dict[_SideKey, Recording], function: Callable[[Recording], T]) -> dict[_SideKey, T]:
    listed = list(sides.values())
    batches = [listed[cut] for cut in blocks(len(listed), _FILES_AT_ONCE)]
    results = process_map(lambda batch: list(map(function, batch)), batches, "audio")
    return dict(zip(sides, (result for batch in results for result in batch), strict=True))


def _repeated(sides: dict[_SideKey, Recording], function: Callable[[Recording], Hashable]) -> dict[_SideKey, Hashable]:
    """The values, other than None, that several sides have."""
    values = _each(sides, function)
    counts = Counter(values.values())
    return {key: value for key, value in values.items() if value is not None and counts[value] > 1}


def _fingerprint(side: Recording, seconds: float = 0) -> Hashable:
    """None for audio that cannot be read or is all digital silence, both of which extraction reports."""
    try:
        samples, rate = read_audio(side._replace(seconds=seconds))
    except SjfaError, OSError:
        return None
    return (rate, xxhash.xxh3_128_intdigest(samples.data)) if seconds or (samples != samples[:1]).any() else None


def _without_lone_spheres(sides: dict[_SideKey, Recording]) -> dict[_SideKey, Recording]:
    """A SPHERE file is decoded whole or not at all, so one whose length no other file has is left out."""
    of_spheres = {key: length for key, length in _each(sides, lambda side: _sphere_length(side.path)).items() if length}
    if not of_spheres:
        return sides
    others = {key: side for key, side in sides.items() if key not in of_spheres}
    lengths = of_spheres | _each(others, _length)
    files = Counter(length for _, length in {(key[0], length) for key, length in lengths.items()})
    return {key: side for key, side in sides.items() if key not in of_spheres or files[of_spheres[key]] > 1}


def _sphere_length(path: Path) -> int:
    """The samples of a channel; 0 unless a SPHERE header gives them."""
    with suppress(SjfaError, OSError):
        if (start := head(path, _SPHERE_HEAD)).startswith(sphere.MAGIC):
            return max(sphere.sphere_header(start).length, 0)
    return 0


def _length(side: Recording) -> object:
    with suppress(SjfaError, OSError):
        return audio_summary(side.source)["samples"]
    return None
