"""What diarisation answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sjfa_tools.errors import SjfaError, some
from sjfa_tools.evaluation.der import Turn
from sjfa_tools.sound.spans import Span


@dataclass(frozen=True)
class Diarisation:
    turns: tuple[Turn, ...]  # in order of their starts
    seconds: float  # of the recording
    llrs: Mapping[str, float] = field(default_factory=dict)  # of the speakers who have a name from a roster
    notes: Sequence[str] = ()  # what was left out, or is not as it was asked for

    @property
    def speakers(self) -> dict[str, float]:
        """Each one's seconds of speech, in the order in which they first talk."""
        found = dict.fromkeys((turn.speaker for turn in self.turns), 0.0)
        for start, end, speaker in self.turns:
            found[speaker] += end - start
        return {speaker: round(seconds, 3) for speaker, seconds in found.items()}

    @property
    def overlaps(self) -> list[Span]:
        """When several people talk at once."""
        return [(start, end) for start, end, talking in stretches(self.turns) if len(talking) > 1]

    def alone(self, speaker: str) -> list[Span]:
        """When this speaker talks and nobody else does, as the regions of an Excerpt."""
        if speaker not in self.speakers:
            raise SjfaError(f"there is no speaker '{speaker}'; choose among {some(list(self.speakers), 8)}")
        return [(start, end) for start, end, talking in stretches(self.turns) if talking == {speaker}]


def stretches(turns: Iterable[Turn]) -> Iterator[tuple[float, float, set[str]]]:
    """From each start or end of a turn to the next, with the speakers who talk."""
    changes = sorted((time, turn.speaker, step) for turn in turns for time, step in ((turn.start, 1), (turn.end, -1)))
    talking, last = Counter[str](), 0.0
    for time, speaker, step in changes:
        if time > last:
            yield last, time, set(+talking)
        talking[speaker] += step
        last = time
