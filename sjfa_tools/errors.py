"""The exceptions that bad input raises, and helpers for their messages."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class SjfaError(Exception):
    """Bad input or failed work. The message gives the place, the cause and, where there is one, the remedy."""


class FileError(SjfaError):
    """An error that already names its file."""

    def __init__(self, place: object, cause: str) -> None:
        super().__init__(place, cause)

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


class UsageError(SjfaError):
    """Options or settings that do not go together, whatever the input."""


class NoSpeech(SjfaError):
    """Audio that was read, but is silent, shorter than a frame, or without speech."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file's name before errors from code that only sees its contents."""
    try:
        yield
    except FileError:
        raise
    except SjfaError as error:
        raise FileError(place, str(error)) from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return ' (did you mean ...?)' if a known name is near, or else nothing."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" (did you mean '{nearest[0]}'?)" if nearest else ""


def some(names: Sequence[str], most: int = 3) -> str:
    """List the first few names and count the rest."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
