"""The LDC's tables of who speaks on each side of a Switchboard or Fisher call."""

from pathlib import Path
from typing import NamedTuple

from sjfa_tools.formats.lists.nist import Side, read_fields
from sjfa_tools.formats.text.table import Table

_GENDERS = ("m", "f")


class Caller(NamedTuple):
    side: Side
    pin: str
    gender: str  # m, f or unknown


def read_fisher_calls(path: Path) -> list[Caller]:
    table = read_fields(path, "call,date,topic,signal,talk,pin,sex,number,set,type,pin,sex", ",")
    return [
        _caller(f"fe_03_{_number(table, row, fields[0]):0>5}", channel, fields[column], fields[column + 1][:1])
        for row, fields in enumerate(table.rows)
        if fields[0].lower() != "call_id"
        for channel, column in [("A", 5), ("B", 10)]
    ]


def read_callstat(path: Path) -> Table:
    return read_fields(path, "file,?,pin,pin,?,gender,gender", ",")


def is_phase_2(callstat: Table) -> bool:
    """Its genders stand a field earlier than in phase I, and its files are named in callinfo.tbl."""
    return all(field.lower() in _GENDERS for field in callstat.rows[0][4:6])


def phase_1_callers(callstat: Table) -> list[Caller]:
    return [
        _caller(_switchboard_file(callstat, row), channel, fields[column], fields[column + 3])
        for row, fields in enumerate(callstat.rows)
        for channel, column in [("A", 2), ("B", 3)]
    ]


def phase_2_callers(callstat: Table, callinfo: Path) -> list[Caller]:
    genders = {fields[column]: fields[column + 2] for fields in callstat.rows for column in (2, 3)}
    table = read_fields(callinfo, "file,date,pin,channel", ",")
    callers = []
    for row, (_, _, pin, channel, *_) in enumerate(table.rows):
        if channel.upper() not in ("A", "B"):
            raise table.error(row, f"the channel must be A or B, not '{channel}'; use the file as it was published")
        callers.append(_caller(_switchboard_file(table, row), channel.upper(), pin, genders.get(pin, "")))
    return callers


def _caller(file: str, channel: str, pin: str, gender: str) -> Caller:
    known_gender = gender.lower() if gender.lower() in _GENDERS else ""
    return Caller(Side(file, channel), pin if pin.isdecimal() else "", known_gender)


def _switchboard_file(table: Table, row: int) -> str:
    return "sw_" + _number(table, row, table.rows[row][0].lower().removeprefix("sw_").removesuffix(".sph"))


def _number(table: Table, row: int, text: str) -> str:
    if not text.isdecimal():
        raise table.error(row, f"expected the number of a call, found {text[:80]!r}; begin a comment with #")
    return text
