"""Enrolled speakers in one SQLite file, so that each change is whole and several programs can share it."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import xxhash

from sjfa_tools.errors import FileError, suggestion
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import lock_within, privately, replacing
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.rounding import Rounded
from sjfa_tools.scoring.target_share import TALLY_SIZE
from sjfa_tools.scoring.verifier import BySubsystem, Voiceprint
from sjfa_tools.sound.quality import QUALITY_SIZE, unmeasured_quality
from sjfa_tools.store.record import FORMATS, Record, wrong_kind

_APPLICATION = b"SJFA"  # SQLite's application_id, which is at byte 68
_JOURNAL_MARK = bytes.fromhex("d9d505f920a163d7")  # zeros stand there until the journal is complete
_OTHER_FILE = "another kind of file"
_WAIT_SECONDS = 60
_SKETCHES_AT_ONCE, _SKETCH_BYTES_AT_ONCE = 2048, 1 << 21
_MOST_EXACT_VALUES = 1 << 15  # of an enrolment; a larger one is rounded
_SEAL = 8  # bytes of checksum before each value
_SUMS = "enrolment", "learned", "pending"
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


@dataclass(frozen=True)
class RecordingInfo:
    """A recording that a speaker's model holds."""

    source: str  # its file's name
    fingerprint: str  # of its samples; for an excerpt, its first and last second follow, after spaces
    seconds: float  # of speech
    weight: float = 1.0
    learned: bool = False  # by progressive adaptation, and not enrolled

    def overlaps(self, other: RecordingInfo) -> bool:
        """Whether both are of the same samples, and not of separate stretches of them."""
        (ours, *our_span), (theirs, *their_span) = self.fingerprint.split(), other.fingerprint.split()
        if ours != theirs or not (our_span and their_span):
            return ours == theirs
        return float(our_span[0]) < float(their_span[1]) and float(their_span[0]) < float(our_span[1])


class Lesson(NamedTuple):
    """A test that a speaker accepted: all that is needed to give it another weight."""

    evidence: BySubsystem
    quality: np.ndarray
    llr: float  # against the enrolment

    def times(self, weight: float) -> BySubsystem:
        return [own.weighted(np.array([weight])) for own in self.evidence]


class Tally(NamedTuple):
    """How common targets have been, and hashes of the latest trials, so that one that is repeated counts once."""

    sums: np.ndarray
    latest: list[int]


@dataclass(frozen=True)
class Speaker:
    recordings: list[RecordingInfo]
    voiceprint: Voiceprint = field(default_factory=Voiceprint, repr=False)

    @property
    def learned_share(self) -> float:
        """Of the weight of all its recordings."""
        weights = [info.weight for info in self.recordings]
        return sum(info.weight for info in self.recordings if info.learned) / sum(weights)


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
            connection.executescript("PRAGMA page_size = 16384; PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF")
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
        return {name: self._infos(name, value) for name, value in rows}

    def names(self) -> list[str]:
        return [str(name) for (name,) in self._run("SELECT name FROM speakers")]

    def infos(self, name: str) -> list[RecordingInfo]:
        self._require(name)
        return self._infos(name, self._run("SELECT recordings FROM speakers WHERE name = ?", [name]).fetchone()[0])

    def speaker(self, name: str) -> Speaker:
        self._require(name)
        row = self._run("SELECT recordings, sums FROM speakers LEFT JOIN sums USING (name) WHERE name = ?", [name])
        recordings, sums = row.fetchone() or (None, None)
        arrays = safetensors.numpy.load(bytes(self._unsealed(name, sums)))
        infos, quality = self._infos(name, recordings), arrays.get("quality", np.zeros(2))
        if len(quality) < QUALITY_SIZE:  # formats 1 and 2
            seconds = [info.seconds for info in infos if not info.learned]
            quality = unmeasured_quality(sum(seconds), quality[1], len(seconds))
        enrolment, learned, pending = (_statistics(arrays, prefix) for prefix in _SUMS)
        return Speaker(
            infos, Voiceprint(enrolment, learned, pending, arrays.get("waiting", np.zeros(1)).item(), quality)
        )

    def peaks(self, name: str) -> dict[str, np.ndarray]:
        """Those of the landmarks of a speaker's recordings, by fingerprint."""
        if not self._run("SELECT 1 FROM sqlite_schema WHERE name = 'traces'").fetchone():
            return {}
        rows = self._run("SELECT fingerprint, peaks FROM traces WHERE name = ?", [name])
        return {fingerprint: np.frombuffer(self._unsealed(name, peaks), "<u4") for fingerprint, peaks in rows}

    def taught(self, name: str, info: RecordingInfo) -> BySubsystem:
        """The weighted evidence that a speaker learned from a recording; nothing, if that was not kept."""
        if lesson := self.lesson(name, info.fingerprint):
            return lesson.times(info.weight)
        return _statistics(self._trace(name, info.fingerprint), "taught")  # format 3

    def lesson(self, name: str, fingerprint: str) -> Lesson | None:
        arrays = self._trace(name, fingerprint)
        return (
            Lesson(_statistics(arrays, "evidence"), arrays["quality"], arrays["llr"].item())
            if "llr" in arrays
            else None
        )

    def holders(self, fingerprint: str) -> list[str]:
        return [str(name) for (name,) in self._run("SELECT name FROM traces WHERE fingerprint = ?", [fingerprint])]

    def tally(self, name: str) -> Tally:
        """A damaged one starts afresh."""
        row = self._run("SELECT tally FROM tallies WHERE name = ?", [name]).fetchone()
        with suppress(FileError):
            arrays = safetensors.numpy.load(bytes(self._unsealed(name, row and row[0])))
            return Tally(arrays["sums"], arrays["latest"].tolist())
        return Tally(np.zeros(TALLY_SIZE), [])

    def put_tally(self, name: str, tally: Tally) -> None:
        value = safetensors.numpy.save({"sums": tally.sums, "latest": np.array(tally.latest, np.int64)})
        self._run("REPLACE INTO tallies VALUES (?, ?)", [name, _sealed(name, value)])

    def sketches(self) -> Iterator[tuple[Sequence[str], list[bytes]]]:
        """The names and sketches of all speakers, some at a time. The loops are in C, for there may be millions."""
        if self._run("SELECT count(*) FROM sketches").fetchone()[0] != len(self):
            raise FileError(self.path, "its tables disagree, so it is damaged; enrol the speakers again")
        rows, count = self._run("SELECT * FROM sketches"), 1
        while some := rows.fetchmany(count):
            names, values = zip(*some, strict=True)
            try:
                contents = list(map(itemgetter(slice(_SEAL, None)), values))
                seeds = map(xxhash.xxh3_64_intdigest, map(str.encode, names))
                seals = map(xxhash.xxh3_64_digest, contents, seeds, strict=True)
                is_sound = all(map(bytes.startswith, values, seals, strict=True))
            except TypeError:
                is_sound = False
            for row in () if is_sound else some:
                self._unsealed(*row)
            yield names, contents
            count = min(_SKETCH_BYTES_AT_ONCE // max(map(len, values)), _SKETCHES_AT_ONCE) or 1

    def put(self, name: str, speaker: Speaker, sketch: bytes) -> None:
        """An empty sketch is made by each search, until the speaker is put again."""
        voiceprint, held = speaker.voiceprint, {info.fingerprint for info in speaker.recordings}
        arrays = {"waiting": np.array([voiceprint.pending_weight]), "quality": voiceprint.quality}
        for prefix in _SUMS:
            arrays |= _arrays(getattr(voiceprint, prefix), prefix)
        for part, (_, f) in enumerate(voiceprint.enrolment if _is_large(voiceprint.enrolment) else ()):
            rounded = Rounded.of(f, np.float16)
            arrays |= {f"enrolment/{part}/f": rounded.codes, f"steps/enrolment/{part}": rounded.steps}
        recordings = json.dumps(list(map(asdict, speaker.recordings))).encode()
        for table, value in ("speakers", recordings), ("sketches", sketch), ("sums", safetensors.numpy.save(arrays)):
            self._run(f"REPLACE INTO {table} VALUES (?, ?)", [name, _sealed(name, value)])
        for (fingerprint,) in self._run("SELECT fingerprint FROM traces WHERE name = ?", [name]).fetchall():
            if fingerprint not in held:
                self._run("DELETE FROM traces WHERE name = ? AND fingerprint = ?", [name, fingerprint])
        if self.record.format < FORMATS["roster"]:
            self.set_record(replace(self.record, format=FORMATS["roster"]))

    def put_trace(self, name: str, fingerprint: str, peaks: np.ndarray, lesson: Lesson | None = None) -> None:
        arrays = {"quality": lesson.quality, "llr": np.array([lesson.llr])} if lesson else {}
        arrays |= _arrays(lesson.evidence if lesson else (), "evidence")
        values = peaks.astype("<u4").tobytes(), safetensors.numpy.save(arrays)
        self._run(
            "REPLACE INTO traces VALUES (?, ?, ?, ?)", [name, fingerprint, *(_sealed(name, each) for each in values)]
        )

    def set_record(self, record: Record) -> None:
        self._run("UPDATE record SET text = ?", [record.text()])
        self.record = record

    def remove(self, name: str) -> None:
        self._require(name)
        for table in "speakers", "sketches", "sums", "traces", "tallies":
            self._run(f"DELETE FROM {table} WHERE name = ?", [name])
        self._run("DELETE FROM tallies WHERE NOT EXISTS (SELECT 1 FROM speakers)")

    def _require(self, name: str) -> None:
        if name not in self:
            raise FileError(self.path, f"has no speaker '{name}'{suggestion(name, self.names())}")

    def _trace(self, name: str, fingerprint: str) -> dict[str, np.ndarray]:
        row = self._run("SELECT taught FROM traces WHERE name = ? AND fingerprint = ?", [name, fingerprint]).fetchone()
        return safetensors.numpy.load(bytes(self._unsealed(name, row[0]))) if row else {}

    def _infos(self, name: str, value: Any) -> list[RecordingInfo]:
        return [RecordingInfo(**fields) for fields in json.loads(bytes(self._unsealed(name, value)))]

    def _unsealed(self, name: Any, value: Any) -> memoryview:
        if isinstance(name, str) and isinstance(value, bytes):
            contents = memoryview(value)[_SEAL:]
            if value[:_SEAL] == _seal(name, contents):
                return contents
        raise FileError(self.path, f"the speaker '{name}' is damaged; remove them, and enrol them again")


def _arrays(sums: BySubsystem, prefix: str) -> dict[str, np.ndarray]:
    return {f"{prefix}/{part}/{key}": array for part, own in enumerate(sums) for key, array in own._asdict().items()}


def _statistics(arrays: dict[str, np.ndarray], prefix: str) -> BySubsystem:
    count = sum(key.startswith(prefix) for key in arrays) // 2

    def sums(part: int) -> np.ndarray:
        f, steps = arrays[f"{prefix}/{part}/f"], arrays.get(f"steps/{prefix}/{part}")
        return f if steps is None else Rounded(f, steps)[:]

    return [Statistics(arrays[f"{prefix}/{part}/n"], sums(part)) for part in range(count)]


def _is_large(sums: BySubsystem) -> bool:
    return sum(own.f.size for own in sums) > _MOST_EXACT_VALUES


def _sealed(name: str, value: bytes) -> bytes:
    return _seal(name, value) + value


def _seal(name: str, value: bytes | memoryview) -> bytes:
    return xxhash.xxh3_64_digest(value, xxhash.xxh3_64_intdigest(name.encode()))
