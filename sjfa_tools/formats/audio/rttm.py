"""RTTM, in which diarisers and NIST's references say who speaks when."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.diarisation.turns import stretches
from sjfa_tools.errors import FileError
from sjfa_tools.evaluation.der import Turn
from sjfa_tools.formats.names import as_id
from sjfa_tools.formats.text.table import Table, first_lines
from sjfa_tools.formats.text.words import read_words

ANY_SPEAKER = "speech"  # the label that is kept by default
_LAYOUT = "RTTM's 'SPEAKER file channel start duration <NA> <NA> name <NA> <NA>', with times in seconds"
_OTHER_TYPES = {
    *("SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB"),
    *("A/P", "SPKR-INFO"),
}
_FIRST_LINE = re.compile(r"(?:SPEAKER|SPKR-INFO)\s", re.IGNORECASE)
_CHANNELS = {"a": ("1", "a"), "b": ("2", "b")}


class SpeakerTurn(NamedTuple):
    start: float  # in seconds
    end: float
    speaker: str
    channel: str


def is_rttm(path: Path) -> bool:
    return path.suffix.lower() == ".rttm" or any(map(_FIRST_LINE.match, first_lines(path)))


def read_rttm(path: Path, may_be_empty: bool = False) -> dict[str, list[SpeakerTurn]]:
    """The turns of each file that it names. Rows of other types are passed over, and so is a title."""
    table, turns = read_words(path), defaultdict[str, list[SpeakerTurn]](list)
    for row, words in enumerate(table.rows):
        kind = words[0].upper()
        if kind == "SPEAKER" and (turns or any(map(str.isdigit, "".join(words[2:5])))):
            file, turn = _turn(table, row)
            turns[file].append(turn)
        elif kind not in _OTHER_TYPES and not kind.startswith(";;") and (turns or "<NA>" in "".join(words)):
            raise table.error(row, f"expected {_LAYOUT}, found {' '.join(words)[:80]!r}")
    if not turns and not (
        may_be_empty and all(words[0].upper() in _OTHER_TYPES or words[0].startswith(";;") for words in table.rows)
    ):
        raise FileError(path, f"has no turns; expected lines of {_LAYOUT}")
    return dict(turns)


def read_turns(path: Path) -> dict[str, list[Turn]]:
    """Without their channels. A file may have none, as for a silent recording."""
    recordings = read_rttm(path, may_be_empty=True) if path.stat().st_size or not path.is_file() else {}
    return {name: [Turn(*turn[:3]) for turn in turns] for name, turns in recordings.items()}


def rttm_lines(recordings: Mapping[str, Iterable[Turn]]) -> Iterator[str]:
    for name, turns in recordings.items():
        for start, end, speaker in turns:
            yield f"SPEAKER {as_id(name)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {as_id(speaker)} <NA> <NA>\n"


def speaker_regions(
    turns: list[SpeakerTurn], wanted: str, channel: str = ""
) -> tuple[list[tuple[float, float]], list[str]]:
    """When one of the comma-separated speakers, in any case, talks and nobody else does; and all speakers' names.

    If any turn is on the second channel, a recording of one side takes only its own. Diarisers call all theirs 1.
    """
    if channel in _CHANNELS and any(turn.channel in _CHANNELS["b"] for turn in turns):
        turns = [turn for turn in turns if turn.channel in _CHANNELS[channel]]
    speakers = sorted({turn.speaker for turn in turns})
    chosen = set[str]()
    for name in names_in(wanted, speakers):
        alike = [speaker for speaker in speakers if speaker.lower() == name.lower()]
        chosen.update(alike if len(alike) == 1 else {name} & set(alike))
    if wanted == ANY_SPEAKER and len(speakers) == 1:
        chosen = set(speakers)
    spans = stretches(Turn(*turn[:3]) for turn in turns)
    return [(start, end) for start, end, talking in spans if talking and talking <= chosen], speakers


def names_in(wanted: str, speakers: list[str]) -> list[str]:
    """Commas separate names, unless the whole is one. A name with spaces also stands for that with underscores."""
    known = {speaker.lower() for speaker in speakers}
    names = [wanted] if as_id(wanted).lower() in known else [name.strip() for name in wanted.split(",")]
    return [name if name.lower() in known else as_id(name) for name in names]


def _turn(table: Table, row: int) -> tuple[str, SpeakerTurn]:
    """A file's name may hold spaces, so the fields are counted from the first two numbers that follow a channel."""
    words = table.rows[row]
    for column in range(3, len(words) - 4):
        try:
            start, duration = float(words[column]), float(words[column + 1])
        except ValueError:
            continue
        if words[column + 2].upper() != "<NA>" and len(words) > 10:
            continue
        if not (start >= 0 and duration >= 0 and math.isfinite(start + duration)):
            raise table.error(row, "the start and the duration must be seconds, and not negative")
        name = [words[column + 4], *words[column + 5 : -2]]
        return "_".join(words[1 : column - 1]), SpeakerTurn(
            start, start + duration, " ".join(name), words[column - 1].lower()
        )
    raise table.error(row, f"expected {_LAYOUT}, found {' '.join(words)[:80]!r}")
