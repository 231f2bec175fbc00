"""The recordings in a folder and those below it. Whatever else is there is named, unless it is hidden."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import some
from sjfa_tools.formats.audio.containers import BARE_ENDINGS, is_recording
from sjfa_tools.progress import log

_LOSSLESS = {".wav", ".flac", ".sph"}
_CONVERTED = {".m4a", ".mp4", ".aac", ".amr", ".3gp", ".mov", ".mkv", ".webm", ".wma", ".mp3"}


class Folder(NamedTuple):
    """Paths are relative to the folder, and in order."""

    recordings: list[Path]
    others: list[Path]
    originals: list[Path]  # compressed files that were converted, and lie beside the result

    @classmethod
    def read(cls, root: Path, bare: bool = False) -> Folder:
        """With `bare`, files that are named as samples without a header are recordings too."""
        found = cls([], [], [])
        paths = list(_files(root, Path(), {root.resolve()}))
        lossless = {path.with_suffix("") for path in paths if path.suffix.lower() in _LOSSLESS}
        for path in paths:
            ending = path.suffix.lower()
            if ending in _CONVERTED and path.with_suffix("") in lossless:
                found.originals.append(path)
            elif (bare and ending in BARE_ENDINGS) or is_recording(root / path):
                found.recordings.append(path)
            else:
                found.others.append(path)
        return found

    def warn(self, root: Path) -> None:
        """Name a few files of every ending that is passed over."""
        if self.originals:
            names = some(list(map(str, self.originals)))
            log.warning("%s: passed over, in favour of a lossless file of the same name: %s", root, names)
        by_ending = defaultdict(list)
        for path in self.others:
            by_ending[path.suffix.lower()].append(str(path))
        if by_ending:
            names = some([some(paths) for paths in by_ending.values()], 10)
            log.warning("%s: passed over, as they are not audio: %s", root, names)


def _files(folder: Path, inside: Path, above: set[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead back up."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.info.is_dir():
            yield inside / path.name
        elif (real := path.resolve()) not in above:
            yield from _files(path, inside / path.name, above | {real, *real.parents})
