"""Audio from standard input and pipes, and audio that is replaced behind a rerun's back."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from conftest import contents, converted, refused, sjfa
from encoding import encoded, voice

from sjfa_tools.cli import program
from sjfa_tools.store.features import writer


def piped(line, data):
    result = CliRunner().invoke(program, line.split(), input=data, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


@contextmanager
def named_pipe(path, data):
    os.mkfifo(path)
    feeder = threading.Thread(target=Path(path).write_bytes, args=[data], daemon=True)
    feeder.start()
    yield path
    feeder.join(10)
    Path(path).unlink()


@pytest.fixture(params=[("wav", "pcm_s16le"), ("ipod", "aac")], ids=["wav", "m4a, whose index comes last"])
def data(request, empty):
    Path("file").write_bytes(data := encoded(voice(3, 16_000), 16_000, *request.param))
    return data


@pytest.mark.parametrize("command", ["extract-plp", "extract-mfcc"])
def test_a_stream_gives_the_features_of_the_file(data, command):
    sjfa(f"{command} file feats")
    piped(f"{command} - feats", data)
    with named_pipe("pipe", data):
        sjfa(f"{command} pipe:A feats")
    assert contents("feats/stdin.htk") == contents("feats/pipe-A.htk") == contents("feats/file.htk")


def test_a_stream_is_described_and_converted_as_the_file_is(data):
    facts = json.loads(sjfa("info --json file").stdout)
    sjfa("convert file file.wav --to wav")
    piped("convert - stdin.wav --to wav", data)
    assert json.loads(piped("info --json -", data).stdout) == facts
    with named_pipe("pipe", data):
        assert json.loads(sjfa("info --json pipe").stdout) == facts
    with named_pipe("pipe", data):
        sjfa("convert pipe pipe.wav --to wav")
    assert Path("pipe.wav").read_bytes() == Path("stdin.wav").read_bytes() == Path("file.wav").read_bytes()


def test_a_stream_is_up_to_date_only_with_the_same_bytes(empty):
    first, second = (encoded(voice(2, 8000, pitch), 8000, "wav", "pcm_s16le") for pitch in (120, 190))
    piped("extract-plp - feats", first)
    assert "1 up to date" in piped("extract-plp - feats", first).stderr
    assert "1 recordings extracted" in piped("extract-plp - feats", second).stderr


def test_an_empty_stream_is_refused(empty):
    assert "-: gave no bytes" in refused("extract-plp - feats")


@pytest.mark.parametrize("listed", ["a.wav", "cat a.wav |"])
@pytest.mark.parametrize("how", [shutil.copy2, os.replace])
def test_a_recording_replaced_by_one_of_the_same_size_and_time_is_extracted_again(empty, how, listed):
    for name, pitch in ("a.wav", 120), ("b.wav", 190):
        soundfile.write(name, voice(2, 8000, pitch), 8000)
        os.utime(name, ns=(10**18, 10**18))
    Path("list").write_text(f"a {listed}\n")
    sjfa("extract-plp list feats --run-pipes")
    sjfa("extract-plp b.wav expected")
    how("b.wav", "a.wav")
    sjfa("extract-plp list feats --run-pipes")
    np.testing.assert_array_equal(converted("feats")["features"], converted("expected")["features"])


@pytest.mark.parametrize("job", ["", "--job 1/1"])
def test_a_rerun_reads_audio_only_once_after_it_was_touched(empty, monkeypatch, job):
    soundfile.write("a.wav", voice(2, 8000), 8000)
    sjfa(f"extract-plp a.wav feats {job}")
    read, digest = [], writer.contents_digest
    monkeypatch.setattr(writer, "contents_digest", lambda source: read.append(source) or digest(source))
    counts = []
    for is_copied in False, True, False:
        if is_copied:
            Path(shutil.copy2("a.wav", "copy")).replace("a.wav")
        assert "1 up to date" in sjfa(f"extract-plp a.wav feats {job}").stderr
        counts.append(len(read))
    assert counts == [0, 1, 1]


def test_lists_may_come_from_pipes_too(work):
    def printed(line):
        command = ["bash", "-c", f'"$0" -m sjfa_tools {line}', sys.executable]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    key = "corpus/dev/trials"
    assert printed(f"score speakers stats <(cat {key}) -") == sjfa(f"score speakers stats {key} -").stdout
    rates = json.loads(printed(f"eval --json <(cat {key}) <(cat scores.txt)"))
    assert rates["eer"] == json.loads(sjfa(f"eval --json {key} scores.txt").stdout)["eer"]
