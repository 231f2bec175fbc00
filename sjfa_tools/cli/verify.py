import json
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from sjfa_tools.api import Audio, DecisionSettings, Roster, System, Verdict, labelled
from sjfa_tools.api.labels import with_labels
from sjfa_tools.api.roster import speaker_name
from sjfa_tools.cli.common import PATH, command
from sjfa_tools.cli.labels import label_options
from sjfa_tools.cli.needs import needs
from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.audio.rttm import ANY_SPEAKER
from sjfa_tools.formats.audio_marks import is_audio_name
from sjfa_tools.progress import log
from sjfa_tools.reports.page import prepare_page
from sjfa_tools.store.names import PRETRAINED, is_system
from sjfa_tools.store.roster_values import RecordingInfo


@command("verify", DecisionSettings, example="known.wav questioned.wav")
@click.argument("sides", nargs=-1, type=click.Path(readable=False), metavar="[SYSTEM] KNOWN... QUESTIONED")
@click.option("--roster", type=PATH, help="Treat KNOWN as the name of a speaker who is enrolled in this roster.")
@click.option(
    "--adapt", is_flag=True, help="With --roster, update the speaker's model with QUESTIONED if the decision is 'same'."
)
@label_options
@click.option(
    "--known-labels",
    type=PATH,
    metavar="FILE|FOLDER",
    help="Labels for the KNOWN recordings. --labels then applies to QUESTIONED only.",
)
@click.option(
    "--known-label", metavar="NAME", help="The speaker to keep in the KNOWN recordings.  [default: that of --label]"
)
@click.option("--report", type=PATH, help="Write the comparison and the system's validation to this .html file.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@needs(
    "--report",
    "a run without --adapt, since a run that changes the model could not be repeated",
    lambda given: not given.adapt,
)
@needs("--adapt", "--roster", lambda given: given.roster)
@needs("--known-labels --known-label", "a run without --roster", lambda given: not given.roster)
@needs("--known-label", "--labels or --known-labels", lambda given: given.labels or given.known_labels)
@needs(
    "--label",
    "--labels, or --known-labels without --known-label",
    lambda given: given.labels or (given.known_labels and not given.known_label),
)
def run(
    sides: tuple[str, ...],
    roster: Path | None,
    adapt: bool,
    labels: Path | None,
    label: str,
    known_labels: Path | None,
    known_label: str | None,
    report: Path | None,
    as_json: bool,
    settings: DecisionSettings,
) -> None:
    """KNOWN is one or more recordings of one speaker, and QUESTIONED is the recording to compare with them. Write
    'call.sph:B' to pick a channel, or '-' for standard input. SYSTEM is a system file, such as the corpus recipe makes,
    or the word 'pretrained'. If you give only two recordings, SYSTEM may be left out, and is then 'pretrained'.

    The decision is 'same' or 'different', at a threshold that --c-miss, --c-fa and --p-target set. It is 'undecided' if
    there is too little speech, or if the speech is unlike that on which the system was calibrated. The exit status is 0
    for all three. A recording that --labels does not name is used whole.
    """
    if len(sides) < 2 or (len(sides) == 2 and is_system(Path(sides[0]))):
        raise click.UsageError("give KNOWN and QUESTIONED, or SYSTEM, then KNOWN, then QUESTIONED")
    system, sides = (sides[0], sides[1:]) if sides[2:] else (PRETRAINED, sides)
    if is_audio_name(Path(system)) and not is_system(Path(system)):
        raise FileError(
            system, f"expected a system, found audio; for several KNOWN recordings, begin with {PRETRAINED}"
        )
    *known, questioned = sides
    if roster and len(known) > 1:
        raise click.UsageError("with --roster, give one name and one recording")
    if report:
        prepare_page(report)
    loaded, enrolled = System(system, settings), list[RecordingInfo]()
    if roster:
        recordings: Sequence[Audio] = [labelled(questioned, labels, label) if labels else questioned]
        verdict = loaded.verify_enrolled(Roster(roster), known[0], recordings[0], adapt=adapt)
        enrolled = Roster(roster).speakers()[speaker_name(known[0])] if report else []
    else:
        recordings = _chosen_turns(sides, known_labels, known_label, labels, label)
        verdict = loaded.verify(recordings[:-1], recordings[-1])
    if report:
        options = {"roster": roster, "labels": labels, "known-labels": known_labels, "known-label": known_label}
        options |= {"label": label if label != ANY_SPEAKER else None}
        loaded.report(report, verdict, recordings, enrolled, _command([system, *sides], options, settings))
    click.echo(json.dumps(asdict(verdict)) if as_json else "\n".join(_lines(verdict, adapt)))


def _command(arguments: list[str], options: Mapping[str, object], settings: DecisionSettings) -> str:
    """Return the command line that repeats this run. It spells out the settings that came from files."""
    changed = {name: value for name, value in settings.table().items() if value != DecisionSettings().table()[name]}
    words = [f"--{name}={value}" for name, value in {**options, **changed}.items() if value is not None]
    has_dash = any(word.startswith("-") and word != "-" for word in arguments)
    return shlex.join(["sjfa", "verify", *words, *["--"] * has_dash, *arguments])


def _chosen_turns(
    sides: tuple[str, ...], known_labels: Path | None, known_label: str | None, labels: Path | None, label: str
) -> Sequence[Audio]:
    *known, questioned = sides
    wanted = [known_label or label] * len(known)
    if known_labels:
        return [
            *with_labels(known, known_labels, wanted),
            labelled(questioned, labels, label) if labels else questioned,
        ]
    if not labels:
        return sides
    excerpts = with_labels(sides, labels, [*wanted, label], every=known_label is not None and label != ANY_SPEAKER)
    whole = [side for side, excerpt in zip(sides, excerpts, strict=True) if excerpt.regions is None]
    if known_label and set(known) <= set(whole):
        raise FileError(labels, f"does not name {some(known)}, so --known-label cannot choose; give --known-labels")
    if whole:
        say = log.warning if questioned in whole else log.info
        say("%s: does not name %s, so all of it is used", labels, some(whole))
    return excerpts


def _lines(verdict: Verdict, adapted: bool) -> Iterator[str]:
    yield f"decision: {verdict.decision}"
    if (llr := verdict.llr) is not None:
        yield f"log-likelihood ratio: {llr:.2f} (log10: {llr / math.log(10):.2f}); 'same' needs {verdict.threshold:.2f}"
    yield f"speech: {verdict.known_seconds:.1f} s known, {verdict.questioned_seconds:.1f} s questioned"
    if adapted:
        yield f"learned with weight: {verdict.weight:.3f}"
    yield from (f"note: {note}" for note in verdict.notes)
