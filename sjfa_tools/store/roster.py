"""Enrolled speakers in one SQLite file, so that each change is whole and several programs can share it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, suggestion
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import lock_within, privately, replacing
from sjfa_tools.scoring.target_share import TALLY_SIZE
from sjfa_tools.scoring.verifier import BySubsystem
from sjfa_tools.store import roster_values as values
from sjfa_tools.store.record import FORMATS, Record, wrong_kind
from sjfa_tools.store.roster_sketches import Sketches
from sjfa_tools.store.roster_values import Lesson, RecordingInfo, Speaker, Tally, sealed, unsealed

_APPLICATION = b"SJFA"  # SQLite's application_id, which is at byte 68
_JOURNAL_MARK = bytes.fromhex("d9d505f920a163d7")  # zeros stand there until the journal is complete
_OTHER_FILE = "another kind of file"
_WAIT_SECONDS = 60
_TABLES = (
    "record (text TEXT)",
    "speakers (name TEXT PRIMARY KEY, recordings BLOB)",
    "sketches (name TEXT PRIMARY KEY, sketch BLOB)",
    "sums (name TEXT PRIMARY KEY, sums BLOB)",
)
# For each recording: its landmarks and, if it was learned from, what it taught. Rosters of format 1 and 2 lack it.
_TRACES = (
    "TABLE IF NOT EXISTS traces (name TEXT, fingerprint TEXT, peaks BLOB, taught BLOB, PRIMARY KEY (name, fingerprint))"
)
# How common targets have been among the trials of a speaker or of all. Rosters of formats 1 to 3 lack it.
_TALLIES = "TABLE IF NOT EXISTS tallies (name TEXT PRIMARY KEY, tally BLOB)"
_HOLDERS = "INDEX IF NOT EXISTS holders ON traces (fingerprint)"


def is_roster(path: Path) -> bool:
    return path.is_file() and head(path).startswith(b"SQLite format 3") and head(path)[68:72] == _APPLICATION


@contextmanager
def opened_roster(path: Path, writing: bool = False, new: Record | None = None) -> Iterator[RosterFile]:
    """One transaction. With `new`, a roster with that record is made if there is none and the block adds a speaker.

    Only SQLite opens the file here: closing any other descriptor of it would drop the locks of all our threads.
    """
    real_path = path.resolve() if path.is_symlink() else path
    _require_no_namesake(journal := Path(f"{real_path}-journal"))
    if new and _is_vacant(real_path):
        with _locked_folder(real_path):
            if _is_vacant(real_path):
                journal.unlink(missing_ok=True)  # SQLite would play a deleted roster's journal into this one
                with _first_transaction(real_path, new) as file:
                    yield file
                return
    if not path.is_file():
        path.stat()
        raise wrong_kind(path, "a folder" if path.is_dir() else _OTHER_FILE, "roster")
    with _transaction(path, path, writing) as connection:
        if connection.execute("PRAGMA application_id").fetchone()[0] != int.from_bytes(_APPLICATION):
            raise wrong_kind(path, _OTHER_FILE, "roster")
        yield RosterFile(path, connection, writing)


def _is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


@contextmanager
def _locked_folder(roster: Path) -> Iterator[None]:
    """First enrolments take turns, so that none replaces the roster that another has just made."""
    roster.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(roster.parent, os.O_RDONLY)
    try:
        if not lock_within(descriptor, _WAIT_SECONDS):
            raise FileError(roster, "cannot be made while another program keeps its folder locked; try again")
        yield
    finally:
        os.close(descriptor)


class _NobodyEnrolledError(Exception):
    """The new roster is not to be kept."""


@contextmanager
def _first_transaction(path: Path, record: Record) -> Iterator[RosterFile]:
    """The roster gets its name only when it holds a speaker."""
    with (
        suppress(_NobodyEnrolledError),
        privately(),
        replacing(path) as temporary,
        _transaction(temporary, path, writing=True) as connection,
    ):
        connection.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION)}")
        for table in _TABLES:
            connection.execute(f"CREATE TABLE {table}")
        connection.execute("INSERT INTO record VALUES (?)", [record.text()])
        yield (file := RosterFile(path, connection, writing=True))
        if not len(file):
            raise _NobodyEnrolledError


@contextmanager
def _transaction(file: Path, roster: Path, writing: bool) -> Iterator[sqlite3.Connection]:
    """`file` is the roster, or else the temporary file that will become it, which needs no journal on disk."""
    try:
        with closing(sqlite3.connect(file.absolute(), timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.executescript("PRAGMA page_size = 32768; PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF")
            if file != roster:
                connection.execute("PRAGMA journal_mode = MEMORY")
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise wrong_kind(roster, _OTHER_FILE, "roster") from None
        raise FileError(roster, f"cannot be {'changed' if writing else 'read'}: {error}") from None


def _require_no_namesake(journal: Path) -> None:
    """SQLite deletes whatever has the name of its journal."""
    with suppress(FileNotFoundError):
        if head(journal, len(_JOURNAL_MARK)).strip(b"\0") not in (b"", _JOURNAL_MARK):
            raise FileError(journal, "has the name that the roster needs for its journal; rename one of the two")


class RosterFile:
    def __init__(self, path: Path, connection: sqlite3.Connection, writing: bool) -> None:
        self.path, self._run = path, connection.execute
        for table in (_TRACES, _TALLIES, _HOLDERS) if writing else ():
            self._run(f"CREATE {table}")
        self._sketches = Sketches(self._run, writing)
        self.record = Record.parse((self._run("SELECT text FROM record").fetchone() or [""])[0], path, "roster")

    def __len__(self) -> int:
        return self._run("SELECT count(*) FROM speakers").fetchone()[0]

    def __contains__(self, name: str) -> bool:
        return bool(self._run("SELECT 1 FROM speakers WHERE name = ?", [name]).fetchone())

    def in_another_case(self, name: str) -> str:
        """A name that differs from this one only in the case of ASCII letters, if there is one."""
        row = self._run("SELECT name FROM speakers WHERE name = ?1 COLLATE NOCASE AND name != ?1", [name]).fetchone()
        return str(row[0]) if row else ""

    def recordings(self) -> dict[str, list[RecordingInfo]]:
        """Of every speaker, in order of name."""
        rows = self._run("SELECT * FROM speakers ORDER BY name")
        return {name: values.infos_from(self._contents(name, value)) for name, value in rows}

    def names(self) -> list[str]:
        return [str(name) for (name,) in self._run("SELECT name FROM speakers")]

    def infos(self, name: str) -> list[RecordingInfo]:
        self._require(name)
        return values.infos_from(self._value("speakers", name))

    def speaker(self, name: str) -> Speaker:
        infos = self.infos(name)
        return Speaker(infos, values.voiceprint_from(self._value("sums", name), infos))

    def peaks(self, name: str) -> dict[str, np.ndarray]:
        """Those of the landmarks of a speaker's recordings, by fingerprint."""
        if not self._run("SELECT 1 FROM sqlite_schema WHERE name = 'traces'").fetchone():
            return {}
        rows = self._run("SELECT fingerprint, peaks FROM traces WHERE name = ?", [name])
        return {fingerprint: np.frombuffer(self._contents(name, peaks), "<u4") for fingerprint, peaks in rows}

    def taught(self, name: str, info: RecordingInfo) -> BySubsystem:
        """The weighted evidence that a speaker learned from a recording; nothing, if that was not kept."""
        value = self._trace(name, info.fingerprint)
        return values.taught_from(value, info.weight) if value else ()

    def lesson(self, name: str, fingerprint: str) -> Lesson | None:
        value = self._trace(name, fingerprint)
        return values.lesson_from(value) if value else None

    def holders(self, fingerprint: str) -> list[str]:
        return [str(name) for (name,) in self._run("SELECT name FROM traces WHERE fingerprint = ?", [fingerprint])]

    def tally(self, name: str) -> Tally:
        """A damaged one starts afresh."""
        with suppress(FileError):
            return values.tally_from(self._value("tallies", name))
        return Tally(np.zeros(TALLY_SIZE), [])

    def put_tally(self, name: str, tally: Tally) -> None:
        self._put("tallies", name, values.tally_bytes(tally))

    def sketches(self) -> Iterator[tuple[Sequence[str], bytes]]:
        """Those of all speakers, as `Sketches` gives them."""
        missing = len(self)
        for names, sketches in self._sketches:
            missing -= len(names)
            yield names, sketches
        if missing:
            raise FileError(self.path, "its tables disagree, so it is damaged; enrol the speakers again")

    def put(self, name: str, speaker: Speaker, sketch: bytes) -> None:
        """An empty sketch is made by each search, until the speaker is put again."""
        self._put("speakers", name, values.infos_bytes(speaker.recordings))
        self._sketches.put(name, sketch)
        self._put("sums", name, values.voiceprint_bytes(speaker.voiceprint))
        held = {info.fingerprint for info in speaker.recordings}
        for (fingerprint,) in self._run("SELECT fingerprint FROM traces WHERE name = ?", [name]).fetchall():
            if fingerprint not in held:
                self._run("DELETE FROM traces WHERE name = ? AND fingerprint = ?", [name, fingerprint])
        if self.record.format < FORMATS["roster"]:
            self.set_record(replace(self.record, format=FORMATS["roster"]))

    def put_trace(self, name: str, fingerprint: str, peaks: np.ndarray, lesson: Lesson | None = None) -> None:
        cells = sealed(name, peaks.astype("<u4").tobytes()), sealed(name, values.lesson_bytes(lesson))
        self._run("REPLACE INTO traces VALUES (?, ?, ?, ?)", [name, fingerprint, *cells])

    def set_record(self, record: Record) -> None:
        self._run("UPDATE record SET text = ?", [record.text()])
        self.record = record

    def remove(self, name: str) -> None:
        self._require(name)
        self._sketches.remove(name)
        for table in "speakers", "sums", "traces", "tallies":
            self._run(f"DELETE FROM {table} WHERE name = ?", [name])
        self._run("DELETE FROM tallies WHERE NOT EXISTS (SELECT 1 FROM speakers)")

    def _require(self, name: str) -> None:
        if name not in self:
            raise FileError(self.path, f"has no speaker '{name}'{suggestion(name, self.names())}")

    def _trace(self, name: str, fingerprint: str) -> bytes:
        row = self._run("SELECT taught FROM traces WHERE name = ? AND fingerprint = ?", [name, fingerprint]).fetchone()
        return self._contents(name, row[0]) if row else b""

    def _put(self, table: str, name: str, value: bytes) -> None:
        self._run(f"REPLACE INTO {table} VALUES (?, ?)", [name, sealed(name, value)])

    def _value(self, table: str, name: str) -> bytes:
        row = self._run(f"SELECT * FROM {table} WHERE name = ?", [name]).fetchone()
        return self._contents(name, row and row[1])

    def _contents(self, name: Any, value: Any) -> bytes:
        if (contents := unsealed(name, value)) is not None:
            return contents
        raise FileError(self.path, f"the speaker '{name}' is damaged; remove them, and enrol them again")
