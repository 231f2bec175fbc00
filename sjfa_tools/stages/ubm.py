"""Features to a UBM."""

from pathlib import Path

from sjfa_tools.checkpoints import Checkpoints
from sjfa_tools.errors import located
from sjfa_tools.gmm import training
from sjfa_tools.gmm.training import Frames, UbmSettings
from sjfa_tools.progress import log
from sjfa_tools.store.checkpoints import ALL_TURNS, Turn, resume_training
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import tensors_are_current, write_tensors
from sjfa_tools.store.ubm import gmm_arrays, gmm_lineage, read_gmm


def train_ubm(
    feats: Path, ubm: Path, settings: UbmSettings, initial: Path | None = None, turn: Turn = ALL_TURNS
) -> bool:
    """Returns whether the training is finished."""
    features = Features(feats)
    start = open_ubm(initial) if initial else None
    if start:
        features.require_fit(start)
    inputs = features.fingerprint, start and start.record.checksum
    record = Record.of("ubm", settings.table(), features.lineage, inputs, frames=sum(features.lengths))
    if tensors_are_current(ubm, record, [initial] if initial else []):
        return True

    def train(checkpoints: Checkpoints) -> None:
        with located(feats):
            frames = Frames(features.lengths, features.read)
            gmm = training.train_ubm(frames, settings, read_gmm(start) if start else None, checkpoints)
        write_tensors(ubm, record.with_lineage(gmm_lineage(gmm)), gmm_arrays(gmm))
        log.info("%s: %d Gaussians of %d columns, from %s frames", ubm, *gmm.shape, f"{sum(features.lengths):,}")

    return resume_training(ubm, record, turn, train)
