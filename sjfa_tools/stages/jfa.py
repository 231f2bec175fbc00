"""Statistics to a JFA model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Checkpoints
from sjfa_tools.errors import located
from sjfa_tools.factors import training
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.training import JfaSettings
from sjfa_tools.formats.lists import read_utt2spk, speakers_by_position
from sjfa_tools.formats.mixtures import open_ubm
from sjfa_tools.formats.models import jfa_arrays
from sjfa_tools.formats.record import Record, require_together
from sjfa_tools.formats.shards import Shards
from sjfa_tools.formats.tensors import Arrays, checksum, tensors_are_current, write_tensors
from sjfa_tools.formats.ubm import read_gmm
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.progress import log
from sjfa_tools.stages.training import ALL_TURNS, Turn, take_turn


def train_jfa(
    ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: JfaSettings, turn: Turn = ALL_TURNS
) -> bool:
    def train(gmm: Gmm, corpus: Corpus, checkpoints: Checkpoints) -> Jfa:
        return training.train_jfa(gmm, corpus, settings, checkpoints)

    return train_model(ubm, stats, utt2spk, model, settings, train, {}, turn)


def train_model(
    ubm: Path,
    stats: Path,
    utt2spk: Path,
    model: Path,
    settings: JfaSettings,
    train: Callable[[Gmm, Corpus, Checkpoints], Jfa],
    given: Arrays,
    turn: Turn,
) -> bool:
    """Train on the listed recordings, and say whether that is over. `given` arrays, such as a tree, join the model."""
    ubm_file, statistics = open_ubm(ubm), Shards(stats, "statistics")
    require_together(ubm, ubm_file.record.lineage, stats, statistics.lineage)
    speakers = _speaker_rows(utt2spk, statistics)
    record = Record.of("model", settings.table(), statistics.lineage, statistics.fingerprint, speakers, checksum(given))
    if tensors_are_current(model, record):
        return True
    order, sizes = np.concatenate(speakers), np.array([len(rows) for rows in speakers])
    corpus = Corpus(
        sizes, lambda rows: statistics.statistics(order[rows]), statistics.take("log_likelihood", order).sum()
    )

    def train_and_write(checkpoints: Checkpoints) -> None:
        with located(stats):
            trained = train(read_gmm(ubm_file), corpus, checkpoints)
        write_tensors(model, record, jfa_arrays(trained) | given)
        ranks = f"speaker rank {trained.speaker.rank} and session rank {trained.session.rank}"
        log.info("%s: %s, from %s recordings of %s speakers", model, ranks, f"{len(corpus):,}", f"{len(speakers):,}")

    return take_turn(model, record, turn, train_and_write)


def _speaker_rows(utt2spk: Path, statistics: Shards) -> list[list[int]]:
    """Each speaker's rows. The order is that of the statistics."""
    listed = speakers_by_position(read_utt2spk(utt2spk), statistics.ids, statistics.path)
    if unused := len(statistics) - len(listed):
        log.warning("%s: %d recordings of %s are not in this list, and are not used", utt2spk, unused, statistics.path)
    speakers: dict[str, list[int]] = {}
    for row, speaker in listed.items():
        speakers.setdefault(speaker, []).append(row)
    return list(speakers.values())
