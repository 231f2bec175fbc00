"""A roster's sketches. Each starts as a row of its own, and later joins a bundle, so that a search reads few rows."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, groupby

from sjfa_tools.store.roster_values import sealed, unsealed

_BUNDLE_BYTES = 1 << 20
_TABLES = (
    "bundles (number INTEGER PRIMARY KEY, names TEXT, sketches BLOB)",
    "bundled (name TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID",
)


class Sketches:
    """An empty sketch has yet to be made. One that is damaged counts as empty, for the speaker's sums give it again."""

    def __init__(self, run: Callable[..., sqlite3.Cursor], writing: bool) -> None:
        self._run = run
        for table in _TABLES if writing else ():
            run(f"CREATE TABLE IF NOT EXISTS {table}")

    def __iter__(self) -> Iterator[tuple[Sequence[str], bytes]]:
        """Some names at a time, with their sketches end to end, or with nothing if those are empty."""
        if self._run("SELECT 1 FROM sqlite_schema WHERE name = 'bundles'").fetchone():  # from format 4 on
            yield from (self._opened(*row) for row in self._run("SELECT * FROM bundles"))
        rows = ((str(name), unsealed(name, value) or b"") for name, value in self._run("SELECT * FROM sketches"))
        for size, alike in groupby(rows, lambda row: len(row[1])):
            for some in batched(alike, _bundle_size(size), strict=False):
                names, sketches = zip(*some, strict=True)
                yield names, b"".join(sketches)

    def put(self, name: str, sketch: bytes) -> None:
        self.remove(name)
        self._run("INSERT INTO sketches VALUES (?, ?)", [name, value := sealed(name, sketch)])
        if not sketch:
            return
        alike = [name for (name,) in self._run("SELECT name FROM sketches WHERE length(sketch) = ?", [len(value)])]
        count = _bundle_size(len(sketch))
        for names in batched(alike[: len(alike) - len(alike) % count], count, strict=True):
            self._bundle(names)

    def remove(self, name: str) -> None:
        self._run("DELETE FROM sketches WHERE name = ?", [name])
        found = self._run("SELECT bundles.* FROM bundled JOIN bundles USING (number) WHERE name = ?", [name])
        if not (row := found.fetchone()):
            return
        names, sketches = self._opened(*row)
        size, place = len(sketches) // len(names), names.index(name)
        self._run("DELETE FROM bundled WHERE name = ?", [name])
        if others := names[:place] + names[place + 1 :]:
            self._write(row[0], others, sketches[: place * size] + sketches[(place + 1) * size :])
        else:
            self._run("DELETE FROM bundles WHERE number = ?", [row[0]])

    def _bundle(self, names: Sequence[str]) -> None:
        rows = [self._run("SELECT * FROM sketches WHERE name = ?", [name]).fetchone() for name in names]
        sound = {name: sketch for name, value in rows if (sketch := unsealed(name, value))}
        number = self._write(None, list(sound), b"".join(sound.values())) if sound else None
        for name in sound:
            self._run("REPLACE INTO bundled VALUES (?, ?)", [name, number])
            self._run("DELETE FROM sketches WHERE name = ?", [name])

    def _write(self, number: int | None, names: Sequence[str], sketches: bytes) -> int | None:
        listed = json.dumps(names)
        return self._run("REPLACE INTO bundles VALUES (?, ?, ?)", [number, listed, sealed(listed, sketches)]).lastrowid

    def _opened(self, number: int, listed: str, value: bytes) -> tuple[list[str], bytes]:
        if sketches := unsealed(listed, value):
            return json.loads(listed), sketches
        return [str(name) for (name,) in self._run("SELECT name FROM bundled WHERE number = ?", [number])], b""


def _bundle_size(sketch_bytes: int) -> int:
    return _BUNDLE_BYTES // sketch_bytes + 1 if sketch_bytes else 1
