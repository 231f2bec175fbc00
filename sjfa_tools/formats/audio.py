"""Audio files, and the three ways to name a set of them: a file, a folder, or a Kaldi wav.scp."""

import io
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sjfa_tools.errors import FileError, SjfaError, located, some
from sjfa_tools.formats import sphere
from sjfa_tools.formats.pipes import parse_sph2pipe, run_command
from sjfa_tools.formats.recording import MOST_SAMPLES, Conversion, Recording
from sjfa_tools.formats.segments import read_segments
from sjfa_tools.formats.table import Table, read_table
from sjfa_tools.formats.words import read_words
from sjfa_tools.formats.writing import as_text, head, replacing

_AUDIO_SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw", ".htk", ".mat4", ".mat5"}
_AUDIO_SUFFIXES |= {".sph", ".opus", ".oga", ".aif", ".aifc", ".snd", ".wave"}
_CHANNEL_SUFFIX = re.compile(r"(.+):([A-Ha-h])")
# In libsndfile's notes on a header. Whole Ogg files from some telephones lack the bit too, but end with a page.
_SHORT_DATA = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) +: (\d+) \(should be (\d+)\)")
_CUT_PAGE = re.compile(r"lacks an end-of-stream bit.*Junk after the last page", re.DOTALL)
_MP3_COUNT = re.compile(rb"\0{4}(?:Xing|Info)\0{3}")  # without this tag, the length of an MP3 is an estimate
_MP3_SLACK = 2 * 1152  # samples; encoders count the first frames differently
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put a size above this in the header
_HEAD, _SPHERE_HEAD = 1 << 12, 1 << 16
OVERSHOOT = 0.5  # seconds by which a segment or label may end after its audio, as in Kaldi


class Sound(NamedTuple):
    """Decoded audio, from which each side and segment is taken."""

    samples: np.ndarray  # (count, channels), as int16 or float32
    rate: int

    def take(self, recording: Recording) -> tuple[np.ndarray, int]:
        """One channel as float32 between -1 and 1, and its rate."""
        conversion = recording.conversion or Conversion()
        samples = self._segment(self._excerpt(conversion), recording.segment or (0, -1))
        if recording.seconds:
            samples = samples[: round(min(recording.seconds * self.rate, len(samples)))]
        channel = ord(recording.channel or "a") - ord("a")
        if channel >= samples.shape[1]:
            raise SjfaError(f"has no channel {recording.channel.upper()}")
        if not recording.channel and (samples[:, 1:] != samples[:, :1]).any():
            raise SjfaError("its channels differ; choose one with --channel, or with :A or :B after the path")
        side = sphere.companded(samples[:, channel], conversion.coding) if conversion.coding else samples[:, channel]
        scaled = side.astype(np.float32)
        if side.dtype == np.int16:
            scaled *= 2**-15
        return scaled, self.rate

    def _excerpt(self, conversion: Conversion) -> np.ndarray:
        start, end = (conversion.samples[i] or int(conversion.seconds[i] * self.rate) for i in (0, 1))
        if start and start >= len(self.samples):
            raise SjfaError(f"lasts {len(self.samples) / self.rate:g} s, and sph2pipe is told to start after that")
        return self.samples[start : end or None]

    def _segment(self, samples: np.ndarray, segment: tuple[float, float]) -> np.ndarray:
        (start, end), duration = segment, len(samples) / self.rate
        if (start and start >= duration) or end > duration + OVERSHOOT:
            raise SjfaError(f"lasts {duration:g} s, so it has no segment from {start:g} to {end:g}; correct the times")
        return samples[int(start * self.rate + 0.5) : int(end * self.rate + 0.5) if end >= 0 else None]


def read_audio(recording: Recording) -> tuple[np.ndarray, int]:
    """One channel as float32 between -1 and 1, and its rate. Messages leave the file's name to the caller."""
    return decode(recording.source).take(recording)


def decode(source: Recording) -> Sound:
    """All channels of a recording's `source`."""
    if source.command:
        data = run_command(source.command)
        return _from_sphere(data) if data.startswith(sphere.MAGIC) else _from_libsndfile(io.BytesIO(data), data, 0)
    if not (start := head(source.path, _HEAD)):
        raise SjfaError("cannot be read as audio: it is empty")
    if start.startswith(sphere.MAGIC):
        return _from_sphere(source.path.read_bytes())
    return _from_libsndfile(os.fsencode(source.path), start, source.seconds)


def read_rate(source: Recording) -> int:
    """The sample rate, from the header alone unless a command must be run; 0 if the audio cannot be read."""
    try:
        if source.command:
            return decode(source).rate
        if (start := head(source.path, _SPHERE_HEAD)).startswith(sphere.MAGIC):
            return sphere.sphere_header(start).rate
        return soundfile.info(os.fsencode(source.path)).samplerate
    except (SjfaError, OSError, soundfile.SoundFileError, TypeError):
        return 0


def _from_sphere(data: bytes) -> Sound:
    samples, header = sphere.decode_sphere(data)
    return Sound(samples, header.rate)


def _from_libsndfile(source: bytes | io.BytesIO, start: bytes, seconds: float) -> Sound:
    try:
        with soundfile.SoundFile(source) as file:
            if file.frames * file.channels > MOST_SAMPLES:
                raise SjfaError(f"its header gives over {MOST_SAMPLES:,} samples, the limit; cut it into parts")
            if (sizes := _SHORT_DATA.search(file.extra_info)) and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
                raise SjfaError(f"is truncated: it has {sizes[2]} of {sizes[1]} bytes of samples; copy it again")
            # NumPy converts 16-bit samples several times faster than libsndfile does.
            stored = "int16" if file.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"
            count = round(min(seconds * file.samplerate, file.frames)) if seconds else file.frames
            samples = file.read(count, dtype=stored, always_2d=True)
            cut_mp3 = len(samples) < count - _MP3_SLACK and _MP3_COUNT.search(start, 0, _HEAD)
            if cut_mp3 or _CUT_PAGE.search(file.extra_info):
                raise SjfaError(
                    f"is truncated: it breaks off after {len(samples) / file.samplerate:g} s; copy it again"
                )
            return Sound(samples, file.samplerate)
    except MemoryError:
        raise SjfaError("its header gives more samples than fit in memory; copy it again, or cut it up") from None
    except (soundfile.SoundFileError, TypeError) as error:
        raise SjfaError(f"cannot be read as audio: {getattr(error, 'error_string', str(error)).rstrip('.')}") from None


def write_wav(path: Path, samples: np.ndarray, rate: int) -> None:
    """Write 16-bit PCM."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        soundfile.write(file, samples, rate, "PCM_16", format="WAV")


def audio_summary(path: Path) -> dict[str, object] | None:
    """What an audio file holds, or None if it is not one. A SPHERE file is checked in full."""
    if path.is_file() and head(path, len(sphere.MAGIC)) == sphere.MAGIC:
        with located(path):
            samples, header = sphere.decode_sphere(path.read_bytes())
        coding = {"container": "NIST", "coding": header.coding} | (
            {"compression": "shorten"} if header.shortened else {}
        )
        rate, (count, channels) = header.rate, samples.shape
    else:
        try:
            info = soundfile.info(os.fsencode(path))
        except (soundfile.SoundFileError, TypeError):
            return None
        coding = {"container": info.format, "coding": info.subtype}
        rate, count, channels = info.samplerate, info.frames, info.channels
    return {"kind": "audio", **coding, "rate": rate, "channels": channels, "samples": count, "seconds": count / rate}


def list_recordings(source: Path, run_pipes: bool = False) -> dict[str, Recording]:
    """The recordings, by id, that an AUDIO argument names. All their files exist.

    With `segments` beside a wav.scp, they are its utterances. Commands that must be run need `run_pipes`.
    """
    if (source / "wav.scp").is_file():
        source /= "wav.scp"
    if source.is_dir():
        return _from_folder(source)
    recording = with_channel(str(source))
    recording.path.stat()
    if recording.channel or is_audio_name(source) or (source.is_file() and audio_summary(source)):
        return {_name(recording.path.stem, recording.channel): recording}
    recordings, segments = _from_list(source, run_pipes), source.with_name("segments")
    return read_segments(segments, recordings) if source.name == "wav.scp" and segments.is_file() else recordings


def is_audio_name(path: Path) -> bool:
    return path.suffix.lower() in _AUDIO_SUFFIXES


def _name(stem: str, channel: str = "") -> str:
    return re.sub(r"\s+", "_", as_text(stem)) + (f"-{channel.upper()}" if channel else "")


def with_channel(text: str) -> Recording:
    match = _CHANNEL_SUFFIX.fullmatch(text)
    return Recording(Path(match[1]), match[2].lower()) if match else Recording(Path(text))


def _from_folder(folder: Path) -> dict[str, Recording]:
    """Ids are the files' names; if those repeat, their paths inside the folder, joined by hyphens."""
    inside = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if is_audio_name(path))
    paths = [path for path in inside if not any(part.startswith(".") for part in path.parts)]
    paths = [path for path in paths if not (folder / path).is_dir()]
    if not paths:
        raise FileError(folder, "holds no audio files and no wav.scp")
    unique = len({path.stem for path in paths}) == len(paths)
    recordings: dict[str, Recording] = {}
    for path in paths:
        name = _name(path.stem if unique else "-".join(path.with_suffix("").parts))
        if name in recordings:
            raise SjfaError(f"{recordings[name].path} and {folder / path} would both be '{name}'; rename one")
        recordings[name] = Recording(folder / path)
    return recordings


def _from_list(path: Path, run_pipes: bool) -> dict[str, Recording]:
    """A relative path is taken from the list's folder or, as Kaldi does, from the working folder."""
    table = read_words(path, most_splits=1)
    # The quotes and bars of commands are the shell's, so a list that has any is read only as Kaldi would.
    if not any(len(row) == 2 and "|" not in row[0] + row[1][0] and row[1].endswith("|") for row in table.rows):
        table = read_table(path, "[id] path")
    names, recordings, missing = [], [], {}
    for row, fields in enumerate(table.rows):
        recording = _piped(table, row, run_pipes) if fields[-1].endswith("|") else with_channel(fields[-1])
        found = recording.path if recording.command else _found(recording.path, path)
        if not found and (found := _found((whole := with_channel(" ".join(fields))).path, path)):
            recording, fields = whole, fields[:1]  # a path with a space, and no id
        file = recording.path
        if found is None:
            missing[row] = str(file)[:200]
        names.append(fields[0] if len(fields) == 2 else _name(file.stem, recording.channel))
        recordings.append(recording._replace(path=found or file))
    if missing:
        raise table.error(min(missing), f"no such file: {some([*missing.values()])}; paths are relative to the list")
    table.require_unique(names, "id")
    return dict(zip(names, recordings, strict=True))


def _found(file: Path, listed_in: Path) -> Path | None:
    return next(filter(os.path.isfile, [listed_in.parent / file, file]), None)


def _piped(table: Table, row: int, run_pipes: bool) -> Recording:
    command = table.rows[row][-1].removesuffix("|").strip()
    try:
        return parse_sph2pipe(command)
    except SjfaError as error:
        if run_pipes:
            return Recording(table.path, command=command)
        remedy = "give the path of an audio file or, if you trust the list, extract with --run-pipes"
        raise table.error(row, f"{error}, and commands in a list are not run; {remedy}") from None
