"""Audio as extract-plp finds it: containers, channels, folders, lists and recordings that fail."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import converted, invoke, refused, sjfa


@pytest.fixture
def sounds(empty, random):
    """Two different seconds of 16-bit noise, as columns. It swells and fades, as syllables do."""
    swell = np.sin(np.arange(8000)[:, None] * np.pi / 2000) ** 2 + 0.02
    return (random.integers(-9000, 9000, (8000, 2)) * swell).astype(np.int16)


def write(name, samples, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, samples, 8000, **options)


def features(name):
    return converted(f"feats/{name}.htk")["features"]


def test_lossless_containers_give_the_same_features(sounds):
    write("audio/plain.wav", sounds[:, 0])
    write("audio/packed.flac", sounds[:, 0])
    write("audio/deeper/sphere.sph", sounds[:, 0], format="NIST")
    write("audio/two words.WAV", sounds[:, 0] / 32768, subtype="FLOAT")
    write("audio/twins.wav", sounds[:, [0, 0]])
    Path("audio/notes.txt").write_text("not audio")
    sjfa("extract-plp audio feats")
    names = list(converted("feats")["ids"])
    assert names == ["packed", "plain", "sphere", "twins", "two_words"]
    for name in names:
        np.testing.assert_array_equal(features(name), features("plain"))


def test_the_same_samples_at_another_width_give_the_same_features(sounds):
    samples = sounds[:, 0] // 256 * 256  # which 8 bits can hold
    widths = ["u8.wav", "s8.flac", "s8.sph", "16.wav", "24.wav", "24.flac", "24.sph", "32.wav", "32.aiff"]
    for name in widths:
        container = {"format": "NIST"} if name.endswith(".sph") else {}
        write(
            f"audio/{name.replace('.', '-')}{Path(name).suffix}", samples, subtype=f"PCM_{Path(name).stem}", **container
        )
    for subtype in "FLOAT", "DOUBLE":
        write(f"audio/{subtype}.wav", samples / 2**15, subtype=subtype)
    sjfa("extract-plp audio feats --normalise none --no-normalise-energy --energy")
    names = converted("feats")["ids"]
    assert len(names) == len(widths) + 2
    for name in names:
        np.testing.assert_array_equal(features(name), features("16-wav"), name)


def test_mp3_gives_the_features_of_its_decoded_samples_and_is_never_mixed(sounds):
    write("call.mp3", sounds)
    write("right.wav", soundfile.read("call.mp3", dtype="float32")[0][:, 1], subtype="FLOAT")
    assert "--channel" in refused("extract-plp call.mp3 feats")
    sjfa("extract-plp call.mp3:B feats")
    sjfa("extract-plp right.wav feats")
    np.testing.assert_allclose(features("call-B"), features("right"), atol=1e-3)


@pytest.mark.parametrize("ending", ["flac", "mp3", "ogg", "aiff", "au", "w64", "rf64"])
def test_each_container_is_known_as_audio_and_refused_if_it_is_cut(empty, random, ending):
    write(path := Path(f"a.{ending}"), random.normal(0, 0.1, 40_000))
    sjfa("convert --to wav", path, "out.wav")
    assert soundfile.info("out.wav").frames == 40_000
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert path.name in refused("extract-plp", path, "feats")


def test_a_short_flac_file_is_not_taken_for_features(sounds):
    write("a.flac", sounds[:100])
    assert "audio" in sjfa("info a.flac").stdout


@pytest.mark.parametrize(
    "text",
    ["my audio/a b.wav\n", "path\tid\tnote\nmy audio/a b.wav\ta_b\tnoisy line\n", "id\tpath\na_b\tmy audio/a b.wav\n"],
)
def test_paths_with_spaces_in_other_layouts(sounds, text):
    write("my audio/a b.wav", sounds[:, 0])
    Path("wav.scp").write_text(text)
    sjfa("extract-plp wav.scp feats")
    assert list(converted("feats")["ids"]) == ["a_b"]


def test_a_channel_must_be_chosen_and_is_the_one_read(sounds):
    write("call.wav", sounds)
    write("right.wav", sounds[:, 1])
    assert "--channel" in refused("extract-plp call.wav feats")
    assert "channel B" in refused("extract-plp right.wav:B feats")
    Path("wav.scp").write_text("a call.wav:A\nb call.wav:B\nright right.wav\n")
    sjfa("extract-plp wav.scp feats")
    sjfa("extract-plp call.wav feats --channel b")
    np.testing.assert_array_equal(features("b"), features("right"))
    np.testing.assert_array_equal(features("call"), features("right"))
    assert not np.array_equal(features("a"), features("right"))


def test_files_of_one_name_stay_apart(sounds):
    write("audio/ann/1.wav", sounds[:, 0])
    write("audio/bob/1.wav", sounds[:, 1])
    sjfa("extract-plp audio feats")
    assert list(converted("feats")["ids"]) == ["ann-1", "bob-1"]


def test_ids_with_slashes_and_paths_with_spaces(sounds):
    write("data/my audio/a b.wav", sounds[:, 0])
    names = ["50%2F", "id1/video/001", "v1.2", "zoë"]
    Path("data/wav.scp").write_text("".join(f"{name} my audio/a b.wav\n" for name in names), encoding="utf-8")
    sjfa("extract-plp data/wav.scp feats")
    assert sorted(converted("feats")["ids"]) == names


def test_a_bad_recording_fails_the_run_until_it_is_skipped_or_mended(sounds):
    write("audio/good.wav", sounds[:, 0])
    write("audio/quiet.wav", np.zeros(8000))
    result = invoke("extract-plp audio feats --vad energy")
    assert result.exit_code == 1
    assert "quiet.wav" in result.stderr
    assert "quiet" in refused("train-ubm feats ubm --gaussians 2")

    assert "Warning" in sjfa("extract-plp audio feats --vad energy --skip-failed").stderr
    assert list(converted("feats")["ids"]) == ["good"]

    write("audio/quiet.wav", sounds[:, 1])
    sjfa("extract-plp audio feats --vad energy")
    assert list(converted("feats")["ids"]) == ["good", "quiet"]
    assert not Path("feats/failures.txt").exists()


@pytest.mark.parametrize("size", [0, 20, 44, 100], ids=["empty", "half a header", "no samples", "under a frame"])
def test_audio_that_is_cut_short_is_refused(sounds, size):
    write("a.wav", sounds[:, 0])
    Path("a.wav").write_bytes(Path("a.wav").read_bytes()[:size])
    assert "a.wav" in refused("extract-plp a.wav feats")


def test_a_folder_of_features_keeps_one_front_end(sounds):
    write("a.wav", sounds[:, 0])
    write("b.wav", sounds[:, 1])
    sjfa("extract-plp a.wav feats --deltas 2")
    assert "deltas" in refused("extract-plp b.wav feats --deltas 1")


def test_files_that_another_tool_wrote_are_kept(sounds):
    write("a.wav", sounds[:, 0])
    Path("feats").mkdir()
    Path("feats/a.htk").write_text("precious")
    assert "a.htk" in refused("extract-plp a.wav feats")
