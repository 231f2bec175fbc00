"""What went into each model, as a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sjfa_tools.formats.reading import head
from sjfa_tools.formats.text.table import quoted

# A test that a model has met: its id, its weight, the kind of adaptation, and its initial TZ score or None.
type Met = list[Any]
_HEADER = "model id weight source initial-score\n"


def history_lines(
    models: Sequence[str], recordings: Sequence[Sequence[str]], histories: Sequence[Sequence[Met]]
) -> Iterator[str]:
    """Model by model: the enrolment, and then the tests in their order of arrival."""
    yield _HEADER
    for row, model in enumerate(models):
        enrolment = [[name, 1, "enrolment", None] for name in recordings[row]]
        for name, weight, source, score in [*enrolment, *(histories[row] if histories else [])]:
            yield f"{quoted(model)} {quoted(name)} {weight:.7g} {source} {'-' if score is None else f'{score:.7g}'}\n"


def is_history(path: Path) -> bool:
    return head(path).startswith(_HEADER.encode())
