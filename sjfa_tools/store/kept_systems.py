"""Systems that were replaced. A roster needs the models that made it, so each system is kept and can be found again."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.writing import copy_access, privately, replacing
from sjfa_tools.progress import log
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile

_SQLITE_PAGE = 4096


def keep_system(path: Path, successor: Record) -> None:
    """Give the system at `path`, if there is one and its successor differs, a second name beside it."""
    if not path.exists() or not path.stat().st_size:
        return
    try:
        fingerprint = TensorFile(path, "system").record.checksum
    except SjfaError:  # a later release may have written it
        fingerprint = file_digest(path)
    if fingerprint == successor.checksum:
        return
    for kept in _kept_names(path, fingerprint):
        if not kept.exists(follow_symlinks=False):
            _link_or_copy(path, kept)
        elif kept.is_symlink() or not (kept.samefile(path) or _holds(kept, fingerprint)):
            continue
        log.warning(
            "%s: the earlier system is kept as %s; rosters that were made with it may need that file", path, kept
        )
        return


def _kept_names(path: Path, fingerprint: str) -> Iterator[Path]:
    """The later names are for when another file has taken the first."""
    return (path.with_name(f"{path.name}-{fingerprint}" + f"-{number}" * (number > 1)) for number in count(1))


def _link_or_copy(path: Path, kept: Path) -> None:
    try:
        kept.hardlink_to(path.resolve())
    except OSError:  # some file systems have no links
        with privately(), replacing(kept) as temporary:
            shutil.copyfile(path, temporary)
            copy_access(path, temporary)


def _holds(path: Path, fingerprint: str) -> bool:
    with suppress(SjfaError, OSError):
        if (file := TensorFile(path, "system")).record.checksum == fingerprint:
            file.verify()
            return True
    return False


def find_system(fingerprint: str, beside: Iterable[Path]) -> Path | None:
    """The system with this fingerprint, if it is in the folder of one of these files."""
    folders = dict.fromkeys(each.parent for path in beside for each in (path, path.resolve()))
    files = (path for folder in folders for path in _possible_systems(folder, fingerprint))
    return next((path for path in files if _holds(path, fingerprint)), None)


def _possible_systems(folder: Path, fingerprint: str) -> Iterator[Path]:
    """Files that may be SQLite's are left out, since closing one would drop the locks that our threads have on it."""
    with suppress(OSError):
        for path in sorted(folder.glob("[!.]*")):
            if path.is_file() and (fingerprint in path.name or path.stat().st_size % _SQLITE_PAGE):
                yield path
