"""Answers that can be trusted: shared and other sounds, damage, validation, recalibration, reports and rosters."""

import hashlib
import html
import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import flip_byte, refused, rows_in, sjfa, write_rows
from test_decisions import SMALL, answer
from test_recipes import run_recipe
from test_report import Page

from sjfa_tools.api import DecisionSettings, Roster, System
from sjfa_tools.stages.labelled import read_labelled

RATE = 8000


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    sjfa("prepare synthetic --speakers 30 --trial-speakers 14 --recordings 4", folder / "corpus")
    (folder / "small.toml").write_text(SMALL)
    result = run_recipe(
        "corpus",
        folder / "corpus",
        folder / "work",
        "--systems",
        "best",
        "--frontends",
        "mel",
        "-C",
        folder / "small.toml",
    )
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def system(trained, empty):
    shutil.copy(trained / "work/system", "system")
    shutil.copytree(trained / "corpus/eval", "eval")
    return System("system")


def wav(name):
    return f"eval/audio/{name}.wav"


def read(name):
    return soundfile.read(wav(name))[0]


def strangers_and_true_pairs(system, change):
    pairs = [[(f"e00{n}-0", f"e00{n + step}-1") for n in range(8)] for step in (2, 0)]
    return [[system.verify(*((change(read(name)), RATE) for name in pair)) for pair in own] for own in pairs]


def same(verdicts):
    return sum(verdict.decision == "same" for verdict in verdicts)


@pytest.mark.parametrize(("sound", "field"), [("beep", "other_sounds"), ("greeting", "shared")])
def test_a_sound_on_both_sides_is_left_out_and_reported(system, sound, field):
    start = np.sin(np.arange(RATE) * 0.8) / 4 if sound == "beep" else read("e013-0")
    strangers, true_pairs = strangers_and_true_pairs(system, lambda samples: np.append(start, samples))
    assert same(strangers) == 0
    assert same(true_pairs) >= same(strangers_and_true_pairs(system, np.array)[1]) - 1 > 2
    for use in strangers[0].recordings:
        assert getattr(use, field)[0] == pytest.approx((0, len(start) / RATE), abs=0.8)
    assert sum("left out" in note for note in strangers[0].notes) == 2


@pytest.mark.parametrize("damage", ["clipping", "noise"])
def test_shared_damage_does_not_make_strangers_the_same(system, random, damage):
    def change(samples):
        return (
            samples.clip(-0.03, 0.03)
            if damage == "clipping"
            else samples + random.normal(0, samples.std() / 1.8, len(samples))
        )

    assert same(strangers_and_true_pairs(system, change)[0]) == 0


def test_a_short_clip_gets_weaker_evidence(system):
    whole, short = (
        [system.verify(wav(f"e00{n}-0"), (read(f"e00{n}-1")[:end], RATE)).llr for n in range(8)]
        for end in (None, 10_000)
    )
    assert 0 < np.mean(short) < np.mean(whole)


def test_speech_unlike_the_calibrations_is_declined(system, shared):
    verdict = system.verify(*sorted((shared / "voices/read/dev/audio").iterdir())[::20][:2])
    assert verdict.decision == "undecided"
    assert all(word in verdict.notes[0] for word in ("recalibrate", "pretrained"))


def test_a_list_and_a_roster_leave_shared_sound_out_as_verify_does(system):
    for name in "e000-0", "e000-1", "e002-0", "e002-1":
        soundfile.write(wav(name), np.append(read("e013-0")[: 3 * RATE], read(name)), RATE)
    soundfile.write(wav("copy"), read("e000-0")[333:] / 3, RATE)
    write_rows("pairs", pairs := [("e000-0", test) for test in ("e000-1", "e002-1", "e000-2", "copy")])
    result = sjfa("score system eval/audio pairs llrs.txt --voices one")
    system = System("system", DecisionSettings(voices="one"))
    expected = [system.verify(wav(known), wav(test)).llr for known, test in pairs]
    assert [float(row[2]) for row in rows_in("llrs.txt")] == pytest.approx([*expected[:3], 0], abs=1e-3)
    assert expected[3] is None
    assert "in 3 trials both sides hold the same sound" in result.stderr

    system.enrol(people := Roster("people"), "ann", wav("e000-0"))
    assert system.verify_enrolled(people, "ann", wav("e002-1")).decision != "same"
    assert system.identify(people, wav("e002-1")).speaker is None
    assert system.identify(people, wav("copy")).decision == "undecided"


def test_an_enrolment_that_is_mostly_a_shared_greeting_is_no_model(system):
    system, greeting = System("system", DecisionSettings(voices="one")), read("e008-0")
    system.enrol(people := Roster("people"), "ann", (np.append(greeting, read("e006-0")[: 3 * RATE]), RATE))
    test = np.append(greeting, read("e008-1")), RATE
    for found in system.verify_enrolled(people, "ann", test), system.identify(people, test):
        assert found.decision == "undecided"
        assert "much of the enrolment of 'ann'" in found.notes[0]


def test_a_quieter_copy_counts_nowhere_as_another_recording(system):
    for name in "e006-0", "e006-1":
        soundfile.write(wav(f"quiet-{name}"), read(name) / 2, RATE)
    assert len(system.enrol(Roster("people"), "ann", [wav("e006-0"), wav("quiet-e006-0")])) == 1
    assert len(system.enrol(Roster("people"), "ann", wav("quiet-e006-0"), add=True)) == 1
    write_rows("enrol", [("ann", "e006-0", "quiet-e006-0")])
    write_rows("trials", [("ann", name) for name in ("e000-1", "e006-1", "quiet-e006-1")])
    sjfa("score system eval/audio trials llrs.txt --enrol enrol --progressive unsupervised")
    expected = [system.verify(wav("e006-0"), wav(name)).llr for name in ("e000-1", "e006-1")]
    assert [float(row[2]) for row in rows_in("llrs.txt")] == pytest.approx([*expected, 0], abs=1e-3)


def test_a_true_pair_is_not_called_different_for_want_of_a_wider_bound(system):
    verdict = System("system", DecisionSettings(p_target=1e-6)).verify(wav("e006-0"), wav("e006-1"))
    assert (verdict.decision, verdict.llr) == ("undecided", system.bounds[1])


def test_a_damaged_speaker_can_be_removed(system):
    for name in "e000", "e001":
        system.enrol(Roster("people"), name, wav(f"{name}-0"))
    flip_byte("people", Path("people").read_bytes().index(b"e000-0.wav"))
    Roster("people").remove("e000")
    assert list(Roster("people").speakers()) == ["e001"]


def test_without_utt2spk_only_speakers_whom_the_key_tells_apart_are_strangers(system):
    Path("eval/utt2spk").unlink()
    write_rows("eval/trials", [("e000", "e000-1", "target"), ("e000", "e002-1", "nontarget")])
    data = read_labelled(Path("eval"))
    rows = np.array([data.audio.ids.index(name) for name in ("e000-0", "e002-1", "e000-2")])
    assert data.may_meet(np.array(data.audio.ids.index("e000-1")), rows).tolist() == [True, True, False]


def test_a_model_learns_only_from_accepted_new_recordings(system):
    system.enrol(people := Roster("people"), "ann", wav("e000-0"))
    before = people.speakers(), system.verify_enrolled(people, "ann", wav("e000-2"))
    impostors = [system.verify_enrolled(people, "ann", wav(f"e{n:03}-1"), adapt=True) for n in range(2, 14, 2)]
    assert same(impostors) == 0
    assert (people.speakers(), system.verify_enrolled(people, "ann", wav("e000-2"))) == before
    assert system.verify_enrolled(people, "ann", wav("e000-1"), adapt=True).weight > 0
    again = system.verify_enrolled(people, "ann", (read("e000-1") / 2, RATE), adapt=True)
    assert (again.decision, again.weight) == ("undecided", 0)


def test_a_rejected_recording_that_is_sent_again_counts_once(system):
    system.enrol(people := Roster("people"), "ann", wav("e000-0"))
    system.verify_enrolled(people, "ann", wav("e002-1"), adapt=True)
    before = Path("people").read_bytes()
    system.verify_enrolled(people, "ann", wav("e002-1"), adapt=True)
    assert Path("people").read_bytes() == before


def test_enrolment_refuses_a_stranger_and_a_second_name(system):
    sjfa("enrol system people ann", wav("e006-0"), wav("e006-1"))
    soundfile.write("quiet.wav", read("e006-0") / 2, RATE)
    for line, cause in [
        (f"ann {wav('e001-0')} --add", "clearly not the voice of 'ann'"),
        (f"bob {wav('e006-2')}", "enrolled as 'ann'"),
        ("cy quiet.wav", "a recording that 'ann' holds"),
    ]:
        shutil.copy("people", "forced")
        assert cause in refused(f"enrol system people {line}")
        sjfa(f"enrol system forced {line} --force")
    sjfa("enrol system people ann --add", wav("e006-2"))


def test_removing_a_speaker_removes_what_others_learned_from_them(system):
    """Under the paper's protocol, the weight of the other recording owes nothing to the one that is removed."""
    llrs, verifier = [], system._engine.verifier
    system = System("system", system.settings)
    system._verifier = system._engine.verifier = replace(
        verifier, learning=replace(verifier.learning, protocol="paper")
    )
    for name, learned in ("people", ["e006-1", "e006-2"]), ("plain", ["e006-2"]):
        system.enrol(roster := Roster(name), "ann", wav("e006-0"))
        assert all(system.verify_enrolled(roster, "ann", wav(each), adapt=True).weight for each in learned)
    system.enrol(Roster("people"), "bob", (read("e006-1")[500:] / 2, RATE), force=True)
    Roster("people").remove("bob")
    assert b"e006-1" not in Path("people").read_bytes()
    for name in "people", "plain":
        tests = [wav(f"e{n:03}-3") for n in range(6)]
        llrs.append([system.identify(Roster(name), test).candidates["ann"] for test in tests])
    assert llrs[0] == pytest.approx(llrs[1], abs=1e-3)
    assert len(set(llrs[0])) > 1


def test_validate_gives_the_rates_of_score_and_eval(system):
    sjfa("score system eval eval/trials llrs.txt --enrol eval/enrol")
    expected, found = answer("eval eval/trials llrs.txt"), answer("validate system eval --report page.html")
    assert [found[name] for name in ("eer", "cllr", "min_cllr")] == pytest.approx(
        [expected[name] for name in ("eer", "cllr", "min_cllr")], abs=1e-4
    )
    assert found["cllr_interval"][0] < found["cllr"] < found["cllr_interval"][1]
    assert sum(own["targets"] for own in found["by_duration"].values()) == found["targets"] == 42
    assert Page("page.html").rows[1][1] == f"{found['eer']:.2%}"
    Path("eval/utt2spk").unlink()
    assert answer("validate system eval")["data"]["speakers"] == 14
    Path("eval/trials").unlink()
    assert "neither utt2spk nor labelled trials" in refused("validate system eval")


def test_every_pair_of_two_sessions_and_one_gender_is_a_trial(system):
    rows = [(wav(f"e00{n}-{take}"), f"<{n}>", take // 2, "mf"[n % 2]) for n in range(4) for take in range(4)]
    write_rows("table", [("path", "speaker", "session", "gender"), *rows])
    found = answer("validate system table")
    assert (found["targets"], found["nontargets"]) == (4 * 4, 2 * 16)
    write_rows("table", [("path", "speaker", "session", "gender"), *rows[:4]])
    assert "only one class" in refused("validate system table")
    assert "two speakers" in refused("recalibrate system table new")


def test_ids_name_their_sessions_unless_the_key_says_otherwise(shared):
    data = read_labelled(shared / "libriphone/dev")
    chapters = [name.rpartition("-")[0] for name in data.audio.ids]
    assert len({*chapters}) == len({*data.sessions}) == len({*zip(chapters, data.sessions, strict=True)})


def test_recalibration_suits_other_recordings_and_keeps_rosters(system, random):
    sjfa("enrol system people ann", wav("e000-0"))
    for path in Path("eval/audio").iterdir():  # another channel: a comb, and then a gate
        samples = soundfile.read(path)[0]
        soundfile.write(path, np.round((samples + np.roll(samples, 37)) * 12) / 32, RATE)
    for half, speakers in ("first", range(8)), ("second", range(8, 14)):
        write_rows(half, [("path", "speaker"), *((wav(f"e{n:03}-{take}"), n) for n in speakers for take in range(4))])
    before = answer("validate system second")
    assert "only 8 speakers" in sjfa("recalibrate system first new --versions 200").stderr
    after = answer("validate new second")
    assert after["cllr"] < 1 < before["cllr"]
    assert "up to date" in sjfa("recalibrate system first new --versions 200").stderr
    assert answer("info new")["subsystem_1"]["cohort"] == answer("info system")["subsystem_1"]["cohort"] + 32
    assert list(answer("identify new people", wav("e000-1"))["candidates"]) == ["ann"]
    assert "both an input and the output" in refused("recalibrate system first system")


def test_the_report_names_its_files_and_can_be_reproduced(system):
    name = Path(wav("e000-1")).rename("<b>it's & $x.wav")
    Path("costs.toml").write_text("[verify]\np-target = 0.3\n")
    verdict = answer("verify system -C costs.toml --report case.html", wav("e000-0"), name)
    page = html.unescape(text := Path("case.html").read_text())
    assert "<b>it" not in text
    assert not [tag for tag, attributes in Page("case.html").tags if tag in ("script", "link") or "href" in attributes]
    for fact in (
        hashlib.sha256(name.read_bytes()).hexdigest(),
        system.fingerprint,
        f"ratio is {verdict['llr']:.2f}",
        "14 speakers",
    ):
        assert fact in page
    command = shlex.split(page.partition("<pre>")[2].partition("</pre>")[0])
    assert json.loads(sjfa("", *command[1:], "--json").stdout) == verdict
    sjfa("verify system --report case.html", name, name)
    assert "declines" in Path("case.html").read_text()
    assert "must end in .html" in refused("verify system --report", wav("e000-0"), name, name)


def test_a_check_with_a_system_finds_one_person_under_two_names(system, trained):
    shutil.copytree(trained / "corpus", "corpus")
    sjfa("prepare check corpus --system system")
    soundfile.write("corpus/background/twin.wav", read("e006-3") / 2, RATE)
    for name, line in ("wav.scp", "twin-0 twin.wav"), ("utt2spk", "twin-0 twin"):
        with Path("corpus/background", name).open("a") as file:
            print(line, file=file)
    assert "'e006' in corpus/eval and 'twin' in" in refused("prepare check corpus --system system")
