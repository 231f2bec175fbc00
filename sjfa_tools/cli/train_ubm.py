from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.training import in_turns
from sjfa_tools.gmm.training import UbmSettings
from sjfa_tools.stages.ubm import train_ubm
from sjfa_tools.store.checkpoints import Turn


@command("train-ubm", UbmSettings, example="feats/background ubm --gaussians 512")
@paths("feats", "ubm")
@click.option("--initial", type=PATH, help="Continue training from this UBM, and keep its number of Gaussians.")
@in_turns
@needs("--gaussians --split-iterations", "a run without --initial", lambda given: not given.initial)
@needs("--split-iterations", "--gaussians of 2 or more", lambda given: given.gaussians > 1)
@needs(
    "--beam --variance-floor --seed",
    "--iterations of 1 or more, or a run without --initial",
    lambda given: given.iterations or not given.initial,
)
def run(feats: Path, ubm: Path, initial: Path | None, settings: UbmSettings, turn: Turn) -> bool:
    """FEATS holds the training features, and the model is written to the file UBM. A Gaussian mixture with diagonal
    covariances is grown by splitting, on a sample of the frames, and is then trained by EM on all of them.
    """
    return train_ubm(feats, ubm, settings, initial, turn)
