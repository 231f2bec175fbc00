import json
from dataclasses import asdict
from pathlib import Path

import click

from sjfa_tools.api.roster import Roster
from sjfa_tools.cli import COMMANDS
from sjfa_tools.cli.common import command, paths
from sjfa_tools.progress import done


@command("roster list", example="people")
@paths("roster")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each speaker, with their recordings.")
def list_speakers(roster: Path, as_json: bool) -> None:
    """List the enrolled speakers.

    ROSTER is a file of speakers from 'enrol'. Each line gives a speaker's number of enrolment recordings, the seconds
    of speech in them, and the total weight of the recordings that 'verify --adapt' has added since.
    """
    speakers = Roster(roster).speakers()
    if not as_json:
        click.echo("recordings   seconds  learned  name")
    for name, recordings in speakers.items():
        if as_json:
            click.echo(json.dumps({"name": name, "recordings": list(map(asdict, recordings))}))
            continue
        seconds = [held.seconds for held in recordings if not held.learned]
        learned = sum(held.weight for held in recordings if held.learned)
        click.echo(f"{len(seconds):10d}{sum(seconds):10.1f}{learned:9.2f}  {name}")


@command("roster remove", example="people ann")
@paths("roster")
@click.argument("names", nargs=-1, required=True)
def remove(roster: Path, names: tuple[str, ...]) -> None:
    """Remove speakers from a roster.

    ROSTER is a file of speakers from 'enrol', and NAMES are the speakers to remove. Their data in the file is
    overwritten.
    """
    Roster(roster).remove(*names)
    done(roster, f"removed {', '.join(names)}")


run = click.Group("roster", [list_speakers, remove], help=COMMANDS["roster"], epilog="Example: sjfa roster list people")
