"""Who speaks when, to and from files, as a picture, and against a reference."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sjfa_tools.diarisation.turns import Diarisation, Span
from sjfa_tools.errors import SjfaError
from sjfa_tools.evaluation.der import CollarSettings, Turn, diarisation_errors
from sjfa_tools.formats.audio import rttm
from sjfa_tools.formats.audio.audacity import audacity_text
from sjfa_tools.formats.writing import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Turns = Diarisation | Iterable[tuple[float, float, str]]


def read_rttm(path: str | os.PathLike[str]) -> dict[str, list[Turn]]:
    """Return the speaker turns of each recording in an RTTM file."""
    return rttm.read_turns(Path(path))


def write_rttm(path: str | os.PathLike[str], recordings: Mapping[str, Turns]) -> None:
    if not (isinstance(recordings, Mapping) and all(str(name).strip() for name in recordings)):
        raise SjfaError("RTTM needs a name for each recording, as in {'call': turns}")
    write_text(Path(path), "".join(rttm.rttm_lines({name: _turns(own) for name, own in recordings.items()})))


def write_audacity(path: str | os.PathLike[str], turns: Turns) -> None:
    write_text(Path(path), audacity_text(_turns(turns)))


def timeline_plot(found: Turns | Mapping[str, Turns]) -> Figure:
    """The figure of `diarise --plot`, for one recording or for several by name."""
    from sjfa_tools.reports.timeline import timeline_figure  # loads matplotlib

    recordings = (found or {"": []}) if isinstance(found, Mapping) else {"": found}
    return timeline_figure({name: _diarisation(own) for name, own in recordings.items()})


def diarisation_error(
    reference: Turns, found: Turns, collar: float = CollarSettings.collar, scored: Iterable[Span] | None = None
) -> dict[str, float]:
    """The rates of `eval --json` for one recording, such as 'der'. `scored` has the starts and ends of a UEM file."""
    collar, spans = CollarSettings(collar=collar).collar, None if scored is None else list(scored)
    if not all(start <= end for start, end in spans or ()):
        raise SjfaError("a scored span is (start, end), and does not end before it starts")
    return diarisation_errors(_turns(reference), _turns(found), collar, spans).rates()


def _diarisation(turns: Turns) -> Diarisation:
    if isinstance(turns, Diarisation):
        return turns
    ordered = tuple(sorted(_turns(turns)))
    return Diarisation(ordered, max((turn.end for turn in ordered), default=0.0))


def _turns(turns: Turns) -> list[Turn]:
    if isinstance(turns, Mapping):
        raise SjfaError("expected the turns of one recording; choose it by its name")
    given = turns.turns if isinstance(turns, Diarisation) else turns
    return [Turn(float(start), float(end), str(speaker)) for start, end, speaker in given]
