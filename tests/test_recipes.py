"""The shell recipes, run as a user would."""

import json
from pathlib import Path

import pytest
from conftest import file_states, rows_in, run_program, sjfa

SYSTEMS = ["map-llr", "map-svm", "isv-llr", "isv-svm", "jfa-llr", "jfa-svm"]
SYSTEMS += ["sjfa-llr", "sjfa-svm", "sjfa-bo-svm", "sjfa-sp-svm"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder of a finished demo, with a space in its name, and what the run printed."""
    folder = tmp_path_factory.mktemp("recipe") / "my demo"
    result = run_program("recipe", "demo", folder.name, cwd=folder.parent)
    assert result.returncode == 0, result.stderr
    return folder, result


@pytest.mark.parametrize("part", ["dev", "eval"])
def test_the_demo_scores_every_system_far_better_than_chance(demo, part):
    folder, result = demo
    key = folder / f"corpus/{part}/trials"
    for system in SYSTEMS:
        scores = folder / f"scores/{part}/{system}.txt"
        assert [row[:2] for row in rows_in(scores)] == [row[:2] for row in rows_in(key)]
        eer = json.loads(sjfa("eval --json", key, scores).stdout)["eer"]
        assert eer < 0.3
        assert [system, f"{eer:.2%}"] in [line.split()[:2] for line in result.stdout.splitlines()]
    assert (folder / f"det-{part}.png").read_bytes().startswith(b"\x89PNG")


def test_a_rerun_skips_finished_stages(demo):
    folder, first = demo
    before = file_states(folder)
    result = run_program("recipe", "demo", folder.name, "--systems", "jfa-svm", "--quiet", cwd=folder.parent)
    assert (result.returncode, result.stderr) == (0, "")
    written = [name for name, state in file_states(folder).items() if state != before.get(name)]
    assert [name for name in written if not name.endswith((".png", "features.json"))] == []
    rows = [line.split() for line in result.stdout.splitlines() if line.startswith(tuple(SYSTEMS))]
    assert rows == [line.split() for line in first.stdout.splitlines() if line.startswith("jfa-svm")]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["corpus", "missing", "work"], 1, "missing/background/wav.scp"),
        (["corpus", "missing", "work", "--systems", "map-lr"], 2, "map-llr"),
        (["corpus", "missing"], 2, "WORK"),
        (["structural", "missing", "work", "--shapes", "8x4"], 2, "--shapes"),
        (["structural", "missing", "work", "--thresholds", "few"], 2, "--thresholds"),
        (["demo", "--fast"], 2, "--fast"),
    ],
)
def test_bad_arguments_stop_a_recipe_before_any_work(empty, arguments, status, message):
    result = run_program("recipe", *arguments)
    assert result.returncode == status
    assert message in result.stderr
    assert not list(empty.iterdir())


@pytest.mark.parametrize("name", ["demo", "corpus", "structural"])
def test_a_recipe_has_help_with_an_example(empty, name):
    result = run_program("recipe", name, "--help")
    assert result.returncode == 0
    assert f"Example: sjfa recipe {name}" in result.stdout


def test_the_structural_recipe_runs_every_row_and_the_short_tests(chain, empty):
    ranks = "speaker-rank = 4\nsession-rank = 2\niterations = 2\n"
    Path("small.toml").write_text(f"[train-ubm]\ngaussians = 8\n[train-jfa]\n{ranks}[train-sjfa]\n{ranks}")
    options = "--shapes", "2/2", "--thresholds", "5", "--lengths", "1", "-C", "small.toml"
    result = run_program("recipe", "structural", chain / "corpus", "work", *options)
    assert result.returncode == 0, result.stderr
    trials = [row[:2] for row in rows_in(chain / "corpus/eval/trials")]
    for model in "jfa", "sjfa", "sp-2x2", "bo-2x2-5", "boz-2x2-5", "tp-2x2":
        whole, short = (rows_in(f"work/{folder}/{model}-svm.txt") for folder in ("scores/eval", "short/1"))
        assert [row[:2] for row in whole] == [row[:2] for row in short] == trials
        assert whole != short
        assert sum(line.startswith(f"{model}-svm ") for line in result.stdout.splitlines()) == 3
    assert Path("work/lengths.png").read_bytes().startswith(b"\x89PNG")
