"""Writing that never leaves half a file, and never replaces what the user did not mean to."""

import fcntl
import os
import re
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from sjfa_tools.errors import FileError

_TEMPORARY = re.compile(r"\.(?:([0-9a-f]{8})-(\d{1,9})-)?[0-9a-f]{16}\.partial")
_ABANDONED_SECONDS = 24 * 3600
_SECONDS_BETWEEN_TRIES = 0.01
_is_private = ContextVar("is_private", default=False)


@contextmanager
def privately(needed: bool = True) -> Iterator[None]:
    """Only their owner may read the new files that this thread writes inside the `with` block."""
    with _is_private.set(needed or _is_private.get()):
        yield


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary name to write to, which becomes `path` if the block succeeds. An earlier file's mode is kept."""
    temporary = _temporary_name(path.parent)
    try:
        # An empty file only holds the name, so its mode was not chosen for voiceprints.
        replaces = path.exists() and not (_is_private.get() and not path.stat().st_size)
        if replaces or _is_private.get():
            temporary.touch(0o600, exist_ok=False)
        yield temporary
        if replaces:
            copy_access(path, temporary)
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            raise FileError(path, f"cannot be written: {error.strerror or error}") from None
        raise


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A folder that only its owner may enter. If this process is killed, the next to write in `parent` removes it."""
    folder = _temporary_name(parent)
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _temporary_name(folder: Path) -> Path:
    remove_abandoned(folder.absolute())
    return folder / f".{_machine()}-{os.getpid()}-{secrets.token_hex(8)}.partial"


def copy_access(earlier: Path, new: Path) -> None:
    """Give a file or folder the mode and group of the one that it replaces, if there is one."""
    with suppress(OSError):  # some file systems have no modes
        status = earlier.stat()
        mode = stat.S_IMODE(status.st_mode)
        if new.stat().st_gid != status.st_gid:
            try:
                os.chown(new, -1, status.st_gid)
            except OSError:  # our own group then gets what everyone had
                mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        new.chmod(mode)


@cache
def _machine() -> str:
    """Tells apart the places where a process number has a meaning: hosts, and the containers on one."""
    place = f"{os.uname().nodename} {os.path.realpath('/proc/self/ns/pid').rpartition('/')[2]}"
    return f"{zlib.crc32(os.fsencode(place)):08x}"


@cache
def remove_abandoned(folder: Path) -> None:
    """Once a run, remove the temporary files and folders of killed writers. Those of other machines get a day."""
    with suppress(OSError):
        for found in filter(None, (_TEMPORARY.fullmatch(entry.name) for entry in os.scandir(folder))):
            path = folder / found[0]
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
                if is_old or (found[1] == _machine() and _has_ended(int(found[2]))):
                    remove = shutil.rmtree if path.is_dir() else os.unlink
                    remove(path)


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)  # sends nothing
    except ProcessLookupError:
        return True
    with suppress(OSError):  # a killed process keeps its number until it is reaped
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return False


def lock_within(descriptor: int, seconds: float) -> bool:
    """Lock an open file or folder until every copy of the descriptor is closed. Return whether that succeeded."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(_SECONDS_BETWEEN_TRIES)
        else:
            return True


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def require_no_input(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(source.exists() and output.samefile(source) for source in inputs):
        raise FileError(output, "is both an input and the output; inputs come first, the output last")


def prepare_output(path: Path, kind: str, replaceable: Callable[[Path], bool], inputs: Iterable[Path] = ()) -> None:
    """Check, before the work, that an output file may be written, and make its folder."""
    require_no_input(path, inputs)
    if path.exists() and (not path.is_file() or (path.stat().st_size and not replaceable(path))):
        raise FileError(path, f"exists and is not {kind}; remove it or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent.absolute())  # a run that finds its output current writes nothing there
