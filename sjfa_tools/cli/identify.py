import json
from dataclasses import asdict
from pathlib import Path

import click

from sjfa_tools.api import DecisionSettings, Identification, Roster, System
from sjfa_tools.cli.common import command, paths


@command("identify", DecisionSettings, example="work/system people questioned.wav")
@paths("system", "roster", "audio")
@click.option("--top", type=click.IntRange(1, 1000), default=3, help="How many of the likeliest speakers to show.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def run(system: Path, roster: Path, audio: Path, top: int, as_json: bool, settings: DecisionSettings) -> None:
    """ROSTER comes from enrol. Its speakers share the prior of a target, so the more there are, the more evidence a
    name needs. The decision is 'identified', 'nobody', 'ambiguous' if several speakers fit, or 'undecided' if there is
    too little speech. The exit status is 0 for all four.
    """
    answer = System(system, settings).identify(Roster(roster), audio, top=top)
    click.echo(json.dumps(asdict(answer)) if as_json else "\n".join(_lines(answer, settings)))


def _lines(answer: Identification, settings: DecisionSettings) -> list[str]:
    speech = f"speech: {answer.seconds:.1f} s"
    if not answer.candidates:
        return [f"decision: undecided, as it needs {settings.least_speech:g} s of speech", speech]
    return [
        f"decision: {answer.decision}",
        *([f"speaker: {answer.speaker}"] if answer.speaker else []),
        speech,
        f"log-likelihood ratios; a name needs {answer.threshold:.2f}:",
        *(f"{llr:8.2f}  {name}" for name, llr in answer.candidates.items()),
    ]
