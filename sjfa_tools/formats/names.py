"""Names that are not plain text, spelt out."""

import re

FAILURES_NAME = "failures.txt"  # in a folder of features: the ids that gave none, with the causes


def as_text(name: str) -> str:
    """A file's name as an id that lists can hold: bytes that are not UTF-8 are written as escapes."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_id(name: str) -> str:
    """A file's name as one word."""
    return re.sub(r"\s+", "_", as_text(name))


def printable(text: str) -> str:
    """With control characters, and the bytes of a file name that is not UTF-8, spelt out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
