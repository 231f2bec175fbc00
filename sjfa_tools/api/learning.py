"""A roster's speaker learns from a test, as a model of a trial list does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xxhash

from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.verifier import Verifier, Voiceprint, added
from sjfa_tools.scoring.weighing import LEAST_LLR, WINDOW, Candidates, Past, weigh
from sjfa_tools.store.roster import RosterFile
from sjfa_tools.store.roster_values import Lesson, RecordingInfo, Speaker, Tally

_EVERYONE = ""  # whose tally the shared protocol keeps; no speaker has this name
_LATEST = 256  # trials whose repetition is noticed


def learn(
    verifier: Verifier,
    roster: RosterFile,
    name: str,
    speaker: Speaker,
    info: RecordingInfo,
    test: Lesson,
    accepts: bool,
) -> Speaker | None:
    """Count the trial. If the enrolment `accepts` the test, give the speaker with it, and with revised weights.

    A test without weight is kept only as long as that may be revised.
    """
    settings = verifier.weighing
    owner = _EVERYONE if settings.protocol == "shared" else name
    accepts = accepts and (test.llr >= LEAST_LLR or settings.protocol == "paper")
    learned = [place for place, held in enumerate(speaker.recordings) if held.learned] if accepts else []
    recent = {
        place: lesson
        for place in learned[1 - WINDOW :]
        if (lesson := roster.lesson(name, speaker.recordings[place].fingerprint))
    }
    infos, lessons = [*(speaker.recordings[place] for place in recent), info], [*recent.values(), test]
    names, claims = _claims(roster, name, infos if accepts and owner == _EVERYONE else [])
    earlier = [(0, item, item, lessons[item].llr, infos[item].weight) for item in range(len(recent))]
    past = Past(Past.blank(len(names)).tallies, Candidates.of(earlier), claims)
    tally, trial = roster.tally(owner), xxhash.xxh32_intdigest(f"{name} {info.fingerprint}".encode())
    past.tallies[0] = tally.sums

    def side(item: int) -> Voiceprint:
        if item < 0:
            return replace(roster.speaker(names[~item]).voiceprint, learned=())
        return Voiceprint(lessons[item].evidence, quality=lessons[item].quality)

    def compare(pairs: np.ndarray) -> np.ndarray:
        sides = {item: verifier.speaker(side(item)) for item in np.unique(pairs).tolist()}
        return np.array([verifier.weighing_llrs(sides[first], sides[second])[1] for first, second in pairs.T.tolist()])

    found = weigh(np.array([[0], [len(recent)]]), np.array([test.llr]), settings, past, compare, accepts)
    if settings.protocol != "paper" and trial not in tally.latest:
        roster.put_tally(owner, Tally((past.tallies + found.tallies)[0], [*tally.latest, trial][-_LATEST:]))
    if not accepts:
        return None
    recordings = [*speaker.recordings, replace(info, weight=found.weights[-1].item(), learned=True)]
    for place, weight in zip(recent, found.weights[:-1].tolist(), strict=False):
        recordings[place] = replace(recordings[place], weight=weight)
    recordings = [held for place, held in enumerate(recordings) if held.weight or place not in learned[: 2 - WINDOW]]
    change: Sequence[Statistics] = ()
    for item, amount in zip(found.lessons.items.tolist(), found.lessons.changes, strict=True):
        change = added(change, lessons[item].times(amount))
    return Speaker(recordings, verifier.learn(speaker.voiceprint, change, np.abs(found.lessons.changes).sum()))


def _claims(roster: RosterFile, name: str, infos: Sequence[RecordingInfo]) -> tuple[list[str], Candidates]:
    """The speaker's name and those of others who accepted these recordings, by which the claims are numbered."""
    names, claims = {name: 0}, []
    for recording, info in enumerate(infos):
        for other in roster.holders(info.fingerprint):
            if other != name and (lesson := roster.lesson(other, info.fingerprint)):
                claims.append((names.setdefault(other, len(names)), -1, recording, lesson.llr, 0.0))
    return list(names), Candidates.of(claims)
