from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.cli.training import in_turns, jfa_needs
from sjfa_tools.factors.structural import SjfaSettings
from sjfa_tools.stages.sjfa import train_sjfa
from sjfa_tools.store.checkpoints import Turn


@command("train-sjfa", SjfaSettings, example="ubm tree stats/train data/train/utt2spk sjfa --variant back-off")
@paths("ubm", "tree", "stats", "utt2spk", "model")
@click.option("--reuse", type=PATH, help="A JFA model whose V and U save time, if its data and settings are the same.")
@jfa_needs
@needs("--min-count --back-off", "--variant back-off", lambda given: given.variant == "back-off")
@needs(
    "--node-speaker-rank --node-session-rank",
    "--variant speaker-priors or back-off",
    lambda given: given.variant != "levels",
)
@needs("--reuse", "--variant levels or back-off", lambda given: given.variant != "speaker-priors")
@in_turns
def run(
    ubm: Path,
    tree: Path,
    stats: Path,
    utt2spk: Path,
    model: Path,
    settings: SjfaSettings,
    turn: Turn,
    reuse: Path | None,
) -> bool:
    """Trains as train-jfa does, and also models the coarser levels of a tree over the Gaussians. MODEL
    contains the UBM and the tree, and goes wherever a JFA model does.
    """
    return train_sjfa(ubm, tree, stats, utt2spk, model, settings, turn, reuse)
