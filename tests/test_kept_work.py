"""Systems that are replaced, files that change under a reader, and who may read what is written."""

import contextlib
import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from conftest import file_states, refused, sjfa
from test_stored_formats import STORED

from sjfa_tools.api import DecisionSettings, SjfaError, System
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.tensors import TensorFile

EXPORT = "export-system calibration jfa stats system --quiet"
IDENTIFY = "identify {} roster d000-1.wav --least-speech 0.1"


@pytest.fixture
def stored(empty):
    """A working folder with a system and a roster of release 0.3.0."""
    shutil.copytree(STORED / "0.3.0", empty, dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def kept_name(path="system"):
    return f"system-{TensorFile(Path(path)).record.checksum}"


def modes(path):
    """Those of the file, or of all the files in the folder."""
    return {stat.S_IMODE(file.stat().st_mode) for file in [Path(path), *Path(path).rglob("*")] if file.is_file()}


def test_a_replaced_system_is_kept_once_and_its_roster_names_it(stored):
    first, data, expected = kept_name(), Path("system").read_bytes(), sjfa(IDENTIFY.format("system")).stdout
    sjfa("score tree-prior-speakers stats-dev corpus/dev/trials other.txt")
    sjfa("train-calibration corpus/dev/trials other.txt other")
    export = "export-system other tree-prior stats system"
    assert f"kept as {first};" in sjfa(f"{export} --shift 1").stderr
    assert Path(first).read_bytes() == data
    assert f"use {first}, or" in refused(IDENTIFY.format("system"))
    assert sjfa(IDENTIFY.format(first)).stdout == expected

    names = {first, kept_name()}
    for shift in 2, 1, 2, 1:
        sjfa(f"{export} --shift {shift}")
        names.add(kept_name())
    assert {path.name for path in Path().glob("system-*")} == names
    assert len(names) == 3

    Path(first).rename("of last year")
    assert "use of last year, or" in refused(IDENTIFY.format("system"))
    Path("of last year").unlink()
    assert f"ends in {first.removeprefix('system')}" in refused(IDENTIFY.format("system"))


def test_an_old_roster_goes_on_with_its_models_in_a_new_system_and_then_needs_no_old_one(stored):
    first, expected = kept_name(), json.loads(sjfa(IDENTIFY.format("system"), "--json").stdout)["candidates"]
    sjfa(f"{EXPORT} --shift 1")
    for _ in range(2):
        assert json.loads(sjfa(IDENTIFY.format("system"), "--json").stdout)["candidates"] == pytest.approx(
            expected, 1e-3
        )
        sjfa("enrol system roster ann d000-0.wav --least-speech 0.1")
        Path(first).unlink(missing_ok=True)


def test_a_system_that_a_later_release_makes_again_is_not_kept(stored, monkeypatch):
    sjfa(f"{EXPORT} --shift 1")
    before, state = set(Path().iterdir()), file_states("system")
    monkeypatch.setattr("sjfa_tools.store.record.__version__", "99")
    assert sjfa(f"{EXPORT} --shift 1").stderr == ""
    assert file_states("system") != state
    assert set(Path().iterdir()) == before


def test_a_system_is_kept_without_links_and_beside_a_namesake(stored, monkeypatch):
    def no_links(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", no_links)
    name, data = kept_name(), Path("system").read_bytes()
    Path(name).write_text("notes")
    Path("system").chmod(0o640)
    assert f"kept as {name}-2;" in sjfa(f"{EXPORT} --shift 1").stderr
    assert (Path(name).read_text(), Path(f"{name}-2").read_bytes(), modes(f"{name}-2")) == ("notes", data, {0o640})


def test_a_loaded_system_gives_its_answers_whatever_is_copied_over_it(stored):
    system = System("system", DecisionSettings(least_speech=0.1))
    expected = system.verify("d000-0.wav", "d000-1.wav")
    for other in Path("system").read_bytes()[::-1], b"":
        Path("system").write_bytes(other)
        assert system.verify("d000-0.wav", "d000-1.wav") == expected


@pytest.mark.parametrize("change", ["copied over", "renamed over", "emptied"])
def test_a_shard_that_changes_under_a_reader_is_refused(stored, change):
    shard, other = Path("stats/shard-00001.safetensors"), Path("stats/shard-00002.safetensors")
    statistics, unread, rows, times = Shards(Path("stats")), TensorFile(shard), np.arange(3), shard.stat()
    taken = statistics.take("f", rows)
    expected = taken.copy()
    shard.chmod(0o640)
    np.testing.assert_array_equal(statistics.take("f", rows), expected)
    if change == "renamed over":
        other.replace(shard)
    else:
        shard.write_bytes(b"" if change == "emptied" else other.read_bytes())
    os.utime(shard, ns=(times.st_atime_ns, times.st_mtime_ns))
    for read in (lambda: statistics.take("f", rows)), unread.arrays:
        with pytest.raises(SjfaError, match=f"{shard}: changed while it was being read"):
            read()
    np.testing.assert_array_equal(taken, expected)


def test_enrolling_a_folder_in_which_everyone_fails_leaves_no_roster(stored):
    Path("voices/ann").mkdir(parents=True)
    shutil.copy("d000-0.wav", "voices/ann")
    assert "1 of 1 speakers" in refused("enrol system people --from voices --least-speech 99")


def test_voiceprints_are_private_from_their_first_byte(stored, monkeypatch):
    lines = [
        "export-system calibration jfa stats {}",
        "accumulate-stats ubm feats {} -j 1",
        "accumulate-stats ubm feats {} -j 1 --job 1/2",
        "adapt jfa stats {}",
        "svm-train jfa-speakers impostors {}",
        "score svms stats-dev first-trials - --progressive oracle --save {}",
        "train-jfa ubm stats corpus/background/utt2spk {} --speaker-rank 2 --session-rank 1 --job 1/2",
        "enrol system {} ann d000-0.wav --least-speech 0.1",
        *(f"convert {source} {{}}" for source in ("stats", "jfa-speakers", "svms", "ivectors")),
        "convert stats {} --to alize-db",
        "convert ivectors {} --to kaldi",
        *(f"convert jfa-speakers {{}} --to {form}" for form in ("libsvm", "htk", "kaldi", "alize")),
        "convert new/12/out/F.mat {}",
        "convert new/14/out {}",
        "convert new/15/out/d000.mmf {} --to alize",
        "convert new/15/out {} --to sjfa --ubm jfa",
    ]
    seen, rename = set(), os.replace
    monkeypatch.setattr(os, "replace", lambda source, target: (seen.update(modes(source)), rename(source, target)))
    for number, line in enumerate(lines):
        sjfa(line.format(f"new/{number}/out"))
        assert modes(f"new/{number}") == seen == {0o600}, line


@pytest.mark.parametrize("line", ["train-ubm feats new --gaussians 2", "convert jfa new", "convert feats new --to htk"])
def test_other_outputs_follow_the_umask(stored, line):
    Path("jfa").chmod(0o644)
    sjfa(line)
    assert modes("new") == {0o644}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("export-system calibration jfa stats new", "export-system calibration jfa stats new --shift 1"),
        ("accumulate-stats ubm feats new", "accumulate-stats ubm feats-dev new"),
        ("accumulate-stats ubm feats new", "accumulate-stats ubm feats-dev new --job 1/1"),
        ("build-tree ubm new --shape 2/2", "build-tree jfa new --shape 2/2"),
        ("convert stats new", "convert stats-dev new"),
        ("convert stats new --to alize-db", "convert stats-dev new --to alize-db"),
    ],
)
def test_a_mode_and_group_that_the_user_has_set_are_kept(stored, first, second):
    def access():
        return {(path.is_dir(), path.stat().st_mode, path.stat().st_gid) for path in [output, *output.rglob("*")]}

    sjfa(first)
    output, states = Path("new"), file_states("new")
    for path in output, *output.rglob("*"):
        path.chmod(0o750 if path.is_dir() else 0o440)
        with contextlib.suppress(PermissionError):
            os.chown(path, -1, 54321 if os.geteuid() == 0 else max(os.getgroups(), default=-1))
    before = access()
    sjfa(second)
    assert file_states("new") != states
    assert access() == before


def test_an_empty_file_does_not_lend_its_mode_to_voiceprints(stored):
    Path("new").touch()
    sjfa("convert stats new")
    assert Path("new").stat().st_mode & 0o777 == 0o600
