"""Features to statistics."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import located
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.gmm.alignment import Aligner, AlignmentSettings
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import process_map
from sjfa_tools.progress import done, log
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.record import Record
from sjfa_tools.store.shards import SHARD_ROWS, shards_are_current, write_shards
from sjfa_tools.store.ubm import read_gmm

_MIN_SHARDS = 64  # small sets are cut finer, so that all cores have work


def accumulate_stats(ubm: Path, feats: Path, stats: Path, settings: AlignmentSettings, job: Job | None = None) -> None:
    ubm_file, features = open_ubm(ubm), Features(feats)
    features.require_fit(ubm_file)
    # Another toolkit's mixture says little about its front end, and the features may say more.
    lineage = ubm_file.record.lineage
    lineage = lineage | {"front end": features.lineage["front end"] | lineage["front end"]}
    record = Record.of("statistics", settings.table(), lineage, features.fingerprint)
    if features.record and (failures := feats / FAILURES_NAME).is_file():
        # A list that names one of them can then be told why it is missing.
        record.details["failures"] = os.path.relpath(failures.resolve(), stats.resolve())
        log.warning("%s: has no features for the recordings in %s, so they get no statistics", feats, failures)
    if shards_are_current(stats, record, ubm_file, job):
        return
    aligner = Aligner(read_gmm(ubm_file), settings.beam)
    recordings = {name: [name] for name in features.ids}
    shard_rows = min(4 + len(features) // _MIN_SHARDS, SHARD_ROWS)
    compute = partial(statistics_of, aligner, features)
    write_shards(
        stats, record, ubm_file, recordings, compute, shard_rows, process_map, audio=features.audio_files(), job=job
    )
    done(stats, f"statistics of {len(features):,} recordings, {sum(features.lengths):,} frames", job)


def statistics_of(aligner: Aligner, features: Features, rows: np.ndarray) -> Arrays:
    shape = len(rows), *aligner.gmm.shape
    n, f, log_likelihood = np.empty(shape[:2], np.float32), np.empty(shape, np.float32), np.empty(len(rows))
    for i, row in enumerate(rows):
        frames = features.read(row)
        with located(f"{features.path}, recording {features.ids[row]}"):
            (n[i : i + 1], f[i : i + 1]), log_likelihood[i] = aligner.statistics(frames)
    return {"n": n, "f": f, "log_likelihood": log_likelihood}
