"""Data folders from other data folders. Each function returns its counts, as lines for people."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sjfa_tools.corpora.selection import SubsetSettings, combined, subset
from sjfa_tools.corpora.speeds import parse_speeds, perturbed
from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.lists.paths import matching_ids
from sjfa_tools.formats.lists.speakers import read_utt2spk
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.formats.writing import require_no_input
from sjfa_tools.progress import log, up_to_date
from sjfa_tools.store.data_folder import DataFolder, read_data_folder, write_data_folder
from sjfa_tools.store.features.folder import Features


def prepare_combined(sources: Sequence[Path], out: Path, without_speakers_of: Sequence[Path] = ()) -> list[str]:
    folder = combined([(source, read_data_folder(source)) for source in sources])
    folder, notes = _without_speakers(folder, without_speakers_of)
    _write(out, folder, {}, [*sources, *without_speakers_of])
    return notes + folder.counts()


def prepare_subset(
    source: Path,
    out: Path,
    settings: SubsetSettings,
    without_speakers_of: Sequence[Path] = (),
    extracted: Path | None = None,
    allow_missing: bool = False,
) -> list[str]:
    folder, notes = _without_speakers(read_data_folder(source), without_speakers_of)
    if extracted:
        whole, folder = folder, folder.keeping(_with_features(folder, source / "utt2spk", Features(extracted)))
        notes.append(f"left out: {len(whole.speakers) - len(folder.speakers):,} recordings without features")
        if lost := len(whole.trials.get("trials", [])) - len(folder.trials.get("trials", [])):
            cause = f"has no features for {lost:,} trials of {source / 'trials'}"
            if not allow_missing:
                raise FileError(
                    extracted,
                    f"{cause}; repair the recordings that {FAILURES_NAME} there lists, or use --allow-missing",
                )
            log.warning("%s: %s, which are left out", extracted, cause)
    if settings.gender != "all":
        (source / "spk2gender").stat()
    folder = subset(folder, settings)
    _write(out, folder, settings.table(), [source, *without_speakers_of])
    if len(folder.speakers) < settings.count:
        log.warning(
            "%s: has only %s of the %s recordings asked for", out, f"{len(folder.speakers):,}", f"{settings.count:,}"
        )
    return notes + folder.counts()


def prepare_perturbed(source: Path, out: Path, speeds: str) -> list[str]:
    utt2spk = read_utt2spk(source / "utt2spk")
    folder = perturbed(dict(zip(utt2spk.column(0), utt2spk.column(1), strict=True)), parse_speeds(speeds))
    _write(out, folder, {"speeds": speeds}, [source])
    return folder.counts()


def _with_features(folder: DataFolder, utt2spk: Path, features: Features) -> set[str]:
    if folder.audio:  # its ids are those that extraction keeps
        return set(features.ids)
    with located(utt2spk):
        return set(matching_ids(folder.speakers, features.ids, features.audio_files(), utt2spk))


def _without_speakers(folder: DataFolder, others: Sequence[Path]) -> tuple[DataFolder, list[str]]:
    notes = []
    for other in others:
        shared = set(read_utt2spk(other / "utt2spk").column(1)) & set(folder.speakers.values())
        kept = {name for name, speaker in folder.speakers.items() if speaker not in shared}
        notes.append(
            f"left out: {len(folder.speakers) - len(kept):,} recordings of {len(shared):,} speakers of {other}"
        )
        folder = folder.keeping(kept)
    return folder, notes


def _write(out: Path, folder: DataFolder, settings: dict[str, Any], inputs: Sequence[Path]) -> None:
    require_no_input(out, inputs)
    if not folder.speakers:
        raise FileError(out, "would be empty, as the options leave no recording; loosen them")
    if not write_data_folder(out, folder, settings):
        up_to_date(out)
