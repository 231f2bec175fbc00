"""Audacity's label tracks."""

import re
from collections.abc import Iterable
from pathlib import Path

from sjfa_tools.evaluation.der import Turn
from sjfa_tools.formats.names import printable
from sjfa_tools.formats.reading import head

_FIRST_LABEL = re.compile(rb"\d+\.\d{3}\t\d+\.\d{3}\t")


def audacity_text(turns: Iterable[Turn]) -> str:
    return "".join(f"{start:.3f}\t{end:.3f}\t{printable(speaker)}\n" for start, end, speaker in turns)


def are_our_labels(path: Path) -> bool:
    """Audacity itself writes six decimals, so labels that someone has corrected there are not taken for ours."""
    return bool(_FIRST_LABEL.match(head(path, 64)))
