"""Statistics to an i-vector model."""

from pathlib import Path

from sjfa_tools.checkpoints import Arrays, Checkpoints
from sjfa_tools.scoring.backends.ivectors import IvectorSettings, train_ivector_model
from sjfa_tools.stages.jfa import TrainingData
from sjfa_tools.store.checkpoints import ALL_TURNS, Turn
from sjfa_tools.store.models import ivector_arrays


def train_ivectors(
    ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: IvectorSettings, turn: Turn = ALL_TURNS
) -> bool:
    """Returns whether the training is finished."""
    data = TrainingData(ubm, stats, utt2spk)

    def train(checkpoints: Checkpoints) -> tuple[Arrays, str]:
        trained = train_ivector_model(data.ubm, data.corpus, settings, checkpoints)
        return ivector_arrays(trained), f"rank {trained.total.rank} and LDA rank {len(trained.plda.between)}"

    return data.write(model, data.record(settings, {}, "extractor"), turn, train)
