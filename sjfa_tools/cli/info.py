import json
import textwrap
from pathlib import Path

import click

from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.stages.describe import describe, history_of
from sjfa_tools.stages.tree import draw_tree


@command("info", example="stats/dev --json")
@paths("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--history",
    is_flag=True,
    help="For speaker models or SVMs, print the recordings that went into each, and their weights.",
)
@click.option(
    "--draw", type=PATH, help="If FILE is a tree or a Structural JFA model, draw its tree in this image file."
)
@click.option(
    "--stats",
    type=PATH,
    help="With --draw, colour the tree by one recording's frame counts, from this folder of statistics.",
)
@click.option(
    "--recording", metavar="ID", help="The recording in --stats whose counts are drawn.  [default: the first]"
)
@needs("--json --draw", "a run without --history", lambda given: not given.history)
@needs("--stats --recording", "--draw", lambda given: given.draw)
@needs("--recording", "--stats, the statistics that hold it", lambda given: given.stats)
def run(file: Path, as_json: bool, history: bool, draw: Path | None, stats: Path | None, recording: str | None) -> None:
    """FILE is any file or folder that an sjfa command reads or writes, including those in other toolkits' formats,
    or the word 'pretrained'.
    """
    if history:
        click.echo(history_of(file), nl=False)
        return
    facts = describe(file)
    if draw:
        draw_tree(file, draw, stats, recording)
    if as_json:
        click.echo(json.dumps(facts))
        return
    margin = max(map(len, facts)) + 2
    for name, value in facts.items():
        lines = textwrap.wrap(_shown(value), 110 - margin, break_long_words=False, break_on_hyphens=False)
        click.echo(name.replace("_", " ").ljust(margin) + ("\n" + " " * margin).join(lines))


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_shown(part)}" for name, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
