"""NIST's real lists and keys, without their audio."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import refused, rows_in, sjfa, write_rows


@pytest.fixture
def nist(shared, empty):
    return shared / "samples/nist"


def labels_in(path):
    labels = Counter(label for _, _, label in rows_in(path))
    return labels["target"], labels["nontarget"]


def test_sre06_has_the_known_counts_in_the_order_of_its_index(nist):
    sjfa("prepare sre06 --no-audio", nist, "data")  # the lists of 2005 have the same names
    assert {path.name: labels_in(path) for path in Path("data").glob("trials*")} == {
        "trials": (3616, 47452),
        "trials-male": (1594, 20529),
        "trials-female": (2022, 26923),
        "trials-english": (1846, 21841),
        "trials-english-male": (752, 8960),
        "trials-english-female": (1094, 12881),
    }
    index = [[model, f"{name}-{side}"] for model, _, name, side in rows_in(nist / "sre06/trials/1conv4w-1conv4w.ndx")]
    assert rows_in("data/index") == index
    remaining = iter(index)
    assert all(row[:2] in remaining for row in rows_in("data/trials"))
    speakers = dict(rows_in("data/utt2spk"))
    assert len({speakers[name] for _, name in rows_in("data/enrol")}) == 599


def test_the_message_for_missing_audio_has_the_counts(nist):
    message = refused("prepare sre06 --language english --gender male", nist / "sre06", "data")
    assert "trials: 9,712 trials, 752 targets, 8,960 non-targets" in message
    assert "index: 23,292 trials" in message
    assert "audio files: ka" in message


def test_sre05_without_its_key_has_unlabelled_trials(nist):
    assert "no labels" in sjfa("prepare sre05 --no-audio", nist / "sre05", "data").stderr
    trials = rows_in("data/trials")
    assert (len(rows_in("data/enrol")), len(trials), trials[0]) == (646, 31418, ["M7001", "nfhs-B"])
    assert "missing: the key sre05-key" in refused("prepare sre05 --no-audio --require-key", nist / "sre05", "data")


def test_a_key_made_from_an_entrants_answers_gives_them_back(nist):
    answers = {
        (model.upper(), f"{name}-{side.upper()}"): "target" if answer == "targ" else "nontarget"
        for model, _, _, trials in rows_in(nist / "sre05/sre05-1conv4w_1conv4w.txt")
        for name, side, answer in (trial.split(":") for trial in trials.split(","))
    }
    people = {name: {name} for trial in answers for name in trial}
    for model, test in [trial for trial, answer in answers.items() if answer == "target"]:
        people |= dict.fromkeys(joined := people[model] | people[test], joined)
    pins, key = {}, []
    for name, person in people.items():
        pin = pins.setdefault(min(person), 1000 + len(pins))
        model, segment, side = (name, "xxxx", "a") if name[0] == "M" else (f"m{pin}0", name[:4], name[-1].lower())
        key.append([model.lower(), segment, "E", 1, side, pin, "-", "xx", "m"])
    write_rows("sre05-key-v7c.txt", key)
    sjfa("prepare sre05 --no-audio --key sre05-key-v7c.txt", nist / "sre05", "data")
    assert answers.items() <= {(model, test): answer for model, test, answer in rows_in("data/trials")}.items()


def test_sre04_gives_each_whole_test_side(nist):
    sjfa("prepare sre04 --no-audio --part test", nist / "sre04", "data")
    speakers = dict(rows_in("data/utt2spk"))
    assert (len(speakers), len(set(speakers.values())), speakers["xaab"]) == (1176, 310, "mixer-6768")
    assert {"mixer-z3432", "mixer-3432"} <= set(speakers.values())


def test_lists_of_another_year_are_refused(nist):
    shutil.copytree(nist / "sre06/train", "lists")
    assert "line 1: 'M7001' is in no training list" in refused("prepare sre05 lists", nist / "sre05/trials", "data")
