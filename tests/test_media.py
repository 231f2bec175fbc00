"""Compressed audio, video, and files whose headers are wrong about their length."""

import io
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from conftest import CHAIN, converted, refused, run_program, sjfa
from encoding import encoded, likeness, voice

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.channels import are_alike
from sjfa_tools.formats.audio.decoding import decode, read_audio
from sjfa_tools.formats.audio.media import decode_media
from sjfa_tools.formats.audio.recording import Recording

RATE = 16_000
VOICE, OTHER = voice(3, RATE), voice(3, RATE, 190)
VARIABLE = {"flags": "+qscale", "global_quality": "472"}
FORMS = {
    "m4a": ("ipod", "aac", {}),
    "lossless m4a": ("ipod", "alac", {}),
    "aac": ("adts", "aac", {}),
    "mp4": ("mp4", "aac", {"video": 3}),
    "mp4 whose pictures go on": ("mp4", "aac", {"video": 5}),
    "mp4 in fragments": ("mp4", "aac", {"streamed": True, "movflags": "frag_keyframe+empty_moov"}),
    "webm": ("webm", "libopus", {}),
    "webm from a browser": ("webm", "libopus", {"streamed": True}),
    "webm whose pictures go on": ("webm", "libopus", {"video": 5}),
    "mp3": ("mp3", "libmp3lame", {}),
    "mp3 of variable rate, untagged": ("mp3", "libmp3lame", {"streamed": True, "codec_options": VARIABLE}),
    "opus": ("ogg", "libopus", {}),
    "flac in ogg": ("ogg", "flac", {}),
    "wma": ("asf", "wmav2", {"bit_rate": 48_000}),
    "avi": ("avi", "libmp3lame", {"video": 3}),
    "g722": ("wav", "g722", {}),
    "streamed flac": ("flac", "flac", {"streamed": True}),
    "streamed wav": ("wav", "pcm_s16le", {"streamed": True}),
    "streamed rf64": ("wav", "pcm_s16le", {"streamed": True, "rf64": "always"}),
    "flac": ("flac", "flac", {}),
    "wav": ("wav", "pcm_s16le", {}),
    "aiff": ("aiff", "pcm_s16be", {}),
    "caf": ("caf", "pcm_s16be", {}),
}


def made(form, samples=VOICE, rate=RATE):
    container, codec, options = FORMS[form]
    return encoded(samples, rate, container, codec, **options)


def read(data, channel=""):
    return read_audio(Recording(Path("a"), channel, stream=io.BytesIO(data)))


def wave(samples=VOICE):
    soundfile.write(data := io.BytesIO(), samples, RATE, "PCM_16", format="WAV")
    return data.getvalue()


def with_sizes(data, riff, samples):
    return data[:4] + riff.to_bytes(4, "little") + data[8:40] + samples.to_bytes(4, "little") + data[44:]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_to_its_end_whatever_it_is_called(empty, form):
    Path("audio").mkdir()
    for name in "unnamed", "wrong.wav", "other.mp3", "notes.txt":
        Path("audio", name).write_bytes(made(form))
    sjfa("convert audio/unnamed out.wav --to wav")
    samples, rate = soundfile.read("out.wav", dtype="float32")
    assert 2.9 < len(samples) / rate < 3.2
    assert likeness(samples, rate, VOICE, RATE) > 0.95
    assert json.loads(sjfa("info --json audio/notes.txt").stdout)["samples"] == len(samples)
    assert "Warning" not in sjfa("extract-plp audio feats -j 1").stderr
    assert len(set(converted("feats")["lengths"])) == 1
    assert len(converted("feats")["ids"]) == 4


def test_g726_is_read():
    narrow = voice(3, 8000)
    assert likeness(*read(encoded(narrow, 8000, "wav", "g726", bit_rate=32_000)), narrow, 8000) > 0.98


def test_the_pauses_of_amr_keep_their_length(random):
    speech = b"".join(b"\x3c" + random.bytes(31) for _ in range(50))  # frames of 20 ms
    samples, rate = read(b"#!AMR\n" + speech + b"\x7c" * 100 + speech)
    assert (len(samples), rate) == (32_000, 8000)
    assert np.abs(samples[12_000:24_000]).max() < 0.01 < min(samples[:8000].max(), samples[24_000:].max())


@pytest.mark.parametrize("form", ["mp3", "opus", "flac", "wav", "aiff", "m4a", "wma", "mp3 of variable rate, untagged"])
def test_joined_files_are_read_to_their_end(form):
    samples, rate = read(made(form) + made(form, OTHER) + made(form))
    assert len(samples) / rate == pytest.approx(9, abs=0.35)
    for part, original in zip(np.array_split(samples, 3), [VOICE, OTHER, VOICE], strict=True):
        assert likeness(part, rate, original, RATE) > 0.9


@pytest.mark.parametrize("tag", ["0", "4"])
def test_joined_mp3_may_change_its_rate_and_channels_and_is_never_mixed(tag):
    call = np.stack([voice(3, 32_000), voice(3, 32_000, 190)], 1)
    data = made("mp3") + encoded(call, 32_000, "mp3", "libmp3lame", id3v2_version=tag)
    with pytest.raises(SjfaError, match="channels differ"):
        read(data)
    samples, rate = read(data, "b")
    assert rate == RATE
    assert likeness(samples[: 3 * RATE], rate, VOICE, RATE) > 0.9
    assert likeness(samples[-3 * RATE :], rate, OTHER, RATE) > 0.9


@pytest.mark.parametrize(
    "sizes", [(0, 0), (36, 0), (96_036, 0), (2084, 2048), (2**32 - 1, 2**32 - 1), (0x7FFFF024, 0x7FFFF000)], ids=str
)
def test_a_wav_whose_recorder_never_wrote_the_length_gives_all_its_samples(sizes):
    np.testing.assert_array_equal(read(with_sizes(wave(), *sizes))[0], read(wave())[0])


@pytest.mark.parametrize("is_counted", [True, False])
@pytest.mark.parametrize("name", [b"LIST", b"id3 "])
def test_a_chunk_after_the_samples_is_not_taken_for_more(random, name, is_counted):
    data = wave() + name + (10_000).to_bytes(4, "little") + random.bytes(10_000)
    assert len(read(with_sizes(data, len(data) - 8, 96_000) if is_counted else data)[0]) == 48_000


@pytest.mark.parametrize("form", ["m4a", "mp4", "webm", "mp3", "opus", "flac in ogg", "wma", "avi", "g722", "caf"])
def test_a_file_that_states_its_length_is_refused_if_it_is_cut(empty, form):
    Path("cut").write_bytes((data := made(form))[: len(data) * 2 // 3])
    message = refused("extract-plp cut feats")
    assert message.startswith("cut: ") and "truncated" in message


def test_a_file_with_many_damaged_packets_is_refused(random):
    data = bytearray(made("m4a"))
    data[2000:12_000] = random.bytes(10_000)
    with pytest.raises(SjfaError, match="damaged"):
        read(data)


def test_a_video_without_sound_says_so():
    with pytest.raises(SjfaError, match="no sound track"):
        read(encoded([], RATE, "mp4", "aac", video=1))


def test_sound_tracks_are_channels():
    assert likeness(*read(made("mp4", [VOICE, VOICE])), VOICE, RATE) > 0.95
    with pytest.raises(SjfaError, match="channels differ"):
        read(made("mp4", [VOICE, OTHER]))
    assert likeness(*read(made("mp4", [VOICE, OTHER]), "b"), OTHER, RATE) > 0.95


PLAYLISTS = [
    "ffconcat version 1.0\nfile a.wav\n",
    "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\na.wav\n#EXT-X-ENDLIST\n",
    "[playlist]\nFile1=a.wav\n",
    '<?xml version="1.0"?>\n<MPD><BaseURL>a.wav</BaseURL></MPD>\n',
]


@pytest.mark.parametrize("name", ["list", "list.mp3", "list.m3u8"])
@pytest.mark.parametrize("text", PLAYLISTS, ids=lambda text: text[:7])
def test_a_playlist_is_refused(empty, name, text):
    Path("a.wav").write_bytes(wave())
    Path(name).write_text(text)
    assert "playlist" in refused("extract-plp", name, "feats")


@pytest.mark.parametrize("text", PLAYLISTS[:2], ids=lambda text: text[:7])
def test_the_decoder_itself_follows_no_playlist(empty, text):
    Path("a.wav").write_bytes(wave())
    with pytest.raises(SjfaError):
        decode_media(io.BytesIO(text.encode()))


def test_plain_audio_does_not_load_ffmpeg(work):
    soundfile.write("corpus/a.flac", VOICE, RATE)
    soundfile.write("corpus/b.sph", VOICE, RATE, format="NIST")
    Path("a.m4a").write_bytes(made("m4a"))
    Path("corpus/notes.txt").write_text("not audio")
    lines = [CHAIN["feats"].format("new"), "extract-plp corpus all", "info corpus/a.flac", "extract-plp a.m4a other"]
    script = "import sys; from sjfa_tools.cli import program\nfor line in sys.argv[1:]:\n"
    script += " program([*line.split(), '-j1'], standalone_mode=False); print('loaded', 'av' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True, check=True).stdout
    assert [line for line in printed.splitlines() if "loaded" in line] == ["loaded False"] * 3 + ["loaded True"]


def test_a_video_is_resampled_as_it_is_decoded():
    data = encoded(np.stack([voice(20, 48_000)] * 2, 1), 48_000, "matroska", "flac", video=1)
    source = Recording(Path("a"), stream=io.BytesIO(data))
    whole = decode(source)
    tracemalloc.start()
    small = decode(source, max_rate=8000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole.length * 2 * 2  # the bytes of the same sound as 16-bit WAV
    np.testing.assert_allclose(small.channels[1], soxr.resample(whole.channels[1], 48_000, 8000), atol=1e-5)


def test_max_seconds_takes_the_start_of_compressed_audio(empty):
    Path("a.m4a").write_bytes(made("m4a"))
    sjfa("extract-plp a.m4a feats --vad none --max-seconds 1")
    assert converted("feats")["lengths"] == [98]


def dithered(random, samples, bits):
    noise = random.triangular(-1, 0, 1, (len(samples), 2))
    return (np.rint(samples[:, None] * 2 ** (bits - 1) + noise) / 2 ** (bits - 1)).astype(np.float32)


@pytest.mark.parametrize(("bits", "level"), [(16, 1), (16, 0.01), (16, 0), (8, 1)])
def test_channels_that_differ_by_dither_are_one(random, bits, level):
    stereo = dithered(random, level * np.concatenate([VOICE, np.zeros(4 * RATE, np.float32)]), bits)
    assert (stereo[:, 0] != stereo[:, 1]).any()
    np.testing.assert_array_equal(read(wave(stereo))[0], read(wave(stereo), "a")[0])


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [("mp3", "libmp3lame", {"joint_stereo": "0"}), ("ipod", "aac", {"aac_ms": "0"}), ("wav", "adpcm_ima_wav", {})],
)
def test_channels_that_differ_by_coding_noise_are_one(random, container, codec, options):
    data = encoded(dithered(random, VOICE, 12), RATE, container, codec, bit_rate=40_000, codec_options=options)
    assert np.abs(read(data, "a")[0] - read(data, "b")[0]).max() > 0.003
    np.testing.assert_array_equal(read(data)[0], read(data, "a")[0])


def test_two_sides_of_a_call_are_never_one(random):
    music, silence = voice(60, RATE, 300), np.zeros_like(VOICE)
    hum = 0.1 * np.sin(np.arange(2 * len(VOICE)) * 2 * np.pi * 50 / RATE)
    calls = {
        "both talk": (VOICE, OTHER),
        "one is silent": (VOICE, silence),
        "one is faint": (VOICE, OTHER / 300),
        "both are faint": (VOICE / 100, OTHER / 100),
        "each hears the other": (np.r_[VOICE, OTHER / 2], np.r_[VOICE / 2, OTHER]),
        "after loud music on both": (np.r_[music, VOICE[:RATE] / 30], np.r_[music, OTHER[:RATE] / 30]),
        "an offset on both": (np.r_[VOICE, silence] / 10 + 0.05, np.r_[silence, OTHER] / 10 + 0.05),
        "loud hum on both": (np.r_[VOICE, silence] / 10 + hum, np.r_[silence, OTHER] / 10 + hum),
        "steady noise": random.normal(0, 0.1, (2, RATE)),
    }
    assert not [name for name, sides in calls.items() if are_alike(*sides, RATE)]


def test_every_file_of_a_folder_is_read_or_named(empty):
    for folder in "audio/.hidden", "elsewhere":
        Path(folder).mkdir(parents=True)
    files = {"a.wav": wave(), "a.m4a": made("m4a"), "b.m4a": made("m4a"), "../elsewhere/c.wav": wave()}
    files |= {".hidden/d.wav": wave(), ".DS_Store": b"\0", "e.ulaw": b"\x7f" * 800, "list.m3u": b"a.wav\n"}
    files |= {f"{number}.txt": b"words" for number in range(9)}
    for name, data in files.items():
        Path("audio", name).write_bytes(data)
    Path("audio/linked").symlink_to("../elsewhere")
    warnings = sjfa("extract-plp audio feats -q").stderr
    assert list(converted("feats")["ids"]) == ["a", "b", "c"]
    assert all(named in warnings for named in ("a.m4a", "e.ulaw", "list.m3u", "2.txt and 6 more"))
    assert "hidden" not in warnings and "DS_Store" not in warnings


def test_a_tag_at_the_end_of_an_mp3_is_no_further_part():
    data = encoded(VOICE, RATE, "mp3", "libmp3lame")
    tag = b"ID3\4\0\0\0\0\0\x0eTIT2\0\0\0\4\0\0\3Ann"
    np.testing.assert_array_equal(read(data + tag)[0][: len(VOICE)], read(data)[0][: len(VOICE)])


def test_an_avi_that_was_written_to_a_pipe_is_whole():
    samples, rate = read(encoded(VOICE, RATE, "avi", "libmp3lame", video=len(VOICE) // RATE, streamed=True))
    assert len(samples) / rate == pytest.approx(len(VOICE) / RATE, abs=0.2)


def test_a_link_to_nothing_fails_alone(empty):
    Path("audio").mkdir()
    soundfile.write("audio/a.wav", VOICE, RATE)
    Path("audio/b.wav").symlink_to("gone.wav")
    sjfa("extract-plp audio feats --skip-failed")
    assert list(converted("feats")["ids"]) == ["a"]
    assert "b.wav" in Path("feats/failures.txt").read_text()


def test_bare_samples_are_not_called_a_faulty_list(empty):
    Path("a.raw").write_bytes((VOICE * 9000).astype("<i2").tobytes())
    assert "give --headerless" in refused("extract-plp a.raw feats")


def test_a_truncated_file_gets_one_line_and_no_more(empty):
    data = encoded(voice(3, 48_000), 48_000, "mp3", "libmp3lame")
    Path("a.mp3").write_bytes(data[: len(data) // 2])
    (line,) = run_program("info", "a.mp3").stderr.splitlines()
    assert "is truncated" in line
