from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.training import in_turns
from sjfa_tools.factors.structural import SjfaSettings
from sjfa_tools.stages.sjfa import train_sjfa
from sjfa_tools.stages.training import Turn


@command("train-sjfa", SjfaSettings, example="ubm tree stats/train data/train/utt2spk sjfa --variant back-off")
@paths("ubm", "tree", "stats", "utt2spk", "model")
@click.option("--reuse", type=PATH, help="A JFA model whose V and U save time, if its data and settings are the same.")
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
    """Trains as train-jfa does, with a tree that lets Gaussians with few frames borrow from their neighbours. MODEL
    contains the UBM and the tree, and goes wherever a JFA model does.
    """
    return train_sjfa(ubm, tree, stats, utt2spk, model, settings, turn, reuse)
