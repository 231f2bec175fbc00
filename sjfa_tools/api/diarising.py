"""The voices of a recording as users meet them: with names or labels, and in messages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

from sjfa_tools.api.answers import Identification
from sjfa_tools.api.engine import EncodedRecording
from sjfa_tools.diarisation.diariser import Voice, duration
from sjfa_tools.diarisation.several import EncodedVoice
from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.errors import some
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


def diarisation_notes(left_out: Sequence[Voice], found: int, wanted: int | None) -> tuple[str, ...]:
    notes = []
    if seconds := sum(duration(voice.turns) for voice in left_out):
        notes.append(f"{seconds:.1f} s were left out, since they do not sound like the speech that the system knows")
    if wanted and 0 < found < wanted:
        notes.append(f"there is too little speech for {wanted} speakers, so it has {found}")
    return tuple(notes)


def voice_notes(test: EncodedRecording, best: EncodedVoice) -> list[str]:
    if not test.voices:
        return []
    return [f"there are {len(test.voices)} voices, which the ratio allows for; the best match talks {_when(best)}"]


def choice_needed(known: EncodedRecording) -> str:
    first, second = map(_when, known.voices[:2])
    return (
        f"has {len(known.voices)} voices, and a known speaker's recording must have one. The first talks {first}; the "
        f"second {second}. Run 'sjfa diarise' on it, and choose with --labels RTTM --label NAME; in verify, with "
        "--known-labels and --known-label. If it is one person after all, give --voices one"
    )


def _when(voice: EncodedVoice) -> str:
    return "at " + some([f"{start:.1f}-{end:.1f} s" for start, end in voice.turns], 4)


def _labels(is_free: Callable[[str], bool]) -> Iterator[str]:
    return filter(is_free, (f"SPEAKER_{number:02}" for number in count()))
