from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.shared_needs import require_scores
from sjfa_tools.stages.wmap import WmapSettings, train_wmap


@command("train-wmap", WmapSettings, example="data/dev/trials dev-tz.txt wmap")
@paths("key")
@click.argument("scores", type=PATH, nargs=-1, metavar="[SCORES]")
@paths("wmap")
def run(key: Path, scores: tuple[Path, ...], wmap: Path, settings: WmapSettings) -> None:
    """SCORES are development trials, scored with --norm tz by the system and cohort that will use WMAP. KEY has their
    labels. WMAP gives 'score --progressive unsupervised' its weights, and 'info' shows it. Scores that carry their
    labels need no KEY.
    """
    require_scores(key, scores)
    if scores[1:]:
        raise click.UsageError("give KEY, one file of SCORES, and WMAP")
    train_wmap(key, scores[0] if scores else key, wmap, settings)
