from pathlib import Path

from sjfa_tools.cli.common import command, paths
from sjfa_tools.stages.wmap import WmapSettings, train_wmap


@command("train-wmap", WmapSettings, example="data/dev/trials dev-tz.txt wmap")
@paths("key", "scores", "wmap")
def run(key: Path, scores: Path, wmap: Path, settings: WmapSettings) -> None:
    """SCORES are development trials, scored with --norm tz by the system and cohort that will use WMAP. KEY has their
    labels. WMAP gives 'score --progressive unsupervised' its weights, and 'info' shows it.
    """
    train_wmap(key, scores, wmap, settings)
