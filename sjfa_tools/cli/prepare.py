from pathlib import Path

import click

from sjfa_tools.cli import COMMANDS
from sjfa_tools.cli.common import command, paths
from sjfa_tools.corpora.synthetic import SyntheticSettings
from sjfa_tools.stages.prepare import prepare_synthetic


@command("prepare synthetic", SyntheticSettings, example="corpus --speakers 60")
@paths("corpus")
def synthetic(corpus: Path, settings: SyntheticSettings) -> None:
    """Synthesise a small corpus to try the commands on.

    CORPUS gets the data folders background/, dev/ and eval/, with their audio.
    """
    prepare_synthetic(corpus, settings)


run = click.Group("prepare", [synthetic], help=COMMANDS["prepare"], epilog="Example: sjfa prepare synthetic corpus")
