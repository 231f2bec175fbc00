"""A folder of HTK parameter files, `<id>.htk`, with the record of its front end beside them."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.htk import Header, read_header, read_htk
from sjfa_tools.formats.record import KINDS, Lineage, Record, digest, require_together, wrong_kind
from sjfa_tools.formats.shards import is_shard_folder
from sjfa_tools.formats.tensors import TensorFile, is_tensor_file

RECORD_NAME, FAILURES_NAME = "features.json", "failures.txt"
_FOREIGN_SUFFIXES = (".plp", ".mfc", ".mfcc", ".fea", ".feat")


def file_name(name: str) -> str:
    """The file of an id. Characters that would make it a path, or hide it, are written as in a URL."""
    return re.sub(r"^\.|[/\\%]", lambda match: f"%{ord(match[0]):02X}", name) + ".htk"


def file_state(path: Path) -> list[int]:
    """Size and time of change, which stand for the contents of files that are too many to read twice."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD_NAME
    return Record.parse(path.read_bytes(), path, "features") if path.is_file() else None


def layout(header: Header) -> dict[str, Any]:
    """What even a file without a record says about its front end."""
    return {"kind": header.kind, "columns": header.columns, "period": header.period}


class Features:
    """A folder of features, ours or HCopy's, or a single file. `lengths` has the frames of each recording."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if is_tensor_file(path) or is_shard_folder(path):
            found = KINDS[TensorFile(path).record.kind] if path.is_file() else "a folder of shards"
            raise wrong_kind(path, found, "features")
        self.record = read_record(path if path.is_dir() else path.parent)
        if path.is_dir():
            self._require_finished()
        self._paths = self._listed() if path.is_dir() else [path]
        self.ids = [unquote(file.stem) for file in self._paths]
        self.recordings = [[name] for name in self.ids]
        states = [file_state(file) for file in self._paths]
        self.fingerprint = digest(self.ids, states)

        made = self.record.details["recordings"] if self.record else {}
        first = read_header(self._paths[0])
        self.lineage: Lineage = {"front end": layout(first)}
        if self.record and any(name in made for name in self.ids):
            self.lineage = self.record.lineage
        else:
            self.record = None
        self.lengths: list[int] = []
        for name, file, state in zip(self.ids, self._paths, states, strict=True):
            if made.get(name, {}).get("state") == state:
                self.lengths.append(made[name]["frames"])
            else:
                header = read_header(file)
                require_together(self._paths[0], self.lineage, file, {"front end": layout(header)})
                self.lengths.append(header.frames)

    def __len__(self) -> int:
        return len(self.ids)

    def read(self, row: int) -> np.ndarray:
        return read_htk(self._paths[row])

    def _require_finished(self) -> None:
        entries = self.record.details["recordings"] if self.record else {}
        if unfinished := [name for name, entry in entries.items() if "stamp" not in entry]:
            failed = (self.path / FAILURES_NAME).exists()
            remedy = f"see {FAILURES_NAME} there, or extract with --skip-failed" if failed else "extract them again"
            raise FileError(self.path, f"has no features for {some(unfinished)}; {remedy}")

    def _listed(self) -> list[Path]:
        names = sorted(entry.name for entry in os.scandir(self.path) if not entry.name.startswith("."))
        for suffix in ".htk", *_FOREIGN_SUFFIXES:
            if files := [self.path / name for name in names if name.lower().endswith(suffix)]:
                return files
        raise wrong_kind(self.path, "a folder without .htk files", "features")
