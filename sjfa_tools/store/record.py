"""The record that each of our outputs carries: what it is, what made it, and what it belongs with."""

import json
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sjfa_tools import __version__
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.digests import digest

KINDS = {
    "features": "features from an extract command",
    "ubm": "a UBM from train-ubm",
    "statistics": "statistics from accumulate-stats",
    "tree": "a tree from build-tree",
    "model": "a model from train-jfa or train-sjfa",
    "extractor": "an i-vector model from train-ivectors",
    "vectors": "vectors from embed",
    "backend": "a back end from train-backend",
    "speakers": "speakers from adapt",
    "svms": "SVMs from svm-train",
    "scores": "scores from score",
    "turns": "RTTM from diarise",
    "wmap": "a WMAP function from train-wmap",
    "calibration": "a calibration from train-calibration",
    "system": "a system from export-system",
    "roster": "a roster from enrol",
    "network": "a network in integers",
    "part": "unfinished work",
    "corpus": "a corpus from prepare",
}
# Raise a kind's version with any change that an older reader would misread.
FORMATS = dict.fromkeys(KINDS, 1) | {"tree": 2, "model": 2, "system": 4, "roster": 4}
PRIVATE_KINDS = "statistics", "vectors", "speakers", "svms", "system", "roster", "part"  # they may hold voiceprints

type Lineage = dict[str, dict[str, Any]]


def _command() -> str:
    return shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])


@dataclass(frozen=True)
class Record:
    kind: str
    settings: dict[str, Any]
    lineage: Lineage  # describes the front end, UBM and so on that the contents depend on
    stamp: str  # equal stamps mean equal settings and inputs, so the work need not be done again
    details: dict[str, Any] = field(default_factory=dict)
    checksum: str = ""
    command: str = field(default_factory=_command)
    program: str = f"sjfa-tools {__version__}"
    format: int = 0  # by default, that of its kind

    def __post_init__(self) -> None:
        object.__setattr__(self, "format", self.format or FORMATS[self.kind])

    @classmethod
    def of(cls, kind: str, settings: dict[str, Any], lineage: Lineage, *inputs: Any, **details: Any) -> Record:
        """The record of work with these settings on inputs with these fingerprints."""
        return cls(kind, settings, lineage, digest(__version__, kind, settings, lineage, inputs, details), details)

    @classmethod
    def parse(cls, text: str | bytes, path: Path, *kinds: str) -> Record:
        """Read a record, and check that it is of one of the kinds, if any are given."""
        try:
            values = json.loads(text)
            if values["format"] > FORMATS.get(values["kind"], values["format"]):
                raise FileError(path, f"has format {values['format']}, from a newer sjfa-tools; upgrade to read it")
            if values.pop("record_checksum") != digest(values):
                raise ValueError
            record = cls(**values)
        except ValueError, TypeError, KeyError, RecursionError:
            raise FileError(path, "its record is damaged; make the file again") from None
        if record.kind not in KINDS:
            raise FileError(path, f"is of the kind {record.kind!r}, from a newer sjfa-tools; upgrade to read it")
        if kinds and record.kind not in kinds:
            raise wrong_kind(path, KINDS[record.kind], *kinds)
        return record

    def with_lineage(self, lineage: Lineage) -> Record:
        return replace(self, lineage=self.lineage | lineage)

    def text(self) -> str:
        return json.dumps(vars(self) | {"record_checksum": digest(vars(self))})


def wrong_kind(path: Path, found: str, *kinds: str) -> SjfaError:
    expected = " or ".join(KINDS[kind] for kind in kinds) or "a file of sjfa-tools"
    return FileError(path, f"expected {expected}, found {found}; check the path and the order of the arguments")


def require_together(first: Path, first_lineage: Lineage, second: Path, second_lineage: Lineage) -> None:
    """Refuse two files that differ in anything that both describe."""
    for part, ours in first_lineage.items():
        theirs = second_lineage.get(part, {})
        if differing := [name for name in ours if name in theirs and ours[name] != theirs[name]]:
            sides = (
                f"\n  {path}: " + ", ".join(f"{name} {values[name]}" for name in differing)
                for path, values in [(first, ours), (second, theirs)]
            )
            raise SjfaError(f"these files differ in their {part}; make both with the same one{''.join(sides)}")
