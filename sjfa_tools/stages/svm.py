"""Speaker models to SVMs."""

import os
from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import blocks, for_each
from sjfa_tools.progress import done
from sjfa_tools.scoring.backends.nap import nuisance_basis
from sjfa_tools.scoring.backends.svm_training import MAX_IMPOSTORS, SvmSettings, SvmTrainer
from sjfa_tools.scoring.supervectors import Supervectors
from sjfa_tools.store.models import model_of, require_supervectors
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import Shards, shards_are_current, write_shards

_CONVERTED_ROWS = 64


def svm_train(speakers: Path, impostors: Path, svms: Path, settings: SvmSettings, job: Job | None = None) -> None:
    """One SVM for each speaker. An impostor that shares a recording with the speaker is left out."""
    targets, others = Shards(speakers, "speakers"), Shards(impostors, "speakers")
    for folder in targets, others:
        require_supervectors(folder, "svm-train")
    require_together(speakers, targets.lineage, impostors, others.lineage)
    source = reference_to(others, svms)
    sums = bool(targets.record.details.get("sums")) and not targets.histories
    record = Record.of("svms", settings.table(), targets.lineage, targets.fingerprint, impostors=source, sums=sums)
    if shards_are_current(svms, record, targets.model_file(), job):
        return
    supervectors = Supervectors(model_of(targets), settings)
    trainer = trainer_for(others, supervectors, settings.cost, settings.nap)
    left_out = others.rows_sharing(targets.recordings)

    def compute(rows: np.ndarray) -> Arrays:
        vectors = supervectors(targets.take("offsets", rows))
        with located(impostors):
            weights, biases = trainer.train(vectors, [left_out[row] for row in rows])
        return {"weights": weights, "biases": biases} | (targets.statistics(rows)._asdict() if sums else {})

    recordings = dict(zip(targets.ids, targets.recordings, strict=True))
    model, audio = targets.model_file(), targets.audio_files()
    write_shards(svms, record, model, recordings, compute, histories=targets.histories, audio=audio, job=job)
    done(svms, f"{len(targets):,} SVMs against {len(others):,} impostors", job)


def trainer_for(impostors: Shards, supervectors: Supervectors, cost: float, nap: int = 0) -> SvmTrainer:
    if nap and not impostors.record.details.get("numbered"):
        raise FileError(impostors.path, "--nap needs the impostors' speakers; make them with adapt --only UTT2SPK")
    if len(impostors) > MAX_IMPOSTORS:
        raise SjfaError(
            f"{impostors.path}: has {len(impostors):,} impostors, and the limit is {MAX_IMPOSTORS:,}; "
            "choose some with adapt --only"
        )
    vectors = np.empty((len(impostors), supervectors.size), np.float32)

    def fill(block: slice) -> None:
        vectors[block] = supervectors(impostors.take("offsets", np.arange(block.start, block.stop)))

    for_each(fill, blocks(len(impostors), _CONVERTED_ROWS))
    if not nap:
        return SvmTrainer(vectors, cost)
    speakers = impostors.take("speaker_numbers", np.arange(len(impostors)))
    with located(impostors.path):
        return SvmTrainer(vectors, cost, nuisance_basis(vectors, speakers, nap))


def reference_to(impostors: Shards, svms: Path) -> dict[str, str]:
    return {"path": os.path.relpath(impostors.path.resolve(), svms.resolve()), "fingerprint": impostors.fingerprint}


def impostors_of(svms: Shards) -> Shards:
    """The impostors that SVMs were trained against, which further SVMs of the same system need."""
    source = svms.record.details["impostors"]
    path = (svms.path.resolve() / source["path"]).resolve()
    if not path.is_dir() or (impostors := Shards(path, "speakers")).fingerprint != source["fingerprint"]:
        raise FileError(svms.path, f"its impostors, {path}, have moved or changed; run svm-train again")
    return impostors
