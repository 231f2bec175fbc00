"""Faults in a corpus's lists, found before hours of training and not after."""

from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from sjfa_tools.corpora.copies import originals
from sjfa_tools.corpora.key_check import KeyCheck
from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.lists.ids import Catalogue, rows_of
from sjfa_tools.formats.lists.speakers import read_enrolment, read_utt2spk, speakers_by_id
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.progress import done, log

_TRAINING, _TRIAL_SETS = "background", ("dev", "eval")


class _Set:
    """A data folder's recordings and their speakers."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.listing = folder, folder / "wav.scp"
        self.recordings = list_recordings(self.listing, run_pipes=True)  # listed, and not run
        self.ids, self.speakers = list(self.recordings), dict[str, str]()
        if folder.name == _TRAINING or (folder / "utt2spk").exists():
            utt2spk = read_utt2spk(folder / "utt2spk")
            self.speakers = speakers_by_id(utt2spk, self.ids, self.files)
            if folder.name == _TRAINING:
                rows_of(utt2spk, list(self.speakers), Catalogue(self.listing, self.ids, self.files))

    def files(self) -> dict[str, str]:
        real = cache(Path.resolve)
        return {name: str(real(each.path.parent) / each.path.name) for name, each in self.recordings.items()}


def check_corpus(corpus: Path, allow_overlap: bool = False, system: Path | None = None) -> None:
    """Every list must name what is there, no speaker or recording may be there twice, and the keys must make sense.

    With a `system`, no voice may be there under two names.
    """
    sets = [_Set(corpus / name) for name in (_TRAINING, *_TRIAL_SETS)]
    numbers = np.array(originals([recording for each in sets for recording in each.recordings.values()]))
    of_sets = np.split(numbers, np.cumsum([len(each.ids) for each in sets[:-1]]))

    def overlap(cause: str, remedy: str) -> None:
        if not allow_overlap:
            raise SjfaError(
                f"{cause}{remedy}, or give the recipe --overlap allow (to 'prepare check', --allow-overlap)"
            )
        log.warning("%s", cause)

    for (first, ours), (second, theirs) in combinations(zip(sets, of_sets, strict=True), 2):
        _, our_rows, their_rows = np.intersect1d(ours, theirs, return_indices=True)
        shared = {
            "speakers": sorted({*first.speakers.values()} & {*second.speakers.values()}),
            "recordings": [
                _pair(first, a, second, b) for a, b in zip(our_rows.tolist(), their_rows.tolist(), strict=True)
            ],
        }
        for what, names in shared.items():
            if names:
                cause = f"{first.folder} and {second.folder} share {what}, which flatters the error rates"
                overlap(f"{cause}: {some(names)}", "; keep each in one set")
    for each, own in zip(sets, of_sets, strict=True):
        _, firsts, groups = np.unique(own, return_index=True, return_inverse=True)
        if copies := [_pair(each, first, each, row) for row, first in enumerate(firsts[groups]) if first != row]:
            overlap(f"{each.listing} has the same recording under two names: {some(copies)}", "; keep one of each")
    for each, own in zip(sets[1:], of_sets[1:], strict=True):
        if doubt := _check_trials(each, own):
            overlap(str(doubt), "")
    if system:
        from sjfa_tools.stages.prepare.voices import speakers_under_two_names  # loads numba

        if twice := speakers_under_two_names(system, [each.folder for each in sets]):
            overlap(
                f"these speakers sound like one person: {some(twice, 10)}",
                "; listen, and if they are, give them one name and one set",
            )
    done(corpus, "the lists agree")


def _pair(first: _Set, first_row: int, second: _Set, second_row: int) -> str:
    names = first.ids[first_row], second.ids[second_row]
    return f"'{names[0]}' ({first.recordings[names[0]].place}) = '{names[1]}' ({second.recordings[names[1]].place})"


def _check_trials(trial_set: _Set, numbers: np.ndarray) -> SjfaError | None:
    """`numbers` has one for each recording, the same for copies.

    A contradiction that a recording of two speakers would explain is returned, and any other fault is raised.
    """
    folder, ids = trial_set.folder, trial_set.ids
    recordings = Catalogue(trial_set.listing, ids, trial_set.files)
    enrolment = read_enrolment(folder / "enrol", recordings)
    trials = read_trials(folder / "trials")

    def files_of_models() -> dict[str, str]:
        files = trial_set.files()
        return {model: files[model] if [ids[row] for row in own] == [model] else "" for model, own in enrolment.items()}

    models = rows_of(trials.table, trials.models, Catalogue(folder / "enrol", list(enrolment), files_of_models))
    tests = rows_of(trials.table, trials.tests, recordings)
    trials.under_ids(np.array([models, tests]), list(enrolment), ids)  # refuses a trial that is spelt in two ways
    key = KeyCheck(trials, [numbers[own].tolist() for own in enrolment.values()], models, numbers[tests])
    key.require_no_self_trials()
    if trials.table.grid.widths[0] < 3:
        return None
    if (labels := trials.labels()).all() or not labels.any():
        raise FileError(folder / "trials", "has trials of one class; error rates need targets and non-targets")
    key.require_one_label_a_pair(labels)
    # A recording whose speaker is not known is listed as a speaker of its own, by Kaldi and by prepare.
    listed = (
        (number, name, trial_set.speakers.get(name, name)) for number, name in zip(numbers.tolist(), ids, strict=True)
    )
    speakers = {number: speaker for number, name, speaker in listed if speaker not in (name, f"unknown-{name}")}
    return key.label_against_speakers(labels, speakers) or key.chained_nontarget(labels)
