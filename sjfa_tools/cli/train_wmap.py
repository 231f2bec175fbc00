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
    """WMAP turns a score into the probability that the trial is a target. SCORES are the scores of development trials,
    made with --norm tz by the system and cohort that will use the function. KEY has the trials' labels; leave it out if
    SCORES includes them. The function is written to the file WMAP. 'score --wmap' uses it, and 'info' shows it.
    """
    require_scores(key, scores)
    if scores[1:]:
        raise click.UsageError("give KEY, one file of SCORES, and WMAP")
    train_wmap(key, scores[0] if scores else key, wmap, settings)
