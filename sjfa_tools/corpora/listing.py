"""What the lists of a corpus describe, before its audio is looked for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sjfa_tools.corpora.release import Release
from sjfa_tools.formats.lists.nist import Side
from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.data_folder import DataFolder

GENDERS = {"all": "mf", "male": "m", "female": "f"}


@dataclass(frozen=True, kw_only=True)
class ReleaseSettings(Settings):
    gender: str = setting("all", "Keep only the recordings, models and trials of this gender.", choices=tuple(GENDERS))
    allow_missing: bool = setting(
        False, "Go on if audio files or lists are missing, and leave out the models and trials that need them."
    )
    audio: bool = setting(True, "Look for the audio and write wav.scp. --no-audio writes only the other lists.")


@dataclass(frozen=True)
class Listing:
    folder: DataFolder  # without its audio
    sides: dict[str, Side]  # by id
    needed: set[str]  # the files without which the release is incomplete


def training_listing(release: Release, labels: Iterable[tuple[Side, str, str]], settings: ReleaseSettings) -> Listing:
    """From sides with their speaker and gender, which may be unknown, or given more than once."""
    claims: dict[Side, set[tuple[str, str]]] = {}
    for side, speaker, gender in labels:
        claims.setdefault(side, set()).update([(speaker, gender)] if speaker and gender else [])
    sure = {side: min(claim) for side, claim in sorted(claims.items()) if len(claim) == 1}
    usual = {speaker: gender for (speaker, gender), _ in reversed(Counter(sure.values()).most_common())}
    sure = {side: (speaker, gender) for side, (speaker, gender) in sure.items() if usual[speaker] == gender}
    release.leave_out(len(claims) - len(sure), "sides whose speaker or gender is unknown or in doubt")

    sides = {side.name: side for side, (_, gender) in sure.items() if gender in GENDERS[settings.gender]}
    speakers = {name: sure[side][0] for name, side in sides.items()}
    genders = {speaker: usual[speaker] for speaker in sorted(set(speakers.values()))}
    return Listing(DataFolder({}, speakers, genders), sides, {side.file for side in sides.values()})
