"""The three ways to name a set of recordings: a file, a folder, or a Kaldi wav.scp."""

import os
import re
from pathlib import Path

import soundfile

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio.decoding import audio_summary
from sjfa_tools.formats.audio.pipes import parse_sph2pipe
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.segments import read_segments
from sjfa_tools.formats.names import as_text
from sjfa_tools.formats.text.table import Table, read_table
from sjfa_tools.formats.text.words import read_words

_AUDIO_SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw", ".htk", ".mat4", ".mat5"}
_AUDIO_SUFFIXES |= {".sph", ".opus", ".oga", ".aif", ".aifc", ".snd", ".wave"}
_CHANNEL_SUFFIX = re.compile(r"(.+):([A-Ha-h])")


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
