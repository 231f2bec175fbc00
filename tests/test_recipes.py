"""The shell recipes, run as a user would."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import REPOSITORY, file_states, invoke, rows_in, run_program, sjfa
from test_interruptions import started

SYSTEMS = ["map-llr", "map-svm", "isv-llr", "isv-svm", "jfa-llr", "jfa-svm"]
SYSTEMS += ["sjfa-llr", "sjfa-svm", "sjfa-bo-svm", "sjfa-sp-svm"]
SYSTEMS += ["progressive-llr", "progressive-svm", "oracle-llr", "oracle-svm"]
SYSTEMS += ["best"]
BASELINES = ["ivector-plda", "nap-svm", "sjfa-asnorm"]
DEMO_SIZES = REPOSITORY / "configs/demo.toml"

# The rows of the progressive recipe's table, and the mode and normalisation of each.
PROGRESSIVE_ROWS = {
    "base": ("none", "none"),
    "base-tz": ("none", "tz"),
    "adapt": ("unsupervised", "none"),
    "adapt-tz": ("unsupervised", "tz"),
    "adapt-tza": ("unsupervised", "tza"),
    "oracle": ("oracle", "none"),
    "oracle-tz": ("oracle", "tz"),
    "oracle-tza": ("oracle", "tza"),
    "threshold-tza": ("threshold", "tza"),
}
OUR_ROWS = dict.fromkeys(["adapt-tza-shift", "independent", "shared"], ("unsupervised", "tza"))

_RELAY = """#!/usr/bin/env bash
[ "$1" != recipe ] || exec {python} -m sjfa_tools "$@" # it locks a file that only the recipe has open
cd "$(dirname "$0")"
printf '%q ' sjfa "$@" >>commands && echo >>commands
printf '%s\\0' "$@" >arguments
echo >&{requests}
read -r status <&{replies}
cat out
cat err >&2
exit "$status"
"""


class Outcome(NamedTuple):
    returncode: int
    stdout: str
    stderr: str
    commands: list[list[str]]  # the arguments of each call of sjfa


def _moved_past_nine(descriptor):
    """A recipe takes descriptor 9 for its lock."""
    with os.fdopen(descriptor, "rb"):
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10)


def run_recipe(name, *arguments):
    """Run a recipe with an `sjfa` that hands each command to this process, which saves starting Python for it."""
    (requests, their_requests), (their_replies, replies) = os.pipe(), os.pipe()
    their_requests, their_replies = map(_moved_past_nine, (their_requests, their_replies))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        relay = _RELAY.format(requests=their_requests, replies=their_replies, python=shlex.quote(sys.executable))
        (folder / "commands").touch()
        (folder / "sjfa").write_text(relay)
        (folder / "sjfa").chmod(0o755)
        command = ["bash", REPOSITORY / f"recipes/{name}/run.sh", *arguments]
        environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            recipe = subprocess.Popen(
                command, stdout=stdout, stderr=stderr, env=environment, pass_fds=(their_requests, their_replies)
            )
        os.close(their_requests)
        os.close(their_replies)
        with recipe, os.fdopen(requests) as asked, os.fdopen(replies, "w") as answers:
            for _ in asked:
                result = invoke("", *(folder / "arguments").read_text().split("\0")[:-1])
                (folder / "out").write_text(result.stdout)
                (folder / "err").write_text(result.stderr)
                print(result.exit_code, file=answers, flush=True)
        *printed, commands = ((folder / file).read_text() for file in ("stdout", "stderr", "commands"))
    return Outcome(recipe.returncode, *printed, commands_in(commands))


def commands_in(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("sjfa ")]


def last_table(result):
    """The cells of the last table that a recipe printed, by system."""
    rows = map(str.split, result.stdout.rpartition("\nsystem ")[2].partition("\nDCF with ")[0].splitlines()[1:])
    return {system: cells for system, *cells in rows}


def settings_of(path):
    return json.loads(sjfa("info --json", path).stdout)["settings"]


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


def test_the_baselines_are_far_better_than_chance(demo, empty):
    result = run_recipe("corpus", demo[0] / "corpus", "work", "--systems", ",".join(BASELINES), "-C", DEMO_SIZES)
    assert result.returncode == 0, result.stderr
    table = last_table(result)
    assert list(table) == BASELINES
    assert max(float(cells[0].rstrip("%")) for cells in table.values()) < 10


@pytest.mark.parametrize("backend", ["llr", "svm"])
def test_the_demos_models_learn_from_their_trials(demo, backend):
    folder, _ = demo
    systems = [folder / f"scores/dev/{name}.txt" for name in (f"progressive-{backend}", f"oracle-{backend}")]
    assert [settings_of(path)["progressive"] for path in systems] == ["unsupervised", "oracle"]
    base, first = rows_in(folder / f"scores/dev/sjfa-{backend}-base-tz.txt"), {}
    for row, (model, *_) in enumerate(base):
        first.setdefault(model, row)
    for path in systems:
        changes = [abs(float(ours[2]) - float(theirs[2])) for ours, theirs in zip(rows_in(path), base, strict=True)]
        assert max(changes[row] for row in first.values()) < 1e-3 < 0.5 < max(changes)


def test_a_rerun_skips_finished_stages(demo):
    folder, first = demo
    before = file_states(folder)
    result = run_program("recipe", "demo", folder.name, "--systems", "jfa-svm", "--quiet", cwd=folder.parent)
    assert (result.returncode, result.stderr) == (0, "")
    written = [name for name, state in file_states(folder).items() if state != before.get(name)]
    assert [name for name in written if not name.endswith((".png", ".html", "features.json"))] == []
    rows = [line.split() for line in result.stdout.splitlines() if line.startswith(tuple(SYSTEMS))]
    assert rows == [
        line.replace(" raw", "").split() for line in first.stdout.splitlines() if line.startswith("jfa-svm")
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["corpus", "missing", "work"], 1, "missing/background/wav.scp"),
        (["corpus", "missing", "work", "--systems", "map-lr"], 2, "map-llr"),
        (["corpus", "missing"], 2, "WORK"),
        (["structural", "missing", "work", "--shapes", "8x4"], 2, "--shapes"),
        (["structural", "missing", "work", "--thresholds", "few"], 2, "--thresholds"),
        (["progressive", "missing", "work", "--models", "isw"], 2, "sjfa-bo"),
        (["demo", "--fast"], 2, "--fast"),
    ],
)
def test_bad_arguments_stop_a_recipe_before_any_work(empty, arguments, status, message):
    result = run_program("recipe", *arguments)
    assert result.returncode == status
    assert message in result.stderr
    assert not list(empty.iterdir())


@pytest.mark.parametrize("name", ["demo", "corpus", "structural", "progressive", "sre05", "sre06"])
def test_a_recipe_has_help_with_an_example(empty, name):
    result = run_program("recipe", name, "--help")
    assert result.returncode == 0
    assert f"Example: sjfa recipe {name}" in result.stdout


def test_a_second_recipe_in_one_work_stops_until_the_first_has_ended(chain, empty):
    """The first is the demo, which has gone on to the corpus recipe and hangs in its first extraction."""
    shutil.copytree(chain / "corpus", "work/corpus", ignore=shutil.ignore_patterns("audio"))
    cases = f'recipe) exec {shlex.quote(sys.executable)} -m sjfa_tools "$@" ;; extract-*) echo hangs; exec sleep 60 ;;'
    Path("sjfa").write_text(f"#!/bin/sh\ncase $1 in {cases} esac\n")
    Path("sjfa").chmod(0o755)
    Path("alias").symlink_to("work")
    environment = os.environ | {"PATH": f"{empty}{os.pathsep}{os.environ['PATH']}"}
    for is_contested in True, False:
        with started(
            ["bash", REPOSITORY / "recipes/demo/run.sh", "work"], stdout=subprocess.PIPE, env=environment
        ) as first:
            assert first.stdout.readline() == "hangs\n", first.stderr.read()
            if is_contested:
                before, second = file_states("work"), run_program("recipe", "sre05", "alias")
                assert (
                    second.stderr
                    == "Error: alias: another recipe is running there; wait for it, or choose another WORK\n"
                )
                assert (second.returncode, file_states("work")) == (1, before)
        assert first.returncode == -signal.SIGKILL


def test_a_work_that_is_a_file_is_named(empty):
    Path("work").touch()
    result = run_recipe("demo", "work")
    assert (result.returncode, result.commands) == (1, [])
    assert result.stderr == "Error: work: is not a folder that can be written to; choose another WORK\n"


def test_going_on_without_a_failed_recording_is_a_choice(work):
    Path("small.toml").write_text("[train-ubm]\ngaussians = 8\n")
    lost = rows_in("corpus/eval/trials")[0][1]
    for audio in Path(f"corpus/eval/audio/{lost}.wav"), min(Path("corpus/background/audio").iterdir()):
        audio.write_text("no audio")
    arguments = "corpus", "corpus", "out", "--systems", "map-llr", "-C", "small.toml"
    stopped = run_recipe(*arguments)
    assert stopped.returncode == 1
    assert "--skip-failed" in stopped.stderr
    finished = run_recipe(*arguments, "--skip-failed")
    assert finished.returncode == 0, finished.stderr
    assert "which are left out" in finished.stderr
    kept = [row[:2] for row in rows_in("corpus/eval/trials") if row[1] != lost]
    assert [row[:2] for row in rows_in("out/scores/eval/map-llr.txt")] == kept


def test_the_structural_recipe_runs_every_row_and_the_short_tests(chain, empty):
    ranks = "speaker-rank = 4\nsession-rank = 2\niterations = 2\n"
    Path("small.toml").write_text(f"[train-ubm]\ngaussians = 8\n[train-jfa]\n{ranks}[train-sjfa]\n{ranks}")
    options = "--shapes", "2/2", "--thresholds", "5", "--lengths", "1", "-C", "small.toml"
    result = run_recipe("structural", chain / "corpus", "work", *options)
    assert result.returncode == 0, result.stderr
    trials = [row[:2] for row in rows_in(chain / "corpus/eval/trials")]
    for model in "jfa", "sjfa", "sp-2x2", "bo-2x2-5", "scaled-2x2":
        whole, short = (rows_in(f"work/{folder}/{model}-svm.txt") for folder in ("scores/eval", "short/1"))
        assert [row[:2] for row in whole] == [row[:2] for row in short] == trials
        assert whole != short
        assert sum(line.startswith(f"{model}-svm ") for line in result.stdout.splitlines()) == 3
    assert Path("work/lengths.png").read_bytes().startswith(b"\x89PNG")


def test_the_progressive_recipe_prints_the_papers_table(chain, empty):
    Path("small.toml").write_text("[train-ubm]\ngaussians = 8\n[train-jfa]\nsession-rank = 2\niterations = 2\n")
    result = run_recipe("progressive", chain / "corpus", "work", "--models", "isv", "-C", "small.toml")
    assert result.returncode == 0, result.stderr
    table, key = last_table(result), chain / "corpus/eval/trials"
    assert list(table) == [f"isv-{backend}-{row}" for backend in ("llr", "svm") for row in PROGRESSIVE_ROWS | OUR_ROWS]
    for system, cells in table.items():
        (_, backend, row), scores = system.split("-", 2), f"work/scores/eval/{system}.txt"
        settings = settings_of(scores)
        assert (settings["progressive"], settings["norm"]) == (PROGRESSIVE_ROWS | OUR_ROWS)[row]
        assert settings["method"] == {"llr": "linear", "svm": "svm"}[backend]
        if settings["progressive"] == "unsupervised":
            assert settings["protocol"] == ("paper" if row.startswith("adapt") else row)
        if row.endswith("tza"):
            assert (settings["shift"], settings["z-above"]) == (0, 0.1 * (backend == "llr"))
        assert cells[0] == f"{json.loads(sjfa('eval --json', key, scores).stdout)['eer']:.2%}"
    for plot in "shift-isv", "det-isv":
        assert Path(f"work/{plot}.png").read_bytes().startswith(b"\x89PNG")
