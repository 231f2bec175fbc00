"""Bad input gets one message that names it and a non-zero exit. `refused` also checks that nothing is written."""

import shutil
from pathlib import Path

import pytest
from conftest import contents, flip_byte, invoke, make, refused, run_program, sjfa

TRIALS, UTT2SPK = "corpus/dev/trials", "corpus/background/utt2spk"
AUDIO = "corpus/dev/audio/d000-0.wav"

# A command with a gap for one input, and what is of the wrong kind there.
GAPS = {
    "extract-plp {} new": ["ubm", "stats", "feats", UTT2SPK],
    "train-ubm {} new --gaussians 2": ["ubm", "stats", "corpus/dev", AUDIO, TRIALS],
    "train-ubm feats new --initial {}": ["jfa", "stats"],
    "accumulate-stats {} feats new": ["stats", "feats", AUDIO, TRIALS],
    "accumulate-stats ubm {} new": ["jfa", "stats", AUDIO],
    f"train-jfa {{}} stats-bg {UTT2SPK} new": ["jfa", "stats"],
    f"train-jfa ubm {{}} {UTT2SPK} new": ["feats-bg", "impostors", "jfa"],
    "train-jfa ubm stats-bg {} new": ["jfa", "stats", TRIALS],
    "adapt {} stats new": ["speakers", AUDIO],
    "adapt jfa {} new": ["feats", "speakers", "ubm"],
    "adapt jfa stats new --enrol {}": ["ubm", TRIALS],
    "svm-train {} impostors new": ["stats", "svms", "jfa"],
    "svm-train speakers {} new": ["stats-bg", "svms"],
    f"score {{}} stats {TRIALS} new": ["stats", "jfa", "feats"],
    f"score speakers {{}} {TRIALS} new": ["svms", "jfa", AUDIO],
    "score speakers stats {} new": ["ubm", "stats", UTT2SPK],
    f"score speakers stats {TRIALS} new --norm z --cohort {{}}": ["svms", "ubm", UTT2SPK],
    "eval {} scores.txt": ["scores.txt", "ubm", UTT2SPK],
    f"eval {TRIALS} {{}}": [TRIALS, "stats", AUDIO],
    "convert {} new.npz": [AUDIO, TRIALS],
    "info {}": [],
}


@pytest.mark.parametrize("line", GAPS)
def test_a_missing_empty_or_wrong_input_is_named(work, line):
    Path("empty-file").touch()
    Path("empty-folder").mkdir()
    for name in ["missing", "empty-file", "empty-folder", *GAPS[line]]:
        assert name in refused(line.format(name))


@pytest.mark.parametrize(
    "line",
    [
        "extract-plp feats corpus/dev/wav.scp",
        "extract-plp feats corpus/dev",
        "train-ubm ubm feats",
        "accumulate-stats feats ubm new",
        "accumulate-stats ubm stats feats",
        f"train-jfa stats-bg ubm {UTT2SPK} new",
        f"train-jfa ubm stats-bg jfa {UTT2SPK}",
        "adapt stats jfa new",
        "adapt jfa speakers stats",
        "svm-train svms impostors speakers",
        f"score stats speakers {TRIALS} new",
        f"score speakers stats scores.txt {TRIALS}",
        f"eval scores.txt {TRIALS}",
    ],
)
def test_swapped_arguments_spoil_nothing(work, line):
    message = refused(line)
    assert any(argument in message for argument in line.split()[1:])


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("extract-plp feats {}", "feats"),
        ("extract-plp feats {} --skip-failed", "feats"),
        ("extract-plp corpus/dev/wav.scp {}", "corpus/dev/wav.scp"),
        ("extract-plp corpus/dev {}", "stats"),
        ("train-ubm feats {} --gaussians 2", "feats"),
        ("train-ubm feats {} --gaussians 2", "jfa"),
        ("train-ubm feats {} --initial ubm", "ubm"),
        ("accumulate-stats ubm feats {}", "feats"),
        ("accumulate-stats ubm feats {}", "ubm"),
        (f"train-jfa ubm stats-bg {UTT2SPK} {{}}", "ubm"),
        (f"train-jfa ubm stats-bg {UTT2SPK} {{}}", UTT2SPK),
        ("adapt jfa stats {}", "stats"),
        ("svm-train speakers impostors {}", "impostors"),
        (f"score speakers stats {TRIALS} {{}}", TRIALS),
        (f"score speakers stats {TRIALS} {{}}", "corpus/eval/trials"),
        (f"eval {TRIALS} scores.txt --det {{}}", "scores.txt"),
        ("convert ubm {}", "ubm"),
        ("convert ubm {}", "jfa"),
    ],
)
def test_an_output_that_is_an_input_or_another_kind_is_kept(work, line, output):
    assert output in refused(line.format(output))


@pytest.mark.parametrize(("options", "difference"), [("--deltas 1", "columns"), ("--normalise none", "normalise")])
def test_features_of_another_front_end_are_refused_with_both_sides(work, options, difference):
    make("feats", options, to="other")
    for line, ours in ("accumulate-stats ubm other new", "ubm"), (f"score speakers other {TRIALS} new", "speakers"):
        message = refused(line)
        assert all(part in message for part in (f"{ours}: ", "other: ", difference))


def test_foreign_features_of_another_width_are_refused(work):
    make("feats", "--deltas 1", to="other")
    Path("other/features.json").unlink()
    assert "columns 32" in refused("accumulate-stats ubm other new")
    shutil.copy("other/d000-0.htk", "feats/stray.htk")
    assert "stray.htk" in refused("train-ubm feats new --gaussians 2")


def test_files_of_another_ubm_are_refused(work):
    make("ubm", "--seed 99", to="other")
    sjfa("accumulate-stats other feats other-stats")
    assert "UBM" in refused("adapt other stats new")
    assert "UBM" in refused(f"train-jfa other stats-bg {UTT2SPK} new")
    assert "UBM" in refused(f"score speakers other-stats {TRIALS} new")


def test_speakers_of_another_model_are_refused(work):
    sjfa("adapt ubm stats-bg map")
    assert "map: " in refused("svm-train speakers map new")
    assert "map: " in refused(f"score svms stats {TRIALS} new --norm z --cohort map")


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("extract-plp list new", f"a {AUDIO}\nb nobody"),
        ("train-jfa ubm stats-bg list new", "b000-0 b000\nnobody b000"),
        ("adapt jfa stats new --enrol list", "a d000-0\nb d001-0 nobody"),
        ("score speakers stats list new", "d000 d000-1\nnobody d000-1"),
        ("score speakers stats list new", "d000 d000-1\nd000 nobody"),
        (f"score speakers stats {TRIALS} new --norm t --cohort stats-bg --cohort-list list", "b000-0\nnobody"),
    ],
)
def test_an_unknown_id_is_named_with_its_line(work, line, text):
    Path("list").write_text(text)
    message = refused(line)
    assert "list, line 2" in message
    assert "nobody" in message


def truncate(path):
    path.write_bytes(path.read_bytes()[:-10])


@pytest.mark.parametrize(
    "damage",
    [truncate, lambda path: flip_byte(path, -9), lambda path: flip_byte(path, 1), lambda path: path.write_bytes(b"")],
    ids=["truncated", "flipped at the end", "flipped at the start", "emptied"],
)
@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("feats/d002-1.htk", "train-ubm feats new --gaussians 2"),
        ("feats/d002-1.htk", "accumulate-stats ubm feats new"),
        ("ubm", "accumulate-stats ubm feats new"),
        ("jfa", "adapt jfa stats new"),
        ("stats/shard-00002.safetensors", "adapt jfa stats new"),
        ("speakers/model.safetensors", f"score speakers stats {TRIALS} new"),
        ("svms/shard-00001.safetensors", f"score svms stats {TRIALS} new"),
    ],
)
def test_a_damaged_file_is_named(work, file, line, damage):
    damage(Path(file))
    assert file in refused(line)


def test_a_flipped_byte_anywhere_in_a_record_is_harmless_or_refused(work):
    shard, expected = Path("stats/shard-00002.safetensors"), contents("stats")
    for position in range(8, int.from_bytes(shard.read_bytes()[:8], "little"), 7):
        flip_byte(shard, position)
        result = invoke("convert stats out.npz")
        assert contents("stats") == expected if result.exit_code == 0 else "stats" in result.stderr
        flip_byte(shard, position)


def test_a_missing_shard_is_named(work):
    Path("stats/shard-00002.safetensors").unlink()
    assert "shard-00002" in refused("adapt jfa stats new")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train-ubm feats new --gaussians 4096", "--gaussians"),
        (f"score speakers stats {TRIALS} new --method frames", "needs features"),
        (f"score speakers stats {TRIALS} new --method svm", "svm"),
        (f"score speakers stats {TRIALS} new --norm z --cohort stats-bg --by-gender corpus/dev", "gender"),
    ],
)
def test_work_that_cannot_be_done_is_explained(work, line, message):
    assert message in refused(line)


@pytest.mark.parametrize(("arguments", "status"), [(["info", "missing"], 1), (["info"], 2), (["trian-ubm"], 2)])
def test_exit_status_of_the_program(empty, arguments, status):
    result = run_program(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.count("Error: ") == 1
    assert "Traceback" not in result.stderr
