"""Every kind of exported system gives one ratio for one pair, by whichever way it is asked."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, file_states, refused, rows_in, sjfa, write_rows

from sjfa_tools.api import DecisionSettings, Roster, System
from sjfa_tools.scoring.verifier import Verifier
from sjfa_tools.stages.score import lists

TRIALS, ENROL, SHORT = "corpus/dev/trials", "--enrol corpus/dev/enrol", "--least-speech 0.5"
MEMBERS = "--cohort-list corpus/background/utt2spk --cohort-per-speaker 2"
COHORT = f"--cohort stats-bg {MEMBERS}"
# For each system: the models that are scored, the options of score, and the MODEL of export-system.
SYSTEMS = {
    "map": ("map", "", "ubm"),
    "tz": ("speakers", f"--norm tz {COHORT}", "jfa"),
    "zt": ("speakers", f"--norm zt {COHORT}", "speakers"),
    "z": ("speakers", f"--norm z {COHORT}", "jfa"),
    "as": ("speakers", f"--norm as --cohort-top 9 {COHORT}", "jfa"),
    "back-off": ("back-off-speakers", f"--norm tz {COHORT}", "back-off"),
    "svm": ("svms", "", "svms"),
    "nap-tz": ("nap", f"--norm tz {COHORT}", "nap"),
    "plda": ("ivectors", "", "extractor"),
    "plda-s": ("ivectors", f"--norm s {COHORT}", "extractor"),
}


@pytest.fixture(scope="module")
def exported(chain, tmp_path_factory):
    folder = shutil.copytree(chain, tmp_path_factory.mktemp("systems"), dirs_exist_ok=True)
    training = "stats-bg corpus/background/utt2spk"
    with contextlib.chdir(folder):
        sjfa(f"train-ivectors ubm {training} extractor --rank 6 --iterations 2")
        sjfa("build-tree ubm tree --shape 2/2")
        sjfa(f"train-sjfa ubm tree {training} back-off --variant back-off --speaker-rank 3 --session-rank 2")
        for model, speakers in ("ubm", "map"), ("extractor", "ivectors"), ("back-off", "back-off-speakers"):
            sjfa(f"adapt {model} stats {speakers} {ENROL}")
        sjfa("adapt jfa stats-bg numbered --only corpus/background/utt2spk")
        sjfa("svm-train speakers numbered nap --nap 2")
        for name, (models, options, model) in SYSTEMS.items():
            export(name, f"{models} stats {TRIALS} {name}.txt {options}", f"{model} stats-bg {name}.system {MEMBERS}")
    return folder


@pytest.fixture
def both_ways(exported, empty):
    return shutil.copytree(exported, empty, dirs_exist_ok=True)


@pytest.fixture
def here(exported, empty, one_direction, monkeypatch):
    """A system scores as the pipeline does: in one direction, without caution, and learning from rejected tests."""
    monkeypatch.setattr("sjfa_tools.scoring.evidence.LlrFunction.cautious", lambda _, llrs, *sides: llrs)
    for module in "stages.score.lists", "api.answers":
        monkeypatch.setattr(f"sjfa_tools.{module}.bayes_threshold", lambda _: -99)
    return shutil.copytree(exported, empty, dirs_exist_ok=True)


def export(name, scoring, parts):
    sjfa(f"score {scoring}")
    sjfa(f"train-calibration {TRIALS} {name}.txt {name}.calibration")
    sjfa(f"calibrate {name}.calibration {name}.txt {name}.llrs")
    sjfa(f"export-system {name}.calibration {parts}")


def values_in(path):
    """Those of calibrate are held to the bounds of 8 targets and 8 non-targets."""
    values = np.array([float(row[2]) for row in rows_in(path)])
    return values.clip(-np.log(9), np.log(9)) if path.endswith(".llrs") else values


def wav(name):
    return f"corpus/dev/audio/{name}.wav"


def enrolled(name):
    system, roster = System(f"{name}.system", DecisionSettings(least_speech=0.5)), Roster("people")
    for model, recording in rows_in("corpus/dev/enrol"):
        system.enrol(roster, model, wav(recording))
    return system, roster


@pytest.mark.parametrize("name", SYSTEMS)
def test_verify_identify_and_score_give_the_calibrated_score(here, name):
    (system, roster), trials, expected = enrolled(name), rows_in(TRIALS), values_in(f"{name}.llrs")
    assert np.ptp(expected) > 0.1
    sjfa(f"score {name}.system corpus/dev {TRIALS} out.txt {ENROL} {SHORT}")
    ways = {
        "score": values_in("out.txt"),
        "verify": [system.verify(wav(f"{model}-0"), wav(test)).llr for model, test, _ in trials],
        "identify": [system.identify(roster, wav(test), top=9).candidates[model] for model, test, _ in trials],
    }
    for way, found in ways.items():
        np.testing.assert_allclose(found, expected, atol=1e-3, err_msg=way)
    for test in {test for _, test, _ in trials}:
        assert (
            system.identify(roster, wav(test), top=1).candidates.items()
            <= system.identify(roster, wav(test)).candidates.items()
        )


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_ratio_is_the_mean_of_both_directions(both_ways, name, request, monkeypatch):
    monkeypatch.setattr("sjfa_tools.scoring.evidence.LlrFunction.cautious", lambda _, llrs, *sides: llrs)
    system, trials = System(f"{name}.system", DecisionSettings(least_speech=0.5)), rows_in(TRIALS)[::3]

    def both():
        pairs = [(wav(f"{model}-0"), wav(test)) for model, test, _ in trials]
        return np.array([[system.verify(*pair).llr, system.verify(*pair[::-1]).llr] for pair in pairs]).T

    found, swapped = both()
    np.testing.assert_allclose(found, swapped, atol=1e-4)
    sjfa(f"score {name}.system corpus/dev {TRIALS} out.txt {ENROL} {SHORT}")
    np.testing.assert_allclose(values_in("out.txt")[::3], found, atol=1e-3)
    request.getfixturevalue("one_direction")
    within = np.abs(directions := both()).max(axis=0) < system.bounds[1]
    np.testing.assert_allclose(found[within], directions.mean(axis=0)[within], atol=1e-4)
    assert within.any()


def test_a_large_system_and_its_roster_are_rounded_and_give_nearly_the_same_ratios(both_ways, monkeypatch):
    def llrs(name):
        (system, roster), tests = enrolled(name), [wav(f"d00{speaker}-1") for speaker in range(4)]
        found = [system.identify(roster, test, top=4).candidates for test in tests]
        assert [system.identify(roster, test, top=1).candidates for test in tests] == [
            dict([*own.items()][:1]) for own in found
        ]
        roster.path.unlink()
        sjfa(f"score {name}.system corpus/dev {TRIALS} out.txt {ENROL} {SHORT}")
        return np.array([*(own[model] for own in found for model in sorted(own)), *values_in("out.txt")])

    exact = llrs("tz")
    for limit in "system._MOST_EXACT_VALUES", "system._MOST_EXACT_LOADINGS", "roster_values._MOST_EXACT_VALUES":
        monkeypatch.setattr(f"sjfa_tools.store.{limit}", 0)
    sjfa(f"export-system tz.calibration jfa stats-bg small.system {MEMBERS}")
    assert Path("small.system").stat().st_size < 0.5 * Path("tz.system").stat().st_size
    assert 1e-5 < np.abs(llrs("small") - exact).max() < 0.05
    small, whole = (json.loads(sjfa(f"info --json {name}.system").stdout) for name in ("small", "tz"))
    assert small["encoders"] == whole["encoders"]


@pytest.mark.parametrize("name", ["map", "tz", "as", "back-off", "nap-tz", "plda", "plda-s"])
def test_the_ways_to_adapt_give_one_ratio(here, name):
    models, options, model = SYSTEMS[name]
    shift = "" if "tz" in options else "--shift 0"  # the pipeline corrects only TZ scores
    learning = f"--progressive unsupervised --weigh-by {name}.llrs --prior 0.3 --protocol paper"
    sjfa(f"score {models} stats {TRIALS} adapted.txt {options.replace('tz', 'tza')} {learning}")
    calibration = converted(f"{name}.calibration")
    expected = calibration["weights"] * values_in("adapted.txt") + calibration["offset"]
    assert np.abs(expected - values_in(f"{name}.llrs")).max() > 0.005

    settings = f"{MEMBERS} --prior 0.3 --protocol paper {shift}"
    sjfa(f"export-system {name}.calibration {model} stats-bg {name}.system {settings}")
    sjfa(f"score {name}.system corpus/dev {TRIALS} out.txt {ENROL} {SHORT} --progressive unsupervised")
    np.testing.assert_allclose(values_in("out.txt"), expected, atol=1e-3)
    system, roster = enrolled(name)
    found = [system.verify_enrolled(roster, model, wav(test), adapt=True).llr for model, test, _ in rows_in(TRIALS)]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("protocol", ["shared", "independent"])
def test_a_list_and_a_roster_revise_their_weights_alike(here, protocol):
    sjfa(f"export-system tz.calibration jfa stats-bg tz.system {MEMBERS} --prior 0.5 --protocol {protocol}")
    write_rows("mixed", trials := np.random.default_rng(0).permutation(rows_in(TRIALS)).tolist())
    sjfa(f"score tz.system corpus/dev mixed out.txt {ENROL} {SHORT} --progressive unsupervised")
    system, roster = enrolled("tz")
    verdicts = [system.verify_enrolled(roster, model, wav(test), adapt=True) for model, test, _ in trials]
    np.testing.assert_allclose([verdict.llr for verdict in verdicts], values_in("out.txt"), atol=1e-3)
    final = {(name, info.source): info.weight for name, infos in roster.speakers().items() for info in infos}
    first = {(model, f"{test}.wav"): verdict.weight for (model, test, _), verdict in zip(trials, verdicts, strict=True)}
    assert max(abs(final.get(trial, 0) - weight) for trial, weight in first.items()) > 0.02


@pytest.mark.parametrize("norm", ["tz", "tza"])
def test_a_system_that_was_calibrated_as_it_learned_by_a_wmap_is_exported(here, norm):
    sjfa(f"train-wmap {TRIALS} tz.txt wmap")
    scoring = f"speakers stats {TRIALS} new.txt --norm {norm} {COHORT} --progressive unsupervised --wmap wmap"
    scoring += " --prior 0.5"
    export("new", scoring, f"jfa stats-bg new.system {MEMBERS} --wmap wmap")
    assert "its models learn" in refused(f"export-system new.calibration jfa stats-bg out {MEMBERS}")
    system, roster = enrolled("new")
    found = [system.verify_enrolled(roster, model, wav(test), adapt=True).llr for model, test, _ in rows_in(TRIALS)]
    np.testing.assert_allclose(found, values_in("new.llrs"), atol=1e-3)
    sjfa(f"train-wmap {TRIALS} tz.txt other --prior 0.9")
    assert "did not give the weights" in refused(
        f"export-system new.calibration jfa stats-bg out {MEMBERS} --wmap other"
    )


@pytest.mark.parametrize(
    ("scoring", "model", "message"),
    [
        ("speakers feats {}", "jfa", "--method frames"),
        ("speakers stats {} --progressive oracle", "jfa", "only --progressive unsupervised"),
        (
            f"speakers stats {{}} --norm t {COHORT} --by-gender corpus/dev --by-gender corpus/background",
            "jfa",
            "gender",
        ),
        ("svms stats {}", "jfa", "give the folder from svm-train"),
        ("svms stats {}", "nap", "differ in their scoring"),
        ("ivectors stats {}", "jfa", "differ in their adaptation"),
    ],
)
def test_what_audio_alone_cannot_give_again_is_not_exported(here, scoring, model, message):
    sjfa("score " + scoring.format(f"{TRIALS} new.txt"))
    sjfa(f"train-calibration {TRIALS} new.txt calibration")
    assert message in refused(f"export-system calibration {model} stats-bg out {MEMBERS}")


@pytest.fixture
def pairs(here):
    """A folder of audio, and a list of pairs of its paths."""
    shutil.copytree("corpus/dev/audio", "audio/people")
    names = [(f"people/{model}-0.wav", f"people/{test}.wav") for model, test, _ in rows_in(TRIALS)]
    write_rows("pairs", names)
    return names


def test_each_recording_is_encoded_once_and_a_rerun_encodes_none(pairs, monkeypatch):
    calls, encode = [], Verifier.encode
    monkeypatch.setattr(Verifier, "encode", lambda *arguments: calls.append(1) or encode(*arguments))
    for _ in range(2):
        sjfa(f"score tz.system audio pairs out.txt {SHORT} -j 1")
        assert len(calls) == len({name for pair in pairs for name in pair})
    assert [tuple(row[:2]) for row in rows_in("out.txt")] == pairs
    np.testing.assert_allclose(values_in("out.txt"), values_in("tz.llrs"), atol=1e-3)
    assert json.loads(sjfa("info out.txt --json").stdout)["settings"]["calibrated"]
    shutil.copy("audio/people/d001-1.wav", "audio/people/d000-1.wav")
    assert "up to date" not in sjfa(f"score tz.system audio pairs out.txt {SHORT}").stderr


def test_jobs_and_cores_give_the_scores_of_a_single_run(pairs, monkeypatch):
    monkeypatch.setattr(lists, "_RECORDINGS_AT_ONCE", 5)
    sjfa(f"score tz.system audio pairs single.txt {SHORT} -j 1")
    sjfa(f"score tz.system audio pairs cores.txt {SHORT} -j 2")
    for job in 4, 2, 1, 3:  # the fourth has no share
        assert not Path("jobs.txt").exists()
        sjfa(f"score tz.system audio pairs jobs.txt {SHORT} --job {job}/4")
    assert Path("jobs.txt").read_text() == Path("cores.txt").read_text() == Path("single.txt").read_text()
    assert not list(Path().glob(".*job-*"))


def test_an_undecided_trial_gets_no_evidence_and_is_counted(pairs):
    samples, rate = soundfile.read("audio/people/d000-1.wav")
    soundfile.write("audio/people/d000-1.wav", 0 * samples, rate)
    soundfile.write("audio/people/d001-0.wav", samples[: rate // 3], rate)
    result = sjfa(f"score tz.system audio pairs out.txt {SHORT}")
    undecided = np.array([bool({"people/d000-1.wav", "people/d001-0.wav"} & {*pair}) for pair in pairs])
    np.testing.assert_allclose(values_in("out.txt"), values_in("tz.llrs") * ~undecided, atol=1e-3)
    assert not values_in("out.txt")[undecided].any()
    assert f"{undecided.sum()} undecided" in result.stderr
    assert "'d000-1', 'd001-0'" in result.stderr
    sjfa("score tz.system audio pairs none.txt --least-speech 99")
    assert not values_in("none.txt").any()


def test_unreadable_audio_stops_the_run_unless_it_may_be_skipped(pairs):
    Path("audio/people/d000-1.wav").write_bytes(b"RIFF")
    assert "d000-1.wav: " in refused("score tz.system audio pairs out.txt")
    assert "d000-1.wav: " in sjfa(f"score tz.system audio pairs out.txt {SHORT} --skip-failed").stderr
    assert [value == 0 for value in values_in("out.txt")] == [test == "people/d000-1.wav" for _, test in pairs]


def test_a_model_of_several_recordings_scores_as_in_verify(here):
    shutil.copy(wav("d000-0"), wav("copy"))
    write_rows("enrol", [["ann", "d000-0", "copy", "d000-2"]])
    write_rows("trials", [["ann", "d000-1"]])
    sjfa(f"score plda.system corpus/dev/audio trials out.txt --enrol enrol {SHORT}")
    verdict = json.loads(
        sjfa(f"verify plda.system {wav('d000-0')} {wav('d000-2')} {wav('d000-1')} {SHORT} --json").stdout
    )
    assert values_in("out.txt") == pytest.approx([verdict["llr"]], abs=1e-3)


def test_a_changed_list_or_folder_is_not_taken_for_the_earlier_one(pairs):
    write_rows("trials", [["ann", "d000-1"], ["bob", "d000-1"], ["ann", "d003-2"]])
    line, found = f"score tz.system audio trials out.txt --enrol enrol {SHORT}", []
    for names in ("ann", "bob"), ("bob", "ann"):
        write_rows("enrol", zip(names, ["d000-0", "d001-0"], strict=True))
        sjfa(line)
        found.append(values_in("out.txt"))
    np.testing.assert_allclose(found[0][:2], found[1][1::-1], atol=1e-5)
    Path("out.txt").unlink()
    sjfa(f"{line} --job 1/2")
    shutil.copy(wav("d002-0"), "audio/people/d002-9.wav")
    for job in 2, 1:
        sjfa(f"{line} --job {job}/2")
    np.testing.assert_array_equal(values_in("out.txt"), found[1])


def test_a_list_learns_no_more_from_a_copy_than_a_roster_does(pairs):
    shutil.copy(wav("d000-0"), "audio/copy.wav")
    sjfa(f"export-system tz.calibration jfa stats-bg eager {MEMBERS} --prior 0.5")
    write_rows("trials", [["d000-0", "copy"], ["d000-0", "d000-1"]])
    sjfa(f"score eager audio trials out.txt {SHORT} --progressive unsupervised")
    assert values_in("out.txt")[1] == pytest.approx(values_in("tz.llrs")[0], abs=1e-3)


def test_a_cohort_with_other_speakers_is_not_exported(here):
    sjfa(f"score speakers stats {TRIALS} new.txt --norm tz --cohort stats-bg --cohort-list corpus/background/utt2spk")
    sjfa(f"train-calibration {TRIALS} new.txt calibration")
    assert "cohort-speakers" in refused("export-system calibration jfa stats-bg out")


def test_slips_with_a_system_are_refused(pairs):
    assert "--norm needs MODELS other than a SYSTEM" in refused("score tz.system audio pairs out --norm t", status=2)
    assert "no other kind" in refused("score tz.system audio pairs out --progressive oracle", status=2)
    assert "--enrol needs a SYSTEM" in refused(f"score speakers stats {TRIALS} out {ENROL}", status=2)
    assert "'d000' is not in corpus/dev" in refused(f"score tz.system corpus/dev {TRIALS} out")
    assert "is both an input and the output" in refused("score tz.system audio pairs pairs")


def test_embed_gives_the_vectors_of_adapt_in_every_form(here):
    sjfa("adapt extractor stats each")
    expected = converted("each")
    for encoder, output in (
        ("extractor", "folder"),
        ("plda.system", "a.npz"),
        ("extractor", "b.ark"),
        ("extractor", "c.scp"),
    ):
        sjfa(f"embed {encoder} corpus/dev {output}")
        found = converted(output)
        assert list(found) == ["ids", "vectors"]
        assert found["ids"].tolist() == expected["ids"].tolist()
        np.testing.assert_allclose(found["vectors"], expected["vectors"], atol=1e-4)
    assert not any(
        Path(name).stat().st_mode & 0o077 for name in ("a.npz", "b.ark", "c.ark", "folder/shard-00001.safetensors")
    )
    before = file_states("folder")
    sjfa("embed extractor corpus/dev folder")
    assert file_states("folder") == before
    for job in 1, 2:
        sjfa(f"embed extractor corpus/dev jobs --job {job}/2")
    np.testing.assert_array_equal(converted("jobs")["vectors"], converted("folder")["vectors"])
    assert "is not a file of vectors" in refused("embed extractor corpus/dev corpus/background/wav.scp")


def test_embed_leaves_out_silence_only_if_it_may(pairs):
    for name in "d000-0", "d000-1", "d000-2", "d001-0", "d002-1":  # all of the first shard, too
        soundfile.write(f"audio/people/{name}.wav", np.zeros(8000), 8000)
    assert "d000-0.wav: " in refused("embed tz.system audio vectors")
    assert "7 vectors of 4 columns" in sjfa("embed tz.system audio vectors --skip-failed").stderr
    sjfa("embed jfa corpus/dev all")
    found, whole = converted("vectors"), converted("all")
    np.testing.assert_allclose(found["vectors"], whole["vectors"][np.isin(whole["ids"], found["ids"])], atol=1e-5)


def test_vectors_of_another_encoder_are_refused_though_their_size_fits(here):
    sjfa("train-jfa ubm stats-bg corpus/background/utt2spk other --speaker-rank 4 --session-rank 1")
    sjfa("embed jfa corpus/background training")
    sjfa("train-backend training corpus/background/utt2spk backend")
    sjfa("embed other corpus/dev vectors")
    for line in "adapt backend vectors out", f"score backend vectors {TRIALS} out {ENROL}":
        assert all(word in refused(line) for word in ("differ in their encoder", "backend: fingerprint", "vectors: "))
