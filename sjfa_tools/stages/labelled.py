"""A user's labelled recordings: a data folder, or a folder or table of speakers."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sjfa_tools.corpora.folder import FolderSettings, list_collection
from sjfa_tools.errors import FileError
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.lists.speakers import read_genders, read_utt2spk, speakers_by_id
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.parallel import earlier_sums
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.stages.score.system import trial_rows


class Key(NamedTuple):
    groups: list[list[int]]  # each model's recordings
    pairs: np.ndarray  # (2, P): a group's number and a recording
    labels: np.ndarray


class Labelled(NamedTuple):
    """Speakers and sessions are numbered, and each recording has one. A gender is 'm', 'f' or empty."""

    path: Path
    audio: AudioSet
    names: list[str]  # of the speakers
    speakers: np.ndarray
    sessions: np.ndarray
    genders: np.ndarray
    key: Key | None  # the folder's own trials
    strangers: np.ndarray | None = None  # if only that key tells the speakers: the pairs that it has told apart

    def may_meet(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether recordings make a trial: they are of two sessions, and not known to be of two genders."""
        ours, theirs = self.genders[first], self.genders[second]
        fits = (self.sessions[first] != self.sessions[second]) & ((ours == theirs) | (ours == "") | (theirs == ""))
        if self.strangers is None:
            return fits
        one, other = self.speakers[first], self.speakers[second]
        return fits & ((one == other) | np.isin(one * len(self.names) + other, self.strangers))

    def chosen(self, most: int | None = None, a_speaker: float = np.inf) -> np.ndarray:
        """The rows of at most so many recordings. Speakers take turns, two recordings at a time, and so do sessions."""
        in_session = _ranks(self.sessions, np.arange(len(self.sessions)))
        in_speaker = _ranks(self.speakers, np.argsort(in_session, stable=True))
        order = np.lexsort((in_speaker, self.speakers, in_speaker // 2))
        return np.sort(order[in_speaker[order] < a_speaker][:most])

    def population(self, rows: np.ndarray) -> dict[str, object]:
        """Describe the speakers and recordings, in the form that a system's record stores."""
        genders = Counter(dict(zip(self.speakers[rows].tolist(), self.genders[rows].tolist(), strict=True)).values())
        name = "/".join(self.path.resolve().parts[1:][-2:])
        return {
            "name": name,
            "speakers": genders.total(),
            "men": genders["m"],
            "women": genders["f"],
            "recordings": len(rows),
        }


def read_labelled(path: Path, run_pipes: bool = False, skip_failed: bool = False) -> Labelled:
    path.stat()
    if (path / "wav.scp").is_file():
        return _from_data_folder(path, AudioSet(path, run_pipes, skip_failed))
    found = list_collection(path, FolderSettings())
    entries = {entry.name: entry for entry in found.entries}
    audio = AudioSet(
        path, False, skip_failed, {name: Recording(Path(own.path), own.channel) for name, own in entries.items()}
    )
    speakers, sessions = ([getattr(entries[name], field) for name in audio.ids] for field in ("speaker", "session"))
    return _numbered(path, audio, speakers, sessions, [found.genders.get(speaker, "") for speaker in speakers], None)


def _from_data_folder(path: Path, audio: AudioSet) -> Labelled:
    key = None
    if (path / "trials").exists() and (trials := read_trials(path / "trials")).table.grid.widths[0] > 2:
        groups, pairs, _ = trial_rows(audio, trials, path / "enrol" if (path / "enrol").exists() else None)
        key = Key(groups, pairs, trials.labels())
    targets = (
        [(row, test) for model, test in key.pairs.T[key.labels].tolist() for row in key.groups[model]] if key else []
    )
    if (path / "utt2spk").exists():
        listed = speakers_by_id(read_utt2spk(path / "utt2spk"), audio.ids, audio.files)
        speakers = [listed.get(name, name) for name in audio.ids]
    elif key:
        speakers = _linked(audio.ids, targets)
    else:
        raise FileError(path, "has neither utt2spk nor labelled trials, so its speakers are not known; add one of them")
    # Ids of the form speaker-session-... name their sessions, unless the key has a target within one of those.
    fields = [name.removeprefix(f"{speaker}-").split("-") for name, speaker in zip(audio.ids, speakers, strict=True)]
    sessions = [
        own[0] if own[1:] and name.startswith(f"{speaker}-") else name
        for own, name, speaker in zip(fields, audio.ids, speakers, strict=True)
    ]
    if any(sessions[row] == sessions[test] for row, test in targets) or len(
        {*zip(speakers, sessions, strict=True)}
    ) == len({*speakers}):
        sessions = audio.ids
    genders = read_genders(path) if (path / "spk2gender").exists() and (path / "utt2spk").exists() else {}
    data = _numbered(path, audio, speakers, sessions, [genders.get(name, "") for name in audio.ids], key)
    if not key or (path / "utt2spk").exists():
        return data
    models, tests = data.speakers[[np.array([group[0] for group in key.groups])[key.pairs[0]], key.pairs[1]]]
    return data._replace(strangers=np.union1d(models * len(data.names) + tests, tests * len(data.names) + models))


def _linked(ids: list[str], targets: list[tuple[int, int]]) -> list[str]:
    """Recordings that target trials join are one speaker's, who is named after the first."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(targets)), np.reshape(targets, (-1, 2)).astype(int).T), (len(ids), len(ids)))
    _, firsts, numbers = np.unique(
        connected_components(links, directed=False)[1], return_index=True, return_inverse=True
    )
    return [ids[row] for row in firsts[numbers]]


def _numbered(
    path: Path, audio: AudioSet, speakers: list[str], sessions: list[str], genders: list[str], key: Key | None
) -> Labelled:
    names, numbers = np.unique(speakers, return_inverse=True)
    of_sessions = np.unique(
        [f"{number} {session}" for number, session in zip(numbers, sessions, strict=True)], return_inverse=True
    )[1]
    return Labelled(path, audio, names.tolist(), numbers, of_sessions, np.array(genders), key)


def _ranks(owners: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return for each row the number of earlier rows, in the given order, that have the same owner."""
    return earlier_sums(np.ones(len(owners), int), owners, order[np.argsort(owners[order], stable=True)])
