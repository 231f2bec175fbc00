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
    """STATS holds statistics that accumulate-stats collected under UBM. UTT2SPK lists the training recordings, in lines
    of 'id speaker'. The total variability matrix T is trained first, and then centring, LDA, length normalisation and
    PLDA. They are written to the file MODEL, along with the UBM. Give MODEL to 'adapt'.
    """
    return train_ivectors(ubm, stats, utt2spk, model, settings, turn)
