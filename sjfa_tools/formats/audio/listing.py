"""The ways to name a set of recordings: a file or a stream, a folder, or a Kaldi wav.scp."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from sjfa_tools.errors import FileError, SjfaError, located, some
from sjfa_tools.formats.audio.containers import BARE_ENDINGS, is_recording, require_no_playlist
from sjfa_tools.formats.audio.decoding import read_rate
from sjfa_tools.formats.audio.folders import Folder
from sjfa_tools.formats.audio.pipes import parse_sph2pipe
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.segments import read_segments
from sjfa_tools.formats.audio.streams import STANDARD_INPUT, buffered
from sjfa_tools.formats.audio_marks import HEAD_BYTES
from sjfa_tools.formats.names import as_id
from sjfa_tools.formats.places import parsed_place
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.text.table import Table, read_table
from sjfa_tools.formats.text.words import read_words

_UTF16_MARKS = BOM_UTF16_LE, BOM_UTF16_BE
_CHANNEL_SUFFIX = re.compile(r"(.+):([A-Ha-h])")


def list_recordings(source: Path, run_pipes: bool = False, bare: bool = False) -> dict[str, Recording]:
    """The recordings, by id, that an AUDIO argument names. All their files exist, and a stream has been read.

    With `segments` beside a wav.scp, they are its utterances. Commands that must be run need `run_pipes`.
    With `bare`, files may be samples without a header.
    """
    if (source / "wav.scp").is_file():
        source /= "wav.scp"
    if source.is_dir():
        return _from_folder(source, bare)
    recording = buffered(with_channel(str(source)))
    if not recording.stream:
        recording.path.stat()
    if recording.stream or recording.channel or recording.offset is not None or is_audio_file(source, bare):
        return {recording_id(recording): recording}
    with located(source):
        require_no_playlist(start := head(source, HEAD_BYTES), source)
        if source.suffix.lower() in (".npz", ".ark"):
            raise SjfaError("is named as vectors or features, and audio is needed; vectors go with train-backend")
        if source.suffix.lower() in BARE_ENDINGS or (b"\0" in start and not start.startswith(_UTF16_MARKS)):
            remedy = "check the order of the arguments or, for bare 16-bit samples, give --headerless and --source-rate"
            raise SjfaError(f"is neither a list nor audio of a format that sjfa knows; {remedy}")
    recordings, segments = _from_list(source, run_pipes), source.with_name("segments")
    return read_segments(segments, recordings) if source.name == "wav.scp" and segments.is_file() else recordings


def is_audio_file(path: Path, bare: bool = False) -> bool:
    """A file that is not text and has no mark that we know is audio if a decoder opens it."""
    if is_recording(path) or (bare and path.suffix.lower() in BARE_ENDINGS):
        return True
    is_binary = path.is_file() and b"\0" in head(path, HEAD_BYTES)
    return is_binary and (bare or bool(read_rate(Recording(path))))


def recording_id(recording: Recording) -> str:
    """The id of a recording that no list names."""
    return _name("stdin" if recording.path == STANDARD_INPUT else recording.path.stem, recording.channel)


def _name(stem: str, channel: str = "") -> str:
    return as_id(stem) + (f"-{channel.upper()}" if channel else "")


def with_channel(text: str) -> Recording:
    """From a path, or a place in a Kaldi archive, perhaps with :A or :B after it."""
    match = _CHANNEL_SUFFIX.fullmatch(text)
    name, channel = (match[1], match[2].lower()) if match else (text, "")
    if (place := parsed_place(name)) and place.part is None and not os.path.lexists(name):
        return Recording(Path(place.file), channel, offset=place.offset)
    return Recording(Path(name), channel)


def _from_folder(folder: Path, bare: bool) -> dict[str, Recording]:
    """Ids are the files' names; if those repeat, their paths inside the folder, joined by hyphens."""
    found = Folder.read(folder, bare)
    if not (paths := found.recordings):
        raise FileError(folder, "holds no audio files and no wav.scp")
    found.warn(folder)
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
        names.append(fields[0] if len(fields) == 2 else recording_id(recording))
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
