"""Enrolments that would spoil a roster: a stranger under an enrolled name, or an enrolled voice under a new one."""

import math

import numpy as np

from sjfa_tools.api.engine import EncodedRecording, Engine
from sjfa_tools.errors import FileError
from sjfa_tools.sound.landmarks import Landmarks, are_copies
from sjfa_tools.store.roster import RosterFile
from sjfa_tools.store.roster_values import Speaker

_CLEARLY_ANOTHER = -math.log(10)
_LEAST_ODDS, _ODDS_A_SPEAKER = 100, 50  # that a voice is an enrolled one; more speakers give more chances to err
_CANDIDATES = 3
_REMEDY = "check the name and the recording, or give --force"


def require_own_voice(
    engine: Engine, roster: RosterFile, name: str, earlier: Speaker, recording: EncodedRecording
) -> None:
    """`earlier` is the speaker to whom the recording is added, who may have none yet."""
    place, own = recording.opened.name, -math.inf
    if earlier.recordings and (own := _llr(engine, roster, name, recording)) < _CLEARLY_ANOTHER:
        raise FileError(place, f"is clearly not the voice of '{name}' (log-likelihood ratio {own:.1f}); {_REMEDY}")
    if not (others := len(roster) - (name in roster)):
        return
    engine.bring_up_to_date(roster)
    least, landmarks = (
        max(math.log(max(_LEAST_ODDS, _ODDS_A_SPEAKER * others)), own),
        Landmarks.of(recording.opened.selection.peaks),
    )
    for other, evidence in engine.search(roster, recording.encoding, _CANDIDATES)[0].items():
        if other == name:
            continue
        if any(are_copies(landmarks, Landmarks.of(peaks)) for peaks in roster.peaks(other).values()):
            raise FileError(place, f"is, or is a copy of, a recording that '{other}' holds in the roster; {_REMEDY}")
        if evidence.cautious > least and (llr := _llr(engine, roster, other, recording)) > least:
            raise FileError(
                place, f"is the voice that is enrolled as '{other}' (log-likelihood ratio {llr:.1f}); {_REMEDY}"
            )


def _llr(engine: Engine, roster: RosterFile, name: str, recording: EncodedRecording) -> float:
    """Score the recording without the sound that it shares with the speaker's. Return 0 if no speech is left."""
    rest = recording.opened.without_sound_of(roster.peaks(name).values())
    if not np.array_equal(rest.selection.kept, recording.opened.selection.kept):
        recording = engine.encode(rest, counts_voices=False)
    if recording.encoding.fault:
        return 0.0
    return engine.compare(roster.speaker(name), [engine.verifier.test(recording.encoding)])[0].cautious
