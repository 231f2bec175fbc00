"""Statistics to an i-vector model."""

from pathlib import Path

from sjfa_tools.checkpoints import Arrays, Checkpoints
from sjfa_tools.scoring.backends.ivectors import IvectorSettings, train_ivector_model
from sjfa_tools.stages.jfa import TrainingData
from sjfa_tools.store.checkpoints import ALL_TURNS, Turn
from sjfa_tools.store.models import backend_arrays
from sjfa_tools.store.ubm import gmm_arrays


def train_ivectors(
    ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: IvectorSettings, turn: Turn = ALL_TURNS
) -> bool:
    """Returns whether the training is finished."""
    data = TrainingData(ubm, stats, utt2spk)

    def train(checkpoints: Checkpoints) -> tuple[Arrays, str]:
        total, backend = train_ivector_model(data.corpus, settings, checkpoints)
        arrays = gmm_arrays(data.ubm) | {"total_loadings": total.loadings} | backend_arrays(backend)
        return arrays, f"rank {total.rank} and LDA rank {backend.lda.projection.shape[1]}"

    return data.write(model, data.record(settings, {}, "extractor"), turn, train)
