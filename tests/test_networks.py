"""The filter bank, ONNX networks as encoders, and files that are no such network."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import kaldi_native_fbank
import numpy as np
import pytest
import soundfile
import soxr
from conftest import converted, refused, run_program, sjfa
from threadpoolctl import threadpool_limits

from sjfa_tools.encoders.campplus import CamPlusPlus
from sjfa_tools.encoders.network import Network, NetworkEncoder, NetworkSettings
from sjfa_tools.errors import NoSpeech
from sjfa_tools.frontend.fbank import FbankSettings
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.store.networks import MAX_NETWORK_BYTES, load_network, read_network

METADATA = {"framework": "3d-speaker", "sample_rate": "16000", "output_dim": "80", "normalize_samples": "1"}


@pytest.fixture(scope="module")
def speech(shared):
    """Twenty seconds at 16 kHz."""
    return soundfile.read(min((shared / "voices/read/dev/audio").iterdir()), dtype="float32")[0]


@pytest.fixture
def onnx():
    if not find_spec("onnxruntime"):
        pytest.skip("needs the extra 'neural', and onnxruntime has no build for this Python")
    import onnx

    return onnx


def kaldi_fbank(samples, window="povey", rate=16000):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.frame_opts.samp_freq = 0, window, rate
    options.mel_opts.num_bins = 80
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(rate, samples)
    bank.input_finished()
    return np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def save_small_network(onnx, path, metadata=METADATA, columns=80, change=None):
    """Its embedding is the mean square of each feature."""
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    nodes = [
        make.make_node("Mul", ["x", "x"], ["squares"]),
        make.make_node("ReduceMean", ["squares"], ["y"], axes=[1], keepdims=0),
    ]
    ends = (
        [make.make_tensor_value_info("x", real, ["B", "T", columns])],
        [make.make_tensor_value_info("y", real, ["B", columns])],
    )
    model = make.make_model(
        make.make_graph(nodes, "small", *ends), opset_imports=[make.make_opsetid("", 13)], ir_version=7
    )
    make.set_model_props(model, metadata)
    if change:
        change(model)
    Path(path).write_bytes(model.SerializeToString())


@pytest.mark.parametrize(("povey", "rate"), [(True, 16000), (False, 16000), (True, 8000)])
def test_the_filter_bank_is_kaldis(speech, povey, rate):
    samples = np.r_[np.zeros(900, np.float32), soxr.resample(speech[:80_000], 16000, rate)]
    settings = FbankSettings(sample_rate=rate, vad="none", normalise="none", povey=povey, unit_samples=povey)
    expected = kaldi_fbank(samples, rate=rate) if povey else kaldi_fbank(32768 * samples, "hamming")
    np.testing.assert_allclose(extract_features(samples, rate, settings), expected, atol=1e-3)


@pytest.mark.parametrize("seconds", [0.3, 2.015, 20])
def test_campplus_in_integers_gives_the_embedding_of_plain_onnxruntime(network, speech, empty, seconds):
    import onnxruntime

    soundfile.write("a.wav", samples := speech[-int(16000 * seconds) :], 16000, "FLOAT")
    features = kaldi_fbank(samples)
    (expected,) = onnxruntime.InferenceSession(network).run(None, {"x": (features - features.mean(axis=0))[None]})[0]
    sjfa("embed campplus a.wav a.npz --vad none")
    (found,) = converted("a.npz")["vectors"]
    assert cosine(found, expected) > 0.9999
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.01)
    assert isinstance(load_network(network.read_bytes()).embed, CamPlusPlus)


def test_a_graph_that_only_looks_like_campplus_is_left_to_onnxruntime(network, onnx):
    model = onnx.load(network)
    next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "Tanh"
    other = load_network(model.SerializeToString())
    assert not isinstance(other.embed, CamPlusPlus)
    assert other.identity != "campplus"


def test_a_damaged_or_unwritable_cache_changes_nothing(network, empty, monkeypatch, random):
    data, features = network.read_bytes(), random.normal(size=(60, 80)).astype(np.float32)
    expected = load_network(data).embed(features)
    (cached,) = Path(os.environ["XDG_CACHE_HOME"]).glob("sjfa-tools/*")
    Path("sjfa-tools").mkdir()
    Path("sjfa-tools", cached.name).write_bytes(cached.read_bytes()[:-9] + bytes(9))
    for folder in empty, "/dev/null":
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
        np.testing.assert_array_equal(load_network(data).embed(features), expected)


@pytest.mark.parametrize(
    ("metadata", "scale", "window", "is_centred"),
    [
        (METADATA | {"feature_normalize_type": "global-mean"}, 1, "povey", True),
        (METADATA, 1, "povey", False),
        (METADATA | {"normalize_samples": "0"}, 32768, "povey", False),
        ({"framework": "wespeaker", "sample_rate": "16000", "output_dim": "80"}, 32768, "hamming", True),
    ],
)
def test_the_metadata_decides_the_front_end(onnx, speech, empty, metadata, scale, window, is_centred):
    save_small_network(onnx, "small.onnx", metadata)
    soundfile.write("a.wav", speech[:50_000], 16000, "FLOAT")
    sjfa("embed small.onnx a.wav a.npz --vad none")
    features = kaldi_fbank(scale * speech[:50_000], window).astype(np.float64)
    expected = np.mean((features - is_centred * features.mean(axis=0)) ** 2, axis=0)
    np.testing.assert_allclose(converted("a.npz")["vectors"][0], expected, 1e-4)


def test_a_long_recording_is_embedded_in_windows_of_its_speech(speech):
    lengths = []
    network = Network(lambda features: lengths.append(len(features)) or np.ones(2), FbankSettings(), 2, "")
    encoder, silence = NetworkEncoder(network), np.zeros(70 * 16000, np.float32)
    alone = encoder.encode(speech, 16000).seconds
    whole = encoder.encode(np.concatenate([*[speech] * 4, silence, silence, *[speech] * 4]), 16000)
    assert whole.seconds == pytest.approx(8 * alone, rel=0.03)
    assert sum(lengths[1:]) == round(100 * whole.seconds)
    assert 2000 <= min(lengths[1:]) <= max(lengths) < 4000
    for samples in silence, speech[:0], speech[80_000:81_600]:
        with pytest.raises(NoSpeech):
            encoder.encode(samples, 16000)


def test_padding_is_heard_but_is_no_speech(speech):
    lengths, pause = [], np.zeros(5 * 16000, np.float32)
    network = Network(lambda features: lengths.append(len(features)) or np.ones(2), FbankSettings(), 2, "")
    samples, padded = np.concatenate([pause, speech, pause]), NetworkEncoder(network, NetworkSettings(padding=2))
    assert padded.encode(samples, 16000).seconds == NetworkEncoder(network).encode(samples, 16000).seconds
    assert lengths[0] == pytest.approx(len(speech) / 160 + 400, abs=100)
    with pytest.raises(NoSpeech):
        padded.encode(pause, 16000)


def test_a_telephone_call_is_narrow_band_at_any_rate(speech):
    encoder, call = (
        NetworkEncoder(Network(lambda _: np.ones(2), FbankSettings(), 2, "")),
        soxr.resample(speech, 16000, 8000),
    )
    stored = np.round(soxr.resample(call, 8000, 44100) * 32768) / 32768
    found = [encoder.encode(*audio).is_narrow_band for audio in [(speech, 16000), (call, 8000), (stored, 44100)]]
    assert found == [False, True, True]


def test_a_file_that_is_no_speaker_network_gets_one_message(onnx, speech, empty):
    def external(model):
        tensor = onnx.numpy_helper.from_array(np.ones(1, np.float32), "gain")
        onnx.external_data_helper.set_external_data(tensor, "a.wav")
        model.graph.node.append(onnx.helper.make_node("Constant", [], ["unused"], value=tensor))

    soundfile.write("a.wav", speech[:30_000], 16000)
    networks = {
        "points at external data": {"change": external},
        "has no metadata": {"metadata": {}},
        "the framework 'nemo'": {"metadata": METADATA | {"framework": "nemo"}},
        "must give sample_rate": {"metadata": METADATA | {"sample_rate": "16k"}},
        "normalisation 'per-feature'": {"metadata": METADATA | {"feature_normalize_type": "per-feature"}},
        "embedding of 192 numbers": {"metadata": METADATA | {"output_dim": "192"}},
        "does not take an input of shape": {"columns": 40},
        "onnxruntime cannot load it": {"change": lambda model: setattr(model.graph.node[0], "op_type", "Unheard")},
    }
    for message, how in networks.items():
        save_small_network(onnx, "bad.onnx", **how)
        assert "bad.onnx: " in (said := refused("embed bad.onnx a.wav out"))
        assert message in said
    for data in b"", b"version https://git-lfs", Path("bad.onnx").read_bytes()[:50]:
        Path("bad.onnx").write_bytes(data)
        assert "bad.onnx: is no ONNX network" in refused("embed bad.onnx a.wav out")
    os.truncate("bad.onnx", MAX_NETWORK_BYTES + 1)
    assert "the limit for a network" in refused("embed bad.onnx a.wav out")
    assert "no such file" in refused("embed campluss a.wav out")


def test_without_the_extra_a_network_names_the_command_that_installs_it(work, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    audio = "corpus/dev/audio/d000-0.wav"
    for line in f"verify {audio} {audio}", f"embed campplus {audio} out", f"enrol pretrained people ann {audio}":
        assert 'pip install ".[neural]"' in refused(line)
    sjfa(f"embed jfa {audio} out")


def test_onnxruntime_is_told_to_report_nothing(onnx, speech, empty):
    """If it is not, it leaves an identifier in the home folder, and queues events there."""
    save_small_network(onnx, "small.onnx")
    soundfile.write("a.wav", speech[:30_000], 16000)
    Path("home").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    result = run_program("embed", "small.onnx", "a.wav", "out", env=environment | {"HOME": str(empty / "home")})
    assert result.returncode == 0, result.stderr
    assert not list(Path("home").rglob("*onnxruntime*"))


def test_an_embedding_does_not_depend_on_the_threads_of_blas(network, random):
    encoder = NetworkEncoder(read_network(str(network))[0], NetworkSettings(vad="none"))
    samples, found = random.normal(0, 0.1, 20 * 16000).astype(np.float32), []
    for threads in 1, 2:
        with threadpool_limits(threads):
            found.append(encoder.encode(samples, 16000).statistics.f)
    np.testing.assert_allclose(*found, atol=1e-6)
