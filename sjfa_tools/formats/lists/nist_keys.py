"""NIST's answer keys. Each year has its own layout, and says who speaks where, not which trials are targets."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sjfa_tools.formats.lists.nist import CHANNELS, Side, model_at, read_fields
from sjfa_tools.formats.text.table import Table

_ENGLISH = {"e", "eng", "use", "english"}
_ANSWERS = {"target": True, "nontarget": False, "bad": None}
_NUMBER = re.compile(r"[a-z]?\d+")  # z3432 and 3432 are two speakers


class Speech(NamedTuple):
    """What a key says of a model's training data, or of a test side."""

    pins: tuple[str, ...]  # none if unknown; two in a summed call
    gender: str  # m, f or unknown
    english: bool
    call: str = ""
    whole: bool = True  # false for what the key shows to be an excerpt, a summed call or a room microphone


@dataclass(frozen=True)
class Key:
    models: dict[str, Speech] = field(default_factory=dict)
    sides: dict[Side, Speech] = field(default_factory=dict)
    answers: dict[tuple[str, Side], bool | None] = field(default_factory=dict)  # None: a bad trial


def read_sre04_models(path: Path, key: Key) -> None:
    table = read_fields(path, "model pin dialect gender")
    for row, (_, pin, _, gender, *_) in enumerate(table.rows):
        _add_model(key, table, row, _speech(pin, gender, language=""))


def read_sre04_segments(path: Path, key: Key) -> None:
    table = read_fields(path, "segment language call side type pin gender")
    for row, (segment, language, call, side, kind, pin, gender, *_) in enumerate(table.rows):
        summed = not _channel(table, row, side)  # a side of the call: every file has one channel
        speech = _speech(pin, gender, language, call, kind.lower() == "1s")
        _add_side(key, table, row, Side(_file(segment)), speech, summed)


def read_sre05_key(path: Path, key: Key) -> None:
    table = read_fields(path, "model segment language call channel pin file microphone gender")
    for row, (model, segment, language, call, channel, pin, _, microphone, gender, *rest) in enumerate(table.rows):
        if _NUMBER.search(model):
            _add_model(key, table, row, _speech(pin, gender, rest[1] if len(rest) > 1 else ""))
        if segment.lower() != "xxxx":
            side = Side(_file(segment), _channel(table, row, channel))
            speech = _speech(pin, gender, language, call, bool(side.channel) and not _NUMBER.search(microphone))
            _add_side(key, table, row, side, speech, not side.channel)


def read_sre06_models(path: Path, key: Key) -> None:
    table = read_fields(path, "model condition pin gender language files")
    for row, (_, _, pin, gender, language, *_) in enumerate(table.rows):
        _add_model(key, table, row, _speech(pin, gender, language))


def read_sre06_segments(path: Path, key: Key) -> None:
    """The whole key has a line for each trial, with its model and answer; a cut of it has a line for each side."""
    table = read_fields(path, "segment type call file pin gender channel language")
    sides: dict[tuple[str, ...], Side] = {}
    for row, fields in enumerate(table.rows):
        if (start := tuple(fields[:8])) not in sides:
            segment, kind, call, _, pin, gender, channel, language = start
            sides[start] = side = Side(_file(segment), _channel(table, row, channel))
            speech = _speech(pin, gender, language, call, kind.lower() == "1conv4w")
            _add_side(key, table, row, side, speech, not side.channel)
        if len(table.rows[0]) >= 16:
            if (answer := "".join(fields[15:16]).lower()) not in _ANSWERS:
                raise table.error(row, f"field 16 must be target, nontarget or bad, not '{answer}'; copy the key again")
            key.answers[fields[9].lower(), sides[start]] = _ANSWERS[answer]


def _speech(pins: str, gender: str, language: str, call: str = "", whole: bool = True) -> Speech:
    known_gender = gender.lower() if gender.lower() in ("m", "f") else ""
    return Speech(tuple(_NUMBER.findall(pins.lower())), known_gender, language.lower() in _ENGLISH, call.lower(), whole)


def _file(segment: str) -> str:
    return segment.lower().removesuffix(".sph")


def _channel(table: Table, row: int, text: str) -> str:
    """None if the side is summed, or its channel is unknown."""
    if text.lower().strip("-x") and text.lower() not in CHANNELS:
        raise table.error(row, f"'{text}' is not a channel ({', '.join(CHANNELS)}); is this the key of another year?")
    return CHANNELS.get(text.lower(), "")


def _add_model(key: Key, table: Table, row: int, speech: Speech) -> None:
    model = model_at(table, row, 0)
    key.models[model] = _agreed(table, row, model, key.models.get(model), speech)


def _add_side(key: Key, table: Table, row: int, side: Side, speech: Speech, summed: bool) -> None:
    earlier = key.sides.get(side)
    if summed:
        pins = dict.fromkeys((earlier.pins if earlier else ()) + speech.pins)
        key.sides[side] = speech._replace(pins=tuple(pins), gender="")
    else:
        key.sides[side] = _agreed(table, row, side.name, earlier, speech)


def _agreed(table: Table, row: int, name: str, earlier: Speech | None, speech: Speech) -> Speech:
    if not earlier or not earlier.pins:
        return speech
    if speech.pins and speech.pins != earlier.pins:
        cause = f"'{name}' is speaker {speech.pins[0]} here and {earlier.pins[0]} above"
        raise table.error(row, f"{cause}; remove the wrong line")
    return earlier
