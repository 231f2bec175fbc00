"""The system `pretrained`, its download, and systems that are built on a network."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import refused, rows_in, run_program, sjfa, write_rows
from test_networks import onnx, save_small_network  # noqa: F401
from test_recipes import run_recipe

from sjfa_tools.api import DecisionSettings, Roster, System
from sjfa_tools.sound.quality import unmeasured_quality
from sjfa_tools.store.llr_function import read_llr_function
from sjfa_tools.store.networks import pretrained_config
from sjfa_tools.store.pretrained import Pretrained

FILE = pretrained_config()["file"]
NAMES = [f"{speaker}{take}" for speaker in "abc" for take in "12"]


@pytest.fixture
def voices(shared, network, empty):
    """Six seconds of two recordings each of three speakers, as a1.wav and so on. c2 is at 8 kHz."""
    folder, by_speaker = shared / "voices/read/dev", {}
    for name, speaker in rows_in(folder / "utt2spk"):
        by_speaker.setdefault(speaker, []).append(name)
    Path("audio").mkdir()
    for name, source in zip(
        NAMES, (each for names in list(by_speaker.values())[:3] for each in names[:2]), strict=True
    ):
        samples = soundfile.read(folder / f"audio/{source}.opus", 96_000)[0]
        if name == "c2":
            samples = np.fft.irfft(np.fft.rfft(samples)[:24_001]) / 2
        soundfile.write(f"audio/{name}.wav", samples, len(samples) // 6)
    os.chdir("audio")


def answer(line):
    return json.loads(sjfa(f"{line} --json").stdout)


def test_two_recordings_give_an_answer(voices):
    assert answer("verify a1.wav a2.wav")["decision"] == "same"
    assert answer("verify c1.wav c2.wav")["decision"] == "same"
    assert answer("verify a1.wav b2.wav")["decision"] == "different"
    assert answer("verify pretrained a1.wav a2.wav")["llr"] == System().verify("a1.wav", "a2.wav").llr
    assert answer("verify c2.wav a1.wav")["llr"] == pytest.approx(answer("verify a1.wav c2.wav")["llr"], abs=1e-4)
    soundfile.write("silence.wav", np.zeros(80_000), 16000)
    assert answer("verify a1.wav silence.wav")["decision"] == "undecided"
    assert "begin with pretrained" in refused("verify a1.wav a2.wav b1.wav")
    assert "give KNOWN and QUESTIONED" in refused("verify pretrained a1.wav", status=2)


def test_verify_identify_and_score_agree_as_speakers_learn(voices):
    Path("pretrained").mkdir()  # a folder of that name is no system
    system, roster = System("pretrained"), Roster("../people")
    write_rows("../enrol", [("a", "a1"), ("both", "b1", "c2")])
    system.enrol(roster, "a", "a1.wav")
    sjfa("enrol pretrained ../people both b1.wav c2.wav")
    write_rows("../trials", trials := [(model, test) for test in ("a2", "b2", "c1") for model in ("a", "both")])

    def scored(options=""):
        lines = sjfa(f"score pretrained . ../trials - --enrol ../enrol {options}").stdout.splitlines()
        return [float(line.split()[2]) for line in lines]

    found = [system.identify(roster, f"{test}.wav").candidates[model] for model, test in trials]
    np.testing.assert_allclose(found, plain := scored(), atol=1e-3)
    assert answer("verify --roster ../people a a2.wav")["llr"] == pytest.approx(plain[0], abs=1e-3)
    learning = [system.verify_enrolled(roster, model, f"{test}.wav", adapt=True).llr for model, test in trials]
    np.testing.assert_allclose(learning, scored("--progressive unsupervised"), atol=1e-3)
    assert np.abs(np.subtract(learning, plain)).max() > 0.1


def test_less_speech_is_weaker_evidence_for_the_same_cosine():
    function = read_llr_function(Pretrained().arrays(), {})

    def llrs(*sides):
        return function.fitted(
            np.array([[0.0, 0.9]]), *(function.sides(unmeasured_quality(*side, 1)) for side in sides)
        )

    long, short = llrs((20, 0), (20, 0)), llrs((20, 0), (2, 0))
    assert long[0] < short[0] < 0 < long[1]
    assert llrs((20, 20), (20, 20))[1] < long[1]  # strangers sound more alike on the telephone


def test_a_recalibrated_pretrained_system_keeps_its_rosters(voices, monkeypatch):
    sjfa("enrol pretrained ../people a a1.wav")
    sjfa("recalibrate pretrained", speakers_table(), "../ours")
    monkeypatch.setenv("SJFA_MODELS", "nowhere")
    sjfa("enrol ../ours ../people b b1.wav")
    assert list(answer("identify ../ours ../people a2.wav")["candidates"]) == ["a", "b"]
    assert answer("verify ../ours --roster ../people a a2.wav")["llr"] > 0


def speakers_table():
    write_rows("../speakers.txt", [("path", "speaker"), *((f"audio/{name}.wav", name[0]) for name in NAMES)])
    return "../speakers.txt"


def test_another_network_under_the_default_name_is_refused(voices, onnx, monkeypatch):  # noqa: F811
    save_small_network(onnx, FILE["name"])
    monkeypatch.setenv("SJFA_MODELS", ".")
    assert "is not the network that this name stands for" in refused("verify a1.wav a2.wav")


class Hub(BaseHTTPRequestHandler):
    """The hub's protocol, for one file. The server has its `data`, and keeps the `requests`."""

    def do_HEAD(self):
        self.server.requests.append(self)
        found = self.server.data and self.path == "/{repository}/resolve/{revision}/{name}".format_map(FILE)
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", FILE["revision"])
        self.send_header("ETag", f'"{hashlib.sha256(self.server.data).hexdigest()}"')
        self.send_header("Content-Length", str(len(self.server.data) if found else 0))
        self.end_headers()
        return found

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.server.data)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(voices, network, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.data, server.requests = network.read_bytes(), []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in "HF_HUB_OFFLINE", "SJFA_MODELS":
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN", "secret")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def test_the_network_is_downloaded_once_and_nothing_is_sent(hub):
    """The local export has another checksum than the hub's file, so this run is told to expect that one."""
    code = "from sjfa_tools.store.networks import pretrained_config as config; from sjfa_tools.cli import main; "
    code += f"config()['file']['sha256'] = '{hashlib.sha256(hub.data).hexdigest()}'; main()"
    for methods in ["HEAD", "GET"], []:
        result = subprocess.run(
            [sys.executable, "-c", code, "verify", "a1.wav", "a2.wav"], capture_output=True, text=True
        )
        assert "decision: same" in result.stdout, result.stderr
        assert [request.command for request in hub.requests] == methods
        assert not any(word in str(request.headers) for request in hub.requests for word in ("secret", "agent/"))
        hub.requests.clear()


@pytest.mark.parametrize(("data", "cause"), [(b"other bytes", "wrong checksum"), (b"", "cannot be downloaded")])
def test_a_failed_download_says_which_file_to_put_where(hub, data, cause):
    hub.data = data
    result = run_program("verify", "a1.wav", "a2.wav")
    assert (result.returncode, result.stdout, result.stderr.count("Error: ")) == (1, "", 1)
    assert all(word in result.stderr for word in (cause, "SJFA_MODELS", FILE["name"], FILE["revision"]))
    assert not list(Path(os.environ["HF_HUB_CACHE"]).rglob("*.onnx"))


def test_the_recipe_exports_systems_that_need_no_other_file(network, empty, monkeypatch):
    sjfa("prepare synthetic corpus --speakers 10 --trial-speakers 4 --recordings 3 --seconds 2")
    ranks = "speaker-rank = 4\nsession-rank = 2\niterations = 2\n"
    Path("small.toml").write_text(
        f"[train-ubm]\ngaussians = 8\n[train-jfa]\n{ranks}[train-sjfa]\n{ranks}[recalibrate]\nversions = 20"
    )
    names = "neural", "neural-progressive", "hybrid", "hybrid-progressive"
    result = run_recipe("corpus", "corpus", "work", "--systems", ",".join(names), "-C", "small.toml")
    assert result.returncode == 0, result.stderr
    expected = {name: rows_in(f"work/scores/eval/{name}.txt") for name in names}
    for name in names:
        shutil.move(f"work/system-{name}", name)
    shutil.rmtree("work")
    monkeypatch.setenv("SJFA_MODELS", "nowhere")
    for name, rows in expected.items():
        system, roster = System(name, DecisionSettings(least_speech=0.5)), Roster(f"{name}.roster")
        for model, recording in rows_in("corpus/eval/enrol"):
            system.enrol(roster, model, f"corpus/eval/audio/{recording}.wav", force=True)
        for model, test, score in rows:
            verdict = system.verify_enrolled(roster, model, f"corpus/eval/audio/{test}.wav", adapt="-" in name)
            assert verdict.llr == pytest.approx(float(score), abs=1e-3), name
    assert answer("info hybrid")["subsystem_1"]["network"] == "campplus"
