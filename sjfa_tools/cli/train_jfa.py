from pathlib import Path

from sjfa_tools.cli.common import command, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.training import in_turns, jfa_needs
from sjfa_tools.factors.training import JfaSettings
from sjfa_tools.stages.jfa import train_jfa
from sjfa_tools.store.checkpoints import Turn


@command("train-jfa", JfaSettings, example="ubm stats/background data/background/utt2spk jfa --speaker-rank 100")
@paths("ubm", "stats", "utt2spk", "model")
@jfa_needs
@needs(
    "--iterations --tolerance --minimum-divergence",
    "a matrix to train: --speaker-rank or --session-rank of 1 or more, or --diagonal em",
    lambda given: given.speaker_rank or given.session_rank or given.diagonal == "em",
)
@in_turns
def run(ubm: Path, stats: Path, utt2spk: Path, model: Path, settings: JfaSettings, turn: Turn) -> bool:
    """STATS holds statistics that accumulate-stats collected under UBM. UTT2SPK lists the training recordings, in lines
    of 'id speaker'. The speaker matrices V and D and the session matrix U are written to the file MODEL, along with the
    UBM.
    """
    return train_jfa(ubm, stats, utt2spk, model, settings, turn)
