"""Statistics to speaker models."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.factors.jfa import AdaptSettings
from sjfa_tools.formats.lists import read_enrolment, read_selection
from sjfa_tools.formats.mixtures import open_ubm
from sjfa_tools.formats.models import read_jfa
from sjfa_tools.formats.record import Record, require_together
from sjfa_tools.formats.shards import SHARD_ROWS, Shards, shards_are_current, write_shards
from sjfa_tools.formats.tensors import Arrays
from sjfa_tools.jobs import Job
from sjfa_tools.progress import done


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
    """
    jointly = settings.estimate == "jointly"
    if sums and jointly:
        raise SjfaError("--sums needs --estimate in-turn, since a joint estimate cannot be made from running sums")
    if enrol and only:
        raise SjfaError("--only cannot go with --enrol, which chooses the recordings itself")
    if per_speaker < 0 or (per_speaker and not only):
        raise SjfaError("--per-speaker needs a positive number, and --only to name the speakers")
    model_file, statistics = open_ubm(model, "model"), Shards(stats, "statistics")
    require_together(model, model_file.record.lineage, stats, statistics.lineage)
    relevance = model_file.record.settings.get("relevance", settings.relevance)
    if settings.relevance not in (relevance, AdaptSettings.relevance):
        raise FileError(model, f"has its own relevance factor, {relevance:g}; set --relevance when training it")
    enrolment = {name: [row] for row, name in enumerate(statistics.ids)}
    if enrol:
        enrolment = read_enrolment(enrol, statistics.ids, stats)
    elif only:
        enrolment = {statistics.ids[row]: [row] for row in read_selection(only, statistics.ids, stats, per_speaker)[0]}

    used = settings.table() | {"relevance": relevance}
    lineage = statistics.lineage | {"adaptation": {"model": model_file.record.checksum} | used}
    sums = not jointly and (sums or bool(enrol))
    record = Record.of("speakers", used, lineage, statistics.fingerprint, list(enrolment.items()), sums=sums)
    if shards_are_current(speakers, record, model_file, job):
        return
    jfa, groups = read_jfa(model_file, relevance), list(enrolment.values())

    def estimated(members: np.ndarray, sizes: np.ndarray) -> Arrays:
        if not sums:
            return {"offsets": jfa.adapt(statistics.statistics(members), sizes, jointly)}
        pooled = jfa.evidence(statistics.statistics(members)).pooled(sizes)
        return {"offsets": jfa.offsets_from(pooled)} | pooled._asdict()

    def compute(rows: np.ndarray) -> Arrays:
        sizes, members = np.array([len(groups[row]) for row in rows]), np.concatenate([groups[row] for row in rows])
        parts = [estimated(members[positions], sizes[run]) for run, positions in whole_groups(sizes, SHARD_ROWS)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts[1:] else parts[0]

    recordings = {name: [statistics.ids[row] for row in rows] for name, rows in enrolment.items()}
    write_shards(speakers, record, model_file, recordings, compute, job=job)
    done(speakers, f"{len(groups):,} speakers from {sum(map(len, groups)):,} recordings", job)
