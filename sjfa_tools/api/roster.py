"""The file that holds enrolled speakers."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.scoring.verifier import added
from sjfa_tools.sound.landmarks import Landmarks, are_copies
from sjfa_tools.store.roster import RosterFile, opened_roster
from sjfa_tools.store.roster_values import RecordingInfo, Speaker

type _Trace = tuple[RecordingInfo, np.ndarray]  # with the peaks of its landmarks, if they were kept


class Roster:
    """The first enrolment makes the file. It belongs to one system, and holds statistics of voices but no audio."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def speakers(self) -> dict[str, list[RecordingInfo]]:
        """Each speaker's name, with the recordings that they were enrolled on or have learned from."""
        with opened_roster(self.path) as file:
            return file.recordings()

    def remove(self, *names: str) -> None:
        """Erase these speakers, and what others learned from their recordings; or nothing, if one is unknown."""
        with opened_roster(self.path, writing=True) as file:
            erased = []
            for name in dict.fromkeys(map(speaker_name, names)):
                erased += _traces(file, name)
                file.remove(name)
            for name in file.names():
                learned = [trace for trace in _traces(file, name) if trace[0].learned]
                _forget(file, name, [own[0] for own in learned if any(_is_same(own, other) for other in erased)])


def _traces(file: RosterFile, name: str) -> list[_Trace]:
    """A speaker who is damaged has none, so that they can be removed."""
    try:
        peaks = file.peaks(name)
        return [(info, peaks.get(info.fingerprint, np.empty(0))) for info in file.infos(name)]
    except FileError:
        return []


def _is_same(ours: _Trace, theirs: _Trace) -> bool:
    return ours[0].overlaps(theirs[0]) or are_copies(Landmarks.of(ours[1]), Landmarks.of(theirs[1]))


def _forget(file: RosterFile, name: str, recordings: list[RecordingInfo]) -> None:
    """If an earlier release did not keep what one of them taught, the speaker forgets all that they learned."""
    if not recordings:
        return
    speaker, taught = file.speaker(name), [file.taught(name, info) for info in recordings]
    kept = [info for info in speaker.recordings if not info.learned or (all(taught) and info not in recordings)]
    learned = (
        added(speaker.voiceprint.learned, speaker.voiceprint.pending) if any(info.learned for info in kept) else ()
    )
    for sums in taught if learned else ():
        learned = added(learned, [own.weighted(-np.ones(1)) for own in sums])
    file.put(name, Speaker(kept, replace(speaker.voiceprint, learned=learned, pending=(), pending_weight=0.0)), b"")


def speaker_name(name: str) -> str:
    """Normalise a name's Unicode form, since operating systems encode accents differently."""
    if not name.strip() or not "".join(name.split(" ")).isprintable():
        raise SjfaError(f"{name!a} cannot be a speaker's name; use printable characters")
    return unicodedata.normalize("NFC", name.strip())
