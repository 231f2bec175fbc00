"""The exported system: enrol, verify and identify, against the recipe's own scores."""

import io
import json
import math
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from conftest import flip_byte, refused, rows_in, sjfa, write_rows
from encoding import encoded
from test_recipes import run_recipe
from test_rttm import rttm
from test_streams import named_pipe, piped

from sjfa_tools.api import (
    DecisionSettings,
    Excerpt,
    Identification,
    Roster,
    SjfaError,
    System,
    diarisation_error,
    labelled,
)
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.backends.svm import SvmBackend
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.evidence import LlrFunction
from sjfa_tools.scoring.normalisation import CohortStatistics, Normaliser
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.sketches import rough_llrs, sketch
from sjfa_tools.scoring.subsystem import NormalisedVector, Subsystem
from sjfa_tools.scoring.verifier import TrialSide, Verifier

FRONT_ENDS = "mel", "linear", "plp"
RANKS = "speaker-rank = 20\nsession-rank = 6\niterations = 3\n"
SMALL = f"[train-ubm]\ngaussians = 16\n[train-jfa]\n{RANKS}[train-sjfa]\n{RANKS}[recalibrate]\nversions = 300\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    sjfa("prepare synthetic --speakers 16 --trial-speakers 8 --recordings 4", folder / "corpus")
    (folder / "small.toml").write_text(SMALL)
    options = "--systems", "best,best-progressive", "--frontends", ",".join(FRONT_ENDS), "-C", folder / "small.toml"
    result = run_recipe("corpus", folder / "corpus", folder / "work", *options)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def here(trained, empty):
    """A working folder with only a copy of the system, and eval's audio."""
    shutil.copy(trained / "work/system", "system")
    for audio in (trained / "corpus/eval/audio").iterdir():
        Path(audio.name).symlink_to(audio)
    return empty


@pytest.fixture
def system(here):
    return System("system", DecisionSettings(least_speech=2))


@pytest.fixture
def people(system):
    roster = Roster("people")
    for number in range(6):
        system.enrol(roster, f"e00{number}", f"e00{number}-0.wav")
    return roster


def scores_in(path):
    return [(model, test, float(score)) for model, test, score in rows_in(path)]


def answer(line, *more):
    return json.loads(sjfa(f"{line} --json", *more).stdout)


def test_verify_gives_the_recipes_score(trained, system):
    scores = scores_in(trained / "work/scores/eval/best.txt")[::5]
    found = [system.verify(f"{model}-0.wav", f"{test}.wav").llr for model, test, _ in scores]
    np.testing.assert_allclose(found, [score for *_, score in scores], atol=1e-3)
    model, test, score = scores[0]
    assert answer(f"verify system {model}-0.wav {test}.wav")["llr"] == pytest.approx(score, abs=1e-3)


def test_the_fusion_is_calibrated_and_far_better_than_chance(trained):
    dev, held_out = (
        answer("eval", trained / f"corpus/{name}/trials", trained / f"work/scores/{name}/best.txt")
        for name in ("dev", "eval")
    )
    assert dev["cllr"] < dev["min_cllr"] + 0.2
    assert held_out["eer"] < 0.25


def test_an_adapting_speaker_scores_as_in_the_recipe(trained, system, people):
    own = [trial for trial in scores_in(trained / "work/scores/eval/best.txt") if trial[0] in ("e000", "e001", "e002")]
    write_rows("some", [trial[:2] for trial in own])
    data, file = trained / "corpus/eval", trained / "work/system-progressive"
    sjfa("score --progressive unsupervised --voices one --enrol", data / "enrol", file, data, "some", "out.txt")
    trials, system = scores_in("out.txt"), System(file, system.settings)
    expected, plain = (np.array([score for *_, score in each]) for each in (trials, own))
    verdicts = [system.verify_enrolled(people, model, f"{test}.wav", adapt=True) for model, test, _ in trials]
    np.testing.assert_allclose([verdict.llr for verdict in verdicts], expected, atol=1e-3)
    assert not any(verdict.weight for verdict, llr in zip(verdicts, plain, strict=True) if llr < math.log(9.9))
    assert np.abs(expected - plain).max() > 0.3
    assert {0, 1} == {verdict.weight > 0 for verdict in verdicts}


@pytest.mark.parametrize(("name", "options"), [("", ""), ("-progressive", "--progressive unsupervised")])
def test_a_system_scores_a_list_from_audio_as_the_recipe_does(trained, empty, name, options):
    data = trained / "corpus/eval"
    options += f" --enrol {data}/enrol --least-speech 2"
    sjfa(f"score {trained}/work/system{name} {data} {data}/trials out.txt {options}")
    found, expected = scores_in("out.txt"), scores_in(trained / f"work/scores/eval/best{name}.txt")
    assert found == [(model, test, pytest.approx(score, abs=1e-3)) for model, test, score in expected]


def test_the_decision_follows_the_costs(here):
    llr = answer("verify system e000-0.wav e001-1.wav")["llr"]
    for margin, decision in (0.1, "different"), (-0.1, "same"):
        prior = 1 / (1 + math.exp(llr + margin))
        verdict = answer(f"verify system e000-0.wav e001-1.wav --c-miss 1 --p-target {prior}")
        assert (verdict["decision"], verdict["threshold"]) == (decision, pytest.approx(llr + margin))


@pytest.mark.parametrize("kind", ["short", "silent", "noise", "empty"])
def test_too_little_speech_gets_no_score(system, people, random, kind):
    speech, rate = soundfile.read("e000-1.wav")
    samples = {"short": speech[: rate // 3], "silent": 0 * speech, "noise": random.normal(0, 0.1, 80_000), "empty": []}[
        kind
    ]
    soundfile.write("little.wav", samples, rate)
    for line in "e000-0.wav little.wav", "little.wav e000-0.wav", "--roster people e000 little.wav --adapt":
        verdict = answer(f"verify system {line}")
        assert (verdict["decision"], verdict["llr"], verdict["weight"]) == ("undecided", None, 0)
    assert answer("identify system people little.wav")["candidates"] == {}
    assert "undecided" in sjfa("identify system people little.wav").stdout
    assert "speech" in refused("enrol system people new little.wav")


def test_music_is_not_taken_for_a_speaker(here, random):
    times = np.arange(2400) / 8000
    for name in "a", "b":
        notes = [np.sin(2 * np.pi * pitch * times) * np.exp(-12 * times) for pitch in random.uniform(200, 900, 30)]
        soundfile.write(f"{name}.wav", np.concatenate(notes) / 2, 8000)
    verdict = answer("verify system a.wav b.wav")
    assert (verdict["decision"], verdict["llr"]) == ("undecided", None)
    assert "a.wav has no speech" in verdict["notes"][0]


def test_a_trained_system_tells_speakers_apart_without_a_download(system):
    (first, rate), (second, _) = map(soundfile.read, ["e000-0.wav", "e001-0.wav"])
    talk, change = (np.concatenate([first, second]), rate), len(first) / rate
    turns = [(0, change, "first"), (change, change + len(second) / rate, "second")]
    assert diarisation_error(turns, system.diarise(talk))["der"] < 0.1
    assert len(system.diarise("e000-0.wav").speakers) == 1
    assert system.verify("e001-3.wav", talk).voices == 2


def test_a_verdict_says_what_to_doubt(trained, system):
    assert system.verify("e000-0.wav", "e000-0.wav").decision == "undecided"
    scores = scores_in(trained / "work/scores/eval/best.txt")
    assert min(score for *_, score in scores) == pytest.approx(system.bounds[0])
    for model, test, score in scores[::4]:
        notes = " ".join(system.verify(f"{model}-0.wav", f"{test}.wav").notes)
        assert ("at its bound" in notes) == np.isclose(score, system.bounds).any()
        assert ("leans the other way" in notes) == (0 < score < math.log(9.9))
    with pytest.raises(TypeError):
        bool(system.verify("e000-0.wav", "e001-0.wav"))


def test_slips_in_enrolment_are_refused(people):
    assert not people.path.stat().st_mode & 0o077
    assert "NAME is missing" in refused("enrol system people e006-0.wav e006-1.wav", status=2)
    assert "did you mean 'e001'" in refused("enrol system people e001x e001-1.wav --add")
    assert "has 'e001'" in refused("enrol system people E001 e001-1.wav")
    assert "--roster" in refused("verify system people e001 e001-1.wav")


def test_arrays_and_other_rates_score_as_the_file_does(system):
    expected = system.verify("e000-0.wav", Path("e000-1.wav")).llr
    for kind in "float32", "float64", "int16", "int32":
        samples, rate = soundfile.read("e000-1.wav", dtype=kind)
        for form in samples, np.stack([samples, samples]), np.stack([samples, samples], 1):
            assert system.verify("e000-0.wav", (form, rate)).llr == pytest.approx(expected, abs=1e-4)
    samples = soundfile.read("e000-1.wav")[0]
    assert system.verify("e000-0.wav", (soxr.resample(samples, 8000, 44100), 44100)).llr == pytest.approx(expected, 0.3)
    for audio, cause in [
        (samples, "needs its sample rate"),
        ((samples, 4000), "needs at least 8000 Hz"),
        ((np.stack([samples, -samples], 1), 8000), "channels differ"),
        ((samples * np.nan, 8000), "NaN"),
        ((samples.astype(np.uint8), 8000), "uint8"),
        ("missing.wav", "missing.wav"),
    ]:
        with pytest.raises(SjfaError, match=cause):
            system.verify("e000-0.wav", audio)


def test_several_recordings_enrol_as_one_speaker_and_none_counts_twice(system):
    both = system.verify(["e000-0.wav", "e000-2.wav"], "e000-1.wav")
    assert both.llr != pytest.approx(system.verify("e000-0.wav", "e000-1.wav").llr, abs=0.01)
    shutil.copy("e000-0.wav", "copy.wav")
    sjfa("enrol system people ann e000-0.wav copy.wav")
    sjfa("enrol system people ann e000-0.wav")
    assert "--add or --replace" in refused("enrol system people ann e000-2.wav")
    sjfa("enrol system people ann e000-2.wav --add")
    enrolled = system.verify_enrolled(Roster("people"), "ann", "e000-1.wav")
    assert (enrolled.llr, enrolled.known_seconds) == (pytest.approx(both.llr, abs=1e-4), both.known_seconds)
    sjfa("enrol system people ann e001-0.wav --replace")
    assert [held["source"] for held in answer("roster list people")["recordings"]] == ["e001-0.wav"]


def test_a_recording_that_was_learned_is_no_test(system, people):
    assert system.verify_enrolled(people, "e000", "e000-1.wav", adapt=True).weight > 0
    assert "no longer a test" in refused("verify system --roster people e000 e000-1.wav")
    assert "has learned from e000-1.wav" in refused("enrol system people e000 e000-1.wav --add")
    assert system.verify_enrolled(people, "e000", "e000-0.wav", adapt=True).weight == 0


def test_identify_ranks_by_the_scores_of_verify(system, people):
    for test in "e000-1.wav", "e003-2.wav", "e007-1.wav":
        exact = {name: system.verify_enrolled(people, name, test).llr for name in people.speakers()}
        best = sorted(exact.items(), key=lambda pair: -pair[1])
        found = system.identify(people, test, top=99).candidates
        assert (found, list(found.values())) == (exact, [llr for _, llr in best])
        assert list(system.identify(people, test, top=2).candidates.items()) == list(found.items())[:2]


def test_identify_names_a_speaker_until_they_are_removed(people):
    assert answer("identify system people e002-0.wav")["speaker"] == "e002"
    assert "e0002" in refused("roster remove people e002 e0002")
    sjfa("roster remove people e002")
    assert b"e002" not in Path("people").read_bytes()
    found = answer("identify system people e002-0.wav")
    assert (found["decision"], found["speaker"]) == ("nobody", None)
    sjfa("roster remove people", *people.speakers())
    assert b"e00" not in Path("people").read_bytes()
    assert "no speakers" in refused("identify system people e002-0.wav")


@pytest.mark.parametrize(
    ("llrs", "decision"),
    [
        ([2.3], "identified"),
        ([2.2], "nobody"),
        ([4] + 9 * [-9], "nobody"),
        ([5] + 9 * [-9], "identified"),
        ([9, 8], "ambiguous"),
    ],
)
def test_more_speakers_need_more_evidence(llrs, decision):
    assert Identification.of({"ann": llrs[0]}, np.array(llrs, float), 5, DecisionSettings()).decision == decision


@pytest.mark.parametrize(("llr", "decision"), [(5, "undecided"), (1, "undecided"), (-3, "nobody")])
def test_a_roster_too_large_for_the_bound_gives_candidates(llr, decision):
    found = Identification.of({"ann": llr}, np.array([llr] + 999 * [-9.0]), 5, DecisionSettings(), bound=5)
    assert (found.decision, found.candidates) == (decision, {"ann": llr})
    assert any("supports no ratio above 5.00" in note for note in found.notes) == (decision == "undecided")


def test_sketches_score_nearly_as_the_models_do(random, one_direction):
    def sides(deviation, bias):
        vectors = (random.laplace(size=size).astype(np.float32) for size in (999, 5000))
        statistics = CohortStatistics(random.normal(size=1), np.array([deviation]))
        own = [*map(NormalisedVector, vectors, [statistics] * 2, [0, bias], strict=True)]
        return TrialSide(own, own, np.zeros((1, 9)))

    parts = [Subsystem(None, backend, Normaliser("tz")) for backend in (LinearBackend, SvmBackend)]
    verifier = Verifier(parts, LlrFunction(Calibrator(np.array([0.6, 0.8]), 0.0), (-9, 9)), LearningSettings())
    speakers, test = [sides(1, random.normal(0, 50)) for _ in range(20)], sides(150, 0)
    exact = [verifier.compare(speaker, test).fitted for speaker in speakers]
    assert np.std(exact) > 0.5
    sketches = b"".join(sketch(verifier, speaker) for speaker in speakers)
    np.testing.assert_allclose(rough_llrs(verifier, sketches, test), exact, atol=0.06)


@pytest.mark.parametrize(
    "name", ["../up", "a/b", 'it\'s "x"', "$(touch x)", "<script>", "-n", "=1+1", "Zoë 李", "'; --"]
)
def test_a_name_stays_text(here, name):
    before = set(here.parent.rglob("*"))
    sjfa("enrol -- system people", name, "e000-0.wav")
    assert answer("identify system people e000-0.wav")["speaker"] == name
    assert sjfa("roster list people").stdout.endswith(f"  {name}\n")
    assert set(here.parent.rglob("*")) - before == {here / "people"}


def test_a_folder_is_enrolled_apart_from_those_who_fail(here):
    for name, audio in ("Ann Lee", "e000-0.wav"), ("Ann Lee", "e000-1.wav"), ("bob", "e001-0.wav"), ("cy", "system"):
        Path("voices", name).mkdir(parents=True, exist_ok=True)
        shutil.copy(audio, Path("voices", name, audio).with_suffix(".wav"))
    with pytest.raises(SjfaError, match=r"(?s)cy/system.wav: cannot be read.*1 of 3 speakers"):
        System("system").enrol_all(Roster("people"), "voices")
    shutil.copy("e002-0.wav", "voices/cy/system.wav")
    sjfa("enrol system people --from voices")
    assert {name: len(held) for name, held in Roster("people").speakers().items()} == {"Ann Lee": 2, "bob": 1, "cy": 1}


def test_enrolments_at_the_same_time_are_all_kept(system):
    system.enrol(Roster("people"), "ann", "e000-0.wav")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: system.enrol(Roster("people"), "ann", f"e00{i}-0.wav", add=True, force=True), range(8)))
    assert len(Roster("people").speakers()["ann"]) == 8


def test_other_files_are_not_taken_for_a_roster_or_a_system(people):
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE speakers (name)")
    for file in "system", "other.db", "e001-0.wav":
        assert "expected a roster" in refused(f"enrol system {file} ann e000-0.wav")
    assert "expected a system" in refused("verify e000-0.wav e000-1.wav e000-2.wav")
    assert "no such file" in refused("identify system missing e000-0.wav")
    assert "speech" in refused("enrol system new ann e000-0.wav --least-speech 99")


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_damage_is_refused(people, share):
    flip_byte("system", int(share * Path("system").stat().st_size))
    assert "system: its checksum is wrong" in refused("verify system e000-0.wav e000-1.wav")
    with closing(sqlite3.connect("people")) as file:
        value = file.execute("SELECT sums FROM sums WHERE name = 'e003'").fetchone()[0]
    start = int(share * len(value))
    flip_byte("people", Path("people").read_bytes().index(value[start : start + 16]))
    assert "'e003' is damaged" in refused("info people")
    Path("people").write_bytes(Path("people").read_bytes()[: int(share * Path("people").stat().st_size)])
    assert "people: " in refused("info people")


def export(trained, names=FRONT_ENDS, options="--cohort-per-speaker 1"):
    best = trained / "work/best"
    parts = " ".join(f"{best}/{name}/sjfa/model {best}/{name}/stats/background" for name in names)
    return f"export-system {best}/calibration-best {parts} new --cohort-list {best}/perturbed/utt2spk {options}"


def test_a_roster_depends_on_the_encoders_and_not_on_the_calibration_or_the_cohort(trained, people):
    data, best = trained / "corpus", trained / "work/best"
    cohort = [f"--cohort {best}/{name}/stats/background --norm as" for name in FRONT_ENDS]
    for name, options in zip(FRONT_ENDS, cohort, strict=True):
        sjfa(f"score {best}/{name}/sjfa/speakers/dev {best}/{name}/stats/dev {data}/dev/trials {name}.txt {options}")
    parts = [f"{best}/{name}/sjfa/model {best}/{name}/stats/background" for name in FRONT_ENDS]
    for system, count in ("new", 3), ("fewer", 2):
        sjfa(f"train-calibration {data}/dev/trials {'.txt '.join(FRONT_ENDS[:count])}.txt calibration")
        sjfa(f"export-system calibration {' '.join(parts[:count])} {system}")

    expected = {f"e00{number}": answer(f"verify new e00{number}-0.wav e000-1.wav")["llr"] for number in range(6)}
    assert expected["e000"] != pytest.approx(answer("verify system e000-0.wav e000-1.wav")["llr"], abs=0.01)
    best_two = dict(sorted(expected.items(), key=lambda pair: -pair[1])[:2])
    for is_stale in True, False:
        result = sjfa("identify new people e000-1.wav --top 2 --json")
        assert json.loads(result.stdout)["candidates"] == pytest.approx(best_two, abs=1e-4)
        assert ("other cohorts" in result.stderr) == is_stale
        sjfa("enrol new people e000 e000-0.wav")

    ours, theirs = (answer(f"info {name}")["fingerprint"] for name in ("new", "fewer"))
    message = refused("identify fewer people e000-1.wav")
    assert f"people: system {ours}" in message
    assert f"fewer: system {theirs}" in message


def test_only_what_was_calibrated_is_exported(trained, here):
    assert "differ in their adaptation" in refused(export(trained, FRONT_ENDS[::-1]))
    assert "differ in their cohort" in refused(export(trained, options="--cohort-per-speaker 2"))
    assert "for each of them" in refused(export(trained, FRONT_ENDS[:2]))


def test_bytes_open_files_and_streams_give_the_answer_of_the_path(system, people):
    known, questioned = Path("e000-0.wav"), Path("e000-1.wav")
    expected = pytest.approx(system.verify(known, questioned).llr, abs=1e-4)
    with known.open("rb") as file:
        assert system.verify(file, questioned.read_bytes()).llr == expected
    assert system.verify([bytearray(known.read_bytes())], io.BytesIO(questioned.read_bytes())).llr == expected
    with named_pipe("pipe", known.read_bytes()):
        assert json.loads(piped("verify system pipe - --json", questioned.read_bytes()).stdout)["llr"] == expected
    piped("enrol system others ann -", known.read_bytes())
    found = json.loads(piped("identify system others - --json", questioned.read_bytes()).stdout)
    assert found["candidates"] == {"ann": expected}
    with known.open() as text, pytest.raises(SjfaError, match="'rb'"):
        system.verify(text, questioned)


def test_a_phones_memo_is_verified_as_its_wav_is(system):
    samples, rate = soundfile.read("e000-1.wav", dtype="float32")
    stereo = np.stack([soxr.resample(samples, rate, 44_100)] * 2, 1)
    Path("memo.m4a").write_bytes(encoded(stereo, 44_100, "ipod", "alac"))
    assert system.verify("e000-0.wav", "memo.m4a").llr == pytest.approx(
        system.verify("e000-0.wav", "e000-1.wav").llr, abs=1
    )


@pytest.fixture
def talk(here):
    """talk.wav and its RTTM: e000 as A, e001 as B, and e000 again as C. Gives the three turns."""
    parts = [soundfile.read(f"{name}.wav")[0] for name in ("e000-1", "e001-1", "e000-2")]
    soundfile.write("talk.wav", np.concatenate(parts), 8000)
    turns = list(pairwise(np.cumsum([0, *map(len, parts)]) / 8000))
    rttm(*(("talk", start, end - start, who) for who, (start, end) in zip("ABC", turns, strict=True)), path="talk.rttm")
    return turns


def test_rttm_chooses_the_speaker_who_is_verified(system, talk):
    first, second, third = (Excerpt("talk.wav", [turn]) for turn in talk)
    for label, turn, alone in ("A", first, "e000-1.wav"), ("B", second, "e001-1.wav"):
        verdict, whole = system.verify("e000-0.wav", turn), system.verify("e000-0.wav", alone)
        assert verdict.questioned_seconds == pytest.approx(whole.questioned_seconds, rel=0.15)
        assert (verdict.llr > 0) == (whole.llr > 0) == (label == "A")
        expected = pytest.approx(verdict.llr, abs=1e-4)
        assert system.verify("e000-0.wav", labelled("talk.wav", "talk.rttm", label)).llr == expected
        options = f"--labels talk.rttm --label {label}"
        assert answer(f"verify system e000-0.wav talk.wav {options}")["llr"] == expected
        printed = piped(f"verify system e000-0.wav - --json {options}", Path("talk.wav").read_bytes()).stdout
        assert json.loads(printed)["llr"] == expected
    within = system.verify(first, third)
    assert not [note for note in within.notes if "very recording" in note]
    for known in "--known-label A", "--known-label A --known-labels talk.rttm":
        assert answer(f"verify system talk.wav talk.wav {known} --labels talk.rttm --label C")["llr"] == pytest.approx(
            within.llr, abs=1e-4
        )


def test_turns_are_not_taken_for_another_recording_than_their_own(system, talk):
    turns = Excerpt("talk.wav", np.array(talk[:1]))
    assert system.verify(turns, "talk.wav").decision == "undecided"
    with pytest.raises(SjfaError, match="with other labels"):
        system.enrol(Roster("new"), "ann", [turns, Excerpt("talk.wav", [(1, talk[0][1])])])


def test_rttm_chooses_the_speaker_who_is_enrolled_or_identified(people, talk):
    for label, name in ("A", "e000"), ("B", "e001"):
        options = f"--labels talk.rttm --label {label}"
        found = answer(f"identify system people talk.wav {options}")["candidates"]
        assert next(iter(found)) == name
        assert answer(f"verify system --roster people {name} talk.wav {options}")["llr"] == pytest.approx(found[name])
        sjfa(f"enrol system others {name} talk.wav {options}")
    assert next(iter(answer("identify system others e001-2.wav")["candidates"])) == "e001"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("verify system e000-0.wav talk.wav --labels talk.rttm", "choose among A, B, C"),
        ("verify system e000-0.wav e000-1.wav --labels talk.rttm --label A", "names none of"),
        ("verify system e000-0.wav talk.wav --labels talk.rttm --label A --known-label B", "no turns for 'e000-0'"),
        ("enrol system people ann talk.wav e000-0.wav --labels talk.rttm --label A", "no turns for 'e000-0'"),
        ("verify system e000-0.wav e000-1.wav --known-labels talk.rttm --known-label C", "only for talk"),
    ],
)
def test_labels_that_do_not_fit_are_refused(talk, line, message):
    assert message in refused(line)
