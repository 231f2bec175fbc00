from pathlib import Path

from sjfa_tools.cli.common import command, job_option, paths
from sjfa_tools.gmm.alignment import AlignmentSettings
from sjfa_tools.jobs import Job
from sjfa_tools.stages.statistics import accumulate_stats


@command("accumulate-stats", AlignmentSettings, example="ubm feats/dev stats/dev")
@paths("ubm", "feats", "stats")
@job_option
def run(ubm: Path, feats: Path, stats: Path, settings: AlignmentSettings, job: Job | None) -> None:
    """UBM comes from train-ubm, and FEATS from an extract command. The zeroth- and first-order (Baum-Welch) statistics
    of every recording in FEATS are written to the folder STATS.
    """
    accumulate_stats(ubm, feats, stats, settings, job)
