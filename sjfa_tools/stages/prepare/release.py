"""The LDC's releases to data folders. Each function returns its counts, as lines for people."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sjfa_tools.corpora.fisher import list_fisher
from sjfa_tools.corpora.listing import Listing, ReleaseSettings
from sjfa_tools.corpora.release import Release
from sjfa_tools.corpora.sre_lists import Evaluation, SreLists, SreSettings
from sjfa_tools.corpora.sre_training import list_training
from sjfa_tools.corpora.sre_trials import list_trials
from sjfa_tools.corpora.switchboard import list_switchboard
from sjfa_tools.errors import SjfaError, some
from sjfa_tools.formats.audio.sphere import sphere_header
from sjfa_tools.formats.reading import head
from sjfa_tools.progress import log, up_to_date
from sjfa_tools.store.data_folder import DataFolder, write_data_folder


def prepare_sre(
    evaluation: Evaluation,
    sources: Sequence[Path],
    out: Path | None,
    settings: SreSettings,
    named: Mapping[str, Sequence[Path]] | None = None,
) -> list[str]:
    """`named` has the files of options such as '--key'. Here and below, no `out` makes a dry run."""
    release = Release(sources)
    list_sides = list_training if settings.purpose == "training" else list_trials
    return _prepare(release, list_sides(SreLists(release, evaluation, named or {}), settings), out, settings)


def prepare_switchboard(
    sources: Sequence[Path], out: Path | None, settings: ReleaseSettings, table: Path | None = None
) -> list[str]:
    release = Release(sources)
    return _prepare(release, list_switchboard(release, settings, table), out, settings)


def prepare_fisher(
    sources: Sequence[Path], out: Path | None, settings: ReleaseSettings, tables: Sequence[Path] = ()
) -> list[str]:
    release = Release(sources)
    return _prepare(release, list_fisher(release, settings, tables), out, settings)


def _prepare(release: Release, listing: Listing, out: Path | None, settings: ReleaseSettings) -> list[str]:
    folder, complete_lists = listing.folder, not release.missing
    if not folder.speakers:
        raise release.lacking("no side with a known speaker is left; check the options, and add what is missing")
    files = {side.file for side in listing.sides.values()}
    paths = release.audio_paths(sorted(files)) if settings.audio else {}
    needed = listing.needed if paths else files
    absent = sorted(needed - paths.keys()) if settings.audio else []
    if absent:
        names = some([f"{file}.sph" for file in absent])
        release.missing.append(f"{len(absent):,} of {len(needed):,} audio files: {names}")
    if paths and (settings.allow_missing or not absent):
        folder = _with_audio(release, listing, paths)

    if out is None:
        hours = [f"audio: {_hours(listing, paths):,.1f} hours in {len(paths):,} files"] if settings.audio else []
        return [*release.notes, *folder.counts(), *hours, *(f"missing: {what}" for what in release.missing)]
    if absent and not paths:
        also = "" if complete_lists else " --allow-missing"
        remedy = f"no audio of this corpus is here; add its folders, or write only the lists with --no-audio{also}"
        raise release.lacking(remedy, folder.counts())
    if release.missing and not settings.allow_missing:
        raise release.lacking("is incomplete; add what is missing, or go on with --allow-missing", folder.counts())
    if folder.trials and not folder.trials["trials"]:
        raise release.lacking("no trial has its audio; give the training and the test release")
    for what in release.missing:
        log.warning("missing: %s", what)
    if not write_data_folder(out, folder, settings.table()):
        up_to_date(out)
    return release.notes + folder.counts()


def _with_audio(release: Release, listing: Listing, paths: dict[str, str]) -> DataFolder:
    """Keep the recordings that have a file, and the models and trials that need no other recordings."""
    whole = listing.folder
    sides = {name: side for name in whole.speakers if (side := listing.sides[name]).file in paths}
    audio = {name: paths[file] + (channel and f":{channel}") for name, (file, channel) in sides.items()}
    folder = replace(whole if len(audio) == len(whole.speakers) else whole.keeping(audio), audio=audio)
    release.leave_out(len(whole.speakers) - len(audio), "recordings without a file")
    release.leave_out(len(whole.enrolment) - len(folder.enrolment), "models without their audio")
    for name in [name for name in ("index", "trials") if name in whole.trials]:
        release.leave_out(len(whole.trials[name]) - len(folder.trials[name]), f"lines of '{name}' without their audio")
    return folder


def _hours(listing: Listing, paths: dict[str, str]) -> float:
    """Return the total hours of all sides, from the headers of their files."""
    seconds = {}
    for file, path in paths.items():
        with suppress(SjfaError):  # extraction names a damaged file
            header = sphere_header(head(Path(path), 4096))
            seconds[file] = max(header.length, 0) / header.rate
    return sum(seconds.get(side.file, 0) for side in listing.sides.values()) / 3600
