"""The commands of every guide, run as they stand among files of the names that they use.

Only sizes are changed, by a configuration. The guide to training runs in test_tutorial.py.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
from conftest import REPOSITORY, contents, converted, rows_in, sjfa, write_rows
from test_diarisation import RATE, TURNS, both_networks, clips, talk  # noqa: F401
from test_docs import blocks, calls
from test_recipes import last_table, run_recipe

GUIDES = (
    "pretrained",
    "diarisation",
    "trust",
    "tutorial",
    "papers",
    "vectors",
    "from-htk-kaldi",
    "from-alize",
    "clusters",
)
_RANKS = "speaker-rank = 4\nsession-rank = 2\niterations = 1\n"
SMALL = f"[train-ubm]\ngaussians = 8\n[train-jfa]\n{_RANKS}[train-sjfa]\n{_RANKS}[recalibrate]\nversions = 20\n"


def follow(guide):
    """The standard output of each command."""
    Path("small.toml").write_text(SMALL)
    printed = []
    for command, *arguments in calls("".join(blocks(REPOSITORY / f"docs/{guide}.md", "sh"))):
        if command == "recipe":
            small = ["--shapes", "2/2", "--thresholds", "5", "--lengths", "1"] * (arguments[0] == "structural")
            result = run_recipe(*arguments, *small, *["-C", "small.toml"] * ("--dry-run" not in arguments))
            assert result.returncode == 0, result.stderr
        else:
            result = sjfa(command, *arguments, *["-C", "small.toml"] * (command == "recalibrate"))
        printed.append(result)
    return printed


def test_these_are_the_guides_that_the_readme_lists():
    table = (REPOSITORY / "README.md").read_text().partition("| I want to")[2].partition("\n\n")[0]
    assert tuple(re.findall(r"docs/([\w-]+)\.md", table)) == GUIDES


def test_comparing_two_recordings(talk, clips):  # noqa: F811
    for name, samples in ("known.m4a", clips["ann"][0]), ("questioned.wav", clips["ann"][1]):
        soundfile.write(name, samples, RATE, format="WAV")  # a file is known by its contents
    same, *_, identified, _ = follow("pretrained")
    assert "decision: same" in same.stdout
    assert "speaker: ann" in identified.stdout
    assert Path("case.html").exists()


def test_finding_who_speaks_when(both_networks):  # noqa: F811
    Path("recordings").mkdir()
    for name in "meeting.mp4", "call.wav", "recordings/meeting.wav":
        shutil.copy("talk.wav", name)
    sjfa("enrol pretrained people cy cy.wav")
    write_rows("scored.uem", [("meeting", 1, 0, 12.6)])
    turns = [("SPEAKER meeting 1", start, end - start, "<NA> <NA>", who, "<NA> <NA>") for start, end, who in TURNS]
    write_rows("reference.rttm", turns)
    assert "meeting" in follow("diarisation")[-1].stdout
    assert json.loads(sjfa("eval reference.rttm meeting.rttm --json").stdout)["der"] < 0.1
    assert "dee" in sjfa("roster list people").stdout


def test_checking_a_system_and_reporting_a_case(talk, shared):  # noqa: F811
    folder, by_speaker = shared / "voices/read/dev", {}
    for name, speaker in rows_in(folder / "utt2spk"):
        by_speaker.setdefault(speaker, []).append(name)
    for number, (speaker, names) in enumerate(list(by_speaker.items())[:10]):
        (own := Path("our-speakers" if number < 3 else "other-speakers", speaker)).mkdir(parents=True)
        for name in names[:2]:
            soundfile.write(own / f"{name}.wav", *soundfile.read(folder / f"audio/{name}.opus", 3 * RATE))
    Path("ann.wav").rename("known.wav")
    Path("bob.wav").rename("questioned.wav")
    validated, _, verified = follow("trust")
    assert "Cllr" in validated.stdout
    assert "decision: " in verified.stdout
    assert all(Path(page).exists() for page in ("validation.html", "case.html"))


def test_reproducing_the_papers(chain, empty):
    shutil.copytree(chain / "corpus", "corpus")
    structural, progressive, sre06, sre05 = follow("papers")
    assert {"jfa-svm", "sjfa-svm"} <= last_table(structural).keys()
    assert {"isv-llr-adapt-tza", "isv-svm-shared"} <= last_table(progressive).keys()
    assert all("GB in WORK" in result.stdout for result in (sre06, sre05))


def test_bringing_embeddings(work, random):
    speakers = random.normal(size=(30, 8))
    for folder, first in ("train", 0), ("dev", 10), ("eval", 20):
        ids = [f"s{speaker}-{take}" for speaker in range(first, first + 10) for take in range(4)]
        np.savez("new.npz", ids=ids, vectors=speakers[first : first + 10].repeat(4, 0) + random.normal(0, 0.5, (40, 8)))
        Path(folder).mkdir()
        sjfa(f"convert new.npz {folder}/xvector.scp --to kaldi")
        write_rows(f"{folder}/utt2spk", [(name, name[:-2]) for name in ids])
        write_rows(f"{folder}/enrol", [(name, name) for name in ids[::4]])
        pairs = ((model, test) for model in ids[::4] for test in ids if test != model)
        write_rows(f"{folder}/trials", [(*pair, "non" * (pair[0][:-2] != pair[1][:-2]) + "target") for pair in pairs])
    sjfa("convert train/xvector.scp cohort.npz")
    for name in "enrol", "test":
        sjfa(f"convert eval/xvector.scp {name}.scp --to kaldi")
    shutil.copy("eval/trials", "trials")
    sjfa("train-backend train/xvector.scp train/utt2spk other")
    sjfa("convert other exp/xvectors_train --to kaldi")
    sjfa("train-calibration corpus/dev/trials scores.txt first")
    sjfa("export-system first jfa stats-bg work/system")
    shutil.rmtree("speakers")
    shutil.copytree("corpus/dev/audio", "recordings")
    follow("vectors")
    assert json.loads(sjfa("eval eval/trials adapted.txt --json").stdout)["eer"] < 0.2
    assert len(converted("vectors.npz")["ids"]) == 12


def test_moving_from_htk_and_kaldi(work):
    write_rows("train.scp", [[path] for path in sorted(Path("feats-bg").glob("*.htk"))])
    for line in "ubm hmm5/MMF --to htk", "ubm final.dubm --to kaldi", "feats-bg data/train/feats.scp --to kaldi":
        sjfa(f"convert {line}")
    follow("from-htk-kaldi")
    assert Path("ubm.mmf").read_text().startswith("~")
    np.testing.assert_allclose(converted("stats")["n"], converted("stats-bg")["n"], atol=0.01)


def test_moving_from_alize(chain, empty):
    sjfa("extract-lfcc", chain / "corpus/dev", "all")
    sjfa("convert all data/prm --to spro")
    Path("data/lbl").mkdir()
    for name, _ in (rows := rows_in(chain / "corpus/dev/utt2spk")):
        write_rows(f"data/lbl/{name}.lbl", [(0, 0.8, "speech")])
    sjfa("convert data/prm masked --to htk --mask 0-18,20-50")
    sjfa("train-ubm masked ubm --gaussians 4")
    sjfa("accumulate-stats ubm masked own-stats")
    sjfa("train-jfa ubm own-stats", chain / "corpus/dev/utt2spk", "own", "--speaker-rank", 2, "--session-rank", 2)
    sjfa("convert own alize --to alize-db")
    for ours, theirs in {"world.gmm": "gmm/world.gmm", "V.mat": "EV.mat", "U.mat": "EC.mat", "D.mat": "D.mat"}.items():
        Path(theirs).parent.mkdir(exist_ok=True)
        shutil.copy(f"alize/{ours}", theirs)
    shutil.copy("gmm/world.gmm", ".")
    Path("ndx").mkdir()
    write_rows("ndx/train.ndx", [("ann", rows[0][0]), ("bob", rows[3][0])])
    write_rows("ndx/test.ndx", [(rows[1][0], "ann", "bob")])
    follow("from-alize")
    assert [row[:2] for row in rows_in("scores.res")] == [["M", "ann"], ["M", "bob"]]
    assert contents("matrices/V.mat").keys() == {"matrix"}


def test_running_jobs_as_on_a_cluster(work):
    """The commands that need Slurm run in test_submit.py."""
    Path("small.toml").write_text("[train-ubm]\ngaussians = 2\niterations = 1\n")
    Path("sjfa").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m sjfa_tools "$@" -C small.toml\n')
    Path("sjfa").chmod(0o755)
    expected = contents("stats")
    shutil.rmtree("stats")
    jobs, training = (block for block in blocks(REPOSITORY / "docs/clusters.md", "sh") if "--job" in block)
    for script in jobs, training:
        subprocess.run(
            ["bash", "-e", "-c", script], env=os.environ | {"PATH": f".:{os.environ['PATH']}"}, check=True, timeout=120
        )
    assert contents("stats") == expected
    assert len(converted("ubm")["weights"]) == 2
