import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from sjfa_tools.api import DecisionSettings, Identification, Roster, System, labelled
from sjfa_tools.cli.common import command, paths
from sjfa_tools.cli.labels import label_needs_labels, label_options


@command("identify", DecisionSettings, example="work/system people questioned.wav")
@paths("system", "roster", "audio")
@label_options
@label_needs_labels
@click.option("--top", default=3, help="How many of the likeliest speakers to show.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def run(
    system: Path,
    roster: Path,
    audio: Path,
    labels: Path | None,
    label: str,
    top: int,
    as_json: bool,
    settings: DecisionSettings,
) -> None:
    """ROSTER is a file of speakers from 'enrol', and SYSTEM is the system that enrolled them. AUDIO is the recording to
    identify. The prior --p-target is divided among the speakers, so a larger roster needs stronger evidence to name
    one.

    The decision is 'identified', 'nobody', 'ambiguous' if several speakers match, or 'undecided'. It is 'undecided' if
    there is too little speech, or if the roster is so large that even the system's highest ratio could not name a
    speaker. The exit status is 0 for all four.
    """
    if top < 1:
        raise click.UsageError("--top must be at least 1")
    answer = System(system, settings).identify(
        Roster(roster), labelled(audio, labels, label) if labels else audio, top=top
    )
    click.echo(json.dumps(asdict(answer)) if as_json else "\n".join(_lines(answer)))


def _lines(answer: Identification) -> Iterator[str]:
    yield f"decision: {answer.decision}"
    if answer.speaker:
        yield f"speaker: {answer.speaker}"
    yield f"speech: {answer.seconds:.1f} s"
    if answer.candidates:
        yield f"log-likelihood ratios; a name needs {answer.threshold:.2f}:"
    yield from (f"{llr:8.2f}  {name}" for name, llr in answer.candidates.items())
    yield from (f"note: {note}" for note in answer.notes)
