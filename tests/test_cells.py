"""Columns of bytes give what Python's own strings would."""

from pathlib import Path

import numpy as np
import pytest
from conftest import write_rows
from hypothesis import given
from hypothesis import strategies as st

from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.formats.text import cells
from sjfa_tools.formats.text.cells import Cells, Grid
from sjfa_tools.formats.text.numbers import numbers

SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()]
PIECES = st.sampled_from([*SPACES, *"\n\n\n\x01\x1b\u200b\u2030àé", "a", "b", "seven77", "x" * 127])


@given(st.lists(PIECES, max_size=60).map("".join), st.sampled_from([3, 64, 1 << 18]))
def test_words_are_those_of_split(text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "_BYTES", block)
        patch.setattr(cells, "_ROWS", block)
        assert Grid.of_words(text.encode()).rows() == [line.split() for line in text.removesuffix("\n").split("\n")]


def test_every_kind_of_space_separates():
    assert Grid.of_words("a".join(SPACES).encode()).cells.texts() == ["a"] * (len(SPACES) - 1)


@pytest.mark.parametrize("colliding", [False, True])
def test_names_that_differ_anywhere_stay_apart(monkeypatch, colliding):
    if colliding:
        monkeypatch.setattr(cells, "_hashes", lambda words, seed: np.zeros(len(words), np.uint64))
    names = ["x" * length + last for length in (0, 7, 8, 127, 128, 500) for last in "ab"]
    coded = Cells.of(names * 3).coded()
    assert (sorted(coded.names), coded.texts()) == (sorted(names), names * 3)


@pytest.mark.parametrize(
    ("text", "value"),
    [("-1e-3", -0.001), ("0,5", 0.5), ("\N{MINUS SIGN}2", -2), ("0." + "0" * 200 + "1", 1e-201), ("1.2.3", np.nan)],
)
def test_numbers(text, value):
    np.testing.assert_array_equal(numbers(Cells.of(["0.1", text])), [0.1, value])


def test_trials_are_found_in_any_order(empty, random):
    pairs = [(f"model{model}", f"test{test}") for model in range(30) for test in range(40)]
    wanted, held = ([pairs[row] for row in random.permutation(len(pairs))[:700]] for _ in range(2))
    wanted += [("stranger", "test0"), ("model1", "stranger")]
    for name, rows in {"wanted": wanted, "held": held, "turned": held[::-1]}.items():
        write_rows(name, rows)
    write_rows("key", [(*pair, "target") for pair in held])
    found = read_trials(Path("wanted")).rows_in(read_trials(Path("held")))
    assert found.tolist() == [held.index(pair) if pair in held else -1 for pair in wanted]
    prints = [read_trials(Path(name)).fingerprint for name in ("held", "key", "turned")]
    assert prints[0] == prints[1] != prints[2]
