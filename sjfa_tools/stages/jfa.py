"""Statistics to a JFA model."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays, Checkpoints
from sjfa_tools.errors import SjfaError, located, some
from sjfa_tools.factors import training
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.training import JfaSettings
from sjfa_tools.formats.lists.speakers import speaker_rows
from sjfa_tools.progress import done, log
from sjfa_tools.settings import Settings
from sjfa_tools.store.checkpoints import ALL_TURNS, Turn, resume_training
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.models import jfa_arrays
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.tensors import checksum, tensors_are_current, write_tensors
from sjfa_tools.store.ubm import read_gmm


def train_jfa(
    ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: JfaSettings, turn: Turn = ALL_TURNS
) -> bool:
    """Returns whether the training is finished."""
    data = TrainingData(ubm, stats, utt2spk)
    return data.train(model, settings, {}, turn, lambda kept: training.train_jfa(data.ubm, data.corpus, settings, kept))


class TrainingData:
    """The statistics of the recordings that a utt2spk lists."""

    def __init__(self, ubm: Path, stats: Path, utt2spk: Path) -> None:
        ubm_file, statistics = open_ubm(ubm), Shards(stats, "statistics")
        require_together(ubm, ubm_file.record.lineage, stats, statistics.lineage)
        self.ubm, self._statistics = read_gmm(ubm_file), statistics
        self._speakers = speaker_rows(utt2spk, statistics.catalogue)

    @cached_property
    def corpus(self) -> Corpus:
        order, sizes = np.concatenate(self._speakers), np.array([len(rows) for rows in self._speakers])
        likelihoods = self._statistics.take("log_likelihood", order)
        self._check_copies(order, sizes, likelihoods)
        return Corpus(sizes, lambda rows: self._statistics.statistics(order[rows]), likelihoods.sum())

    def _check_copies(self, order: np.ndarray, sizes: np.ndarray, likelihoods: np.ndarray) -> None:
        """Copies of a recording have the same log-likelihood and counts, and pass for sessions that do not vary."""
        _, firsts, groups = np.unique(likelihoods, return_index=True, return_inverse=True)
        stored, originals = self._statistics, order[firsts[groups]]
        suspects = np.stack([order, originals], axis=1)[order != originals]
        copies = [pair for pair in suspects if np.array_equal(*stored.take("n", pair))]
        shown = some([f"{stored.ids[copy]} = {stored.ids[original]}" for copy, original in copies])
        if len(order) - len(copies) <= len(sizes) < len(order):
            cause = f"without copies ({shown}), there are no more recordings than speakers"
            raise SjfaError(f"{cause}; remove the copies from the list, and add different recordings")
        if copies:
            log.warning("%s: some recordings are copies (%s); remove them from the list", stored.path, shown)

    def record(self, settings: Settings, given: Arrays, kind: str = "model") -> Record:
        inputs = self._statistics.fingerprint, self._speakers, checksum(given)
        return Record.of(kind, settings.table(), self._statistics.lineage, *inputs)

    def train(
        self, model: Path, settings: JfaSettings, given: Arrays, turn: Turn, how: Callable[[Checkpoints], Jfa]
    ) -> bool:
        """Train unless the model is current. Return whether training has finished. `given` arrays join the model."""

        def train(checkpoints: Checkpoints) -> tuple[Arrays, str]:
            trained = how(checkpoints)
            ranks = f"speaker rank {trained.speaker.rank} and session rank {trained.session.rank}"
            return jfa_arrays(trained) | given, ranks

        return self.write(model, self.record(settings, given), turn, train)

    def write(self, model: Path, record: Record, turn: Turn, how: Callable[[Checkpoints], tuple[Arrays, str]]) -> bool:
        """The same for any kind of model. `how` gives its arrays, and its ranks in words."""

        def train_and_write(checkpoints: Checkpoints) -> None:
            with located(self._statistics.path):
                arrays, ranks = how(checkpoints)
            write_tensors(model, record, arrays)
            done(model, f"{ranks}, from {len(self.corpus):,} recordings of {len(self._speakers):,} speakers")

        return tensors_are_current(model, record) or resume_training(model, record, turn, train_and_write)
