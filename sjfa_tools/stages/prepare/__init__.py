"""Corpora to data folders."""

from dataclasses import replace
from pathlib import Path

from sjfa_tools.corpora.synthetic import RATE, SyntheticSettings, synthetic_sets
from sjfa_tools.errors import FileError
from sjfa_tools.formats.audio.plain import write_wav
from sjfa_tools.formats.writing import write_text
from sjfa_tools.progress import log, track, up_to_date
from sjfa_tools.store.record import Record

_RECORD_NAME = "corpus.json"


def prepare_synthetic(corpus: Path, settings: SyntheticSettings) -> None:
    """Make the data folders background/, dev/ and eval/, with their audio; or only a folder of speakers."""
    record, record_path = Record.of("corpus", settings.table(), {}), corpus / _RECORD_NAME
    sets = list(synthetic_sets(settings))
    lists = {
        name: {file: text for file, text in folder.lists().items() if folder.speakers or file != "wav.scp"}
        for name, folder, _ in sets
    }
    files = [str(Path(name, path)) for name, folder, _ in sets for path in [*folder.audio.values(), *lists[name]]]
    earlier = Record.parse(record_path.read_bytes(), record_path, "corpus") if record_path.exists() else None
    if earlier and earlier.stamp == record.stamp and all((corpus / file).exists() for file in files):
        up_to_date(corpus)
        return
    ours = set(earlier.details["files"] if earlier else [])
    if foreign := [file for file in files if file not in ours and (corpus / file).exists()]:
        raise FileError(corpus / foreign[-1], "exists, and prepare did not write it; choose another folder")

    corpus.mkdir(parents=True, exist_ok=True)
    write_text(record_path, replace(record, stamp="", details={"files": sorted({*ours, *files})}).text())
    if settings.audio_only:  # no list says which files count, so those of an earlier run must go
        for file in ours - set(files):
            (corpus / file).unlink(missing_ok=True)
    for name, folder, recordings in sets:
        for path, samples in zip(folder.audio.values(), track(recordings, name, len(folder.audio)), strict=True):
            (corpus / name / path).parent.mkdir(parents=True, exist_ok=True)
            write_wav(corpus / name / path, samples, RATE)
        for list_name, text in lists[name].items():
            write_text(corpus / name / list_name, text)
        log.info("%s: %d recordings of %d speakers", corpus / name, len(folder.audio), len(folder.genders))
    kept = {*files} if settings.audio_only else {*ours, *files}
    write_text(record_path, replace(record, details={"files": sorted(kept)}).text())
