"""The audio files that stored recordings came from, by which a list's paths are checked."""

import os
from contextlib import suppress
from pathlib import Path

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.features.folder import Features
from sjfa_tools.formats.features.ledger import Ledger, list_runs
from sjfa_tools.formats.stored.record import Record
from sjfa_tools.formats.stored.shards import Shards


def _features_folder(source: Features | Shards) -> Path | None:
    if isinstance(source, Features):
        return (source.path if source.path.is_dir() else source.path.parent) if source.record else None
    place = source.record.details.get("features")
    return source.path / place if isinstance(place, str) else None


def note_features(record: Record, source: Features | Shards, output: Path) -> None:
    """Let an output's record point to the features behind it. This is no part of its stamp."""
    if folder := _features_folder(source):
        record.details["features"] = os.path.relpath(folder.resolve(), output.resolve())


def audio_files(source: Features | Shards) -> dict[str, str]:
    """The file of each id, while its features are there to tell. A model of other recordings has the file ''."""
    files = {}
    if folder := _features_folder(source):
        with suppress(SjfaError, OSError):
            real, entries = folder.resolve(), Ledger(folder, list_runs(folder)).entries
            files = {name: os.path.normpath(f"{real}/{entry['audio']}") for name, entry in entries.items()}
    return files | {name: "" for name, own in zip(source.ids, source.recordings, strict=True) if own != [name]}
