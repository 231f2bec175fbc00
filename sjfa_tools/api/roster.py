"""The file that holds enrolled speakers."""

import os
import unicodedata
from pathlib import Path

from sjfa_tools.errors import SjfaError
from sjfa_tools.store.roster import RecordingInfo, opened_roster


class Roster:
    """The first enrolment makes the file. It belongs to one system, and holds statistics of voices but no audio."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def speakers(self) -> dict[str, list[RecordingInfo]]:
        """Each speaker's name, with the recordings that they were enrolled on or have learned from."""
        with opened_roster(self.path) as file:
            return file.recordings()

    def remove(self, *names: str) -> None:
        """Erase all of these speakers, or none if one is unknown."""
        with opened_roster(self.path, writing=True) as file:
            for name in dict.fromkeys(map(speaker_name, names)):
                file.remove(name)


def speaker_name(name: str) -> str:
    """One spelling for the ways in which systems write accents."""
    if not name.strip() or not "".join(name.split(" ")).isprintable():
        raise SjfaError(f"{name!a} cannot be a speaker's name; use printable characters")
    return unicodedata.normalize("NFC", name.strip())
