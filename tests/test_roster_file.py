"""The roster's file, beside other programs and other files."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import refused

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.stored.record import Record
from sjfa_tools.formats.stored.roster import opened_roster

PEOPLE = Path("people")


def make_roster():
    with opened_roster(PEOPLE, True, Record.of("roster", {}, {})):
        pass


def test_a_reader_leaves_the_lock_of_a_writer_in_its_process(empty):
    make_roster()
    other = [sys.executable, "-c", "import sqlite3; sqlite3.connect('people', 0).execute('BEGIN IMMEDIATE')"]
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
