"""Audio to a folder of features."""

from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio import Recording, list_recordings, read_audio
from sjfa_tools.formats.feature_folder import FAILURES_NAME, RECORD_NAME, file_name, file_state, read_record
from sjfa_tools.formats.htk import kind_name, write_htk
from sjfa_tools.formats.record import Record, digest, require_together
from sjfa_tools.formats.shards import is_shard_folder
from sjfa_tools.formats.writing import write_text
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.plp import PlpSettings
from sjfa_tools.parallel import blocks, ordered_map
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, public_name, setting

Entry = dict[str, Any]  # what the folder's record says of one recording


@dataclass(frozen=True, kw_only=True)
class FileSettings(Settings):
    """Settings that leave the front end the same."""

    channel: str = setting("auto", "Channel to read; auto refuses channels that differ.", choices=("auto", "a", "b"))
    compress: bool = setting(False, "Store 16-bit values, HTK's _C.")
    checksum: bool = setting(True, "Append HTK's checksum, _K.")
    skip_failed: bool = setting(False, "Succeed without the recordings that give no features.")
    exclusive: bool = setting(False, "Remove the features that earlier runs made from other audio.")


@dataclass(frozen=True, kw_only=True)
class PlpExtraction(FileSettings, PlpSettings):
    pass


def extract(audio: Path, feats: Path, settings: PlpExtraction) -> None:
    """Bring a folder of features up to date with the audio. A recording that fails does not stop the others."""
    channel = settings.channel.removeprefix("auto")
    recordings = {name: Recording(path, own or channel) for name, (path, own) in list_recordings(audio).items()}
    record = _record(settings)
    layout, origin = record.lineage["front end"], str(audio.resolve())
    made_with = digest(record.stamp, settings.compress, settings.checksum)
    stamps = {
        name: digest(made_with, str(path.absolute()), file_state(path), own) for name, (path, own) in recordings.items()
    }

    existed = feats.exists()
    entries, others = _earlier_entries(feats, record, recordings, origin, settings.exclusive)
    todo = [name for name in recordings if not _is_current(feats / file_name(name), entries.get(name), stamps[name])]
    failures: dict[str, str] = {}

    def extract_one(name: str) -> Entry | str:
        try:
            features = extract_features(*read_audio(recordings[name]), settings)
        except SjfaError as error:
            return f"{recordings[name].path}: {error}"
        path = feats / file_name(name)
        write_htk(path, features, layout["period"], layout["kind"], settings.compress, settings.checksum)
        return {"origin": origin, "stamp": stamps[name], "state": file_state(path), "frames": len(features)}

    def save(unfinished: list[str]) -> None:
        details = {"recordings": entries, "unfinished": unfinished}
        write_text(feats / RECORD_NAME, replace(record, details=details).text())

    def extract_some(names: list[str]) -> list[tuple[str, Entry | str]]:
        return [(name, extract_one(name)) for name in names]

    feats.mkdir(parents=True, exist_ok=True)
    for name in others:
        (feats / file_name(name)).unlink(missing_ok=True)
    entries = {name: entries[name] for name in entries.keys() - {*todo, *others}}
    save(todo)
    try:
        batches = [todo[block] for block in blocks(len(todo), min(1 + len(todo) // 100, 16))]
        for batch in ordered_map(extract_some, batches, "features", ahead=4):
            for name, result in batch:
                if isinstance(result, str):
                    failures[name] = result
                else:
                    entries[name] = result
    finally:
        skipped = failures if settings.skip_failed else {}
        for name in skipped:
            (feats / file_name(name)).unlink(missing_ok=True)
        save([name for name in todo if name not in entries and name not in skipped])

    if not entries and not existed:
        (feats / RECORD_NAME).unlink()
        with suppress(OSError):
            feats.rmdir()
        others_failed = f"; all {len(failures):,} recordings failed" if len(failures) > 1 else ""
        raise SjfaError(next(iter(failures.values())) + others_failed)
    _report_failures(feats, failures, len(recordings), settings.skip_failed)
    frames = sum(entries[name]["frames"] for name in recordings if name in entries)
    done = f"{len(todo) - len(failures):,} recordings extracted, {len(recordings) - len(todo):,} up to date"
    log.info("%s: %s; %s frames of %d columns", feats, done, f"{frames:,}", settings.columns)


def _record(settings: PlpExtraction) -> Record:
    file_settings = {declared.name for declared in fields(FileSettings)}
    front_end = {public_name(name): value for name, value in asdict(settings).items() if name not in file_settings}
    qualifiers = "E" * settings.energy + "0" * settings.c0 + "DAT"[: settings.deltas]
    kind = kind_name("PLP", qualifiers + "Z" * (settings.normalise == "static-mean"))
    layout = {"kind": kind, "columns": settings.columns, "period": round(settings.shift_ms * 1e4)}
    return Record.of("features", front_end, {"front end": layout | front_end})


def _earlier_entries(
    feats: Path, record: Record, recordings: dict[str, Recording], origin: str, exclusive: bool
) -> tuple[dict[str, Entry], list[str]]:
    """What the folder holds, and which of it is to go: what this audio no longer lists. Refuses to spoil the rest."""
    if feats.is_file() or is_shard_folder(feats):
        raise FileError(feats, "exists and is not a folder of features; choose another name")
    earlier = read_record(feats)
    entries: dict[str, Entry] = earlier.details["recordings"] if earlier else {}
    ours = [*entries, *(earlier.details["unfinished"] if earlier else [])]
    in_the_way = {file_name(name) for name in recordings} - {file_name(name) for name in ours}
    in_the_way |= set() if earlier else {FAILURES_NAME}
    if foreign := sorted(in_the_way & {path.name for path in feats.glob("*")}):
        raise FileError(feats, f"holds {some(foreign)}, which sjfa did not write; choose another folder")
    unlisted = [name for name in ours if name not in recordings]
    going = [name for name in unlisted if exclusive or entries.get(name, {"origin": origin})["origin"] == origin]
    if earlier and len(going) < len(unlisted):
        require_together(feats, earlier.lineage, Path(origin), record.lineage)
    return entries, going


def _is_current(path: Path, entry: Entry | None, stamp: str) -> bool:
    return entry is not None and entry["stamp"] == stamp and path.exists() and file_state(path) == entry["state"]


def _report_failures(feats: Path, failures: dict[str, str], total: int, skip: bool) -> None:
    if not failures:
        (feats / FAILURES_NAME).unlink(missing_ok=True)
        return
    write_text(feats / FAILURES_NAME, "".join(f"{name} {cause}\n" for name, cause in failures.items()))
    summary = f"{len(failures):,} of {total:,} recordings failed, listed in {feats / FAILURES_NAME}"
    if not skip or len(failures) == total:
        raise SjfaError(f"{next(iter(failures.values()))}\n{summary}; mend them and run again, or use --skip-failed")
    log.warning(summary)
