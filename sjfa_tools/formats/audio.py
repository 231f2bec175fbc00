"""Audio files, and the three ways to name a set of them: a file, a folder, or a Kaldi wav.scp."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.table import read_table
from sjfa_tools.formats.writing import replacing

_AUDIO_SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw", ".htk", ".mat4", ".mat5"}
_AUDIO_SUFFIXES |= {".sph", ".opus", ".oga", ".aif", ".aifc", ".snd", ".wave"}
_CHANNEL_SUFFIX = re.compile(r"(.+):([A-Ha-h])")
_SHORT_DATA = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")  # in libsndfile's notes on a header
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put a size above this in the header
_MOST_SAMPLES = 1 << 30  # 37 hours at 8 kHz, or 3 hours of stereo at 48 kHz


class Recording(NamedTuple):
    path: Path
    channel: str = ""  # 'a' is the first; none chosen suits mono, and channels that are all alike
    seconds: float = 0  # the most to read; 0 reads all


def read_audio(recording: Recording) -> tuple[np.ndarray, int]:
    """One channel as float32 between -1 and 1, and its rate. Messages leave the file's name to the caller."""
    try:
        with soundfile.SoundFile(os.fsencode(recording.path)) as file:
            if file.frames * file.channels > _MOST_SAMPLES:
                raise SjfaError(f"its header gives over {_MOST_SAMPLES:,} samples, the limit; cut it into parts")
            if (sizes := _SHORT_DATA.search(file.extra_info)) and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
                raise SjfaError(f"is truncated: it has {sizes[2]} of {sizes[1]} bytes of samples; copy it again")
            # NumPy converts 16-bit samples several times faster than libsndfile does.
            stored = "int16" if file.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"
            count = round(min(recording.seconds * file.samplerate, file.frames)) if recording.seconds else -1
            samples, rate = file.read(count, dtype=stored, always_2d=True), file.samplerate
    except (soundfile.SoundFileError, TypeError) as error:
        cause = (
            getattr(error, "error_string", str(error)).rstrip(".") if recording.path.stat().st_size else "it is empty"
        )
        raise SjfaError(f"cannot be read as audio: {cause}") from None
    channel = ord(recording.channel or "a") - ord("a")
    if channel >= samples.shape[1]:
        raise SjfaError(f"has no channel {recording.channel.upper()}")
    if not recording.channel and (samples[:, 1:] != samples[:, :1]).any():
        raise SjfaError("its channels differ; choose one with --channel, or with :A or :B after the path")
    return np.multiply(samples[:, channel], 2**-15 if stored == "int16" else 1, dtype=np.float32), rate


def read_rate(recording: Recording) -> int:
    """The sample rate, from the header alone; 0 if the audio cannot be read."""
    try:
        return soundfile.info(os.fsencode(recording.path)).samplerate
    except (soundfile.SoundFileError, TypeError):
        return 0


def write_wav(path: Path, samples: np.ndarray, rate: int) -> None:
    """Write 16-bit PCM."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        soundfile.write(file, samples, rate, "PCM_16", format="WAV")


def audio_summary(path: Path) -> dict[str, object] | None:
    """What the header of an audio file says, or None if it is not one."""
    try:
        info = soundfile.info(os.fsencode(path))
    except (soundfile.SoundFileError, TypeError):
        return None
    layout = {"rate": info.samplerate, "channels": info.channels, "samples": info.frames, "seconds": info.duration}
    return {"kind": "audio", "container": info.format, "coding": info.subtype} | layout


def list_recordings(source: Path) -> dict[str, Recording]:
    """The recordings, by id, that an AUDIO argument names. All their files exist."""
    if (source / "wav.scp").is_file():
        return _from_list(source / "wav.scp")
    if source.is_dir():
        return _from_folder(source)
    recording = _with_channel(str(source))
    recording.path.stat()
    if recording.channel or _is_audio_name(source) or (source.is_file() and audio_summary(source)):
        return {_name(recording.path.stem, recording.channel): recording}
    return _from_list(source)


def _is_audio_name(path: Path) -> bool:
    return path.suffix.lower() in _AUDIO_SUFFIXES


def _name(stem: str, channel: str = "") -> str:
    return re.sub(r"\s+", "_", stem) + (f"-{channel.upper()}" if channel else "")


def _with_channel(text: str) -> Recording:
    match = _CHANNEL_SUFFIX.fullmatch(text)
    return Recording(Path(match[1]), match[2].lower()) if match else Recording(Path(text))


def _from_folder(folder: Path) -> dict[str, Recording]:
    """Ids are the files' names; if those repeat, their paths inside the folder, joined by hyphens."""
    inside = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if _is_audio_name(path))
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


def _from_list(path: Path) -> dict[str, Recording]:
    """A relative path is taken from the list's folder or, as Kaldi does, from the working folder."""
    table = read_table(path, "[id] path")
    names, recordings, missing = [], [], []
    for row, fields in enumerate(table.rows):
        if fields[-1].endswith("|"):
            raise table.error(row, "commands in a list are not run; give the path of an audio file")
        if len(fields) > 2:
            raise table.error(row, "expected 'id path'")
        file, channel, _ = _with_channel(fields[-1])
        found = next((place for place in (path.parent / file, file) if place.is_file()), None)
        if found is None:
            missing.append(row)
        names.append(fields[0] if len(fields) == 2 else _name(file.stem, channel))
        recordings.append(Recording(found or file, channel))
    if missing:
        files = some([table.rows[row][-1] for row in missing])
        raise table.error(missing[0], f"no such file: {files}; paths are relative to the list")
    table.require_unique(names, "id")
    return dict(zip(names, recordings, strict=True))
