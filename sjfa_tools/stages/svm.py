"""Speaker models to SVMs."""

from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import located
from sjfa_tools.jobs import Job
from sjfa_tools.progress import done
from sjfa_tools.scoring.backends.svm import SvmSettings
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import shards_are_current, write_shards
from sjfa_tools.store.speakers import Speakers


def svm_train(speakers: Path, impostors: Path, svms: Path, settings: SvmSettings, job: Job | None = None) -> None:
    """One SVM for each speaker. An impostor that shares a recording with the speaker is left out."""
    targets, others = Speakers(speakers, "speakers"), Speakers(impostors, "speakers")
    for folder in targets, others:
        folder.require_supervectors("svm-train")
    require_together(speakers, targets.lineage, impostors, others.lineage)
    source, sums = others.reference_from(svms), targets.has_sums and not targets.histories
    record = Record.of("svms", settings.table(), targets.lineage, targets.fingerprint, impostors=source, sums=sums)
    if shards_are_current(svms, record, targets.model_file(), job):
        return
    backend, left_out = targets.svm_backend(settings, others), others.rows_sharing(targets.recordings)

    def compute(rows: np.ndarray) -> Arrays:
        vectors = backend.tests(targets.take("offsets", rows))
        with located(impostors):
            models = backend.trainer.train(vectors, [left_out[row] for row in rows])
        return models._asdict() | (targets.sums(rows)._asdict() if sums else {})

    recordings = dict(zip(targets.ids, targets.recordings, strict=True))
    model, audio = targets.model_file(), targets.audio_files()
    write_shards(svms, record, model, recordings, compute, histories=targets.histories, audio=audio, job=job)
    done(svms, f"{len(targets):,} SVMs against {len(others):,} impostors", job)
