"""Statistics to speaker models."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import UsageError
from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.factors.jfa import AdaptSettings
from sjfa_tools.formats.lists.speakers import read_enrolment, read_selection
from sjfa_tools.gmm.mixture import Statistics, group_sums
from sjfa_tools.jobs import Job
from sjfa_tools.progress import done, log
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.models import IVECTOR_ESTIMATE, read_ivector_model, read_jfa
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import SHARD_ROWS, Shards, shards_are_current, write_shards
from sjfa_tools.store.tensors import TensorFile

type Estimate = Callable[[Statistics, np.ndarray], Arrays]  # from recordings, and how many each speaker has


def adapt(
    model: Path,
    stats: Path,
    speakers: Path,
    settings: AdaptSettings,
    enrol: Path | None = None,
    only: Path | None = None,
    per_speaker: int = 0,
    sums: bool = False,
    job: Job | None = None,
) -> None:
    """One speaker for each model of the enrolment list, or else for each recording, or for those that `only` lists.

    With `enrol` or `sums`, speakers that are estimated in turn keep the sums that progressive adaptation adds to.
    Those of `only` keep their speakers' numbers, for NAP.
    """
    jointly = settings.estimate == "jointly"
    if per_speaker < 0:
        raise UsageError(f"--per-speaker must be at least 0, not {per_speaker}")
    model_file, statistics = open_ubm(model, "model", "extractor"), Shards(stats, "statistics")
    require_together(model, model_file.record.lineage, stats, statistics.lineage)
    used = _used(model_file, settings)
    enrolment, numbers = {name: [row] for row, name in enumerate(statistics.ids)}, []
    if enrol:
        enrolment = read_enrolment(enrol, statistics.catalogue)
    elif only:
        chosen, speaker_of = read_selection(only, statistics.catalogue, per_speaker)
        enrolment = {statistics.ids[row]: [row] for row in chosen}
        numbers = np.unique([speaker_of[row] for row in chosen], return_inverse=True)[1].tolist()

    lineage = statistics.lineage | {"adaptation": {"model": model_file.record.checksum} | used}
    sums = used["estimate"] == "in-turn" and (sums or bool(enrol))
    inputs = statistics.fingerprint, list(enrolment.items()), numbers
    record = Record.of("speakers", used, lineage, *inputs, sums=sums, numbered=bool(only))
    if shards_are_current(speakers, record, model_file, job):
        return
    is_extractor, groups = model_file.record.kind == "extractor", list(enrolment.values())
    estimate = _ivectors(model_file) if is_extractor else _supervectors(model_file, used["relevance"], jointly, sums)

    def compute(rows: np.ndarray) -> Arrays:
        sizes, members = np.array([len(groups[row]) for row in rows]), np.concatenate([groups[row] for row in rows])
        runs = whole_groups(sizes, SHARD_ROWS)
        parts = [estimate(statistics.statistics(members[positions]), sizes[run]) for run, positions in runs]
        arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts[1:] else parts[0]
        return arrays | ({"speaker_numbers": np.array([numbers[row] for row in rows], np.int32)} if only else {})

    recordings = {name: [statistics.ids[row] for row in rows] for name, rows in enrolment.items()}
    write_shards(speakers, record, model_file, recordings, compute, audio=statistics.audio_files(), job=job)
    done(speakers, f"{len(groups):,} speakers from {sum(map(len, groups)):,} recordings", job)


def _used(model: TensorFile, settings: AdaptSettings) -> dict[str, Any]:
    """The settings that hold with this model."""
    if model.record.kind == "extractor":
        return {"estimate": IVECTOR_ESTIMATE}
    relevance = model.record.settings.get("relevance", settings.relevance)
    if settings.relevance not in (relevance, AdaptSettings.relevance):
        log.warning("%s: has its own relevance factor, %g, which is used", model.path, relevance)
    return settings.table() | {"relevance": relevance}


def _supervectors(file: TensorFile, relevance: float, jointly: bool, sums: bool) -> Estimate:
    jfa = read_jfa(file, relevance)

    def estimate(recordings: Statistics, sizes: np.ndarray) -> Arrays:
        if not sums:
            return {"offsets": jfa.adapt(recordings, sizes, jointly)}
        pooled = jfa.evidence(recordings).pooled(sizes)
        return {"offsets": jfa.offsets_from(pooled)} | pooled._asdict()

    return estimate


def _ivectors(file: TensorFile) -> Estimate:
    """Each speaker's mean i-vector, for export, and the mean of its normalised ones, for PLDA."""
    model = read_ivector_model(file)

    def estimate(recordings: Statistics, sizes: np.ndarray) -> Arrays:
        ivectors = model.total.factors(recordings)
        both = {"ivectors": ivectors, "normalised": model.lda(ivectors)}
        return {name: (group_sums(rows, sizes) / sizes[:, None]).astype(rows.dtype) for name, rows in both.items()}

    return estimate
