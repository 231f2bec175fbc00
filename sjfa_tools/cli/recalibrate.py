from pathlib import Path

import click

from sjfa_tools.cli.common import command, paths
from sjfa_tools.stages.recalibrate import RecalibrationSettings, recalibrate


@command("recalibrate", RecalibrationSettings, example="pretrained our-speakers our-system")
@paths("system", "data", "new_system")
@click.option(
    "--run-pipes", is_flag=True, help="Run the shell commands in a wav.scp. Use this only with a list that you trust."
)
def run(system: Path, data: Path, new_system: Path, run_pipes: bool, settings: RecalibrationSettings) -> None:
    """SYSTEM is a system file or the word 'pretrained'. DATA is a data folder with utt2spk or trials, or a folder or
    table of speakers as for 'prepare folder'. It should have at least 15 speakers, each recorded in two or more
    sessions, under conditions like those of your cases.

    The calibration is fitted on pairs of these recordings, and of shortened and damaged copies of them. The result is
    written to NEW_SYSTEM, which works with the rosters of SYSTEM.
    """
    recalibrate(system, data, new_system, settings, run_pipes)
