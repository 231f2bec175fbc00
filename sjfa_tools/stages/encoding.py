"""The recordings that an AUDIO argument names, and their encoding."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.audio.decoding import decode
from sjfa_tools.formats.audio.identity import source_state
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.ids import Catalogue
from sjfa_tools.progress import log


class AudioSet:
    """The sides and segments of one file stand together, so that it is decoded once for them."""

    def __init__(
        self, path: Path, run_pipes: bool, skip_failed: bool, listed: dict[str, Recording] | None = None
    ) -> None:
        listed, self.skip_failed = listed or list_recordings(path, run_pipes), skip_failed
        numbers = {
            source: number for number, source in enumerate(dict.fromkeys(each.source for each in listed.values()))
        }
        self.ids = sorted(listed, key=lambda name: numbers[listed[name].source])
        self.recordings = [listed[name] for name in self.ids]
        self.catalogue = Catalogue(path, self.ids, self.files)

    def files(self) -> dict[str, str]:
        pairs = zip(self.ids, self.recordings, strict=True)
        folder = cache(os.path.realpath)
        return {name: f"{folder(each.path.parent)}/{each.path.name}" for name, each in pairs if not each.command}

    def fingerprint(self, rows: Sequence[int]) -> str:
        """It changes whenever one of these recordings may have."""
        some = [self.recordings[row] for row in rows]
        return digest([self.ids[row] for row in rows], [(each.selection, source_state(each.source)) for each in some])

    def encoded[T](
        self, encode: Callable[[np.ndarray, int], T], max_rate: int, rows: Sequence[int]
    ) -> Iterator[tuple[int, T]]:
        """Each row, with what `encode` makes of its samples, as stored, and rate. One that fails may be skipped."""
        for source, own in groupby(rows, lambda row: self.recordings[row].source):
            sound = None
            for row in own:
                try:
                    sound = sound or decode(source, max_rate)
                    yield row, encode(*sound.take(self.recordings[row], as_stored=True))
                except (SjfaError, OSError) as error:
                    cause = getattr(error, "strerror", error)
                    if not self.skip_failed:
                        raise FileError(source.place, f"{cause}. To go on without it, use --skip-failed") from None
                    log.warning("%s: %s", source.place, cause)
