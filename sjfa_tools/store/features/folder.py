"""A set of features: a folder of `<id>.htk` with the record of its front end, or what another toolkit wrote."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.features.lists import listed_sources, placed_source
from sjfa_tools.formats.features.sources import ENDINGS, Source, id_of, sources_in
from sjfa_tools.formats.features.voiced import voiced_sources
from sjfa_tools.formats.lists.ids import Catalogue
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.formats.places import place_named_by
from sjfa_tools.formats.reading import is_tensor_file
from sjfa_tools.formats.toolkits.recognition import FEATURE_FORMATS, MIXTURE_FORMATS, format_of
from sjfa_tools.progress import log
from sjfa_tools.store.features.ledger import Ledger, list_runs
from sjfa_tools.store.record import KINDS, Lineage, require_together, wrong_kind
from sjfa_tools.store.shards import is_shard_folder
from sjfa_tools.store.tensors import TensorFile


def file_name(name: str, ending: str = ".htk") -> str:
    """The file of an id. Characters that would make it a path, or hide it, are written as in a URL."""
    return re.sub(r"^\.|[/\\%]", lambda match: f"%{ord(match[0]):02X}", name) + ending


def file_state(path: Path) -> list[int]:
    """Size and time of change, which stand for the contents of files that are too many to read twice."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class Features:
    """A folder, a file, an archive, a place in one, or a list. `lengths` has the frames of each recording.

    `folder` and `ending` complete the bare names of a list; `ending` also chooses among the files of a folder.
    """

    def __init__(self, path: Path, folder: Path | None = None, ending: str = "") -> None:
        self.path, place = path, place_named_by(path)
        form = "Kaldi archive" if place else format_of(path)
        if form in ("sjfa", *MIXTURE_FORMATS) or is_shard_folder(path):
            found = "a folder of shards" if path.is_dir() else "a mixture"
            raise wrong_kind(path, KINDS[TensorFile(path).record.kind] if is_tensor_file(path) else found, "features")
        home = path if path.is_dir() else path.parent
        ledger = Ledger(home, list_runs(home)) if form in ("", "HTK features") else None
        self.record = ledger.whole_record() if ledger else None
        self._home, self._entries = home, ledger.entries if ledger else {}
        self._states: dict[Path, list[int]] = {}
        if path.is_dir() and (self.record or not (path / "feats.scp").is_file()):
            if ledger:
                ledger.require_finished()
            sources = self._in_folder(ending)
        elif path.is_dir():
            sources = listed_sources(path / "feats.scp", folder, ending)
            if os.path.lexists(path / "vad.scp"):
                sources = voiced_sources(sources, path / "vad.scp")
        elif form == "text":
            sources = listed_sources(path, folder, ending)
        elif place:
            sources = [placed_source(place)]
        else:
            sources = sources_in(path, id_of(path.name), form)
        self.sources = _usable(path, sources)
        self.ids, self.lengths = [source.name for source in self.sources], [source.frames for source in self.sources]
        self.recordings = [[name] for name in self.ids]
        parts = [
            repr((source.stored, source.rows, source.columns))
            for source in self.sources
            if source.stored or source.rows
        ]
        parts += [digest(source.voiced.bits.hex()) for source in self.sources if source.voiced]
        self.fingerprint = digest(self.ids, [self._state(source.path) for source in self.sources], *parts)

        first = self.sources[0]
        self.lineage: Lineage = {"front end": first.layout}
        if self.record and any(name in self.record.details["recordings"] for name in self.ids):
            self.lineage = self.record.lineage
        else:
            self.record = None
        checked = self.lineage["front end"]
        for source in self.sources:
            if source.layout != checked:
                require_together(_place(first), self.lineage, _place(source), {"front end": (checked := source.layout)})

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.path, self.ids, self.audio_files, self.path / FAILURES_NAME)

    def read(self, row: int) -> np.ndarray:
        return self.sources[row].read()

    def audio_files(self) -> dict[str, str]:
        """The file that each id was extracted from. Other toolkits' features do not say."""
        home, entries = self._home.resolve(), self._entries if self.record else {}
        return {name: os.path.normpath(f"{home}/{entry['audio']}") for name, entry in entries.items()}

    def require_fit(self, ubm: TensorFile) -> None:
        """Refuse a mixture of another width or front end."""
        ours, theirs = self.lineage["front end"]["columns"], ubm.record.lineage["UBM"]["columns"]
        if ours != theirs:
            remedy = "use the mixture's front end, or choose its columns with convert --mask, such as 0-18,20-50"
            sides = f"\n  {ubm.path}: columns {theirs}\n  {self.path}: columns {ours}"
            raise SjfaError(f"the mixture and the features differ in width; {remedy}{sides}")
        require_together(ubm.path, ubm.record.lineage, self.path, self.lineage)

    def _state(self, path: Path) -> list[int]:
        return self._states.get(path) or self._states.setdefault(path, file_state(path))

    def _in_folder(self, ending: str) -> list[Source]:
        """A file that is as the record left it is not opened."""
        made, sources = self.record.details["recordings"] if self.record else {}, []
        for file, name in self._listed(ending).items():
            if self.record and made.get(name, {}).get("state") == self._state(path := self.path / file):
                sources.append(
                    Source(name, path, "HTK features", made[name]["frames"], self.record.lineage["front end"])
                )
            else:
                sources += sources_in(self.path / file, name)
        return sources

    def _listed(self, wanted: str) -> dict[str, str]:
        """The id of each feature file, known by its ending or, failing that, by its contents."""
        files = sorted(entry.name for entry in os.scandir(self.path) if entry.name[0] != "." and not entry.is_dir())
        for ending in [wanted] if wanted else ENDINGS:
            if chosen := [file for file in files if file.lower().endswith(ending.lower())]:
                return {file: id_of(file, ending) for file in chosen}
        if wanted or not (chosen := [file for file in files if format_of(self.path / file) in FEATURE_FORMATS]):
            raise wrong_kind(self.path, f"a folder without {wanted or '.htk or other feature'} files", "features")
        return {file: id_of(file) for file in chosen}


def _place(source: Source) -> Path:
    return Path(f"{source.path}, '{source.name}'") if source.stored else source.path


def _usable(path: Path, sources: list[Source]) -> list[Source]:
    """Without the empty matrices that Kaldi writes for recordings that are too short, or those with no voiced frame."""
    if len({source.name for source in sources}) < len(sources):
        repeated = [name for name, count in Counter(source.name for source in sources).items() if count > 1]
        raise FileError(path, f"has more than one recording called {some(repeated)}; list those that you want")
    if len(empty := [source.name for source in sources if not source.frames]) == len(sources):
        raise FileError(path, "holds no frames; extract the features again")
    if empty:
        kind = "voiced frames" if any(source.voiced for source in sources) else "frames"
        log.warning("%s: there are no %s for %s, which are left out", path, kind, some(empty))
    return [source for source in sources if source.frames]
