"""Intervals by a bootstrap over speakers, and trends."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, rows_in, sjfa, write_rows
from hypothesis import given
from hypothesis import strategies as st

from sjfa_tools.evaluation.rates import Costs, Ranking, Roc
from sjfa_tools.reports.trend import trend_figure

weighted_scores = st.lists(st.tuples(st.integers(-4, 4), st.integers(0, 3)), min_size=1, max_size=20).filter(
    lambda pairs: any(weight for _, weight in pairs)
)


@given(weighted_scores, weighted_scores)
def test_weights_act_as_repeated_trials(targets, nontargets):
    (a, a_times), (b, b_times) = np.transpose(targets), np.transpose(nontargets)
    found, expected = Ranking(a, b).roc(a_times, b_times), Roc.of(a.repeat(a_times), b.repeat(b_times))
    assert found.eer() == pytest.approx(expected.eer())
    assert found.dcf(Costs()).min() == pytest.approx(expected.dcf(Costs()).min())


@pytest.fixture
def systems(empty, random):
    """A key with 20 speakers, their utt2spk, and the scores of a weak and a strong system."""
    trials = [(f"m{a}", f"t{b}-{take}", a == b) for a in range(20) for b in range(20) for take in range(4)]
    write_rows("key", trials)
    write_rows("utt2spk", [(f"t{b}-{take}", f"s{b}") for b in range(20) for take in range(4)])
    noise = random.normal(size=len(trials))
    for name, gap in ("weak", 1), ("strong", 2.5):
        write_rows(f"{name}.txt", [(a, b, gap * same + e) for (a, b, same), e in zip(trials, noise, strict=True)])


def results(line):
    return [json.loads(row) for row in sjfa(f"eval key --json --bootstrap 60 {line}").stdout.splitlines()]


@pytest.mark.parametrize("rate", ["eer", "min_dcf"])
def test_a_better_system_has_an_interval_of_change_below_zero(systems, rate):
    weak, strong = results("weak.txt strong.txt")
    assert weak[f"{rate}_interval"][0] < weak[rate] < weak[f"{rate}_interval"][1]
    assert f"{rate}_change" not in weak
    low, high = strong[f"{rate}_change_interval"]
    assert strong[f"{rate}_change"] == pytest.approx(strong[rate] / weak[rate] - 1)
    assert low < strong[f"{rate}_change"] < high < 0


def test_identical_systems_differ_by_exactly_nothing(systems):
    write_rows("same.txt", rows_in("weak.txt")[::-1])
    same = results("weak.txt same.txt")[1]
    assert same["eer_change_interval"] == same["min_dcf_change_interval"] == [0, 0]


def test_the_seed_decides_the_intervals_and_the_cores_do_not(systems):
    assert results("weak.txt --seed 1 -j 1") == results("weak.txt --seed 1") != results("weak.txt --seed 2")


def test_more_confidence_widens_the_interval(systems):
    narrow, wide = (results(f"weak.txt --confidence {level}")[0]["eer_interval"] for level in (0.6, 0.95))
    assert wide[0] < narrow[0] < narrow[1] < wide[1]


def test_copies_of_a_speakers_trials_do_not_narrow_the_interval(systems):
    before = results("weak.txt")[0]["eer_interval"]
    for name, column in ("key", 1), ("weak.txt", 1), ("utt2spk", 0):
        rows = rows_in(name)
        write_rows(name, rows + [[*row[:column], row[column] + "b", *row[column + 1 :]] for row in rows])
    assert results("weak.txt")[0]["eer_interval"] == pytest.approx(before)


def test_the_table_shows_the_intervals(systems):
    low, high = results("weak.txt strong.txt")[1]["eer_interval"]
    assert f"[{100 * low:.2f}, {100 * high:.2f}]" in sjfa("eval key weak.txt strong.txt --bootstrap 60").stdout


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (lambda rows: rows[1:], "'t0-0' is not in"),
        (lambda rows: [["t0-0", "s1"], *rows[1:]], "are both"),
        (lambda rows: [[name, "s"] for name, _ in rows], "two speakers"),
    ],
)
def test_speakers_that_do_not_fit_the_key_are_refused(systems, changed, message):
    write_rows("other", changed(rows_in("utt2spk")))
    assert message in refused("eval key weak.txt --bootstrap 10 --utt2spk other")


def test_a_bootstrap_without_speakers_names_the_option(systems):
    Path("utt2spk").unlink()
    assert "--utt2spk" in refused("eval key weak.txt --bootstrap 10")


def test_a_trend_needs_folders_named_by_numbers(systems):
    assert "named by a number" in refused("eval key weak.txt --trend trend.svg")
    for folder, name in ("2.5", "weak.txt"), ("10", "strong.txt"):
        Path(folder).mkdir()
        Path(name).rename(f"{folder}/jfa.txt")
    sjfa("eval key 10/jfa.txt 2.5/jfa.txt --trend trend.svg --trend-label Seconds")
    assert "Seconds" in Path("trend.svg").read_text()


def test_a_trend_joins_percentages_in_the_order_of_the_condition():
    lines = trend_figure({"a": {10: 0.25, 3: 0.5}, "b": {5: 0.125}}, "").axes[0].lines
    assert [line.get_xydata().tolist() for line in lines] == [[[3, 50], [10, 25]], [[5, 12.5]]]


def test_draws_in_which_the_baseline_makes_no_error_give_no_absurd_change(systems):
    rows = [(model, test, int(label == "True" and model != "m0")) for model, test, label in rows_in("key")]
    write_rows("good.txt", rows)
    assert not re.search(r"\d{7}", sjfa("eval key good.txt weak.txt --bootstrap 60").stdout)
