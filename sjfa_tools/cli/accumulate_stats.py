from pathlib import Path

from sjfa_tools.cli.common import command, paths
from sjfa_tools.gmm.alignment import AlignmentSettings
from sjfa_tools.stages.statistics import accumulate_stats


@command("accumulate-stats", AlignmentSettings, example="ubm feats/dev stats/dev")
@paths("ubm", "feats", "stats")
def run(ubm: Path, feats: Path, stats: Path, settings: AlignmentSettings) -> None:
    """STATS becomes a folder with the zeroth and first order statistics of every recording in FEATS."""
    accumulate_stats(ubm, feats, stats, settings)
