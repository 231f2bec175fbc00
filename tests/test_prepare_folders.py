"""Data folders joined and cut down."""

from collections import Counter
from pathlib import Path

import pytest
from conftest import refused, rows_in, sjfa, write_rows


def write_folder(name, sizes):
    """A speaker's name begins with the gender."""
    speakers = [(f"{name}-{speaker}-{take}", speaker) for speaker, size in sizes.items() for take in range(size)]
    Path(name).mkdir()
    Path(name, "a call.sph").touch()
    write_rows(f"{name}/utt2spk", speakers)
    write_rows(f"{name}/wav.scp", [(recording, "a call.sph:B") for recording, _ in speakers])
    write_rows(f"{name}/spk2gender", [(speaker, speaker[0]) for speaker in sizes])


@pytest.fixture(autouse=True)
def folders(empty):
    write_folder("a", {"m1": 1, "m2": 2, "m3": 6, "f1": 3})
    write_folder("b", {"m3": 1, "f2": 2})


def sizes_in(folder):
    return Counter(speaker for _, speaker in rows_in(f"{folder}/utt2spk"))


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ("--gender male --count 3", {"m1": 1, "m2": 1, "m3": 1}),
        ("--gender male --count 7", {"m1": 1, "m2": 2, "m3": 4}),
        ("--per-speaker 2 --least-recordings 3", {"m3": 2, "f1": 2}),
        ("--without-speakers-of b", {"m1": 1, "m2": 2, "f1": 3}),
    ],
)
def test_a_subset_is_spread_over_the_speakers(options, sizes):
    assert sjfa(f"prepare subset a out {options} --quiet").output == ""
    assert sizes_in("out") == sizes
    assert dict(rows_in("out/spk2gender")).keys() == sizes.keys()
    assert [row[0] for row in rows_in("out/wav.scp")] == [row[0] for row in rows_in("out/utt2spk")]


def test_the_choice_depends_on_the_seed_and_not_on_the_order():
    sjfa("prepare subset a first --count 3")
    write_rows("a/utt2spk", rows_in("a/utt2spk")[::-1])
    sjfa("prepare subset a again --count 3")
    sjfa("prepare subset a other --count 3 --seed 1")
    assert dict(rows_in("first/utt2spk")) == dict(rows_in("again/utt2spk")) != dict(rows_in("other/utt2spk"))


def test_too_few_recordings_are_a_warning():
    assert "only 12 of the 1,464" in sjfa("prepare subset a out --count 1464 --quiet").stderr


def test_a_subset_keeps_the_models_and_trials_of_its_recordings():
    Path("a/enrol").write_text("M a-m2-0 a-m2-1\nF a-f1-0\n")
    Path("a/trials").write_text("M a-m3-0 nontarget\nF a-m3-0 nontarget\nM a-f1-1 nontarget\n")
    Path("a/index").write_text("M a-m3-1\nM a-m3-0\nF a-f1-1\n")
    sjfa("prepare subset a out --gender male")
    assert rows_in("out/enrol") == [["M", "a-m2-0", "a-m2-1"]]
    assert rows_in("out/trials") == [["M", "a-m3-0", "nontarget"]]
    assert rows_in("out/index") == [["M", "a-m3-1"], ["M", "a-m3-0"]]


def test_combined_folders_share_speakers_and_keep_their_audio(empty):
    sjfa("prepare combine a b deep/out")
    assert sizes_in("deep/out") == sizes_in("a") + sizes_in("b")
    assert Path("deep/out/wav.scp").read_text().endswith(f"b-f2-1 {empty.resolve()}/b/a call.sph:B\n")
    assert "up to date" in sjfa("prepare combine a b deep/out").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("combine a b a out", "a and a both have a-f1-0"),
        ("combine a b", "b/wav.scp: exists"),
        ("combine a c out", "c/utt2spk: no such file"),
        ("subset a a", "is both an input and the output"),
        ("subset a out --least-recordings 7", "would be empty"),
    ],
)
def test_bad_requests_are_refused(line, message):
    assert message in refused(f"prepare {line}")


def test_lists_that_disagree_are_refused():
    write_rows("a/wav.scp", rows_in("a/wav.scp")[1:])
    assert "utt2spk, line 1: 'a-m1-0' is not in a/wav.scp" in refused("prepare subset a out")
