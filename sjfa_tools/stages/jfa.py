"""Statistics to a JFA model."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import located
from sjfa_tools.factors import training
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.training import JfaSettings
from sjfa_tools.formats.lists import read_utt2spk, rows_of
from sjfa_tools.formats.models import jfa_arrays
from sjfa_tools.formats.record import Record, require_together
from sjfa_tools.formats.shards import Shards
from sjfa_tools.formats.tensors import TensorFile, tensors_are_current, write_tensors
from sjfa_tools.formats.ubm import read_gmm
from sjfa_tools.progress import log


def train_jfa(ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: JfaSettings) -> None:
    ubm_file, statistics = TensorFile(ubm, "ubm"), Shards(stats, "statistics")
    require_together(ubm, ubm_file.record.lineage, stats, statistics.lineage)
    speakers = speaker_rows(utt2spk, statistics)
    record = Record.of("model", settings.table(), statistics.lineage, statistics.fingerprint, speakers)
    if tensors_are_current(model, record):
        return
    corpus = training_corpus(statistics, speakers)
    with located(stats):
        trained = training.train_jfa(read_gmm(ubm_file), corpus, settings)
    write_tensors(model, record, jfa_arrays(trained))
    source = f"{len(corpus):,} recordings of {len(speakers):,} speakers"
    log.info(
        "%s: speaker rank %d and session rank %d, from %s", model, trained.speaker.rank, trained.session.rank, source
    )


def speaker_rows(utt2spk: Path, statistics: Shards) -> list[list[int]]:
    """Each speaker's rows. The order is that of the statistics, so the list's own order changes nothing."""
    table = read_utt2spk(utt2spk)
    rows = rows_of(table, table.column(0), statistics.ids, statistics.path)
    if unused := len(statistics) - len(rows):
        log.warning("%s: %d recordings of %s are not in this list, and are not used", utt2spk, unused, statistics.path)
    speakers: dict[str, list[int]] = {}
    for row, speaker in sorted(zip(rows.tolist(), table.column(1), strict=True)):
        speakers.setdefault(speaker, []).append(row)
    return list(speakers.values())


def training_corpus(statistics: Shards, speakers: list[list[int]]) -> Corpus:
    order, sizes = np.concatenate(speakers), np.array([len(rows) for rows in speakers])
    log_likelihood = statistics.take("log_likelihood", order).sum()
    return Corpus(sizes, lambda rows: statistics.statistics(order[rows]), log_likelihood)
