"""Miniature releases to data folders."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
import soundfile
from conftest import file_states, refused, rows_in, sjfa, write_rows
from releases import SHARED_PIN, write_releases

from sjfa_tools.cli.prepare import run

SRE06_INDEX = Path("in/LDC2011S10/docs/trials/1conv4w-1conv4w.ndx")
SRE06_KEY = Path("in/sre06 key/sre06_test_seg_key_v11.txt")
SRE06_MODELS = Path("in/sre06 key/sre06_model_key_v9.txt")
SRE06_AUDIO = Path("in/LDC2011S10/data/test/data")
CALLSTAT = Path("in/LDC98S75/DOC/CALLSTAT.TBL")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return write_releases(tmp_path_factory.mktemp("releases"))


@pytest.fixture
def copy(originals, empty):
    """Copies a corpus's releases into in/."""
    return lambda corpus: [shutil.copytree(source, f"in/{source.name}") for source in originals[corpus]]


def edit(path, old, new, count=0):
    text, changes = re.subn(old, new, Path(path).read_text(), count=count, flags=re.MULTILINE)
    assert changes
    Path(path).write_text(text)


def lists_in(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir() if path.suffix != ".json"}


@pytest.mark.parametrize(
    ("corpus", "options", "sides", "speakers"),
    [
        ("sre04", "", 64, 16),
        ("sre04", "--part train --gender male", 36, 12),
        ("sre05", "--purpose training", 75, 16),
        ("sre06", "--purpose training", 43, 12),
        ("switchboard", "", 64, 16),
        ("fisher", "", 72, 24),
        ("fisher", "--gender female", 12, 4),
    ],
)
def test_training_data_has_each_whole_side_once(originals, empty, corpus, options, sides, speakers):
    sjfa(f"prepare {corpus} {options}", *originals[corpus], "data")
    assert sorted(lists_in("data")) == ["spk2gender", "utt2spk", "wav.scp"]
    assert (len(rows_in("data/utt2spk")), len(rows_in("data/spk2gender"))) == (sides, speakers)
    for (name, path), (same_name, _) in zip(rows_in("data/wav.scp"), rows_in("data/utt2spk"), strict=True):
        file, _, channel = path.partition(":")
        assert name == same_name == Path(file).stem.lower() + (channel and f"-{channel}")
        assert soundfile.info(file).channels == (2 if channel else 1)


@pytest.mark.parametrize(
    ("corpus", "options", "index", "targets", "nontargets"),
    [
        ("sre04", "--purpose evaluation", 160, 16, 144),
        ("sre04", "--purpose evaluation --test 1conv", 12, 2, 10),
        ("sre05", "", 320, 26, 242),
        ("sre05", "--gender male --language english", 288, 15, 173),
        ("sre06", "", 270, 29, 192),
        ("sre06", "--gender male --no-whole-index", 197, 21, 176),
    ],
)
def test_trials_agree_with_the_speakers(originals, empty, corpus, options, index, targets, nontargets):
    counts = sjfa(f"prepare {corpus} {options}", *originals[corpus], "data").stdout
    assert f"\ntrials: {targets + nontargets} trials, {targets} targets, {nontargets} non-targets" in counts
    speakers, models = dict(rows_in("data/utt2spk")), dict(rows_in("data/enrol"))
    assert len(rows_in("data/index")) == index
    assert all(model in models and test in speakers for model, test in rows_in("data/index"))
    for model, test, label in rows_in("data/trials"):
        assert speakers[test].startswith("unknown") or (speakers[models[model]] == speakers[test]) == (
            label == "target"
        )


def test_a_person_has_one_name_in_all_years_and_another_corpus_has_others(originals, empty):
    for corpus in "sre04", "sre06", "switchboard":
        sjfa(f"prepare {corpus}", *originals[corpus], corpus)
    counts = sjfa("prepare combine sre04 switchboard train --without-speakers-of sre06").stdout
    assert "left out: 4 recordings of 1 speakers of sre06" in counts
    speakers = dict(rows_in("train/spk2gender"))
    assert (len(speakers), f"mixer-{SHARED_PIN}" in speakers, f"swb-{SHARED_PIN}" in speakers) == (31, False, True)


def test_odd_paths_and_links_lead_to_audio_that_can_be_extracted(copy):
    copy("sre06")
    Path("in/LDC2012S01").rename("elsewhere")
    Path("in/part 2, é").symlink_to("../elsewhere")
    Path("in/LDC2011S09/loop").symlink_to("..")
    Path("in/self").symlink_to("self")
    Path("in/oaaa.sph").symlink_to("nowhere")
    Path("in/._oaab.sph").touch()
    sjfa("prepare sre06 in data --gender female")
    sjfa("extract-plp data feats -j 1")
    assert len(list(Path("feats").glob("*.htk"))) == 12


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" ([AB])$", r"_\1"),
        (" ([AB])$", r".sph:\1"),
        (" ", " \t"),
        ("$", "\r"),
        (r"\A", "\ufeff# index\n\n"),
        (" m ", " M "),
    ],
)
def test_every_form_of_the_index_gives_the_same_lists(copy, old, new):
    copy("sre06")
    sjfa("prepare sre06 in before")
    edit(SRE06_INDEX, old, new)
    sjfa("prepare sre06 in after")
    assert lists_in("after") == lists_in("before")


def test_an_index_may_come_in_a_folder_for_each_gender(copy):
    copy("sre06")
    sjfa("prepare sre06 in before")
    for folder in "MALE", "Female":
        Path("in", folder).mkdir()
        write_rows(
            f"in/{folder}/{SRE06_INDEX.name}", [row for row in rows_in(SRE06_INDEX) if row[1] == folder[0].lower()]
        )
    SRE06_INDEX.unlink()
    sjfa("prepare sre06 in after")
    assert lists_in("after") == lists_in("before")


def test_two_unknown_speakers_are_not_the_same(copy):
    copy("sre06")
    edit(SRE06_MODELS, " 106003 ", " - ")
    edit(SRE06_KEY, " 106003 ", " - ")
    sjfa("prepare sre06 in whole")
    assert "T1003" in Path("whole/trials").read_text()
    edit(SRE06_KEY, " t1.*", "")
    sjfa("prepare sre06 in cut")
    assert "T1003" not in Path("cut/trials").read_text()
    unknown = [speaker for _, speaker in rows_in("cut/utt2spk") if speaker.startswith("unknown")]
    assert len(set(unknown)) == len(unknown) == 5


def test_training_leaves_out_a_second_copy_of_a_side(copy):
    copy("sre06")
    line = next(line for line in SRE06_KEY.read_text().splitlines() if " 106005 " in line)
    edit(SRE06_KEY, r"\Z", f"ozzz{line[4:]}\n")
    assert "left out: 1 further copies" in sjfa("prepare sre06 in data --purpose training").stdout


def test_lists_of_one_version_that_differ_are_named_and_can_be_chosen(copy):
    copy("sre06")
    shutil.copy(SRE06_MODELS, "in/SRE06_MODEL_KEY_V9.TXT")
    assert "sre06_test_seg_key_v11.txt, which is newer than" in sjfa("prepare sre06 in data").stdout
    edit("in/SRE06_MODEL_KEY_V9.TXT", "chn", "eng")
    assert re.search("V9.TXT and .*v9.txt differ.*--model-key", refused("prepare sre06 in data"))
    sjfa("prepare sre06 in data --model-key in/SRE06_MODEL_KEY_V9.TXT")
    assert "T1002" in Path("data/trials-english").read_text()


def test_audio_of_one_name_must_be_the_same(copy):
    copy("sre06")
    shutil.copy(SRE06_AUDIO / "oaaa.sph", "in/OAAA.SPH")
    sjfa("prepare sre06 in data")
    shutil.copy(SRE06_AUDIO / "oaac.sph", "in/OAAA.SPH")
    assert re.search("differ: .*oaaa.sph and .*OAAA.SPH", refused("prepare sre06 in data"))


def test_missing_audio_is_counted_and_can_be_done_without(copy):
    copy("sre06")
    (SRE06_AUDIO / "oaaa.sph").unlink()
    assert "left out: 18 lines of 'index'" in sjfa("prepare sre06 in data").stdout  # only withdrawn trials need it
    (SRE06_AUDIO / "oaad.sph").unlink()
    Path("in/LDC2011S09/data/train/data/kaaa.sph").unlink()
    assert "2 of 23 audio files: kaaa.sph, oaad.sph" in refused("prepare sre06 in data")
    assert "left out: 2 models" in sjfa("prepare sre06 in data --allow-missing").stdout
    assert not re.search("oaad|kaaa|T1000", "".join(lists_in("data").values()))


def test_a_dry_run_writes_nothing_and_gives_the_hours(copy):
    copy("switchboard")
    audio = Path("in/LDC98S75/SWB2_1/DATA")
    (audio / "sw_10003.sph").unlink()
    fields = "sample_count -i 28800000\nsample_rate -i 8000\nchannel_count -i 2\nsample_n_bytes -i 1"
    (audio / "sw_10001.sph").write_text(f"NIST_1A\n   1024\n{fields}\nend_head\n".ljust(1024))
    counts = sjfa("prepare switchboard in data --dry-run --quiet").stdout
    assert "64 recordings" in counts
    assert counts.endswith("audio: 2.0 hours in 31 files\nmissing: 1 of 32 audio files: sw_10003.sph\n")
    assert not Path("data").exists()


@pytest.mark.parametrize(
    ("corpus", "gone", "message"),
    [
        ("sre04", "sre04_key", "missing: the key sre04_key*.txt (--key)"),
        ("sre05", "LDC2011S01", "missing: the training list female/1conv4w.trn"),
        ("sre06", "LDC2011S10", "missing: the index 1conv4w-1conv4w.ndx"),
        ("switchboard", "LDC98S75/DOC", "missing: callstat.tbl"),
        ("fisher", "LDC2004T19", "add the transcripts"),
        ("fisher", "LDC2004S13", "37 of 37 audio files"),
    ],
)
def test_a_missing_part_is_named(copy, corpus, gone, message):
    copy(corpus)
    shutil.rmtree(f"in/{gone}")
    assert message in refused(f"prepare {corpus} in data --allow-missing")


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (SRE06_INDEX, " [AB]$", "", "line 1: expected a segment and its channel"),
        (SRE06_INDEX, " m ", " x ", "line 1: the gender"),
        (SRE06_INDEX, r"\A(.*\n)", r"\1\1", "line 2: the trial"),
        (SRE06_KEY, r" land.*\n\Z", "", "line 267: field 16"),
        (SRE06_KEY, r"\A(.*?) \d+ m (.*\n)", r"\g<0>\1 7 m \2", "line 2: 'oaab-A' is speaker 7 here"),
        (SRE06_MODELS, " 1conv4w.*", "", "line 1: expected 'model condition pin"),
        ("in/sre06 key/model-errors.txt", "# ", "", "line 1: expected a model"),
        ("in/sre06 key/testseg-errors.txt", " x x$", "", "line 4: expected 'segment"),
    ],
)
def test_a_damaged_list_is_refused_with_its_line(copy, path, old, new, message):
    copy("sre06")
    edit(path, old, new)
    assert f"{Path(path).name}, {message}" in refused("prepare sre06 in data")


def test_an_error_list_may_have_only_comments_but_not_nothing(copy):
    copy("sre06")
    Path("in/model-errors-v2.txt").touch()
    assert "model-errors-v2.txt: is empty" in refused("prepare sre06 in data")
    Path("in/model-errors-v2.txt").write_text("# none\n")
    sjfa("prepare sre06 in data")
    assert "T1008" in Path("data/trials").read_text()


def test_a_truncated_packed_key_is_refused(copy):
    copy("sre05")
    Path("in/sre05-key-v7c.txt.gz").write_bytes(gzip.compress(b"M7000 " * 99)[:-9])
    assert "v7c.txt.gz: cannot be unpacked" in refused("prepare sre05 in data")


def test_switchboard_phase_2_has_another_layout(copy):
    copy("switchboard")
    sjfa("prepare switchboard in before")
    calls = [line.split(",") for line in CALLSTAT.read_text().splitlines()]
    CALLSTAT.write_text("".join(f"960508,1200,{a},{b},{x},{y},5\n" for _, _, a, b, _, x, y in calls))
    sides = [f"{file},960508,{a},A,0,0,0\n{file},960508,{b},B,0,0,0\n" for file, _, a, b, *_ in calls]
    Path("in/callinfo.tbl").write_text("".join(sides))
    sjfa("prepare switchboard in after")
    assert lists_in("after") == lists_in("before")


def test_a_side_with_an_unusual_gender_for_its_pin_is_left_out(copy):
    copy("switchboard")
    edit(CALLSTAT, ",M,", ",F,", count=1)
    assert "left out: 1 sides" in sjfa("prepare switchboard in data").stdout
    assert "sw_10001-A" not in dict(rows_in("data/utt2spk"))


def test_a_rerun_changes_only_what_it_must_and_only_its_own(originals, empty):
    sources = originals["sre06"]
    sjfa("prepare sre06", *sources, "data")
    Path("data/notes").write_text("mine")
    before = file_states("data")
    assert "data: up to date" in sjfa("prepare sre06", *sources, "data").stderr
    assert file_states("data") == before
    sjfa("prepare sre06 --language english", *sources, "data")
    changed = {Path(name).name for name, state in file_states("data").items() if before[name] != state}
    assert changed == {"trials", "trials-male", "lists.json"}
    sjfa("prepare sre06 --purpose training", *sources, "data")
    assert sorted(lists_in("data")) == ["notes", "spk2gender", "utt2spk", "wav.scp"]

    Path("data/trials").write_text("mine")
    assert "trials: exists, and prepare did not write it" in refused("prepare sre06", *sources, "data")
    Path("data/utt2spk").write_text("mine")
    assert "utt2spk: was changed after" in refused("prepare sre06", *sources, "data")
    assert "is not a folder" in refused("prepare sre06", *sources, "data/notes")


@pytest.mark.parametrize("name", run.commands)
def test_help_has_a_valid_example(name):
    example = sjfa(f"prepare {name} --help").stdout.partition("Example:")[2].split()
    assert example[:3] == ["sjfa", "prepare", name]
    assert run.commands[name].make_context(name, example[3:]).params
