"""The voices of a recording as users meet them: with names or labels, and in messages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

from sjfa_tools.api.answers import Identification
from sjfa_tools.diarisation.diariser import Voice
from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.evaluation.der import Turn
from sjfa_tools.formats.names import as_id


def labelled_voices(voices: Sequence[Voice], answers: Sequence[Identification], seconds: float) -> Diarisation:
    """If there are `answers`, each voice has one. Where several are identified as one person, the best is named."""
    claims = [(each.candidates[each.speaker], row, each.speaker) for row, each in enumerate(answers) if each.speaker]
    names, llrs, taken = {}, {}, set()
    for llr, row, name in sorted(claims, reverse=True):
        if (word := as_id(name).casefold()) not in taken:  # as RTTM spells it, and as --label finds it
            names[row], llrs[name] = name, llr
            taken.add(word)
    unknown = _labels(lambda label: label.casefold() not in taken)
    labels = [names.get(row) or next(unknown) for row in range(len(voices))]
    turns = (
        Turn(round(start, 3), round(min(end, seconds), 3), label)
        for voice, label in zip(voices, labels, strict=True)
        for start, end in voice.turns.tolist()
    )
    return Diarisation(tuple(sorted(turns)), seconds, llrs)


def diarisation_notes(seconds: float, found: int, wanted: int | None) -> tuple[str, ...]:
    """Return notes on the `seconds` that were left out, and on finding fewer speakers than were `wanted`."""
    notes = []
    if seconds:
        notes.append(f"{seconds:.1f} s were left out, since they do not sound like the speech that the system knows")
    if wanted and 0 < found < wanted:
        notes.append(f"there is too little speech for {wanted} speakers, so the result has {found}")
    return tuple(notes)


def _labels(is_free: Callable[[str], bool]) -> Iterator[str]:
    return filter(is_free, (f"SPEAKER_{number:02}" for number in count()))
