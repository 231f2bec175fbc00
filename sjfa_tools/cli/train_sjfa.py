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
@click.option(
    "--reuse",
    type=PATH,
    help="Save time by taking V and U from this JFA model. They are trained anew if its data or settings differ.",
)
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
    """Structural JFA also models the coarser levels of a tree over the UBM's Gaussians. TREE comes from build-tree.
    STATS holds statistics that accumulate-stats collected under UBM, and UTT2SPK lists the training recordings, in
    lines of 'id speaker'.

    The result is written to the file MODEL, along with the UBM and the tree. It can be used wherever a JFA model can.
    """
    return train_sjfa(ubm, tree, stats, utt2spk, model, settings, turn, reuse)
