"""A data folder: Kaldi's lists, with enrolment and trials."""

import re
from collections.abc import Container
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import xxhash

from sjfa_tools.errors import FileError
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.lists.ids import Catalogue, as_ids, rows_of
from sjfa_tools.formats.lists.speakers import read_enrolment, read_genders, read_utt2spk, speakers_by_id
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.formats.text.table import read_table
from sjfa_tools.formats.writing import replacing, write_text
from sjfa_tools.store.record import Record

type Trial = tuple[str, str, bool | None]  # model, id, and whether it is a target, if that is known
_LABELS = {True: " target", False: " nontarget", None: ""}
_RECORD_NAME = "lists.json"
_UNLISTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")  # surrogates stand for bytes that are not UTF-8


@dataclass(frozen=True)
class DataFolder:
    audio: dict[str, str]  # id: path, absolute or relative to the folder; empty in a folder of lists alone
    speakers: dict[str, str]  # id: speaker
    genders: dict[str, str]  # speaker: m or f
    enrolment: dict[str, list[str]] = field(default_factory=dict)  # model: ids
    trials: dict[str, list[Trial]] = field(default_factory=dict)  # by the name of their list

    def lists(self) -> dict[str, str]:
        """The text of each list that has any lines, by its file's name."""
        lists = {
            # After a tab, quotes are part of the path.
            "wav.scp": [("\t" if '"' in row[1] else " ").join(row) for row in self.audio.items()],
            "utt2spk": [" ".join(row) for row in self.speakers.items()],
            "spk2gender": [" ".join(row) for row in self.genders.items()],
            "enrol": [" ".join([model, *names]) for model, names in self.enrolment.items()],
        }
        for name, trials in self.trials.items():
            lists[name] = [f"{model} {test}{_LABELS[same]}" for model, test, same in trials]
        return {name: "\n".join(lines) + "\n" for name, lines in lists.items() if lines}

    def keeping(self, kept: Container[str]) -> DataFolder:
        """Only these recordings, and the models and trials that need no others."""
        speakers = {name: speaker for name, speaker in self.speakers.items() if name in kept}
        enrolment = {model: names for model, names in self.enrolment.items() if all(name in kept for name in names)}
        lost, people = self.enrolment.keys() - enrolment.keys(), set(speakers.values())
        return DataFolder(
            {name: path for name, path in self.audio.items() if name in kept},
            speakers,
            {speaker: gender for speaker, gender in self.genders.items() if speaker in people},
            enrolment,
            {
                name: [trial for trial in trials if trial[0] not in lost and trial[1] in kept]
                for name, trials in self.trials.items()
            },
        )

    def counts(self) -> list[str]:
        """A line on each list, for people."""
        genders = list(self.genders.values())
        people = f"{len(set(self.speakers.values())):,} speakers"
        people += f" ({genders.count('m'):,} m, {genders.count('f'):,} f)" if genders else ""
        lines = [f"utt2spk: {len(self.speakers):,} recordings of {people}"]
        lines += [f"enrol: {len(self.enrolment):,} models"] if self.enrolment else []
        for name, trials in self.trials.items():
            labels = [same for _, _, same in trials]
            kinds = f"{labels.count(True):,} targets, {labels.count(False):,} non-targets"
            lines += [f"{name}: {len(trials):,} trials, {'unlabelled' if None in labels else kinds}"] if trials else []
        return lines


def read_data_folder(folder: Path) -> DataFolder:
    """Only utt2spk must be there. Paths become absolute, so that the lists can be written elsewhere."""
    if (folder / "segments").exists():
        raise FileError(folder / "segments", "cannot be carried into another folder; use folders of whole recordings")
    utt2spk = read_utt2spk(folder / "utt2spk")
    listed = dict(zip(utt2spk.column(0), utt2spk.column(1), strict=True))
    result = DataFolder({}, listed, {})
    if (folder / "wav.scp").exists():
        table = read_table(folder / "wav.scp", "id path")
        table.require_unique(table.column(0), "id")
        result.audio.update((name, _absolute(path, folder)) for name, path in table.rows)
        result = replace(result, speakers=speakers_by_id(utt2spk, table.column(0), result.audio.copy))
        rows_of(table, table.column(0), Catalogue(utt2spk.path, list(result.speakers)))
        rows_of(utt2spk, utt2spk.coded(0), Catalogue(table.path, table.column(0), result.audio.copy))
    names = list(result.speakers)
    if (folder / "spk2gender").exists():
        result.genders.update((listed[name], gender) for name, gender in read_genders(folder).items())
    if (folder / "enrol").exists():
        for model, positions in read_enrolment(
            folder / "enrol", Catalogue(utt2spk.path, names, result.audio.copy)
        ).items():
            result.enrolment[model] = [names[position] for position in positions]
    for path in [*folder.glob("index"), *folder.glob("trials"), *sorted(folder.glob("trials-*"))]:
        trials = read_trials(path)
        rows = trials.table.rows
        labels = trials.labels().tolist() if len(rows[0]) > 2 else [None] * len(rows)
        tests = as_ids(trials.table, trials.tests, names, result.audio.copy).texts()
        result.trials[path.name] = list(zip(trials.models.texts(), tests, labels, strict=True))
    return result


def _absolute(path: str, folder: Path) -> str:
    if path.startswith("/") or path.endswith("|"):
        return path
    inside = (folder / re.sub(r"(:\d+)?(:[A-Ha-h])?$", "", path, count=1)).exists()
    return str((folder.resolve() if inside else Path.cwd()) / path)


def require_listable(path: str) -> None:
    if _UNLISTABLE.search(path):
        raise FileError(ascii(path), "has a character that a list cannot hold; rename it, or link to it")


def write_data_folder(folder: Path, contents: DataFolder, settings: dict[str, Any]) -> bool:
    """Write the lists that differ, remove those that an earlier run left, and say whether there were any."""
    for path in contents.audio.values():
        require_listable(path)
    return write_lists(folder, contents.lists(), settings)


def write_lists(folder: Path, lists: dict[str, str], settings: dict[str, Any]) -> bool:
    """As `write_data_folder`, for texts by their paths inside the folder."""
    for parent in sorted({folder, *((folder / name).parent for name in lists)}):
        if parent.exists() and not parent.is_dir():
            raise FileError(parent, "exists and is not a folder; inputs come first, the output last")
    texts = {name: text.encode() for name, text in lists.items()}
    new = {name: xxhash.xxh3_64_hexdigest(text) for name, text in texts.items()}
    record_path = folder / _RECORD_NAME
    ours = Record.parse(record_path.read_bytes(), record_path, "corpus").details if record_path.exists() else {}
    old = {name: file_digest(folder / name) for name in ours | new if (folder / name).exists()}
    if old == new:
        return False
    for name, found in old.items():
        if found != new.get(name) and found not in ours.get(name, []):
            cause = "was changed after prepare wrote it" if name in ours else "exists, and prepare did not write it"
            raise FileError(folder / name, f"{cause}; remove it or choose another folder")

    for name in texts:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    record = Record.of("corpus", settings, {}, new)
    # The record owns both versions of each list, so that a run that is interrupted can be repeated.
    owned = {name: [digests[name] for digests in (old, new) if name in digests] for name in old | new}
    with ExitStack() as renamings:
        for name, text in texts.items():
            if old.get(name) != new[name]:
                renamings.enter_context(replacing(folder / name)).write_bytes(text)
        write_text(record_path, replace(record, details=owned).text())
    for name in old.keys() - new.keys():
        (folder / name).unlink()
    write_text(record_path, replace(record, details={name: [new[name]] for name in new}).text())
    return True
