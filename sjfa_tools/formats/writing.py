"""Writing that never leaves half a file, and never replaces what the user did not mean to."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sjfa_tools.errors import FileError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary name to write to, which becomes `path` if the block succeeds."""
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield temporary
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            raise FileError(path, f"cannot be written: {error.strerror or error}") from None
        raise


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
