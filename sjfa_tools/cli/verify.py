import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from sjfa_tools.api import DecisionSettings, Roster, System, Verdict
from sjfa_tools.cli.common import PATH, command, paths


@command("verify", DecisionSettings, example="work/system known.wav questioned.wav")
@paths("system")
@click.argument("sides", nargs=-1, type=click.Path(readable=False), metavar="KNOWN... QUESTIONED")
@click.option("--roster", type=PATH, help="Take KNOWN as the name of a speaker who is enrolled here.")
@click.option("--adapt", is_flag=True, help="Let that speaker then learn from the recording, as far as it is theirs.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def run(
    system: Path,
    sides: tuple[str, ...],
    roster: Path | None,
    adapt: bool,
    as_json: bool,
    settings: DecisionSettings,
) -> None:
    """SYSTEM comes from the corpus recipe. KNOWN is one or more recordings of a speaker, and QUESTIONED is compared
    with them; 'call.sph:B' picks a channel. The decision is 'same' or 'different', by the costs and the prior, or
    'undecided' if there is too little speech or it is unlike the system's. The exit status is 0 for all three.
    """
    if len(sides) < 2:
        raise click.UsageError("give SYSTEM, then KNOWN, then QUESTIONED")
    *known, questioned = sides
    if adapt and not roster:
        raise click.UsageError("--adapt needs --roster")
    if roster and len(known) > 1:
        raise click.UsageError("with --roster, give one name and one recording")
    loaded = System(system, settings)
    if roster:
        verdict = loaded.verify_enrolled(Roster(roster), known[0], questioned, adapt=adapt)
    else:
        verdict = loaded.verify(known, questioned)
    click.echo(json.dumps(asdict(verdict)) if as_json else "\n".join(_lines(verdict, adapt)))


def _lines(verdict: Verdict, adapted: bool) -> Iterator[str]:
    yield f"decision: {verdict.decision}"
    if (llr := verdict.llr) is not None:
        yield f"log-likelihood ratio: {llr:.2f} (log10: {llr / math.log(10):.2f}); 'same' needs {verdict.threshold:.2f}"
    yield f"speech: {verdict.known_seconds:.1f} s known, {verdict.questioned_seconds:.1f} s questioned"
    if adapted:
        yield f"learned with weight: {verdict.weight:.3f}"
    yield from (f"note: {note}" for note in verdict.notes)
