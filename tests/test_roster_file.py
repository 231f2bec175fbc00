"""The roster's file, beside other programs and other files."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import refused

from sjfa_tools.api import Roster
from sjfa_tools.errors import SjfaError
from sjfa_tools.store.record import Record
from sjfa_tools.store.roster import opened_roster
from sjfa_tools.store.roster_values import Speaker

PEOPLE = Path("people")


def make_roster(name="ann"):
    with opened_roster(PEOPLE, True, Record.of("roster", {}, {})) as file:
        file.put(name, Speaker([]), b"sketch")


def test_a_reader_leaves_the_lock_of_a_writer_in_its_process(empty):
    make_roster()
    other = [sys.executable, "-c", "import sqlite3; sqlite3.connect('people', timeout=0).execute('BEGIN IMMEDIATE')"]
    with opened_roster(PEOPLE, writing=True):
        with opened_roster(PEOPLE):
            pass
        assert "database is locked" in subprocess.run(other, capture_output=True, text=True).stderr


def test_a_file_with_the_name_of_the_journal_is_kept(empty):
    Path("people-journal").write_text("Monday: recorded Ann.\n")
    assert "rename one" in refused("roster list people")
    with pytest.raises(SjfaError, match="rename one"):
        make_roster()
    assert Path("people-journal").read_text() == "Monday: recorded Ann.\n"


@pytest.mark.parametrize("kind", ["byte", "text", "database"])
def test_another_file_never_becomes_a_roster(empty, kind):
    PEOPLE.write_text({"byte": "\n", "text": "ann\n" * 99, "database": ""}[kind])
    if kind == "database":
        with closing(sqlite3.connect(PEOPLE)) as connection:
            connection.execute("PRAGMA user_version = 1")
    before = PEOPLE.read_bytes()
    with pytest.raises(SjfaError, match="found another kind of file"):
        make_roster()
    assert PEOPLE.read_bytes() == before


def test_a_first_change_that_fails_or_adds_nobody_leaves_no_file(empty):
    with pytest.raises(SjfaError, match="no speaker"), opened_roster(PEOPLE, True, Record.of("roster", {}, {})) as file:
        file.put("ann", Speaker([]), b"sketch")
        file.remove("bob")
    with opened_roster(PEOPLE, True, Record.of("roster", {}, {})):
        pass
    assert not list(empty.iterdir())


def test_first_enrolments_at_the_same_time_are_all_kept(empty):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(make_roster, "abcdefgh"))
    assert "".join(Roster(PEOPLE).speakers()) == "abcdefgh"
    assert [path.name for path in empty.iterdir()] == ["people"]


def test_a_new_roster_is_made_where_a_link_points_and_is_private(empty):
    PEOPLE.symlink_to("elsewhere")
    make_roster()
    assert list(Roster("elsewhere").speakers()) == ["ann"]
    assert not PEOPLE.stat().st_mode & 0o077


def test_the_journal_of_a_deleted_roster_does_not_spoil_a_new_one(empty):
    make_roster()
    with closing(sqlite3.connect(PEOPLE)) as connection:
        connection.execute("PRAGMA synchronous = OFF")  # the journal is then marked as complete at once
        connection.execute("DELETE FROM speakers")
        shutil.copy("people-journal", "left")
    PEOPLE.unlink()
    Path("left").rename("people-journal")
    make_roster("bob")
    assert list(Roster(PEOPLE).speakers()) == ["bob"]


def sketches_in(path):
    with opened_roster(path) as file:
        found = [(names, np.frombuffer(joined, np.uint8).reshape(len(names), -1)) for names, joined in file.sketches()]
    return sorted((name, row.tobytes()) for names, rows in found for name, row in zip(names, rows, strict=True))


@pytest.fixture
def bundled(empty, monkeypatch, random):
    """A roster after many changes, in which four or five sketches fill a bundle; and what it should hold."""
    monkeypatch.setattr("sjfa_tools.store.roster_sketches._BUNDLE_BYTES", 64)
    expected = {}
    with opened_roster(PEOPLE, True, Record.of("roster", {}, {})) as file:
        for number, size in zip(
            random.integers(60, size=400), random.choice([-1, 0, 16, 16, 16, 20], 400), strict=True
        ):
            if size >= 0:
                name = f"speaker {number}"
                expected[name] = random.bytes(size)
                file.put(name, Speaker([]), expected[name])
            elif expected.pop(f"speaker {number}", None) is not None:
                file.remove(f"speaker {number}")
    return PEOPLE, expected


def test_bundled_sketches_are_those_that_were_last_put(bundled):
    path, expected = bundled
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM bundled").fetchone()[0] > len(expected) / 2
    assert sketches_in(path) == sorted(expected.items())


def test_nothing_of_a_removed_speaker_stays_in_a_bundle(bundled):
    path, expected = bundled
    removed = [name for name in sorted(expected)[::2] if expected[name]]
    with opened_roster(path, writing=True) as file:
        for name in removed:
            file.remove(name)
    assert not [name for name in removed if expected[name] in path.read_bytes()]


def test_the_sketches_of_a_damaged_bundle_are_to_be_made_again(bundled):
    path, expected = bundled
    with closing(sqlite3.connect(path)) as database, database:
        number, names, value = database.execute("SELECT * FROM bundles").fetchone()
        database.execute("UPDATE bundles SET sketches = ? WHERE number = ?", [value[:-1] + b"?", number])
    assert sketches_in(path) == sorted((expected | dict.fromkeys(json.loads(names), b"")).items())
