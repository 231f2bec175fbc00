"""Compressed audio and video: decoding beside the ffmpeg program, and memory beside that of WAV."""

import statistics
import sys
from collections.abc import Iterator

import numpy as np
import soundfile

from benchmarks.harness import Bench, Row, Word
from benchmarks.inputs import Inputs
from sjfa_tools.formats.audio.listing import list_recordings

HOUR, CLIP, CLIPS = 3600, 20, 50
STEREO = "-ar", 48_000, "-ac", 2
PICTURES = "-f", "lavfi", "-i", f"testsrc2=size=640x360:rate=25:duration={HOUR}", "-c:v", "mpeg4", "-b:v", "1M"
_DECODE = """
import sys
from pathlib import Path
from sjfa_tools.formats.audio.decoding import decode
from sjfa_tools.formats.audio.recording import Recording
for name in sys.argv[2:]:
    decode(Recording(Path(name)), int(sys.argv[1]))
"""


def media(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    """Whole processes on one core. ffmpeg throws its samples away, where ours are kept in memory."""
    ffmpeg = bench.peers / "ffmpeg/bin/ffmpeg", "-nostdin", "-v", "error", "-y"

    def made(name: str, *options: Word) -> str:
        if not (bench.work / name).exists():
            bench.run(*ffmpeg, "-i", _hour_of_speech(inputs), *options, f"new-{name}")
            (bench.work / f"new-{name}").rename(bench.work / name)
        return name

    def seconds(*words: Word) -> float:
        return statistics.median(bench.run(*words, core=True).seconds for _ in range(bench.repeats))

    for ending in "m4a", "mp3":
        for form, options in ("16 kHz mono", ("-ar", 16_000)), ("48 kHz stereo", STEREO):
            hour = made(f"hour-{options[1]}.{ending}", *options)
            clip = made(f"clip-{options[1]}.{ending}", *options, "-t", CLIP)
            for task, rate in ("decode", 0), ("decode at 8 kHz", 8000):
                peer = seconds(
                    *ffmpeg, "-i", hour, *(("-ar", rate) if rate else ()), "-c:a", "pcm_f32le", "-f", "null", "-"
                )
                ours = seconds(sys.executable, "-c", _DECODE, rate, hour)
                yield Row(f"{task}: an hour of {ending}, {form}", ours, {"ffmpeg": peer})
            peer = seconds(*ffmpeg, "-i", hour, "out.wav")
            ours = bench.ours("convert", hour, "out.wav", "--to", "wav", output="out.wav")
            yield Row(f"convert to WAV: an hour of {ending}, {form}", ours, {"ffmpeg": peer})
            peer = seconds(*ffmpeg, "-i", clip, "-f", "null", "-")
            for count in CLIPS, 1:
                ours = seconds(sys.executable, "-c", _DECODE, 0, *[clip] * count)
                yield Row(
                    f"decode: {count} of {CLIP} s of {ending}, {form}", ours, {"ffmpeg, run for each": count * peer}
                )

    def megabytes(name: str) -> float:
        return bench.memory("extract-plp", name, "media-feats", output="media-feats")

    waves = {"the same sound as WAV": made("hour-48000.wav", *STEREO), "8 kHz mono WAV": _hour_of_speech(inputs)}
    video = megabytes(made("hour.mp4", *PICTURES, *STEREO))
    yield Row("extract-plp, an hour of video", video, {name: megabytes(wave) for name, wave in waves.items()}, "MB")


def _hour_of_speech(inputs: Inputs) -> str:
    if not (path := inputs.work / "hour.wav").exists():
        recordings = list(list_recordings(inputs.corpus / "dev").values())[:200]
        samples = np.concatenate([soundfile.read(each.path, dtype="float32")[0] for each in recordings])
        soundfile.write(path, np.resize(samples, 8000 * HOUR), 8000, "PCM_16")
    return path.name
