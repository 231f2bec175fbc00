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
@needs("--node-weight --metric", "--variant tree-prior", lambda given: given.variant == "tree-prior")
@needs("--min-count --back-off --back-off-weight", "--variant back-off", lambda given: given.variant == "back-off")
@needs("--back-off-weight", "--back-off residual", lambda given: given.back_off == "residual")
@needs(
    "--node-speaker-rank --node-session-rank",
    "--variant speaker-priors, or --variant back-off with --back-off printed",
    lambda given: given.variant == "speaker-priors" or (given.variant, given.back_off) == ("back-off", "printed"),
)
@needs("--reuse", "--variant tree-prior or back-off", lambda given: given.variant != "speaker-priors")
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
