"""A folder or table of a user's own recordings to a corpus."""

import csv
import os
import shutil
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import file_states, invoke, refused, rows_in, sjfa

from sjfa_tools.corpora.folder import Collection, Entry, FolderSettings
from sjfa_tools.corpora.sizes import model_sizes
from sjfa_tools.corpora.split import split
from sjfa_tools.formats.audio.listing import list_recordings

SETS = "background", "dev", "eval"
RATE = 8000
pytestmark = pytest.mark.usefixtures("empty")


def write_audio(*paths, seconds=4, channels=1):
    """Bursts of noise, like syllables, that depend on the path."""
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(list(os.fsencode(path))).integers(-9000, 9000, (int(seconds * RATE), channels))
        noise[np.arange(len(noise)) % 2000 < 1000] //= 100
        soundfile.write(os.fsencode(path), noise.astype(np.int16), RATE)


def write_speakers(count=14, takes=("a/1.wav", "b/1.wav", "c/1.wav"), seconds=4):
    paths = [f"in/s{speaker:02d}/{take}" for speaker in range(count) for take in takes]
    write_audio(*paths, seconds=seconds)
    return paths


def files_in(name, corpus="out"):
    """The path under in/ of each id, as extraction reads the list."""
    recordings = list_recordings(Path(corpus, name))
    return {key: recording.path.relative_to(Path("in").resolve()) for key, recording in recordings.items()}


def used():
    return sorted(f"in/{path}" for name in SETS for path in files_in(name).values())


def speakers_in(name):
    return {path.parts[0] for path in files_in(name).values()}


def trials_in(name):
    """The enrolment's path, the test's, and the label."""
    files, models = files_in(name), dict(rows_in(f"out/{name}/enrol"))
    return [(files[models[model]], files[test], label) for model, test, label in rows_in(f"out/{name}/trials")]


def lists_in(corpus):
    return {str(path.relative_to(corpus)): path.read_text() for path in Path(corpus).glob("*/*")}


def write_table(rows, header="path speaker session gender", top="", encoding="utf-8", **dialect):
    with Path("table.csv").open("w", encoding=encoding, newline="") as file:
        file.write(top)
        csv.writer(file, **dialect).writerows([header.split(), *rows])


def table_rows(paths):
    return [[path, *path.split("/")[1:3], "mf"[int(path[4:6]) % 2]] for path in paths]


def test_sets_share_no_speaker_and_targets_cross_sessions_within_a_gender():
    paths = write_speakers(30, ["a/1.wav", "a/2.WAV", "b/1.flac", "c/1.aiff"])
    write_audio(*(alone := [f"in/alone{speaker}/a/{take}.wav" for speaker in range(5) for take in range(3)]))
    genders = {f"s{speaker:02d}": "mf"[speaker % 3 == 0] for speaker in range(30)}
    Path("in/spk2gender").write_text("".join(f"{speaker} {gender}\n" for speaker, gender in genders.items()))
    printed = sjfa("prepare folder in out --trial-speakers 7").stdout

    assert used() == sorted(paths + alone)
    assert [len(speakers_in(name)) for name in SETS] == [21, 7, 7]
    assert {f"alone{speaker}" for speaker in range(5)} < speakers_in("background")
    for name in "dev", "eval":
        trials = trials_in(name)
        assert Counter(label for _, _, label in trials)["target"] == 7 * 5  # of six pairs, one is within a session
        assert len({frozenset(trial[:2]) for trial in trials}) == len(trials)
        for model, test, label in trials:
            assert (label == "target") == (model.parts[0] == test.parts[0])
            assert model.parent != test.parent
            assert genders[model.parts[0]] == genders[test.parts[0]]
        assert f"{len(trials)} trials, 35 targets" in printed
    assert printed.endswith("Next: sjfa recipe corpus out work\n")


def test_a_large_corpus_gets_a_bounded_shuffled_list_with_a_tenth_targets():
    takes = [(speaker, take) for speaker in range(400) for take in range(25)]
    entries = [Entry(f"{speaker}-{take}", "", "", str(speaker), str(take // 5), 10) for speaker, take in takes]
    trials = split(Collection(entries), FolderSettings(most_trials=12_000))["eval"].trials["trials"]
    assert 11_500 < len(trials) <= 12_000
    assert len({model.split("-")[0] for model, _, _ in trials}) == 60
    for part in np.array_split([same for _, _, same in trials], 4):
        assert 0.08 < part.mean() < 0.12


def test_the_seed_alone_decides_and_a_rerun_takes_in_new_files():
    write_speakers(20)
    sjfa("prepare folder in out")
    before, first = file_states("out"), lists_in("out")
    assert "up to date" in sjfa("prepare folder in out").stderr
    assert file_states("out") == before
    sjfa("prepare folder in same -j 1")
    sjfa("prepare folder in other --seed 1")
    assert lists_in("same") == first != lists_in("other")
    held_out, paths = speakers_in("eval"), write_speakers(21)
    sjfa("prepare folder in out")
    assert used() == paths
    assert len(speakers_in("eval") & held_out) >= 3


def test_odd_names_links_and_stray_files():
    paths = write_speakers(14, ["1.wav", "2.wav", "3.wav"])
    names = ['say "hi" now.wav', "a,b;c|d.wav", "a b.wav", "a_b.wav", "A_B.wav", "話\u3000者.wav", "é" * 120 + ".wav"]
    write_audio(*(odd := [f"in/{who}/{name}" for who in ("Zoë O'Neil", "#1", "$(x), y") for name in names]))
    write_audio("elsewhere/1.wav", "in/loose.wav", "in/.trash/1.wav")
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/s00/loop").symlink_to("..")
    for stray in "._1.wav", "notes.txt", "4.pdf":
        Path("in/s00", stray).write_text("no audio")
    result = sjfa("prepare folder in out")
    assert used() == sorted([*paths, *odd, "in/linked/1.wav"])
    assert "loose.wav" in result.stderr and "4.pdf" in result.stderr and "notes.txt" in result.stderr
    ids = [row[0] for name in SETS for row in rows_in(f"out/{name}/utt2spk")]
    assert len(set(map(str.casefold, ids))) == len(ids) == len(used())
    assert max(len(name.encode()) for name in ids) < 250


def test_a_copy_in_any_format_is_used_once_and_joins_its_sessions():
    write_speakers(14, ["a/1.wav", "b/1.wav", "b/2.wav", "c/1.wav", "d/1.wav"])
    for speaker in Path("in").iterdir():
        soundfile.write(speaker / "b/copy.flac", soundfile.read(speaker / "a/1.wav", dtype="int16")[0], RATE)
        (speaker / "link").symlink_to("d")
    assert "left out 28 recordings that are copies" in sjfa("prepare folder in out").stderr
    assert len(used()) == 14 * 5
    pairs = {frozenset([model.parts[1], test.parts[1]]) for model, test, label in trials_in("dev") if label == "target"}
    assert pairs == set(map(frozenset, ["ac", "ad", "bc", "bd", "cd"]))


def test_unusable_audio_is_named_and_left_out_only_on_request():
    paths = write_speakers()
    write_audio("in/s00/d/stereo.wav", channels=2)
    write_audio("in/s00/d/short.wav", seconds=0.1)
    write_audio("in/s00/d/twice.wav", "in/s00/d/line\nbreak.wav", "in/s00/d/\udce9.wav")
    shutil.copy("in/s00/d/twice.wav", "in/s01/a/twice.wav")
    Path("in/s00/d/text.wav").write_text("no audio")
    Path("in/s00/d/cut.wav").write_bytes(Path(paths[0]).read_bytes()[:400])
    Path("in/s00/d/gone.wav").symlink_to("nothing")
    soundfile.write("in/s00/d/zero.wav", np.zeros(4 * RATE), RATE)
    soundfile.write("in/s00/d/nan.wav", np.full(4 * RATE, np.nan), RATE, "FLOAT")
    soundfile.write("in/s00/d/hiss.wav", np.random.default_rng(0).normal(0, 0.1, 4 * RATE), RATE)

    result = invoke("prepare folder in out")
    assert result.exit_code == 1 and "11 of 54 recordings failed, listed in out/left-out.txt" in result.stderr
    assert [path.name for path in Path("out").iterdir()] == ["left-out.txt"]
    causes = [
        "stereo.wav: its channels differ",
        "hiss.wav: has no speech",
        "short.wav: lasts only",
        "d/twice.wav: is the same audio",
    ]
    causes += ["a/twice.wav: is the same audio", "text.wav: cannot be read", "cut.wav: is truncated"]
    causes += ["gone.wav: is a link to nothing", "zero.wav: is digital silence", "nan.wav: has samples that are not"]
    assert [cause for cause in causes if cause not in Path("out/left-out.txt").read_text()] == []
    sjfa("prepare folder in out --skip-failed")
    assert used() == paths
    shutil.rmtree("in/s00/d")
    sjfa("prepare folder in out")
    assert not Path("out/left-out.txt").exists()


@pytest.mark.parametrize(("count", "takes"), [(14, "abc"), (30, "ab")])
def test_the_stated_minimum_is_the_real_one(count, takes):
    write_speakers(count - 1, [f"{take}.wav" for take in takes])
    message = refused("prepare folder in out")
    assert f"found {(count - 1) * len(takes)} recordings" in message and f"of {count - 1} speakers" in message
    assert "The least is 14 speakers with 3 sessions of 4 s each, or 30 with 2" in message
    paths = write_speakers(count, [f"{take}.wav" for take in takes])
    assert "are rough" in sjfa("prepare folder in out").stderr
    assert used() == paths


def test_layouts_that_would_mislead_are_refused():
    write_speakers(14, ["wav/1.wav", "wav/2.wav", "wav/3.wav"])
    assert "0 of them with two or more sessions" in refused("prepare folder in out")
    assert "lies deeper than" in refused("prepare folder . out")
    assert "has no audio in folders of speakers" in refused("prepare folder in/s00/wav out")
    assert "must be a folder of its own" in refused("prepare folder in in")
    sjfa("prepare folder in out --no-sessions")
    write_audio("in/S00/1.wav")
    assert "'S00' and 's00' have almost the same name" in refused("prepare folder in out")


@pytest.mark.parametrize("name", ["eval/trials", "sizes.toml"])
def test_a_users_own_file_is_kept(name):
    write_speakers()
    Path("out/eval").mkdir(parents=True)
    Path("out", name).write_text("mine\n")
    assert f"out/{name}: exists, and prepare did not write it" in refused("prepare folder in out")


@pytest.mark.parametrize(
    "form",
    [
        {"delimiter": "\t", "header": "File_Name Speaker-ID Session SEX"},
        {"delimiter": ";", "encoding": "utf-8-sig", "top": "sep=;\r\nOur calls;;;\r\n;;;\r\n"},
        {"quoting": csv.QUOTE_ALL, "lineterminator": "\r"},
    ],
)
def test_a_table_gives_what_its_folder_does(form):
    rows = table_rows(write_speakers(20))
    Path("in/spk2gender").write_text("".join({f"{speaker} {gender}\n" for _, speaker, _, gender in rows}))
    sjfa("prepare folder in reference")
    write_table([[path.replace("/", "\\"), *rest] for path, *rest in reversed(rows)], **form)
    sjfa("prepare folder table.csv out")
    assert lists_in("out") == lists_in("reference")


def test_a_table_chooses_sets_and_channels():
    write_audio(*(calls := [f"in/{pair}-{take}.wav" for pair in range(8) for take in range(3)]), channels=2)
    chosen = {"0": "Test", "1": "test", "2": "dev", "3": "dev", "4": "train"}
    write_table(
        [[chosen.get(call[3], ""), side, f"p{call[3]}{side}", call] for call in calls for side in ("1", "B")],
        "set channel speaker path",
    )
    sjfa("prepare folder table.csv out")
    assert {speaker for _, speaker in rows_in("out/eval/utt2spk")} == {"p01", "p0B", "p11", "p1B"}
    assert len(rows_in("out/background/utt2spk")) == 24
    assert {(name[2], path[-2:]) for name, path in rows_in("out/dev/wav.scp")} == {("1", ":A"), ("B", ":B")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("b.wav,ann,m,dev", "line 3: 'ann' is m here and f above"),
        ("b.wav,ann,f,eval", "line 3: 'ann' is eval here and dev above"),
        ("b.wav,bob,1,dev", "line 3: the gender must be m, f or empty, not '1'"),
        ("a.wav,bob,m,dev", "a.wav' is already on line 2"),
        ("b.wav,,m,dev", "line 3: needs both a path and a speaker"),
        ("b.wav,Lee, Bob,m,dev", "line 3: has more cells than the header"),
        ('b.wav,"bob,m,dev\nc.wav,bob,m,dev', "line 3: a quote opens here"),
    ],
)
def test_a_faulty_row_is_named(line, cause):
    Path("table.csv").write_text(f"path,speaker,gender,set\na.wav,ann,f,dev\n{line}\n")
    assert cause in refused("prepare folder table.csv out")


def test_libriphones_amount_of_data_gets_the_default_sizes():
    sizes = model_sizes(11.8, 270, 2183)
    assert sizes["train-ubm"] == {"gaussians": 512}
    assert sizes["train-jfa"] == sizes["train-sjfa"] == {"speaker-rank": 100, "session-rank": 50}
    assert sizes["train-ivectors"] == {"rank": 200}


def test_synthetic_voices_go_through_training_at_the_chosen_sizes():
    sjfa("prepare synthetic in --audio-only --speakers 17 --recordings 3 --seconds 1")
    sjfa("prepare synthetic in --audio-only --speakers 16 --recordings 3 --seconds 3")
    assert len(list(Path("in").glob("*/*/*.wav"))) == 48
    sjfa("prepare folder in out")
    assert Counter(gender for _, gender in rows_in("out/dev/spk2gender")) == {"m": 2, "f": 2}
    assert tomllib.loads(Path("out/sizes.toml").read_text())["train-jfa"] == {"speaker-rank": 7, "session-rank": 16}
    sjfa("extract-plp out/background feats")
    assert sjfa("train-ubm feats ubm -C out/sizes.toml -q").stderr == ""
    sjfa("accumulate-stats ubm feats stats")
    for kind in "jfa", "ivectors":  # a rank beyond the data would get a warning
        assert sjfa(f"train-{kind} ubm stats out/background/utt2spk {kind} -C out/sizes.toml -q").stderr == ""
