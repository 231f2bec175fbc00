"""Files that earlier releases wrote still open and give the same scores. Those of a later format are refused."""

import json
import re
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, refused, rows_in, sjfa
from stored.make import ANSWERS, FRONT_END, RECALIBRATED_ANSWER, numbers, steps_of

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.training import JfaSettings
from sjfa_tools.formats.reading import is_tensor_file
from sjfa_tools.scoring.backends.svm import SvmSettings
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.settings import public_name
from sjfa_tools.store.record import FORMATS, Record
from sjfa_tools.store.tensors import TensorFile, write_tensors

STORED = Path(__file__).with_name("stored")
VERSIONS = sorted(folder.name for folder in STORED.glob("*.*.*"))
TRIALS = "corpus/dev/trials"
LATER = max(FORMATS.values()) + 1
EARLIER_DEFAULTS = ["--protocol", "paper", "--shift", 3, "--least-change", 0.05]


@pytest.fixture(params=VERSIONS)
def version(request, empty):
    shutil.copytree(STORED / request.param, empty, dirs_exist_ok=True)
    return request.param


def steps(version, *commands):
    return {output: line for output, line in steps_of(version).items() if line.startswith(commands)}


def test_every_file_opens_and_names_its_release(version):
    for output in steps_of(version).keys() - {"corpus", "corpus/people", "history"}:
        assert json.loads(sjfa("info --json", output).stdout)["program"] == f"sjfa-tools {version}", output


def test_stored_models_give_the_stored_scores(version):
    for output, line in steps(version, "score").items():
        if output.endswith(".txt"):
            sjfa(line.format("new.txt"), *EARLIER_DEFAULTS * ("--wmap" in line and numbers(version) < [0, 7]))
            new, old = np.array(rows_in("new.txt")), np.array(rows_in(output))
            np.testing.assert_array_equal(new[:, :2], old[:, :2])
            np.testing.assert_allclose(new[:, 2].astype(float), old[:, 2].astype(float), 1e-3, 1e-4, err_msg=output)


def test_stored_inputs_give_the_stored_statistics_and_speakers(version):
    for output, line in steps(version, "accumulate-stats", "adapt").items():
        sjfa(line.format(f"new-{output}"))
        new, old = converted(f"new-{output}"), converted(output)
        np.testing.assert_array_equal(new.pop("ids"), old.pop("ids"))
        for name in old:
            np.testing.assert_allclose(new[name], old[name], 1e-3, 1e-3, err_msg=output)


def test_stored_files_can_be_trained_on(version):
    for output, line in steps(version, "train-", "build-tree", "svm-train").items():
        sjfa(line.format(f"new-{output}").replace("--variant tree-prior", "--variant levels"))
        assert converted(f"new-{output}").keys() >= converted(output).keys()


def test_new_features_fit_a_stored_ubm(version, chain):
    sjfa(f"extract-plp {FRONT_END}", chain / "corpus/dev/audio/d000-0.wav", "new")
    sjfa("accumulate-stats ubm new new-stats")
    assert converted("new-stats")["n"].sum() == pytest.approx(len(converted("new")["features"]))


@pytest.mark.parametrize("version", VERSIONS[1:], indirect=True)
def test_stored_models_keep_their_history(version):
    assert sjfa("info --history adapted").stdout == Path("history").read_text()


@pytest.mark.parametrize("version", VERSIONS[2:], indirect=True)
def test_a_stored_system_and_roster_give_the_stored_ratio(version, one_direction):
    sjfa("calibrate calibration tz.txt new.txt")
    assert rows_in("new.txt") == rows_in("llrs.txt")
    (expected,) = (float(row[2]) for row in rows_in("llrs.txt") if row[:2] == ["d000", "d000-1"])
    for known in "d000-0.wav", "--roster roster ann":
        verdict = json.loads(sjfa(f"verify system {known} d000-1.wav --least-speech 0.1 --json").stdout)
        assert verdict["llr"] == pytest.approx(expected, abs=1e-3)
    assert "ann" in sjfa("identify system roster d000-1.wav --least-speech 0.1").stdout


@pytest.mark.parametrize("version", VERSIONS[2:], indirect=True)
def test_a_stored_roster_that_has_learned_gives_the_stored_answers(version, request):
    if numbers(version) < [0, 6]:  # these scored in one direction
        request.getfixturevalue("one_direction")
    assert sjfa(ANSWERS["roster.json"]).stdout == Path("roster.json").read_text()
    for name, field in ("verdict.json", "llr"), ("identification.json", "candidates"):
        new, old = json.loads(sjfa(ANSWERS[name]).stdout), json.loads(Path(name).read_text())
        assert {name: new[name] for name in old} == old | {field: pytest.approx(old[field], abs=1e-5)}


@pytest.mark.parametrize("version", VERSIONS[2:], indirect=True)
def test_a_stored_system_gets_the_checks_that_its_file_allows(version):
    def verdict(*sides):
        return json.loads(sjfa("verify system --least-speech 0.1 --json", *sides).stdout)

    assert verdict("d000-0.wav", "d001-0.wav")["llr"] == pytest.approx(verdict("d001-0.wav", "d000-0.wav")["llr"])
    assert verdict("d000-0.wav", "d000-0.wav")["decision"] == "undecided"
    samples, rate = soundfile.read("d000-1.wav")
    soundfile.write("clipped.wav", np.clip(30 * samples, -1, 1), rate)
    assert "recalibrate" in verdict("d000-0.wav", "clipped.wav")["notes"][0]
    assert json.loads(sjfa("info system --json").stdout)["bounds"] == pytest.approx([-np.log(7), np.log(13)])
    sjfa("roster remove learned-roster bob")  # who holds the recording that ann learned from
    assert len(json.loads(sjfa("roster list learned-roster --json").stdout)["recordings"]) == 1
    assert "ann" in sjfa("identify system learned-roster d001-0.wav --least-speech 0.1").stdout


@pytest.mark.parametrize("version", VERSIONS[5:], indirect=True)
def test_a_stored_recalibrated_system_gives_the_stored_answer(version):
    new = json.loads(sjfa(RECALIBRATED_ANSWER).stdout)
    assert new["llr"] == pytest.approx(json.loads(Path("recalibrated.json").read_text())["llr"], abs=1e-3)


@pytest.mark.parametrize("version", ["0.2.0"], indirect=True)
@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("corpus/corpus.json", steps_of("0.2.0")["corpus"].format("corpus")),
        ("feats/features.json", "accumulate-stats ubm feats new"),
        ("ubm", "accumulate-stats ubm feats new"),
        ("tree", steps_of("0.2.0")["back-off"].format("new")),
        ("stats/shard-00001.safetensors", "adapt jfa stats new"),
        ("jfa", "adapt jfa stats new"),
        ("tree-prior", "adapt tree-prior stats new"),
        ("jfa-speakers/shard-00001.safetensors", f"score jfa-speakers stats-dev {TRIALS} new"),
        ("jfa-speakers/model.safetensors", f"score jfa-speakers stats-dev {TRIALS} new"),
        ("svms/shard-00001.safetensors", f"score svms stats-dev {TRIALS} new"),
        ("adapted/shard-00001.safetensors", "info --history adapted"),
        ("wmap", steps_of("0.2.0")["adapted.txt"].format("new")),
    ],
)
def test_a_newer_format_is_refused_with_the_name(version, file, line):
    if (path := Path(file)).suffix == ".json":
        path.write_text(replace(Record.parse(path.read_bytes(), path), format=LATER).text())
    else:
        write_tensors(path, replace(TensorFile(path).record, format=LATER), TensorFile(path).arrays())
    assert f"{file}: has format {LATER}, from a newer sjfa-tools" in refused(line)


def test_the_same_arrays_keep_the_checksum_by_which_other_files_name_them(version):
    for path in filter(is_tensor_file, sorted(Path().rglob("*"))):
        file = TensorFile(path)
        write_tensors(Path("new"), replace(file.record, checksum=""), file.arrays())
        assert TensorFile(Path("new")).record.checksum == file.record.checksum, path


def require_every_type_to_be_checked(path):
    """Give each array in turn another type that leaves the file's length right."""
    data = path.read_bytes()
    types = list(re.finditer(rb'"dtype":"([FI])(32|64)","shape":\[([\d,]*)', data))
    assert len(types) == len(TensorFile(path).arrays())
    for found in types:
        others = [{b"F": b"I", b"I": b"F"}[found[1]] + found[2]] + [b"F64"] * (b"0" in found[3].split(b","))
        for other in others:
            Path("changed").write_bytes(data[: found.start(1)] + other + data[found.end(2) :])
            for read in TensorFile.arrays, TensorFile.verify:
                with pytest.raises(SjfaError, match="its checksum is wrong"):
                    read(TensorFile(Path("changed")))


def test_a_changed_type_is_refused_in_a_stored_file(version):
    for path in filter(is_tensor_file, sorted(Path().rglob("*"))):
        require_every_type_to_be_checked(path)


def test_a_changed_type_is_refused_in_a_new_file(empty):
    arrays = {kind: np.arange(3, dtype=kind) for kind in ("int32", "int64", "float32", "float64")}
    arrays |= {"0/ancestors": np.arange(3), "loadings": np.zeros((2, 0), np.float32)}
    write_tensors(Path("new"), Record.of("part", {}, {}), arrays)
    require_every_type_to_be_checked(Path("new"))


@pytest.mark.parametrize(
    ("file", "kind"),
    [("svms/shard-00001.safetensors", SvmSettings), ("system", LearningSettings), ("jfa", JfaSettings)],
)
def test_a_setting_that_came_after_a_stored_file_says_what_held_before(version, file, kind):
    """Its default would do only until somebody changed that."""
    stored = TensorFile(Path(file)).record.settings if Path(file).exists() else kind().table()
    assert all("formerly" in declared.metadata for declared in fields(kind) if public_name(declared.name) not in stored)
    assert (
        kind.from_table(stored).table().items()
        >= {name: stored[name] for name in kind().table().keys() & stored}.items()
    )


@pytest.mark.parametrize("version", VERSIONS[2:], indirect=True)
def test_each_kind_of_file_has_a_version_of_its_own(version):
    system = TensorFile(Path("system"))
    write_tensors(Path("system"), replace(system.record, format=FORMATS["system"] + 1), system.arrays())
    assert FORMATS["system"] > FORMATS["ubm"]
    assert "from a newer sjfa-tools" in refused("info system")
