import json
from pathlib import Path

import click

from sjfa_tools.cli.common import command, paths
from sjfa_tools.stages.describe import describe


@command("info", example="stats/dev --json")
@paths("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def run(file: Path, as_json: bool) -> None:
    """FILE is any file or folder that a command reads or writes."""
    facts = describe(file)
    if as_json:
        click.echo(json.dumps(facts))
        return
    formatter = click.HelpFormatter(max_width=110)
    formatter.write_dl([(name.replace("_", " "), _shown(value)) for name, value in facts.items()])
    click.echo(formatter.getvalue(), nl=False)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_shown(part)}" for name, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
