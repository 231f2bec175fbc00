from pathlib import Path

from sjfa_tools.cli.common import command, paths
from sjfa_tools.cli.training import in_turns
from sjfa_tools.scoring.backends.ivectors import IvectorSettings
from sjfa_tools.stages.ivectors import train_ivectors
from sjfa_tools.store.checkpoints import Turn


@command("train-ivectors", IvectorSettings, example="ubm stats/background data/background/utt2spk extractor --rank 200")
@paths("ubm", "stats", "utt2spk", "model")
@in_turns
def run(ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: IvectorSettings, turn: Turn) -> bool:
    """Trains the total variability matrix T, and then centring, LDA, length normalisation and PLDA, on the recordings
    in UTT2SPK, which has lines of 'id speaker'. MODEL contains the UBM, and goes to adapt.
    """
    return train_ivectors(ubm, stats, utt2spk, model, settings, turn)
