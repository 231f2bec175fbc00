"""Results by condition, and the HTML report."""

import base64
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import refused, rows_in, sjfa, write_rows

from sjfa_tools.evaluation.rates import Costs, Roc
from sjfa_tools.reports.det import det_figure
from sjfa_tools.reports.plots import svg_of
from sjfa_tools.reports.score_plots import calibration_figure, distribution_figure, tippett_figure

ODD = ["<script>alert(1)<", r"$\x$", "[bold]a'b&amp;", "_Zoë-声", "=$(x)"]


@pytest.fixture
def data(empty, random):
    """A data folder of speakers s0 to s3, of whom the even ones are women; and scores of each model against all."""
    Path("data").mkdir()
    write_rows("data/utt2spk", [(f"u{speaker}-{take}", f"s{speaker}") for speaker in range(4) for take in range(7)])
    write_rows("data/spk2gender", [("s0", "f"), ("s1", "M"), ("s2", "female"), ("s3", "m")])
    write_rows("data/enrol", [(f"m{speaker}", f"u{speaker}-0") for speaker in range(4)])
    trials = [(f"m{a}", f"u{b}-{take}", a == b) for a in range(4) for b in range(4) for take in range(1, 7)]
    write_rows("key", trials)
    write_rows("a.txt", [(model, test, random.normal(2 * same - 1)) for model, test, same in trials])


def require_conditions(options, condition_of):
    """Each condition's rates must be those of a key that has its trials alone."""
    found = json.loads(sjfa(f"eval key a.txt --json {options}").stdout)["conditions"]
    assert found.keys() == {condition_of(*row[:2]) for row in rows_in("key")}
    for name, rates in found.items():
        write_rows("part", [row for row in rows_in("key") if condition_of(*row[:2]) == name])
        assert {
            "system": "a",
            "file": "a.txt",
            "calibrated": None,
            "c_miss": 10,
            "c_fa": 1,
            "p_target": 0.01,
        } | rates == json.loads(sjfa("eval part a.txt --json").stdout)
    return list(found)


@pytest.mark.parametrize(
    ("options", "side"), [("--by data", 0), ("--by data/spk2gender", 0), ("--by data --by-side test", 1)]
)
def test_genders_of_a_data_folder(data, options, side):
    require_conditions(options, lambda *trial: "fm"[int(trial[side][1]) % 2])


def test_conditions_of_models_tests_and_trials(data):
    write_rows("models", [("m0", "a"), ("m1", "B"), ("m2", "b"), ("m3", "b")])
    require_conditions("--by models", lambda model, test: "ab"[model != "m0"])
    write_rows("data/utt2length", [(name, f"{5 * int(name[-1])}s") for name, _ in rows_in("data/utt2spk")])
    order = require_conditions("--by data/utt2length", lambda model, test: f"{5 * int(test[-1])}s")
    assert order[:3] == ["5s", "10s", "15s"]
    require_conditions("--by data/utt2length --by-side model", lambda model, test: "0s")
    write_rows("pairs", [(model, test, model + test[-1]) for model, test, _ in rows_in("key")][::-1])
    require_conditions("--by pairs", lambda model, test: model + test[-1])


def test_a_condition_of_one_class_is_named_and_has_no_rates(data):
    result = sjfa("eval key a.txt --by data --by-side both")
    rows = [line.split() for line in result.stdout.splitlines()[1:-1]]
    assert [row[0] for row in rows] == ["a", "f/f", "f/m", "m/f", "m/m"]
    assert rows[2][1:] == [*"----", "0", "24"]
    assert "no error rates for 'f/m', 'm/f'" in result.stderr
    rates = json.loads(sjfa("eval key a.txt --by data --by-side both --json").stdout)["conditions"]
    assert (rates["f/m"]["eer"], rates["f/m"].keys()) == (None, rates["f/f"].keys())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("m0 a\nm1 a\nm3 b", "", "line 49: the model 'm2' gets no condition from list (1 of 4"),
        ("m0 a\nm1 a\nm2 a\nm3 b", "--by-side both", "the test 'u0-1' gets no condition"),
        ("m0 a\nm0 b", "", "line 2: the id 'm0' is already on line 1"),
        ("m0 u0-1 a", "", "line 2: the trial 'm0 u0-2' has no line"),
        ("m0 u0-1 a\nm0 u0-1 b", "", "already on line 1"),
        ("m0 very noisy", "", "keep those two columns alone"),
        ("", "", "is empty"),
    ],
)
def test_every_trial_needs_one_condition(data, text, options, message):
    Path("list").write_text(text)
    assert message in refused(f"eval key a.txt --report out.html --by list {options}")


def test_extra_scores_are_named(data):
    write_rows("a.txt", [["m0", "more", 1], *rows_in("a.txt")])
    result = sjfa("eval key a.txt --json")
    assert "'m0 more'" in result.stderr
    assert json.loads(result.stdout)["nontargets"] == 72


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.texts = [], [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))
        self.rows += [[]] if name == "tr" else []

    def handle_data(self, text):
        self.texts.append(text)
        if self.tags and self.tags[-1][0] in ("td", "th") and text.strip():
            self.rows[-1].append(text.strip())


def test_the_report_has_the_table_plots_and_worst_trials_and_names_stay_text(data):
    for name in "key", "a.txt":
        write_rows(name, [[ODD[int(row[0][1])], *row[1:]] for row in rows_in(name)])
    write_rows("list", [(name, ODD[index % 2]) for index, name in enumerate(ODD)])
    system = Path("a.txt").rename('<img src="x">[red]$y$é.txt')
    printed = sjfa("eval key --calibrated --by list --report out/report.html", system).stdout.splitlines()
    page = Page("out/report.html")
    assert page.rows[:4] == [re.split(" {3,}", line.strip()) for line in printed[:-1]]
    assert [row[0] for row in page.rows[1:4]] == [system.stem, ODD[1], ODD[0]]

    ranked = sorted(zip(rows_in(system), rows_in("key"), strict=True), key=lambda pair: float(pair[0][2]))
    targets, others = ([row[:2] for row, key in ranked if key[2] == label] for label in ("True", "False"))
    assert [row[:2] for row in page.rows[4:]] == [["model", "test"], *targets[:10], ["model", "test"], *others[:-11:-1]]

    assert not [name for name, attributes in page.tags if name in ("script", "link") or "href" in attributes]
    pictures = {attributes["alt"]: attributes["src"] for _, attributes in page.tags if "src" in attributes}
    assert list(pictures) == ["DET curves", "Score distributions", "Tippett plot", "Calibration", "DET by condition"]
    for source in pictures.values():
        drawing = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert ElementTree.fromstring(drawing).tag.endswith("svg")
    assert json.loads(sjfa("info out/report.html --json").stdout) == {"kind": "report"}


def test_a_report_replaces_only_a_report(empty):
    Path("labelled").write_text("1 2.5\n-1 2.5\n")
    Path("mine.html").write_text("<!DOCTYPE html>\n<html>")
    assert "exists and is not a report" in refused("eval labelled --report mine.html --det det.png")
    assert "must end in .html" in refused("eval labelled --report labelled")
    sjfa("eval labelled --report out.html")
    sjfa("eval labelled --report out.html --c-miss 7")
    assert "A miss costs 7," in "".join(Page("out.html").texts)


def test_names_stay_text_in_plot_files(data):
    files = [shutil.copy("a.txt", f"{name}.txt") for name in [*ODD, "bell\a"]]
    result = sjfa("eval key --det det.svg", *files)
    assert [line.split()[0] for line in result.stdout.splitlines()[1:-1]] == [*ODD, r"bell\x07"]
    assert ElementTree.parse("det.svg").getroot().tag.endswith("svg")
    assert result.stderr.count("font lacks some letters") == 1
    legend = det_figure(dict.fromkeys(ODD, Roc.of(np.ones(1), np.zeros(1))), Costs()).axes[0].get_legend()
    assert [(text.get_text().split()[0], text.get_parse_math()) for text in legend.texts] == [(n, False) for n in ODD]


def test_the_tippett_plot_is_in_powers_of_ten(random):
    targets, nontargets = random.normal(3, 2, 500), random.normal(-3, 2, 500)
    for scores, line in zip(
        [targets, nontargets], tippett_figure(targets, nontargets, True).axes[0].lines, strict=False
    ):
        powers, shares = line.get_xydata().T
        np.testing.assert_allclose(shares, 100 * (np.exp(scores) >= 10 ** powers[:, None]).mean(1))


def test_plots_stay_small_with_many_and_wild_scores(random):
    scores = np.append(random.normal(2, 2, 100_000), 1e308), np.append(random.normal(-2, 2, 100_000), -1e308)
    figures = (
        distribution_figure(*scores, ""),
        calibration_figure(*scores, 2),
        det_figure({"": Roc.of(*scores)}, Costs()),
    )
    assert max(len(svg_of(figure)) for figure in figures) < 200_000  # every point would take megabytes
    assert np.abs(figures[0].axes[0].get_xlim()).max() < 12
