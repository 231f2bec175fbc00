import json
import math
from dataclasses import asdict
from pathlib import Path

import click

from sjfa_tools.api import DecisionSettings, Roster, System, Verdict
from sjfa_tools.cli.common import PATH, command, paths


@command("verify", DecisionSettings, example="work/system known.wav questioned.wav")
@paths("system")
@click.argument("known", nargs=-1, required=True, type=click.Path(readable=False))
@paths("questioned")
@click.option("--roster", type=PATH, help="Take KNOWN as the name of a speaker who is enrolled here.")
@click.option("--adapt", is_flag=True, help="Let that speaker then learn from the recording, as far as it is theirs.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def run(
    system: Path,
    known: tuple[str, ...],
    questioned: Path,
    roster: Path | None,
    adapt: bool,
    as_json: bool,
    settings: DecisionSettings,
) -> None:
    """SYSTEM comes from the corpus recipe. KNOWN is one or more recordings of a speaker, and QUESTIONED is compared
    with them; 'call.sph:B' picks a channel. The decision is 'same' or 'different', by the costs and the prior, or
    'undecided' if there is too little speech. The exit status is 0 for all three.
    """
    if adapt and not roster:
        raise click.UsageError("--adapt needs --roster")
    if roster and len(known) > 1:
        raise click.UsageError("with --roster, give one name and one recording")
    loaded = System(system, settings)
    if roster:
        verdict = loaded.verify_enrolled(Roster(roster), known[0], questioned, adapt=adapt)
    else:
        verdict = loaded.verify(list(known), questioned)
    click.echo(json.dumps(asdict(verdict)) if as_json else "\n".join(_lines(verdict, settings, adapt)))


def _lines(verdict: Verdict, settings: DecisionSettings, adapted: bool) -> list[str]:
    speech = f"speech: {verdict.known_seconds:.1f} s known, {verdict.questioned_seconds:.1f} s questioned"
    if verdict.llr is None:
        return [f"decision: undecided, as each side needs {settings.least_speech:g} s of speech", speech]
    return [
        f"decision: {verdict.decision}",
        f"log-likelihood ratio: {verdict.llr:.2f} (log10: {verdict.llr / math.log(10):.2f}); "
        f"'same' needs {verdict.threshold:.2f}",
        speech,
        *([f"learned with weight: {verdict.weight:.3f}"] if adapted else []),
    ]
