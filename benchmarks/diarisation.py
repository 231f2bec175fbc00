"""Who speaks when, beside sherpa-onnx; and what several voices do to `verify`."""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.decisions import best_system
from benchmarks.harness import ENVIRONMENT, SJFA, Bench, Row
from benchmarks.inputs import Inputs
from benchmarks.networks import RATE, network_path
from sjfa_tools.api import Excerpt, System
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.lists.speakers import read_genders, read_utt2spk
from sjfa_tools.parallel import process_map, use_cores

TRIALS = 100
SHERPA_METADATA = {
    **{"sample_rate": 16000, "window_size": 160000, "receptive_field_size": 991, "receptive_field_shift": 270},
    **{"num_speakers": 3, "powerset_max_classes": 2, "num_classes": 7},
}


def _as_wav(bench: Bench, data: Path) -> list[Path]:
    (folder := bench.work / f"wav-{data.parent.name}-{data.name}").mkdir(exist_ok=True)
    for name, recording in list_recordings(data).items():
        soundfile.write(folder / f"{name}.wav", *soundfile.read(recording.path))
    return sorted(folder.iterdir())


def _der(bench: Bench, data: Path, found: str) -> float:
    return 100 * json.loads(bench.run(SJFA, "eval", data / "reference.rttm", found, "--json").output)["der"]


def _segmenter_for_sherpa(bench: Bench) -> Path:
    """The hub's file, with the metadata that sherpa-onnx reads."""
    import onnx

    from sjfa_tools.store.hub import HubFile, read_model
    from sjfa_tools.store.networks import MAX_NETWORK_BYTES, pretrained_config

    model = onnx.load_from_string(read_model(HubFile(**pretrained_config()["segmenter"]), MAX_NETWORK_BYTES)[1])
    onnx.helper.set_model_props(model, {name: str(value) for name, value in SHERPA_METADATA.items()})
    onnx.save(model, path := bench.work / "segmenter.onnx")
    return path


def diarisation(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Our time has the start-up and the files in it, and the peer's has not."""
    network, segmenter, system = (
        network_path(inputs),
        _segmenter_for_sherpa(bench),
        bench.work / best_system(bench, inputs),
    )
    for name in "talks/eval", "meetings":
        files = _as_wav(bench, data := inputs.corpus.parent / "voices" / name)
        peer = bench.python_peer("sherpa", "sherpa_diarise.py", segmenter, network, "sherpa.rttm", *files)[0]
        for title, ours in ("pretrained", "pretrained"), ("best", system):
            seconds = bench.ours("diarise", ours, files[0].parent, "found.rttm", output="found.rttm")
            yield Row(f"diarise {title}, {name}", seconds, {"sherpa-onnx": peer})
            yield Row(
                "its DER", _der(bench, data, "found.rttm"), {"sherpa-onnx": _der(bench, data, "sherpa.rttm")}, "%"
            )


def long_talks(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """The eval talks end to end, once and ten times over."""
    network_path(inputs)
    talks = [
        soundfile.read(file, dtype="int16")[0] for file in _as_wav(bench, inputs.corpus.parent / "voices/talks/eval")
    ]
    for times in 1, 10:
        soundfile.write(bench.work / "long.wav", samples := np.concatenate(talks * times), RATE)
        for title, system in ("pretrained", "pretrained"), ("best", bench.work / best_system(bench, inputs)):
            bench.remove("long.rttm")
            cost = bench.watched("taskset", "-c", 0, SJFA, "diarise", system, "long.wav", "long.rttm", "--json")
            speakers = len(json.loads(cost.output)["speakers"])
            yield Row(f"{title}, {len(samples) / RATE / 60:.0f} minutes, {speakers} speakers found", cost.seconds, {})
            yield Row("its peak memory", cost.megabytes, {}, "MB")


def voices(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Talks are turns of 2 to 6 s from two clips. All three people of a trial have one gender."""
    network_path(inputs)
    os.environ["SJFA_MODELS"] = ENVIRONMENT["SJFA_MODELS"]
    folders = inputs.corpus.parent / "voices/read/eval", inputs.corpus / "eval"
    for title, path in ("pretrained", "pretrained"), ("best", bench.work / best_system(bench, inputs)):
        system = System(path)
        for data in folders:
            place = f"{title}, {data.relative_to(inputs.corpus.parent)}"
            with use_cores():
                yield from _voice_rows(system, data, place)
        files = _as_wav(bench, folders[0])
        talk = _as_wav(bench, inputs.corpus.parent / "voices/talks/eval")[0]
        for what, pairs in (
            ("ten pairs of clips", zip(files[:10], files[10:], strict=False)),
            ("a talk", [(files[0], talk)] * 3),
        ):
            runs = [
                [bench.run(SJFA, "verify", path, *pair, "--voices", how, core=True).seconds for how in ("count", "one")]
                for pair in pairs
            ]
            counted, plain = map(statistics.mean, zip(*runs, strict=True))
            yield Row(f"verify {title}, {what}", counted, {"--voices one": plain})


def _voice_rows(system: System, data: Path, place: str) -> Iterator[Row]:
    files, speakers = {name: each.path for name, each in list_recordings(data).items()}, defaultdict(list)
    gender_of, genders = read_genders(data), {}
    for name, speaker in read_utt2spk(data / "utt2spk").rows:
        speakers[speaker].append(files[name])
        genders[speaker] = gender_of[name]
    first = Excerpt(next(iter(files.values())), [(0, 0.1)])
    counts = list(process_map(lambda file: system.verify(first, file).voices, list(files.values())))
    yield Row(
        f"{place}: {len(counts)} clips of one speaker, taken for several", 100 * np.mean(np.array(counts) > 1), {}, "%"
    )

    def trial(seed: int) -> list[bool]:
        random = np.random.default_rng(seed)
        gender = genders[random.choice(list(speakers))]
        people = random.choice([name for name in speakers if genders[name] == gender], 3, replace=False)
        known, stranger, partner = (random.permutation(speakers[name]) for name in people)
        talk, turns = _talk(known[0], partner[0], random)
        (own, own_turns), (other, _) = _talk(known[1], partner[1], random), _talk(stranger[0], partner[1], random)
        chosen = Excerpt(talk, turns)
        clip = Excerpt(known[0], [(0, soundfile.info(known[0]).duration)])  # so that it is never refused
        pairs = (clip, own), (chosen, own), (chosen, Excerpt(own, own_turns)), (chosen, other)
        return [system.verify(*pair).decision == "same" for pair in pairs]

    titles = (
        "the speaker of a clip, found in a talk of two",
        "a speaker who is chosen in one talk, found in another",
        "the same with the second talk's true turns",
        "strangers who share a partner, called same",
    )
    for title, share in zip(titles, np.mean(list(process_map(trial, range(TRIALS))), axis=0), strict=True):
        yield Row(f"{place}: {title}", 100 * share, {}, "%")


def _talk(first: Path, second: Path, random: np.random.Generator) -> tuple[tuple[np.ndarray, int], list]:
    """The audio, and the turns of the first speaker."""
    (clips, rates), parts, turns, time = zip(*map(soundfile.read, (first, second)), strict=True), [], [], 0.0
    left, rate = [clip / clip.std() / 20 for clip in clips], rates[0]
    for side in cycle(random.permutation(2)):
        if len(left[side]) < rate:
            return (np.concatenate(parts), rate), turns
        part, left[side] = np.split(left[side], [round(random.uniform(2, 6) * rate)])
        turns += [(time, time + len(part) / rate)] * int(side == 0)
        parts.append(part)
        time += len(part) / rate
    raise AssertionError
