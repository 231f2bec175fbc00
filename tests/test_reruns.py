"""A rerun skips what is complete, and redoes what is damaged or no longer matches its inputs and settings."""

import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import (
    CHAIN,
    contents,
    converted,
    file_states,
    flip_byte,
    invoke,
    make,
    refused,
    rows_in,
    run_program,
    sjfa,
    write_rows,
)

OTHER_SETTINGS = {
    "feats": "--normalise none",
    "ubm": "--seed 99",
    "stats": "--beam 1",
    "jfa": "--session-rank 1",
    "speakers": "--estimate jointly",
    "svms": "--cost 0.001",
    "scores.txt": "--norm z --cohort stats-bg",
}
STEPS = list(CHAIN)[1:]


def results(output):
    """The states of an output's files. A folder of features may write its record again."""
    return {name: state for name, state in file_states(output).items() if not name.endswith("features.json")}


@pytest.mark.parametrize("output", CHAIN)
def test_a_rerun_writes_nothing(work, output):
    make(output)
    before = results(output)
    assert "up to date" in make(output, "-j 1").stderr
    assert results(output) == before


@pytest.mark.parametrize(("output", "options"), OTHER_SETTINGS.items())
def test_other_settings_redo_the_work(work, output, options):
    make(output, "--estimate in-turn" if output == "speakers" else "")
    before = contents(output)
    make(output, options)
    make(output, options, to=f"fresh-{output}")
    assert contents(output) == contents(f"fresh-{output}") != before


def test_changed_audio_reaches_every_later_step(work):
    for output in STEPS:
        make(output)
    before = {output: contents(output) for output in STEPS}
    shutil.copy("corpus/eval/audio/e000-0.wav", "corpus/background/audio/b000-0.wav")
    for output in STEPS:
        make(output)
    assert [output for output in STEPS if contents(output) == before[output]] == ["feats"]


@pytest.mark.parametrize(
    ("output", "changed"),
    [
        ("feats", "corpus/dev/wav.scp"),
        ("jfa", "corpus/background/utt2spk"),
        ("speakers", "corpus/dev/enrol"),
        ("scores.txt", "corpus/dev/trials"),
    ],
)
def test_a_changed_list_redoes_the_work(work, output, changed):
    make(output)
    before = contents(output)
    write_rows(changed, rows_in(changed)[:-1])
    make(output)
    make(output, to=f"fresh-{output}")
    assert contents(output) == contents(f"fresh-{output}") != before


def test_other_impostors_redo_the_svms(work):
    before = contents("svms")
    Path("few").write_text("a b000-0\nb b001-0\n")
    make("impostors", "--enrol few")
    make("svms")
    assert contents("svms") != before


def test_only_the_changed_recording_is_extracted_again(work):
    make("feats")
    before = results("feats")
    shutil.copy("corpus/eval/audio/e000-0.wav", "corpus/dev/audio/d001-1.wav")
    make("feats")
    assert [Path(name).name for name, state in results("feats").items() if state != before[name]] == ["d001-1.htk"]


def test_a_smaller_result_leaves_no_old_shards(work):
    for file in sorted(Path("feats").glob("*.htk"))[2:]:
        file.unlink()
    make("stats")
    assert list(converted("stats")["ids"]) == ["d000-0", "d000-1"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: flip_byte(path, -2)], ids=["removed", "flipped"])
@pytest.mark.parametrize(
    "file",
    [
        "feats/d001-0.htk",
        "ubm",
        "stats/shard-00002.safetensors",
        "jfa",
        "speakers/model.safetensors",
        "svms/shard-00001.safetensors",
        "scores.txt",
    ],
)
def test_a_rerun_mends_a_damaged_output(work, file, damage):
    output = Path(file).parts[0]
    make(output)
    before = contents(output)
    damage(Path(file))
    make(output)
    assert contents(output) == before


def test_a_failed_rerun_keeps_the_earlier_result(work):
    flip_byte("feats/d003-2.htk", 100)
    assert "d003-2" in refused("accumulate-stats ubm feats stats")


def test_other_audio_never_replaces_features_of_the_same_id_unasked(work):
    Path("other").mkdir()
    Path("other/d000-0.wav").write_bytes(Path("corpus/dev/audio/d001-0.wav").read_bytes())
    assert "already holds 'd000-0'" in refused("extract-plp other feats")
    sjfa("extract-plp other feats --exclusive")
    assert [path.name for path in Path("feats").glob("*.htk")] == ["d000-0.htk"]


def test_a_truncated_wav_fails_alone_and_can_be_skipped(work):
    audio = Path("corpus/dev/audio/d001-0.wav")
    audio.write_bytes(audio.read_bytes()[:9000])
    result = invoke("extract-plp corpus/dev new")
    assert result.exit_code == 1
    assert "d001-0.wav: is truncated" in result.stderr
    assert [row[0] for row in rows_in("new/failures.txt")] == ["d001-0"]
    assert "has no features for d001-0" in refused("accumulate-stats ubm new new-stats")
    sjfa("extract-plp corpus/dev new --skip-failed")
    sjfa("accumulate-stats ubm new new-stats")
    assert len(converted("new-stats")["ids"]) == len(rows_in("corpus/dev/wav.scp")) - 1


def test_an_extraction_with_nothing_to_do_does_not_load_numba(work):
    def loads_numba(output):
        result = run_program(*CHAIN["feats"].format(output).split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert result.returncode == 0
        return "| numba\n" in re.sub(r"\| +", "| ", result.stderr)

    assert loads_numba("new")
    assert not loads_numba("new")
