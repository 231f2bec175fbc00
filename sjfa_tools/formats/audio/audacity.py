"""Audacity's label tracks."""

from collections.abc import Iterable

from sjfa_tools.evaluation.der import Turn
from sjfa_tools.formats.names import printable


def audacity_text(turns: Iterable[Turn]) -> str:
    return "".join(f"{start:.3f}\t{end:.3f}\t{printable(speaker)}\n" for start, end, speaker in turns)
