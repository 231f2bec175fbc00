from pathlib import Path

import click

from sjfa_tools.cli.common import command, paths
from sjfa_tools.stages.recalibrate import RecalibrationSettings, recalibrate


@command("recalibrate", RecalibrationSettings, example="pretrained our-speakers our-system")
@paths("system", "data", "new_system")
@click.option("--run-pipes", is_flag=True, help="Run the commands in a wav.scp that you trust.")
def run(system: Path, data: Path, new_system: Path, run_pipes: bool, settings: RecalibrationSettings) -> None:
    """DATA is a data folder with utt2spk or trials, or a folder or table of speakers as 'prepare folder' takes. It
    should have at least 15 speakers, each in two sessions or more, who are like those of your cases. Every pair of its
    recordings is used, whole, shortened and damaged. NEW_SYSTEM works with the rosters of SYSTEM.
    """
    recalibrate(system, data, new_system, settings, run_pipes)
