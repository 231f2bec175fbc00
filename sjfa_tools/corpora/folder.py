"""A user's own recordings, from a folder of speakers or from a table."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio.containers import is_recording
from sjfa_tools.formats.audio.folders import Folder
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.lists.speaker_table import read_speaker_table
from sjfa_tools.formats.text.table import Table, read_table
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, setting

_UNKNOWN = dict.fromkeys(["", "-", "?", "u", "x", "na", "n/a", "none", "other", "unknown"], "")
_GENDERS = {"m": "m", "f": "f", "male": "m", "female": "f"} | _UNKNOWN
_CHANNELS = {letter: letter for letter in "abcdefgh"} | {"1": "a", "2": "b", "left": "a", "right": "b", "": ""}
_SETS = {name: name for name in ("background", "dev", "eval", "")} | {"train": "background", "training": "background"}
_SETS |= {"development": "dev", "val": "dev", "validation": "dev", "test": "eval", "evaluation": "eval"}
_OWN_FILES = {Path("spk2gender"), Path("corpus.json")}
_LAYOUTS = "speaker/recording.wav or speaker/session/recording.wav"
_LONGEST_ID = 180  # bytes; a file of features is named after it


@dataclass(frozen=True, kw_only=True)
class FolderSettings(Settings):
    trial_speakers: int = setting(
        0, "Number of speakers in each of dev/ and eval/; 0 takes 15% of all speakers, but at least 4 and at most 200."
    )
    most_trials: int = setting(100_000, "Maximum number of trials in each of dev/ and eval/.", low=200)
    sessions: bool = setting(
        True,
        "Make target trials only between different sessions. --no-sessions treats each recording as its own session, "
        "which can make error rates look too good.",
    )
    channel: str = setting(
        "auto",
        "Channel to use. With 'auto', a recording whose channels differ is an error.",
        choices=("auto", "a", "b"),
    )
    least_seconds: float = setting(0.5, "Leave out recordings that are shorter than this many seconds.")
    skip_failed: bool = setting(
        False, "Leave out recordings that are unreadable or silent, or that are listed under two speakers."
    )
    seed: int = setting(0, "Random seed for dividing the speakers and choosing the trials.")


class Entry(NamedTuple):
    name: str  # the recording's id
    path: str  # absolute
    channel: str  # a to h, or empty
    speaker: str
    session: str  # empty if it is not known
    seconds: float = 0

    @property
    def place(self) -> str:
        """As a wav.scp has it."""
        return self.path + (self.channel and f":{self.channel.upper()}")


@dataclass
class Collection:
    entries: list[Entry] = field(default_factory=list)
    genders: dict[str, str] = field(default_factory=dict)  # speaker: m or f
    sets: dict[str, str] = field(default_factory=dict)  # speaker: the set that the user chose
    spellings: dict[str, str] = field(default_factory=dict)  # speaker in folded case: as the user wrote it
    notes: list[str] = field(default_factory=list)


def list_collection(source: Path, settings: FolderSettings) -> Collection:
    """The recordings in order of their ids, which depend neither on the order of a table nor on where SOURCE is."""
    found = _from_folder(source) if source.is_dir() else _from_table(source)
    if unknown := sum(not entry.session for entry in found.entries):
        found.notes.append(f"{unknown:,} recordings have no session, so each is treated as a session of its own")
    ids = [_plain(entry.name) for entry in found.entries]
    taken, root = Counter(map(str.casefold, ids)), source.resolve() if source.is_dir() else source.resolve().parent
    for row, (entry, name) in enumerate(zip(found.entries, ids, strict=True)):
        if taken[name.casefold()] > 1 or len(name.encode()) > _LONGEST_ID:
            name = f"{name.encode()[:_LONGEST_ID].decode(errors='ignore')}-{digest(os.path.relpath(entry.place, root))}"
        # One name with two endings is one recording in two formats.
        own = f"{Path(entry.path).with_suffix('')}:{entry.channel}"
        found.entries[row] = entry._replace(
            name=name,
            channel=entry.channel or settings.channel.removeprefix("auto"),
            session=_plain(entry.session).casefold() if settings.sessions and entry.session else own,
        )
    found.entries.sort()
    return found


def recordings_by_speaker(source: Path) -> dict[str, list[str]]:
    """Each speaker's name as it is spelt, with their recordings as a wav.scp would give them."""
    found, speakers = list_collection(source, FolderSettings()), dict[str, list[str]]()
    for entry in found.entries:
        speakers.setdefault(found.spellings[entry.speaker.casefold()], []).append(entry.place)
    return speakers


def _plain(text: str) -> str:
    """A name without what separates, quotes or hides the cells of a list."""
    printable = "".join(letter if letter.isprintable() else " " for letter in unicodedata.normalize("NFC", text))
    return re.sub(r'[\s;,|"#/\\%]+', "_", printable)


def _speaker(spelling: str, spellings: dict[str, str], source: Path) -> str:
    """A speaker's id. One person under two spellings could be on both sides of the split."""
    speaker, spelling = _plain(spelling), unicodedata.normalize("NFC", spelling)
    if (other := spellings.setdefault(speaker.casefold(), spelling)) != spelling:
        remedy = "spell them alike if they are one person, or else rename one"
        raise FileError(source, f"the speakers {other!r} and {spelling!r} have almost the same name; {remedy}")
    return speaker


def _from_folder(folder: Path) -> Collection:
    found, root, loose = Collection(), folder.resolve(), []
    files = Folder.read(root)
    for parts in (path.parts for path in files.recordings):
        path = root.joinpath(*parts)
        if len(parts) == 1:
            loose.append(path.name)
        elif len(parts) > 3:
            remedy = "give the folder that holds the speakers' folders, or a table"
            raise FileError(folder.joinpath(*parts), f"lies deeper than speaker/session/recording.wav; {remedy}")
        else:
            speaker, name = _speaker(parts[0], found.spellings, folder), "-".join([*parts[:-1], path.stem])
            repeats = path.stem.startswith("-".join(parts[:-1]) + "-")  # as LibriSpeech's names do
            found.entries.append(Entry(path.stem if repeats else name, str(path), "", speaker, "".join(parts[1:-1])))
    if not found.entries:
        raise FileError(folder, f"has no audio in folders of speakers; arrange it as {_LAYOUTS}, or give a table")
    if loose:
        log.warning("%s: left out, as they are in no speaker's folder: %s", folder, some(loose))
    files._replace(others=[path for path in files.others if path not in _OWN_FILES]).warn(folder)
    if (folder / "spk2gender").exists():
        table = read_table(folder / "spk2gender", "speaker gender")
        for row, (speaker, gender) in enumerate(table.rows):
            _assign(found.genders, _plain(speaker), _choice(table, row, gender, "gender", _GENDERS), table, row)
        if absent := sorted(found.genders.keys() - {entry.speaker for entry in found.entries}):
            log.warning("%s: names speakers who have no folder of audio: %s", table.path, some(absent))
    return found


def _from_table(path: Path) -> Collection:
    if is_recording(path):
        raise SjfaError(f"{path}: is one recording; give a folder of {_LAYOUTS}, or a table")
    table, found = read_speaker_table(path), Collection()
    folders = path.parent.resolve(), Path.cwd()
    for row, (file, spelling, session, gender, channel, chosen) in enumerate(table.rows):
        speaker = _speaker(spelling, found.spellings, path)
        if suffixed := re.fullmatch(r"(.+):([A-Ha-h])", file):
            file, channel = suffixed[1], channel or suffixed[2]
        candidates = [folder / form for folder in folders for form in dict.fromkeys([file, file.replace("\\", "/")])]
        audio = next((each for each in candidates if os.path.lexists(each)), candidates[0])
        channel = _choice(table, row, channel, "channel", _CHANNELS)
        name = "-".join(filter(None, [spelling, session, audio.stem, channel.upper()]))
        found.entries.append(Entry(name, str(audio), channel, speaker, session))
        _assign(found.genders, speaker, _choice(table, row, gender, "gender", _GENDERS), table, row)
        _assign(found.sets, speaker, _choice(table, row, chosen, "set", _SETS), table, row)
    table.require_unique([entry.place for entry in found.entries], "recording")
    return found


def _choice(table: Table, row: int, text: str, what: str, meanings: dict[str, str]) -> str:
    if text.lower() not in meanings:
        known = ", ".join([meaning for meaning in dict.fromkeys(meanings.values()) if meaning][:3])
        raise table.error(row, f"the {what} must be {known} or empty, not {text[:80]!r}")
    return meanings[text.lower()]


def _assign(values: dict[str, str], speaker: str, value: str, table: Table, row: int) -> None:
    if value and values.setdefault(speaker, value) != value:
        raise table.error(row, f"'{speaker}' is {value} here and {values[speaker]} above; give each speaker one value")
