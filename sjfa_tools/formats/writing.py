"""Writing that never leaves half a file, and never replaces what the user did not mean to."""

import os
import re
import secrets
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from sjfa_tools.errors import FileError

_TEMPORARY = re.compile(r"\.(?:([0-9a-f]{8})-(\d{1,9})-)?[0-9a-f]{16}\.partial")
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary name to write to, which becomes `path` if the block succeeds."""
    remove_abandoned(path.parent.absolute())
    temporary = path.with_name(f".{_machine()}-{os.getpid()}-{secrets.token_hex(8)}.partial")
    try:
        yield temporary
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            raise FileError(path, f"cannot be written: {error.strerror or error}") from None
        raise


@cache
def _machine() -> str:
    """Tells apart the places where a process number has a meaning: hosts, and the containers on one."""
    place = f"{os.uname().nodename} {os.path.realpath('/proc/self/ns/pid').rpartition('/')[2]}"
    return f"{zlib.crc32(os.fsencode(place)):08x}"


@cache
def remove_abandoned(folder: Path) -> None:
    """Once a run, remove the temporary files of killed writers. Those of other machines are given a day."""
    with suppress(OSError):
        for found in filter(None, (_TEMPORARY.fullmatch(entry.name) for entry in os.scandir(folder))):
            path = folder / found[0]
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
                if is_old or (found[1] == _machine() and _has_ended(int(found[2]))):
                    path.unlink()


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)  # sends nothing
    except ProcessLookupError:
        return True
    with suppress(OSError):  # a killed process keeps its number until it is reaped
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return False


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
