from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command
from sjfa_tools.stages.convert import convert_to_npz

_WRITERS = {"npz": convert_to_npz}


@command("convert", example="ubm ubm.npz --to npz")
@click.argument("source", type=PATH, metavar="IN")
@click.argument("target", type=PATH, metavar="OUT")
@click.option("--to", type=click.Choice(list(_WRITERS), case_sensitive=False), default="npz", help="Format of OUT.")
def run(source: Path, target: Path, to: str) -> None:
    """An npz file gets 'features' from a feature file; 'weights', 'means' and 'variances' from a UBM; and 'ids', 'n'
    and 'f' (not centred) from statistics. Models, speakers, SVMs and folders of features convert too.
    """
    _WRITERS[to](source, target)
