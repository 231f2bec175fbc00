"""NIST SPHERE files: real ones against their known samples, and made ones with each fault."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import refused, sjfa

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.decoding import Recording, audio_summary, read_audio

ULAW = {"sample_coding": "ulaw", "sample_n_bytes": 1, "sample_byte_format": "1"}
SAMPLES = np.arange(-4000, 4000, dtype="<i2").reshape(-1, 2)


def sides(path, channels="ab"):
    return np.transpose([read_audio(Recording(Path(path), channel))[0] * 32768 for channel in channels]).astype(int)


def write_sphere(body=None, size=1024, **changes):
    fields = {"sample_rate": 8000, "channel_count": 2, "sample_count": 4000, "sample_n_bytes": 2}
    fields |= {"sample_byte_format": "01"} | changes
    types = {name: f"s{len(value)}" if isinstance(value, str) else "i" for name, value in fields.items()}
    lines = "".join(f"{name} -{types[name]} {value}\n" for name, value in fields.items() if value is not None)
    header = f"NIST_1A\n{size:7}\n{lines}end_head\n".encode().ljust(size)
    Path("a.sph").write_bytes(header + (SAMPLES.tobytes() if body is None else body))
    return "a.sph"


@pytest.mark.parametrize(
    ("name", "rate", "count", "first", "sums"),
    [
        ("123_1pcle_shn", 20000, 37120, [-1, 1, 1], [11594171]),
        ("123_2pcbe_shn", 20000, 37120, [-1, 1, 1], [11594171] * 2),
        ("123_2ulaw_shn", 20000, 37120, [0, 0, 0], [11605124] * 2),
        ("123_2alaw", 20000, 37120, [-8, 8, 8], [11665552, 11663112]),
        ("stereo", 8000, 8000, [8000, 8001, 8002], [95996000, 159996000]),
        ("pcm16le_stereo", 16000, 800, [0, 863, 1719], [5092924, 5092808]),
        ("pcm16be_stereo", 16000, 800, [0, 863, 1719], [5092924, 5092808]),
        ("ulaw_allcodes", 16000, 256, [-32124, -31100, -30076], [1532928]),
        ("alaw_allcodes", 16000, 256, [-5504, -5248, -6016], [1564672]),
        ("xdac", 8000, 77200, [0, -72, -64], [70474008]),
        ("kajx", 8000, 103041, [-96, -72, -32], [7214592, 25871988]),
    ],
)
def test_real_files_give_their_known_samples(shared, name, rate, count, first, sums):
    path = shared / f"samples/sphere/{name}.sph"
    samples, summary = sides(path, "ab"[: len(sums)]), audio_summary(Recording(path))
    assert (list(samples[:3, 0]), list(np.abs(samples).sum(0))) == (first, sums)
    assert (summary["rate"], summary["samples"], summary["channels"]) == (rate, count, len(sums))
    if name.startswith("123"):
        twin = soundfile.read(path.with_name(f"{name.removesuffix('_shn')}.wav"), dtype="int16", always_2d=True)[0]
        np.testing.assert_array_equal(samples, twin)


@pytest.mark.parametrize("fields", [{"size": 2048}, {"sample_count": None}, {"sample_n_bytes": None}])
def test_unusual_headers(empty, fields):
    np.testing.assert_array_equal(sides(write_sphere(**fields)), SAMPLES)


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_24", "PCM_32", "ULAW", "ALAW"])
@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
def test_files_that_libsndfile_writes(empty, subtype, endian):
    soundfile.write("a.sph", SAMPLES[:3999, 0], 8000, subtype, endian, "NIST")
    np.testing.assert_array_equal(read_audio(Recording(Path("a.sph")))[0], soundfile.read("a.sph", dtype="float32")[0])


def test_switchboard_1_counts_both_channels(empty, random):
    codes = random.bytes(8000)
    expected = soundfile.read(write_sphere(codes, **ULAW), dtype="int16")[0]
    write_sphere(codes, **ULAW | {"sample_coding": "mu-law", "sample_count": 8000})
    np.testing.assert_array_equal(sides("a.sph"), expected)
    assert json.loads(sjfa("info a.sph --json").stdout)["samples"] == 4000


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sample_count": 4001}, "truncated"),
        ({"sample_count": 8000}, "truncated"),
        ({"sample_count": 3999}, "sample_count"),
        ({"sample_count": 10**12}, "the limit"),
        ({"sample_count": -5}, "sample_count"),
        ({"sample_checksum": 7}, "sample_checksum"),
        ({"channel_count": None}, "channel_count"),
        ({"channel_count": 0}, "0 channels"),
        ({"sample_rate": None}, "sample_rate"),
        ({"sample_byte_format": None}, "byte order"),
        ({"sample_byte_format": "shortpack-v0"}, "shortpack"),
        ({"sample_coding": "pcm,embedded-wavpack"}, "wavpack"),
        ({"sample_coding": "gsm"}, "gsm"),
        ({"sample_coding": "ulaw"}, "2 bytes"),
        ({"size": 64}, "end_head"),
    ],
)
def test_an_inconsistent_header_is_refused_with_the_cause(empty, fields, message):
    write_sphere(**fields)
    for line in "extract-plp a.sph:A feats", "info a.sph":
        error = refused(line)
        assert error.startswith("a.sph: ")
        assert message in error


@pytest.mark.parametrize("name", ["123_1pcle_shn", "123_2ulaw_shn", "kajx"])
def test_real_files_that_are_cut_or_changed_are_refused(shared, empty, name):
    data = (shared / f"samples/sphere/{name}.sph").read_bytes()
    cuts = [data[:size] for size in (9, 500, 1024, 1030, 1024 + (len(data) - 1024) // 2, len(data) - 50)]
    checksums = data.replace(b"sample_checksum -i 5", b"sample_checksum -i 4")
    counts = data.replace(b"-i 37120", b"-i 37000").replace(b"-i 103041", b"-i 103000")
    for damaged in *cuts, checksums, counts:
        Path("a.sph").write_bytes(damaged)
        with pytest.raises(SjfaError):
            sides("a.sph", "a")


def test_a_shortened_call_is_decoded_once_and_its_sides_are_never_mixed(shared, empty, monkeypatch):
    from sjfa_tools.formats.audio import shorten

    calls, decode = [], shorten.unshortened
    monkeypatch.setattr(shorten, "unshortened", lambda *given: calls.append(1) or decode(*given))
    Path("my calls").mkdir()
    Path("my calls/CALL.SPH").symlink_to(shared / "samples/sphere/123_2ulaw_shn.sph")
    Path("wav.scp").write_text(f"a {empty}/my calls/CALL.SPH:A\nb {empty}/my calls/CALL.SPH:B\n")
    sjfa("extract-plp wav.scp feats -j 1")
    assert len(calls) == 1
    assert "channels differ" in refused("extract-plp 'my calls' mixed")
