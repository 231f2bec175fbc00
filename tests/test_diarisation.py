"""`diarise`, and several voices in `verify`, `enrol`, `identify` and `score`, with the system `pretrained`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import REPOSITORY, refused, rows_in, sjfa, write_rows
from test_docs import blocks

from sjfa_tools.api import Excerpt, Roster, System, diarisation_error, read_rttm

RATE = 16_000
TURNS = [(0, 4, "ann"), (4.3, 8.3, "bob"), (8.6, 12.6, "ann")]


@pytest.fixture(scope="module")
def clips(shared):
    """Two clips each of three speakers."""
    folder, by_speaker = shared / "voices/read/dev", {}
    for name, speaker in rows_in(folder / "utt2spk"):
        by_speaker.setdefault(speaker, []).append(folder / f"audio/{name}.opus")
    people = zip(["ann", "bob", "cy"], by_speaker.values(), strict=False)
    return {name: [soundfile.read(file, 8 * RATE)[0] for file in files[:2]] for name, files in people}


@pytest.fixture
def talk(clips, network, empty):
    """talk.wav has the TURNS, and ann.wav, bob.wav and cy.wav one speaker each."""
    (first, second), pause = np.split(clips["ann"][0], 2), np.zeros(round(0.3 * RATE))
    soundfile.write("talk.wav", np.concatenate([first, pause, clips["bob"][0][: 4 * RATE], pause, second]), RATE)
    for name, own in clips.items():
        soundfile.write(f"{name}.wav", own[1][: 5 * RATE], RATE)


@pytest.fixture
def both_networks(segmenter, talk, monkeypatch):
    monkeypatch.setenv("SJFA_MODELS", str(segmenter))


def answer(line):
    return json.loads(sjfa(f"{line} --json").stdout)


def test_a_real_talk_is_diarised_with_its_overlap(both_networks, shared):
    folder = shared / "voices/talks/dev"
    found = System().diarise(soundfile.read(folder / "audio/dev06.opus", 30 * RATE))
    assert diarisation_error(read_rttm(folder / "reference.rttm")["dev06"], found, scored=[(0, 30)])["der"] < 0.05
    assert list(found.speakers) == ["SPEAKER_00", "SPEAKER_01"]
    assert any(start < 21.2 < end for start, end in found.overlaps)


def test_speakers_get_names_a_picture_and_labels(both_networks):
    sjfa("enrol pretrained people 'Ann $x$' ann.wav")
    sjfa("enrol pretrained people cy cy.wav")
    found = answer("diarize pretrained talk.wav talk.rttm --roster people --plot talk.svg --audacity talk.txt")
    ann, unknown = found["speakers"]
    assert (ann["speaker"], unknown["speaker"], unknown["llr"]) == ("Ann $x$", "SPEAKER_00", None)
    assert ann["llr"] > 3
    assert diarisation_error(TURNS, read_rttm("talk.rttm")["talk"])["confusion"] < 0.01
    assert Path("talk.txt").read_text().splitlines()[0].split("\t")[2] == "Ann $x$"
    assert "Ann $x$ (LLR" in Path("talk.svg").read_text()
    assert answer("verify talk.wav bob.wav --known-labels talk.rttm --known-label SPEAKER_00")["decision"] == "same"
    assert answer("verify ann.wav talk.wav --labels talk.rttm --label 'Ann $x$'")["decision"] == "same"
    assert len(answer("diarise pretrained talk.wav talk.rttm --speakers 3")["speakers"]) == 3


def test_the_manuals_example_runs(both_networks):
    Path("talk.wav").rename("call.wav")
    Path("ann.wav").rename("questioned.wav")
    exec(blocks(REPOSITORY / "docs/diarisation.md", "python")[0], names := {})
    assert names["verdict"].decision == "same"
    assert {turn.speaker for turn in read_rttm("call.rttm")["call"]} == {"SPEAKER_00", "SPEAKER_01"}


def test_jobs_give_the_file_of_one_run_and_a_corrected_file_is_kept(both_networks):
    Path("talk.wav").unlink()
    whole = sjfa("diarise pretrained . -").stdout
    assert [line.split()[1] for line in whole.splitlines()][-1] == "cy"
    for job in "2/2", "1/2":
        assert not Path("all.rttm").exists()
        sjfa(f"diarise pretrained . all.rttm --job {job} --audacity labels")
    assert Path("all.rttm").read_text() == whole
    assert sorted(file.name for file in Path("labels").glob("*.txt")) == ["ann.txt", "bob.txt", "cy.txt"]
    assert "up to date" in sjfa("diarise pretrained . all.rttm").stderr
    sjfa("diarise pretrained . all.rttm --job 1/2 --json")
    assert Path("all.rttm").read_text() == whole
    Path("labels/ann.txt").write_text(Path("labels/ann.txt").read_text().replace("SPEAKER_00", "ann"))
    assert "as diarise wrote them" in refused("diarise pretrained ann.wav new.rttm --audacity labels/")
    Path("all.rttm").write_text(whole.replace("SPEAKER_00", "ann"))
    assert "is not RTTM as diarise wrote it" in refused("diarise pretrained ann.wav all.rttm")


@pytest.fixture
def music(random):
    times = np.arange(RATE // 2) / RATE
    notes = [np.sin(2 * np.pi * pitch * times * [[1], [2], [3]]).sum(0) for pitch in random.uniform(200, 800, 16)]
    return np.ravel(notes * np.exp(-4 * times)) / 20


def test_music_is_no_voice_that_strangers_could_share(talk, clips, music):
    ann, other, bob = ((np.r_[clip[: 4 * RATE], music], RATE) for clip in (*clips["ann"], clips["bob"][0]))
    system = System()
    assert (system.verify(ann, bob).decision, system.verify(ann, other).decision) == ("different", "same")
    assert system.verify(ann, other).known_seconds < 5.5
    assert system.verify((music, RATE), (music[::-1], RATE)).decision == "undecided"


def test_silence_music_and_a_short_clip_give_sensible_answers(both_networks, clips, music):
    system = System()
    for samples in np.zeros(5 * RATE), np.zeros(1), music:
        assert system.diarise((samples, RATE)).turns == ()
    for samples in clips["ann"][0][RATE : 2 * RATE], clips["ann"][0]:
        assert list(system.diarise((samples, RATE), speakers=None).speakers) == ["SPEAKER_00"]


def test_the_best_of_several_voices_answers_everywhere_alike(talk):
    """None of this needs the segmenter."""
    system, roster = System(), Roster("../people")
    verdict = system.verify("bob.wav", "talk.wav")
    assert (verdict.decision, verdict.voices) == ("same", 2)
    assert 4 < verdict.turns[0][0] < verdict.turns[-1][1] < 8.6
    strangers = system.verify("cy.wav", "talk.wav")
    assert strangers.llr == pytest.approx(system.verify("cy.wav", Excerpt("talk.wav", strangers.turns)).llr, abs=0.05)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(System, "bounds", (-99, 99))
        alone = system.verify("bob.wav", Excerpt("talk.wav", verdict.turns))
        assert system.verify("bob.wav", "talk.wav").llr == pytest.approx(alone.llr - math.log(2), abs=0.05)
    assert "there are 2 voices" in sjfa("verify bob.wav talk.wav").stdout

    for name in "bob", "cy":
        system.enrol(roster, name, f"{name}.wav")
    found = system.identify(roster, "talk.wav")
    assert (found.speaker, found.voices, found.turns) == ("bob", 2, verdict.turns)
    assert found.candidates["bob"] == pytest.approx(verdict.llr, abs=1e-3)
    system.enrol(roster, "ann", "ann.wav")
    both = system.identify(roster, "talk.wav", top=2).candidates
    assert both == pytest.approx({"bob": verdict.llr, "ann": system.verify("ann.wav", "talk.wav").llr}, abs=1e-3)
    assert system.verify_enrolled(roster, "bob", "talk.wav", adapt=True).weight == 0

    write_rows("trials", [("bob", "talk"), ("bob", "cy"), ("cy", "talk"), ("talk", "bob")])
    expected = [verdict.llr, system.verify("bob.wav", "cy.wav").llr, system.verify("cy.wav", "talk.wav").llr, 0]
    for options in "", "--progressive unsupervised":
        result = sjfa(f"score pretrained . trials - {options}")
        np.testing.assert_allclose([float(line.split()[2]) for line in result.stdout.splitlines()], expected, atol=1e-3)
        assert "there are several in 'talk'" in result.stderr


def test_a_known_recording_must_have_one_voice(talk):
    for line in "verify talk.wav bob.wav", "enrol pretrained people ann talk.wav":
        message = refused(line)
        assert all(word in message for word in ("talk.wav: has 2 voices", "sjfa diarise", "--label", "--voices one"))
    assert answer("verify talk.wav talk.wav --voices one")["voices"] == 1
