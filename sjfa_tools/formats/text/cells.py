"""Pieces of a text, held as their places in its bytes, so that a long list needs no Python object for each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise, repeat

import numpy as np
import xxhash

from sjfa_tools.parallel import blocks

_WIDEST = 128  # bytes of a cell that are compared as they are; a longer one is known by its 128-bit digest
_ROWS, _BYTES = 1 << 14, 1 << 18  # worked on at a time, to stay in the cache
_FIRST_BITS = 18  # a table of this many stays in the cache
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_IS_SPACE = np.array([chr(code).isspace() for code in range(33)])
_WIDE_SPACE = re.compile(rb"\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f|\xe3\x80\x80")


@dataclass(frozen=True)
class Coded:
    """A column as its distinct `names`, and the position among them of each row's."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Coded:
        codes = {name: code for code, name in enumerate(dict.fromkeys(texts))}
        return cls(list(codes), np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)))

    def __getitem__(self, row: int) -> str:
        return self.names[self.codes[row]]

    def texts(self) -> list[str]:
        return np.array(self.names, object)[self.codes].tolist()

    def mapped(self, function: Callable[[str], int]) -> np.ndarray:
        """The function of each row's name, which is called once for each name."""
        return np.fromiter(map(function, self.names), np.intp, len(self.names))[self.codes]

    def renamed(self, function: Callable[[str], str]) -> Coded:
        new = Coded.of(list(map(function, self.names)))
        return Coded(new.names, new.codes[self.codes])

    def positions_in(self, known: Sequence[str]) -> np.ndarray:
        """The position of each row's name, or -1."""
        positions = dict(zip(known, range(len(known)), strict=True))
        return np.fromiter(map(positions.get, self.names, repeat(-1), strict=False), np.intp, len(self.names))[
            self.codes
        ]


@dataclass(frozen=True)
class Cells:
    """Pieces of UTF-8 text."""

    text: bytes
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Cells:
        encoded = list(map(str.encode, texts))
        bounds = np.fromiter(accumulate(map(len, encoded), initial=0), np.uint32, len(encoded) + 1)
        return cls(b"".join(encoded), bounds[:-1], bounds[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> str:
        return self.text[self.starts[index] : self.ends[index]].decode()

    def take(self, indices: np.ndarray | slice) -> Cells:
        return Cells(self.text, self.starts[indices], self.ends[indices])

    def texts(self) -> list[str]:
        text = self.text
        return [text[start:end].decode() for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def coded(self) -> Coded:
        examples, codes = _distinct(self._words())
        return Coded(self.take(examples).texts(), codes)

    def floats(self) -> np.ndarray:
        """Raises ValueError unless every cell is a number in ASCII."""
        words = self._words()
        return words.view(f"S{8 * words.shape[1]}")[:, 0].astype(float)

    def _words(self) -> np.ndarray:
        """Each cell's bytes, filled up with zeros, as a row of 64-bit words."""
        lengths = self.ends - self.starts
        width = min(-(-int(lengths.max(initial=1)) // 8) * 8, _WIDEST)
        last = max(len(self.text) - width, 0)
        windows = np.ndarray(last + 1, f"V{width}", self.text.ljust(width), strides=(1,))
        masks = (255 * np.tri(width + 1, width, -1, np.uint8)).view(np.uint64)
        words = np.empty((len(self), width // 8), np.uint64)
        for cut in blocks(len(self), _ROWS):
            found = windows[np.minimum(self.starts[cut], last)].view(np.uint64).reshape(-1, width // 8)
            np.bitwise_and(found, masks.take(lengths[cut], 0, mode="clip"), out=words[cut])
        for row in np.flatnonzero((lengths > width) | (self.starts > last)).tolist():
            if len(cell := self[row].encode()) > width:
                cell = b"\xff" + xxhash.xxh3_128_digest(cell)  # no text has this byte
            words[row] = np.frombuffer(cell.ljust(width, b"\0"), np.uint64)
        return words


@dataclass(frozen=True)
class Grid:
    """Rows of cells. A row has `widths` consecutive cells, from its place in `firsts`."""

    cells: Cells
    firsts: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> Grid:
        widths = np.fromiter(map(len, rows), np.intp, len(rows))
        return cls(Cells.of(list(chain.from_iterable(rows))), np.cumsum(widths) - widths, widths)

    @classmethod
    def of_words(cls, text: bytes) -> Grid:
        """A row for each line, split at white space."""
        text += b"" if text.endswith(b"\n") else b"\n"
        spaced = text if text.isascii() else _WIDE_SPACE.sub(lambda space: b" " * len(space[0]), text)
        codes = np.frombuffer(spaced, np.uint8)
        starts, ends, bounds, start, count = [], [], [np.zeros(1, np.int32)], 0, 0
        for cut in blocks(len(codes), _BYTES):
            places = np.flatnonzero(codes[cut] <= ord(" "))
            kinds = codes[cut][places]
            if not (are_spaces := _IS_SPACE.take(kinds)).all():
                places, kinds = places[are_spaces], kinds[are_spaces]
            places = places.astype(np.uint32) + cut.start
            after = np.concatenate([np.array([start], np.uint32), places + 1])
            filled = places > after[:-1]
            starts.append(after[:-1][filled])
            ends.append(places[filled])
            bounds.append(count + np.cumsum(filled, dtype=np.int32)[np.flatnonzero(kinds == ord("\n"))])
            start, count = after[-1], count + len(ends[-1])
        firsts = np.concatenate(bounds)
        return cls(Cells(text, np.concatenate(starts), np.concatenate(ends)), firsts[:-1], np.diff(firsts))

    def __len__(self) -> int:
        return len(self.firsts)

    def take(self, rows: np.ndarray | slice) -> Grid:
        return Grid(self.cells, self.firsts[rows], self.widths[rows])

    def rows(self) -> list[list[str]]:
        bounds = np.concatenate([[0], np.cumsum(self.widths)])
        cells = self.cells.take(np.arange(bounds[-1]) + np.repeat(self.firsts - bounds[:-1], self.widths))
        texts = cells.coded().texts()
        return [texts[start:end] for start, end in pairwise(bounds.tolist())]

    def column(self, index: int) -> Cells:
        """Empty where a row has no such cell."""
        if not len(self.cells):
            return Cells.of([""] * len(self))
        if len(self) and 0 <= index < (width := self._common_width):
            return self.cells.take(slice(self.firsts[0] + index, self.firsts[-1] + width, width))
        places = self.firsts + (index if index >= 0 else self.widths + index)
        starts, ends = self.cells.starts.take(places, mode="clip"), self.cells.ends.take(places, mode="clip")
        return Cells(self.cells.text, starts, np.where(self.widths > index, ends, starts))

    @cached_property
    def _common_width(self) -> int:
        """If all rows have it and follow each other, and else 0."""
        width = int(self.widths[0])
        return width if (self.widths == width).all() and (np.diff(self.firsts) == width).all() else 0

    def lines(self) -> Cells:
        """The text from each row's first cell to its last."""
        return Cells(self.cells.text, self.column(0).starts, self.column(-1).ends)

    def has_gaps(self) -> np.ndarray:
        """Whether each row has an empty cell."""
        if not len(empty := np.flatnonzero(self.cells.starts == self.cells.ends)):
            return np.zeros(len(self), bool)
        return empty.searchsorted(self.firsts) < empty.searchsorted(self.firsts + self.widths)

    def joined_from(self, index: int) -> Grid:
        """With each row's cells from this one on as one cell."""
        ends, longer = self.cells.ends.copy(), self.take(self.widths > index)
        ends[longer.firsts + index] = longer.column(-1).ends
        return Grid(Cells(self.cells.text, self.cells.starts, ends), self.firsts, np.minimum(self.widths, index + 1))

    def reordered(self, order: Sequence[int]) -> Grid:
        """These columns, without the empty cells that end a row."""
        columns = [self.column(index) for index in order]
        starts, ends = np.column_stack([c.starts for c in columns]), np.column_stack([c.ends for c in columns])
        widths = ((ends > starts) * np.arange(1, len(order) + 1)).max(axis=1)
        return Grid(Cells(self.cells.text, starts.ravel(), ends.ravel()), np.arange(len(self)) * len(order), widths)

    def replaced(self, rows: Sequence[int] | np.ndarray, texts: Sequence[Sequence[str]]) -> Grid:
        if not texts:
            return self
        new, old, firsts, widths = Grid.of(texts), self.cells, self.firsts.copy(), self.widths.copy()
        firsts[rows], widths[rows] = new.firsts + len(old), new.widths
        starts = np.concatenate([old.starts, new.cells.starts + len(old.text)])
        ends = np.concatenate([old.ends, new.cells.ends + len(old.text)])
        return Grid(Cells(old.text + new.cells.text, starts, ends), firsts, widths)


def _distinct(words: np.ndarray, bits: int = _FIRST_BITS) -> tuple[np.ndarray, np.ndarray]:
    """A row of each kind, and the kind of every row. Kinds that want the same slot of a hash table try a larger one."""
    size = min(bits, len(words).bit_length() + 1)
    slots, holders = np.empty(len(words), np.intp), np.full(1 << size, -1, np.int32)
    for cut in blocks(len(words), _ROWS):
        slots[cut] = _hashes(words[cut], bits) >> 64 - size
        holders[slots[cut]] = np.arange(cut.start, cut.stop)
    examples, numbers = holders[holders >= 0], np.cumsum(holders >= 0, dtype=np.int32) - 1
    kinds, codes, mistaken = words[examples], np.empty(len(words), np.int32), np.zeros(len(words), bool)
    for cut in blocks(len(words), _ROWS):
        numbers.take(slots[cut], out=codes[cut], mode="clip")
        for differing in (words[cut] != kinds.take(codes[cut], 0, mode="clip")).T:
            mistaken[cut] |= differing
    if not len(rows := np.flatnonzero(mistaken)):
        return examples, codes
    more_examples, more_codes = _distinct(words[rows], bits + 6)
    codes[rows] = more_codes + len(examples)
    return np.concatenate([examples, rows[more_examples]]), codes


def _hashes(words: np.ndarray, seed: int) -> np.ndarray:
    hashes = np.full(len(words), seed, np.uint64)
    for column in words.T:
        hashes ^= column
        hashes *= _MIXER
        hashes ^= hashes >> 32
    return hashes * _MIXER
