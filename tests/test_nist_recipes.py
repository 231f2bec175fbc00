"""The SRE05 and SRE06 recipes, on miniature releases."""

import contextlib
import json
import shutil
import tomllib
from pathlib import Path

import pytest
from conftest import REPOSITORY, file_states, rows_in, run_program, sjfa
from releases import SHARED_PIN, write_releases
from test_recipes import PROGRESSIVE_ROWS, commands_in, last_table, run_recipe, settings_of
from test_wmap import facts

CORPORA = {"sre05": ["fisher", "sre04", "sre06", "sre05"], "sre06": ["sre04", "sre05", "switchboard", "sre06"]}
_TRAINING = "speaker-rank = 4\nsession-rank = 2\niterations = 1\n"
TINY = f"[extract-plp]\ncepstra = 15\ndeltas = 0\n[train-jfa]\n{_TRAINING}[train-sjfa]\n{_TRAINING}"
TINY += "[train-ubm]\niterations = 1\nsplit-iterations = 1\ngaussians = "
GAUSSIANS = {"sre05": 16, "sre06": 256}  # the paper's trees need that many
both_recipes = pytest.mark.parametrize("recipe", CORPORA)


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    return write_releases(tmp_path_factory.mktemp("releases"))


def folder_options(recipe, releases):
    return [word for name in CORPORA[recipe] for folder in releases.get(name, []) for word in (f"--{name}", folder)]


def run(recipe, releases, *options):
    Path("tiny.toml").write_text(f"{TINY}{GAUSSIANS[recipe]}\n")
    return run_recipe(recipe, *folder_options(recipe, releases), "my work", "-C", "tiny.toml", "-j2", *options)


@pytest.fixture(scope="module")
def finished(releases, tmp_path_factory):
    """Each recipe's WORK and what it printed."""
    runs = {}
    for recipe in CORPORA:
        with contextlib.chdir(tmp_path_factory.mktemp(recipe)):
            runs[recipe] = Path("my work").absolute(), (result := run(recipe, releases))
        assert result.returncode == 0, result.stderr
    return runs


def speakers_in(path):
    return {speaker for _, speaker in rows_in(path / "utt2spk")}


@pytest.mark.parametrize(
    ("recipe", "rows", "counts", "system", "figures"),
    [
        ("sre05", 26, ["19", "221"], "isv-svm-adapt-tza", ["2.27%", "0.0081"]),
        ("sre06", 11, ["24", "158"], "bo-15x15-5-svm", ["3.03%", "0.0159"]),
    ],
)
def test_a_recipe_ends_with_the_papers_table(finished, recipe, rows, counts, system, figures):
    work, result = finished[recipe]
    table, published = last_table(result), tomllib.loads((REPOSITORY / f"recipes/{recipe}/published.toml").read_text())
    assert (len(table), table[system][3:5]) == (rows, figures)
    assert {name: cells[3:-3] for name, cells in table.items() if cells[3:-3]} == {
        name: [f"{rates['eer']:.2%}", f"{rates['min-dcf']:.4f}"] for name, rates in published.items()
    }
    assert all(cells[-2:] == counts and float(cells[0].rstrip("%")) < 35 for cells in table.values())
    assert len({(work / f"scores/eval/{name}.txt").read_text() for name in table}) == rows
    assert next(work.glob("det-*.png")).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("recipe", "files"), [("sre05", 4), ("sre06", 11)])
def test_submissions_have_every_trial_of_the_index_in_nists_format(finished, recipe, files):
    work, _ = finished[recipe]
    data, submissions = work / "data/eval", list((work / "nist").glob("*.txt"))
    speakers, genders = (dict(rows_in(data / name)) for name in ("utt2spk", "spk2gender"))
    gender_of = {model: genders[speakers[name]] for model, name in rows_in(data / "enrol")}
    assert len(submissions) == files
    for path in submissions:
        scores, mode = rows_in(work / "scores/eval" / path.name), "u" if "adapt" in path.name else "n"
        key = data / ("trials" if recipe == "sre05" else "trials-english")
        threshold = json.loads(sjfa("eval --json", key, work / "scores/eval" / path.name).stdout)["min_dcf_threshold"]
        assert [row[:2] for row in scores] == rows_in(data / "index")
        assert rows_in(path) == [
            [
                "1conv4w",
                mode,
                "1conv4w",
                gender_of[model],
                model,
                *test.lower().split("-"),
                "ft"[float(score) >= threshold],
                score,
            ]
            for model, test, score in scores
        ]


def assert_only_ours_have_our_additions(work, *models):
    for model in models:
        settings = settings_of(work / model / "model")
        additions = {
            bool(settings[name]) for name in ("minimum-divergence", "rescale-sessions", "metric", "saturation")
        }
        assert additions == {model.startswith("ours")}, model


def test_sre05_has_the_papers_data_and_settings(finished):
    work, _ = finished["sre05"]
    for name in "background", "sessions", "dev", "eval":
        assert {gender for _, gender in rows_in(work / f"data/{name}/spk2gender")} == {"m"}
    assert speakers_in(work / "data/impostors") == speakers_in(work / "lists/fisher")
    assert speakers_in(work / "data/cohort") == speakers_in(work / "lists/sre04")
    assert facts(work / "ubm")["columns"] == 50
    assert facts(work / "isv/model")["speaker_rank"] == 0
    for backend, cohort in ("llr", "cohort"), ("svm", "impostors"):
        wmap = facts(work / f"isv/paper-wmap-{backend}")
        assert (wmap["prior"], wmap["scoring"]["cohort-size"]) == (0.1, len(rows_in(work / f"data/{cohort}/utt2spk")))
        for row, kind in PROGRESSIVE_ROWS.items():
            scores = work / f"scores/eval/isv-{backend}-{row}.txt"
            trials = rows_in(work / "lists/eval" / ("trials" if kind[0] == "oracle" else "index"))
            assert [each[:2] for each in rows_in(scores)] == [each[:2] for each in trials]
    paper, ours = (
        settings_of(work / f"scores/eval/{name}.txt") for name in ("isv-svm-adapt-tza", "ours-sjfa-svm-shared")
    )
    assert [paper[name] for name in ("protocol", "least-change", "shift")] == ["paper", 0, 0]
    assert [ours[name] for name in ("protocol", "least-change", "shift")] == ["shared", 0.25, -1]
    assert_only_ours_have_our_additions(work, "isv", "ours-sjfa")
    assert (work / "shift-isv.png").read_bytes().startswith(b"\x89PNG")


def test_sre06_trains_on_three_corpora_without_the_evaluations_speakers(finished):
    work, _ = finished["sre06"]
    listed = {name: speakers_in(work / "lists" / name) for name in ("sre04", "sre05", "switchboard", "eval")}
    (shared,) = listed["sre04"] & listed["eval"]
    assert shared.endswith(SHARED_PIN)
    assert speakers_in(work / "data/background") == (listed["sre04"] | listed["sre05"] | listed["switchboard"]) - {
        shared
    }
    assert speakers_in(work / "data/impostors") == listed["sre04"] - {shared}
    assert facts(work / "jfa/impostors")["count"] == 45
    assert settings_of(work / "feats/eval")["vad"] == "etsi"
    assert [settings_of(work / f"bo-15x15-{count}/model")["min-count"] for count in (2, 5, 10)] == [2, 5, 10]
    assert_only_ours_have_our_additions(work, "jfa", "sp-15x15", "bo-15x15-5", "ours-jfa", "ours-sjfa")


@both_recipes
def test_a_rerun_computes_nothing(finished, releases, recipe, monkeypatch):
    work, first = finished[recipe]
    monkeypatch.chdir(work.parent)
    before, result = file_states(work), run(recipe, releases)
    assert (result.returncode, result.stdout) == (0, first.stdout)
    written = [name for name, state in file_states(work).items() if state != before.get(name) and "/nist/" not in name]
    assert [name for name in written if not name.endswith((".png", "features.json"))] == []


@both_recipes
def test_a_dry_run_prints_the_commands_that_would_run_and_writes_nothing(finished, empty, releases, recipe):
    found = run(recipe, releases, "--dry-run")
    Path("tiny.toml").unlink()
    assert commands_in(found.stdout) == finished[recipe][1].commands
    bare = run_program("recipe", recipe, "my work", "--dry-run")
    assert (found.returncode, bare.returncode, list(empty.iterdir())) == (0, 0, [])
    assert "missing:" not in found.stderr
    assert all(f"name its folders with --{name}" in bare.stderr for name in CORPORA[recipe])
    for result in found, bare:
        commands = commands_in(result.stdout)
        assert ["train-ubm", "my work/feats/background", "my work/ubm"] in [each[:3] for each in commands]
        assert ["prepare", "subset", "my work/lists/eval", "my work/data/eval"] in [each[:4] for each in commands]
        assert commands[-1][0] == "eval"
        assert "GB in WORK" in result.stdout.splitlines()[-1]


def test_all_that_is_missing_is_named_before_any_long_work(empty, releases):
    lacking = {"sre04": releases["sre04"][:1], "sre05": releases["sre05"], "sre06": [*releases["sre06"]]}
    del lacking["sre06"][2]
    result = run("sre06", lacking)
    assert result.returncode == 1
    for words in "sre04_key*.txt", "name its folders with --switchboard", "audio files: paaa.sph":
        assert words in result.stderr
    assert result.stderr.endswith(": --sre04 --switchboard --sre06\n")
    assert sorted(path.name for path in Path("my work").iterdir()) == [".lock", "lists"]


def test_a_silent_side_stops_the_recipe_early_only_if_the_key_needs_it(empty, releases):
    copies = {name: [shutil.copytree(each, each.name) for each in releases[name]] for name in ("fisher", "sre05")}
    for folder, name in ("LDC2004S13", "fe_03_00001.sph"), ("LDC2011S04", "naac.sph"):
        (path,) = Path(folder).rglob(name)
        path.write_bytes(path.read_bytes()[:1024].ljust(path.stat().st_size, b"\xff"))  # mu-law's zero
    result = run("sre05", releases | copies)
    assert result.returncode == 1
    assert "--allow-missing" in result.stderr.splitlines()[-1]
    assert [path.name for path in Path("my work/feats").iterdir()] == ["eval"]

    result = run("sre05", releases | copies, "--allow-missing")
    assert result.returncode == 0, result.stderr
    kept = [row for row in rows_in("my work/lists/eval/trials") if not row[1].startswith("naac")]
    assert sum(map(int, last_table(result)["isv-svm-adapt-tza"][-2:])) == len(kept) < 240
    assert facts("my work/stats/background")["count"] == len(rows_in("my work/lists/background/utt2spk")) - 2
