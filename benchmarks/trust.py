"""Whether the systems' ratios can be trusted: on other corpora, on short tests, and when strangers share a sound.

The damage here is made otherwise than that which the calibrations were fitted on, and none of these sounds was in the
training of the detectors.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from time import process_time

import numpy as np
import soundfile
import soxr
from scipy.signal import lfilter

from benchmarks.decisions import best_system
from benchmarks.harness import SJFA, Bench, Row
from benchmarks.inputs import Inputs
from benchmarks.networks import network_path
from sjfa_tools.evaluation.llr import bayes_threshold, cllr
from sjfa_tools.evaluation.measures import measures
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.parallel import use_cores
from sjfa_tools.sound.landmarks import Landmarks
from sjfa_tools.sound.selection import Selection
from sjfa_tools.sound.signal import Signal
from sjfa_tools.stages.labelled import read_labelled

PACKAGES = "asterisk-core-sounds-en-wav", "asterisk-moh-opsound-wav"
RECORDINGS = 144  # of a set, under each condition
CONDITIONS = (
    "clean",
    "beep",
    "greeting",
    "hold music",
    "radio, talk",
    "radio, music",
    "clipped at 20%",
    "clipped at 4%",
    "white noise",
    "pink noise",
    "babble",
)
THRESHOLD = bayes_threshold(Costs())


def _systems(bench: Bench, inputs: Inputs) -> dict[str, str]:
    network_path(inputs)
    return {"best": best_system(bench, inputs), "pretrained": "pretrained"}


def _sets(inputs: Inputs) -> dict[str, Path]:
    voices = inputs.corpus.parent / "voices"
    return {"read": voices / "read", "learners": voices / "learners", "libriphone": inputs.corpus}


def _llrs(bench: Bench, system: str, audio: Path, trials: list[tuple[str, str]]) -> tuple[np.ndarray, float]:
    """Also the share of the trials that are undecided."""
    (bench.work / "pairs").write_text("".join(f"{known} {test}\n" for known, test in trials))
    bench.remove("llrs.txt")
    bench.sjfa("score", system, audio, "pairs", "llrs.txt")
    undecided = int((bench.work / "log").read_text().split()[-2].replace(",", ""))
    return np.loadtxt(bench.work / "llrs.txt", usecols=2), undecided / len(trials)


def _write(folder: Path, recordings: Iterator[tuple[str, np.ndarray, int]]) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, samples, rate in recordings:
        soundfile.write(folder / f"{name}.wav", samples / max(1, np.abs(samples).max()), rate)
    return folder


def other_corpora(bench: Bench, inputs: Inputs) -> Iterator[str]:
    """Each eval list as it is, and with the questioned side cut to its middle three seconds."""
    for title, corpus in _sets(inputs).items():
        data = read_labelled(corpus / "eval")
        ids, key = data.audio.ids, data.key

        def both(data=data):
            for name, recording in zip(data.audio.ids, data.audio.recordings, strict=True):
                samples, rate = soundfile.read(recording.path)
                yield name, samples, rate
                yield f"{name}-cut", samples[max(len(samples) - 3 * rate, 0) // 2 :][: 3 * rate], rate

        audio = _write(bench.work / "trust-audio", both())
        for name, system in _systems(bench, inputs).items():
            for form, ending in ("whole", ""), ("3 s", "-cut"):
                llrs, declined = _llrs(
                    bench,
                    system,
                    audio,
                    [(ids[key.groups[model][0]], ids[test] + ending) for model, test in key.pairs.T],
                )
                rates = measures(llrs[key.labels], llrs[~key.labels], Costs())
                figures = "{eer:.2%} / {min_dcf:.4f}, Cllr {cllr:.3f}".format_map(rates)
                yield f"| {name}, {title}, {form} | {figures} | {_decisions(llrs, key.labels, declined)} |"


def _decisions(llrs: np.ndarray, labels: np.ndarray, declined: float) -> str:
    strangers, true_pairs = np.mean(llrs[~labels] >= THRESHOLD), np.mean(llrs[labels] >= THRESHOLD)
    return f"same: {strangers:.1%} of strangers, {true_pairs:.0%} of true pairs; {declined:.1%} declined"


def recalibration(bench: Bench, inputs: Inputs) -> Iterator[str]:
    """`best` after recalibration on a dev set of voices/, and on 15 of its speakers."""
    for title, corpus in list(_sets(inputs).items())[:2]:
        dev = read_labelled(corpus / "dev")
        for speakers in len(dev.names), 15:
            rows = np.flatnonzero(
                np.isin(dev.speakers, np.random.default_rng(0).permutation(len(dev.names))[:speakers])
            )
            lines = (
                f"{dev.audio.recordings[row].path},{dev.names[dev.speakers[row]]},{dev.sessions[row]},{dev.genders[row]}\n"
                for row in rows
            )
            (bench.work / "dev.csv").write_text("path,speaker,session,gender\n" + "".join(lines))
            bench.remove("recalibrated")
            seconds = bench.run(SJFA, "recalibrate", best_system(bench, inputs), "dev.csv", "recalibrated").seconds
            rates = json.loads(bench.run(SJFA, "validate", "recalibrated", corpus / "eval", "--json").output)
            figures = "Cllr {cllr:.3f} | minimum {min_cllr:.3f}, EER {eer:.2%}, {declined:.1%} declined".format_map(
                rates
            )
            yield f"| {title}, {speakers} speakers, {seconds:.0f} s | {figures} |"


@cache
def _sound(work: Path, pattern: str, rate: int) -> np.ndarray:
    if not (folder := work / "asterisk").exists():
        subprocess.run(["apt-get", "download", "-qq", *PACKAGES], cwd=work, check=True)
        for package in work.glob("asterisk-*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    return soxr.resample(
        np.concatenate([soundfile.read(path)[0] for path in sorted(folder.rglob(pattern))]), 8000, rate
    )


def _under(condition: str, samples: np.ndarray, rate: int, work: Path, random: np.random.Generator) -> np.ndarray:
    """A radio is 10 dB under the speech, and noise 5 dB. Each recording has another part of the same music or talk."""

    def level(sound: np.ndarray, decibels: float = 0) -> np.ndarray:
        return sound * samples.std() / sound.std() * 10 ** (-decibels / 20)

    def part(pattern: str, length: int = len(samples)) -> np.ndarray:
        sound = _sound(work, pattern, rate)
        return sound[(start := random.integers(len(sound) - length)) : start + length]

    match condition:
        case "beep":
            return np.concatenate([level(np.sin(2 * np.pi * 1000 * np.arange(rate // 2) / rate), -6), samples])
        case "greeting":
            return np.concatenate([level(_sound(work, "vm-intro.wav", rate)), samples])
        case "hold music":
            return np.insert(samples, len(samples) // 2, level(part("macroform-cold_day.wav", 8 * rate)))
        case "radio, talk" | "radio, music":
            return samples + level(part("demo-*.wav" if "talk" in condition else "reno_project*.wav"), 10)
        case "clipped at 20%" | "clipped at 4%":
            return samples.clip(*np.abs(samples).max() * int(condition.split()[-1][:-1]) / np.array([-100, 100]))
        case "white noise" | "pink noise":
            pink = [0.0499, -0.096, 0.0506, -0.0044], [1, -2.495, 2.017, -0.522]
            return samples + level(
                lfilter(*(pink if "pink" in condition else ([1], [1])), random.normal(size=len(samples))), 5
            )
        case "babble":
            return samples + level(sum(part("conf-*.wav") for _ in range(5)), 5)
    return samples


def shared_conditions(bench: Bench, inputs: Inputs) -> Iterator[str]:
    """Every pair of some recordings of libriphone's eval set, with one condition on both sides."""
    data, systems = read_labelled(inputs.corpus / "eval"), _systems(bench, inputs)
    rows, ids = data.chosen(RECORDINGS), data.audio.ids
    first, second = rows[np.array(np.nonzero(np.triu(data.may_meet(rows[:, None], rows))))]
    labels, audio = (
        data.speakers[first] == data.speakers[second],
        [soundfile.read(data.audio.recordings[row].path) for row in rows],
    )
    for condition in CONDITIONS:
        random = np.random.default_rng(0)
        changed = (
            (ids[row], _under(condition, *own, bench.work, random), own[1])
            for row, own in zip(rows, audio, strict=True)
        )
        folder = _write(bench.work / "trust-audio", changed)
        for name, system in systems.items():
            llrs, declined = _llrs(
                bench, system, folder, [(ids[known], ids[test]) for known, test in zip(first, second, strict=True)]
            )
            cost = cllr(llrs[labels], llrs[~labels])
            yield f"| {name}, {condition} | Cllr {cost:.2f} | {_decisions(llrs, labels, declined)} |"


def shared_hours(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """From samples to the stretch of 10 s that two long recordings share, on one core."""
    calls = np.concatenate(
        [soundfile.read(path, dtype="int16")[0] for path in sorted((inputs.corpus / "eval/audio").iterdir())]
    )
    for minutes in 1, 15, 60, 120:
        first, second = calls[: minutes * 480_000], calls[-minutes * 480_000 :].copy()
        second[100_001:180_001] = first[-80_000:] // 2
        with use_cores(1):
            start = process_time()
            known, test = (Selection.of(Signal(samples, 8000)) for samples in (first, second))
            found = test.without_sound_of([Landmarks.of(known.peaks)]).shared
        yield Row(f"two recordings of {minutes} minutes; found {found.tolist()}", process_time() - start, {})
