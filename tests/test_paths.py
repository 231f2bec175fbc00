"""Lists that name recordings by their paths, as VoxCeleb's and CN-Celeb's do."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
import soundfile
from conftest import contents, refused, rows_in, sjfa, write_rows

from sjfa_tools.formats.lists.paths import AmbiguousName, matching_ids

PATHS = [f"id{speaker}/vid{take}/00001.wav" for speaker in range(4) for take in range(3)]
TRIALS = [(int(a[:3] == b[:3]), a, b) for a in PATHS[::3] for b in PATHS if a != b]


def id_of(cell):
    return str(cell).removesuffix(".wav").replace("/", "-")


def write_both(name, rows):
    """A list with paths, and the same with ids."""
    write_rows(name, rows)
    write_rows(f"{name}-ids", [map(id_of, row) for row in rows])


@pytest.fixture(scope="module")
def extracted(chain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    with contextlib.chdir(folder):
        shutil.copy(chain / "ubm", "ubm")
        for path, source in zip(PATHS, sorted((chain / "corpus/dev/audio").iterdir()), strict=True):
            name = f"{path[:3]}-enroll" if "vid0" in path else f"{path[:3]}-singing-{path[7]}"
            for copy in Path("vox", path), Path("cn", "enroll" if "vid0" in path else "test", f"{name}.flac"):
                copy.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(copy, *soundfile.read(source, dtype="int16"))
        for name in "vox", "cn":
            sjfa(f"extract-plp {name} {name}-feats -j 1")
            sjfa(f"accumulate-stats ubm {name}-feats {name}-stats -j 1")
            sjfa(f"adapt ubm {name}-stats {name}-speakers --sums")
        write_both("list", TRIALS)
        write_both("utt2spk", [(path, path[:3]) for path in PATHS])
    return folder


@pytest.fixture
def folders(extracted, empty):
    shutil.copytree(extracted, empty, dirs_exist_ok=True)


def rates(line):
    return json.loads(sjfa(f"eval --json {line}").stdout)


@pytest.mark.parametrize(
    "options",
    ["", "--norm z --cohort vox-stats --cohort-list utt2spk{0} --cohort-per-speaker 2", "--progressive oracle"],
)
def test_voxcelebs_list_gives_the_scores_of_the_ids_under_its_own_names(folders, options):
    for ids in "", "-ids":
        sjfa(f"score vox-speakers vox-stats list{ids} scores{ids}.txt {options.format(ids)}")
    assert [row[:2] for row in rows_in("scores.txt")] == [list(trial[1:]) for trial in TRIALS]
    assert [list(map(id_of, row)) for row in rows_in("scores.txt")] == [
        list(map(id_of, row)) for row in rows_in("scores-ids.txt")
    ]
    expected = rates("list-ids scores-ids.txt")
    assert expected["targets"] == 8
    for line in "list scores.txt", "list scores-ids.txt", "list-ids scores.txt":
        assert rates(line)["eer"] == expected["eer"]


def test_a_model_remembers_a_test_under_either_name(folders):
    sjfa("score vox-speakers vox-stats list out.txt --progressive oracle --save learned --history history")
    assert ["id0-vid0-00001", "id0-vid1-00001", "1"] in [row[:3] for row in rows_in("history")]
    for name in "list", "list-ids":
        assert "already holds 'id0-vid1-00001'" in refused(f"score learned vox-stats {name} again.txt")
    write_rows("own", [(1, PATHS[0], PATHS[0])])
    assert "is no test" in refused("score vox-speakers vox-stats own again.txt --progressive oracle")


def test_cn_celebs_lists_name_flac_files_as_wav(folders):
    write_rows("enroll.lst", [(f"id{n}-enroll", f"enroll/id{n}-enroll.wav") for n in range(2)])
    write_rows("trials.lst", [("id0-enroll", f"test/id{n}-singing-1.wav", 1 - n) for n in range(2)])
    write_rows("plain", [("id0-enroll", f"id{n}-singing-1") for n in range(2)])
    sjfa("adapt ubm cn-stats models --enrol enroll.lst")
    sjfa("score models cn-stats trials.lst scores.txt")
    expected = sjfa("score cn-speakers cn-stats plain -").stdout.split()[2::3]
    assert [row[2] for row in rows_in("scores.txt")] == expected
    assert rates("trials.lst scores.txt")["nontargets"] == 1


@pytest.mark.parametrize("tests", ["cn-stats", "cn-feats"])
def test_a_path_is_not_taken_for_a_namesake_from_another_folder(folders, tests):
    write_rows("trials", [("id0-enroll", "noisy/id1-singing-1.wav")])
    assert "cn/test/id1-singing-1.flac" in refused(f"score cn-speakers {tests} trials out.txt")
    write_rows("trials", [("noisy/id0-enroll.wav", "id1-singing-1")])
    assert "cn/enroll/id0-enroll.flac" in refused(f"score cn-speakers {tests} trials out.txt")


def test_paths_are_checked_after_the_features_are_gone(folders):
    shutil.rmtree("cn-feats")
    write_rows("trials", [("noisy/id0-enroll.wav", "id1-singing-1")])
    assert "cn/enroll/id0-enroll.flac" in refused("score cn-speakers cn-stats trials out.txt")


def test_ambiguous_and_repeated_names_are_refused_with_their_line(folders):
    for second, message in {
        "vid1/00001.wav": "line 2: 'vid1/00001.wav' could be any of 'id0-vid1-00001', 'id1-vid1-00001'",
        id_of(PATHS[1]): "line 2: the trial 'id0-vid0-00001 id0-vid1-00001' is already on line 1",
    }.items():
        write_rows("trials", [(PATHS[0], PATHS[1]), (PATHS[0], second)])
        assert message in refused("score vox-speakers vox-stats trials out.txt")
    write_rows("twice", [(PATHS[0], "a"), (id_of(PATHS[0]), "b")])
    assert "already on line 1" in refused("adapt ubm vox-stats out --only twice")


def test_speakers_and_conditions_may_be_listed_by_path(folders):
    for ids in "", "-ids":
        sjfa(f"train-jfa ubm vox-stats utt2spk{ids} jfa{ids} --speaker-rank 0 --session-rank 1 --iterations 1")
    assert contents("jfa") == contents("jfa-ids")
    sjfa("score vox-speakers vox-stats list scores.txt")
    write_both("videos", [(path, path[:3]) for path in PATHS])
    line = "scores.txt --bootstrap 20 --by-side test"
    expected = rates(f"list {line} --by videos")
    assert list(expected["conditions"]) == ["id0", "id1", "id2", "id3"]
    assert rates(f"list {line} --by videos-ids --utt2spk utt2spk-ids") == expected
    assert rates(f"list-ids {line} --by videos") == expected

    write_rows("spk2gender", [(f"id{n}", "mf"[n % 2]) for n in range(4)])
    scored = sjfa("score vox-speakers vox-stats list - --norm z --cohort vox-stats --by-gender .").stdout
    shutil.copy("utt2spk-ids", "utt2spk")
    assert sjfa("score vox-speakers vox-stats list - --norm z --cohort vox-stats --by-gender .").stdout == scored


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("a/1.wav", {"a/1.wav": "/x/b.wav", "a-1": "/x/a/1.wav"}, "a/1.wav"),
        ("a/1.wav", {"a-1": "/x/a-1.wav", "1": "/x/a/1.wav"}, "1"),
        ("1.wav", {"a-1": "/x/a/1.wav", "1": "/x/1.wav"}, "1"),
        ("a/1.m4a", {"dev-a-1": "/x/dev/a/1.m4a"}, "dev-a-1"),
        (r".\a b\1.WAV", {"a_b-1": "/x/a b/1.wav"}, "a_b-1"),
        ("/x/a/1.wav", {"a-1": "/x/a/1.wav"}, "a-1"),
        ("a/1", {"a-1": None}, "a-1"),
        ("call.sph:B", {"call-A": "/x/call.sph", "call-B": "/x/call.sph"}, "call-B"),
        ("a/b-1.wav", {"a-b-1": "/x/a-b/1.wav"}, None),
        ("a.wav", {"a": "/x/b.wav"}, None),
        ("a.wav", {"a": ""}, None),
        ("a.noisy", {"a": None}, None),
        ("1", {"a-1": "/x/a/1.wav"}, None),
    ],
)
def test_which_id_a_name_stands_for(name, files, expected):
    known = {each: file for each, file in files.items() if file is not None}
    assert matching_ids([name], list(files), known, Path("list")).get(name) == expected


@pytest.mark.parametrize(
    ("names", "ids"), [(["a/1.wav"], ["a-1", "1"]), (["a/1.wav", "b/1.wav"], ["1"]), (["1.wav", "1.mp3"], ["1"])]
)
def test_ids_alone_leave_some_paths_in_doubt(names, ids):
    with pytest.raises(AmbiguousName, match=names[-1]):
        matching_ids(names, ids, {}, Path("list"))
