"""Other toolkits' score files, and score files for spreadsheets."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import converted, refused, rows_in, sjfa, write_rows

from sjfa_tools.formats.lists.results import read_scores
from sjfa_tools.formats.lists.trials import read_trials

LAYOUTS = {
    "VoxSRC": "{score} {model}.wav {test}.wav",
    "WeSpeaker": "{model}.wav {test}.wav {score} {word}",
    "WeSpeaker, normalised": "{model}.wav {test}.wav {score} {word} 21.5000 19.2500 0.1250 0.2500",
    "SpeechBrain": "{model} {test} {digit} {score}",
    "after VoxCeleb's list": "{digit} {model}.wav {test}.wav {score}",
}
LABELLED = list(LAYOUTS)[1:]
SCORES = np.random.default_rng(0).normal(np.arange(40) % 4 == 0).round(4).tolist()


def write(path, layout, rows=range(40), model="id{}/a/1", test="id{}/b/2"):
    def line(row):
        label = {"word": "nontarget" if row % 4 else "target", "digit": int(not row % 4)}
        return layout.format(model=model.format(row), test=test.format(row), score=SCORES[row], **label)

    Path(path).write_text("".join(line(row) + "\n" for row in rows))


def rates(line):
    results = map(json.loads, sjfa(f"eval --json {line}").stdout.splitlines())
    return [{name: value for name, value in each.items() if name not in ("system", "file")} for each in results]


@pytest.fixture
def expected(empty):
    write("key", "{digit} {model}.wav {test}.wav")
    write("plain", "{model}.wav {test}.wav {score}")
    return rates("key plain")


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_reader_of_scores_takes_every_layout(expected, name):
    write("scores", LAYOUTS[name], range(39, -1, -1))
    assert rates("key scores") == expected
    assert json.loads(sjfa("info scores --json").stdout)["highest"] == max(SCORES)
    assert converted("scores")["scores"].tolist() == SCORES[::-1]
    sjfa("convert scores ours --to sjfa")
    assert rates("key ours") == expected
    for scores in "plain", "scores":
        sjfa(f"train-calibration key {scores} {scores}.calibration")
    ratios = [sjfa(f"calibrate {each}.calibration {each} -").stdout.split()[2::3] for each in ("plain", "scores")]
    assert ratios[0] == ratios[1][::-1]


@pytest.mark.parametrize("name", LABELLED)
def test_scores_with_labels_need_no_key(expected, name):
    write("a", LAYOUTS[name])
    write("b", LAYOUTS["SpeechBrain"], range(39, -1, -1))
    assert rates("a") == rates("a a") == expected
    assert rates("a b plain") == 3 * expected


def test_calibration_and_wmap_need_no_key(expected):
    write("a", LAYOUTS["WeSpeaker"])
    for command in "train-calibration", "train-wmap":
        sjfa(f"{command} key plain {command}.keyed")
        sjfa(f"{command} a {command}.keyless")
        np.testing.assert_equal(converted(f"{command}.keyless"), converted(f"{command}.keyed"))
        assert "carry their labels" in refused(f"{command} plain out", status=2)


def test_files_of_different_trials_are_each_judged_on_their_own(expected):
    write("part", LAYOUTS["WeSpeaker"], range(20))
    write("whole", LAYOUTS["WeSpeaker"])
    assert rates("part whole") == rates("part") + expected
    assert "has other trials than part" in refused("eval part whole --bootstrap 10")


def test_labels_that_contradict_the_key_are_refused(expected):
    write("scores", LAYOUTS["WeSpeaker"])
    write_rows("key", [[0, *row[1:]] if line == 4 else row for line, row in enumerate(rows_in("key"))])
    assert "has the other label on line 5 of scores" in refused("eval key scores")


@pytest.mark.parametrize("name", LAYOUTS)
def test_numeric_ids_decimal_commas_and_names_with_spaces_change_nothing(expected, name):
    layout = LAYOUTS[name].replace(".wav", "")
    for model, test, gap in ("10{}", "20{}", " "), ("Ann {}", "call {}", "\t"):
        write("key", "{model}\t{test}\t{word}", model=model, test=test)
        write("scores", layout.replace(" ", gap), model=model, test=test)
        assert rates("key scores") == expected
        Path("scores").write_text(Path("scores").read_text().replace(".", ","))
        assert rates("key scores") == expected


def test_a_model_called_1_is_told_from_a_label_by_the_whole_file(expected):
    write("start", "1 {test} {digit} {score}", range(30))
    write("end", "2 {test} {digit} {score}", range(30, 40))
    assert "could be 'model id label score' or 'label model id score'" in refused("eval start")
    Path("scores").write_text(Path("start").read_text() + Path("end").read_text())
    assert rates("scores") == expected


@pytest.mark.parametrize(
    ("text", "header", "cause"),
    [
        ("1 m a\n0 m b\n", "score model test", "could be scores, ids or the labels of a key"),
        ("m a 1 1\nm b 0 0\n", "model test label score", "could be a score and a label"),
        ("m,a,1,5\nm,b,0,2\n", "model,test,label,score", "a score with a decimal comma"),
    ],
)
def test_whole_numbers_need_a_header(empty, text, header, cause):
    Path("key").write_text("m a target\nm b nontarget\n")
    Path("scores").write_text(text)
    assert cause in refused("eval key scores")
    Path("scores").write_text(f"{header}\n{text}")
    assert rates("key scores")[0]["eer"] == 0


def test_scores_in_the_place_of_the_key_are_named(expected):
    write("scores", LAYOUTS["VoxSRC"])
    assert "the key comes first" in refused("eval scores key")


def test_a_column_of_decisions_is_not_taken_for_labels(expected):
    write("scores", "{model}.wav {test}.wav {score} 1")
    Path("scores").write_text("model test score decision\n" + Path("scores").read_text())
    assert rates("key scores") == expected


def test_the_table_and_the_json_state_the_costs(expected):
    assert (expected[0]["c_miss"], expected[0]["c_fa"], expected[0]["p_target"]) == (10, 1, 0.01)
    options = "key plain --c-miss 1 --c-fa 2 --p-target 0.05"
    assert sjfa(f"eval {options}").stdout.endswith("C_miss = 1, C_fa = 2, P_target = 0.05\n")
    assert rates(options)[0].items() >= {"c_miss": 1, "c_fa": 2, "p_target": 0.05}.items()


@pytest.mark.parametrize(("ending", "separator"), [(".csv", ","), (".TSV", "\t")])
def test_names_stay_text_in_a_spreadsheet_and_read_back(work, ending, separator):
    names = ["=1+1", "+1", "-a", "@SUM(A1)", "'=x", "'tis", "a,=2", 'say "x"', "#1"]
    cells = ['"{}"'.format(name.replace('"', '""')) for name in names]
    write_rows("enrol", [(cell, "d000-0") for cell in cells])
    write_rows("key", [(cell, f"d00{n}-1", 1 - n) for cell in cells for n in range(2)])
    sjfa("adapt jfa stats odd --enrol enrol")
    for _ in range(2):  # the second run must know the history for its own
        sjfa(f"score odd stats key scores{ending} --progressive oracle --history history{ending}")
    sjfa(f"train-calibration key scores{ending} calibration")
    sjfa(f"calibrate calibration scores{ending} ratios{ending}")
    sjfa(f"convert scores{ending} copy{ending} --to sjfa")
    sjfa(f"convert key key{ending} --to sjfa")
    for output in "scores", "history", "ratios", "copy", "key":
        with Path(output + ending).open(newline="") as file:
            first_cells = {row[0] for row in csv.reader(file, delimiter=separator)} - {"model"}
        assert first_cells == {*(f"'{name}" for name in names[:5]), *names[5:]}
    for trials in read_trials(Path(f"key{ending}")), read_scores(Path(f"ratios{ending}")):
        assert trials.models.texts()[::2] == names
    assert "is named as a spreadsheet" in refused(f"convert scores.txt out{ending} --to alize")


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!"])
def test_a_failed_formula_in_the_first_column_is_no_comment(empty, cell):
    Path("a.csv").write_text(f"label,model,test,score\n1,a,b,2.5\n{cell},a,c,0.5\n0,a,d,-1.5\n# a note\n0,a,e,0.25\n")
    assert "a.csv, line 3" in refused("eval a.csv")
