from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.gmm.training import UbmSettings
from sjfa_tools.stages.ubm import train_ubm


@command("train-ubm", UbmSettings, example="feats/background ubm --gaussians 512")
@paths("feats", "ubm")
@click.option("--initial", type=PATH, help="Go on from this UBM, at its size.")
def run(feats: Path, ubm: Path, initial: Path | None, settings: UbmSettings) -> None:
    """Grows a diagonal Gaussian mixture by splitting, on a sample of FEATS, then runs EM over all of it."""
    train_ubm(feats, ubm, settings, initial)
