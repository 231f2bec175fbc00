"""Data folders from data folders: joined, or cut down."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sjfa_tools.corpora.listing import GENDERS
from sjfa_tools.errors import SjfaError, some
from sjfa_tools.formats.digests import digest
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.data_folder import DataFolder


@dataclass(frozen=True, kw_only=True)
class SubsetSettings(Settings):
    gender: str = setting("all", "Keep only the recordings of this gender.", choices=tuple(GENDERS))
    count: int = setting(0, "Number of recordings to keep, spread over as many speakers as possible; 0 keeps all.")
    per_speaker: int = setting(0, "Maximum number of recordings to keep for each speaker; 0 keeps all.")
    least_recordings: int = setting(
        1, "Leave out speakers who have fewer than this many recordings in DATA_DIR.", low=1
    )
    seed: int = setting(0, "Random seed for choosing the recordings.")


def combined(folders: Sequence[tuple[Path, DataFolder]]) -> DataFolder:
    result = DataFolder({}, {}, {})
    for position, (path, folder) in enumerate(folders):
        for other_path, other in folders[:position]:
            clashes = (
                folder.speakers.keys() & other.speakers.keys()
            ) or folder.enrolment.keys() & other.enrolment.keys()
            if clashes:
                raise SjfaError(
                    f"{other_path} and {path} both have {some(sorted(clashes))}; rename or remove them in one"
                )
            if bool(folder.audio) != bool(other.audio):
                raise SjfaError(f"only one of {other_path} and {path} has a wav.scp; prepare both with their audio")
        if doubts := [
            name for name, gender in folder.genders.items() if result.genders.setdefault(name, gender) != gender
        ]:
            log.warning("%s gives another gender to %s; the earlier one is kept", path, some(doubts))
        result.audio.update(folder.audio)
        result.speakers.update(folder.speakers)
        result.enrolment.update(folder.enrolment)
        for name, trials in folder.trials.items():
            result.trials.setdefault(name, []).extend(trials)
    return result


def subset(folder: DataFolder, settings: SubsetSettings) -> DataFolder:
    """Every speaker gives one recording before any gives a second. The order of the lists plays no part."""
    sizes, taken = Counter(folder.speakers.values()), Counter[str]()
    places = {speaker: digest(settings.seed, speaker) for speaker in sizes}
    ranks = {}
    for name in sorted(folder.speakers, key=lambda name: digest(settings.seed, name)):
        speaker = folder.speakers[name]
        taken[speaker] += 1
        if (
            (settings.gender == "all" or folder.genders.get(speaker) == GENDERS[settings.gender])
            and sizes[speaker] >= settings.least_recordings
            and taken[speaker] <= (settings.per_speaker or sizes[speaker])
        ):
            ranks[name] = taken[speaker], places[speaker]
    return folder.keeping(set(sorted(ranks, key=ranks.__getitem__)[: settings.count or None]))
