"""The pretrained network's speed beside sherpa-onnx's."""

import statistics
from collections.abc import Iterator

import numpy as np
import soundfile

from benchmarks.harness import ENVIRONMENT, PEER_SCRIPTS, SJFA, Bench, Row
from benchmarks.inputs import Inputs

RATE, CLIPS = 16_000, 100


def network_path(inputs: Inputs) -> str:
    ENVIRONMENT["SJFA_MODELS"] = str(folder := inputs.corpus.parent / "models")
    return str(next(folder.glob("*.onnx")))


def network(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """On clips of 20 s as WAV. Our time has the start-up and the files in it, and the peer's has not."""
    path, clips = network_path(inputs), bench.work / "clips"
    clips.mkdir(exist_ok=True)
    speech = [soundfile.read(file)[0] for file in sorted((inputs.corpus.parent / "voices/read/eval/audio").iterdir())]
    files = [clips / f"{number}.wav" for number in range(CLIPS)]
    for file, samples in zip(files, speech, strict=False):
        soundfile.write(file, samples, RATE)
    soundfile.write(bench.work / "hour.wav", np.concatenate(speech[:180]), RATE)
    bench.sjfa("verify", *files[:2])  # fills the caches

    peer = {"sherpa-onnx": bench.python_peer("sherpa", "sherpa_embed.py", path, *files)[0]}
    one = bench.ours("embed", "campplus", clips, "out", output="out")
    yield Row(f"embed, {CLIPS} clips", one, peer)
    yield Row(
        "embed on two cores", bench.ours("embed", "campplus", clips, "out", output="out", jobs=2), {"one core": one}
    )
    yield Row(
        "the same with --vad none", bench.ours("embed", "campplus", clips, "out", "--vad", "none", output="out"), peer
    )
    whole = bench.peers / "sherpa/bin/python", PEER_SCRIPTS / "sherpa_embed.py", path, *files[:2]
    peer = {"sherpa-onnx": statistics.median(bench.run(*whole, core=True).seconds for _ in range(5))}
    for cores in 1, 2:
        runs = (bench.run(SJFA, "verify", *files[:2], "-j", cores, core=cores == 1).seconds for _ in range(5))
        yield Row(f"verify, two clips, -j {cores}", statistics.median(runs), peer)
    runs = (bench.run(SJFA, "verify", *files[:2], "--voices", "one", core=True).seconds for _ in range(5))
    yield Row("the same with --voices one, on one core", statistics.median(runs), peer)
    yield Row("verify an hour, peak memory", bench.memory("verify", files[0], "hour.wav", output="out"), {}, "MB")
    yield Row(
        "embed an hour, peak memory", bench.memory("embed", "campplus", "hour.wav", "out", output="out"), {}, "MB"
    )
