from pathlib import Path

import click

from sjfa_tools.api import DecisionSettings, Roster, System
from sjfa_tools.api.labels import with_labels
from sjfa_tools.cli.common import PATH, command, paths
from sjfa_tools.cli.labels import label_needs_labels, label_options
from sjfa_tools.cli.needs import needs
from sjfa_tools.formats.audio_marks import is_audio_name
from sjfa_tools.progress import done
from sjfa_tools.scoring.verifier import SpeechSettings


@command("enrol", SpeechSettings, example="work/system people ann ann-1.wav ann-2.wav")
@paths("system", "roster")
@click.argument("name", required=False)
@click.argument("audio", type=PATH, nargs=-1)
@click.option(
    "--from",
    "source",
    type=PATH,
    help="Enrol every speaker in this folder or table, in place of NAME and AUDIO. 'sjfa prepare folder --help' "
    "gives the layouts.",
)
@label_options
@label_needs_labels
@click.option("--add", is_flag=True, help="Add the recordings to a speaker who is enrolled already.")
@click.option(
    "--replace",
    is_flag=True,
    help="Replace an enrolled speaker's recordings with these, and discard what their model has learned.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Enrol a recording even if its voice is clearly not this speaker's, or is already enrolled under another "
    "name.",
)
@needs("--labels", "NAME and AUDIO in place of --from", lambda given: not given.source)
def run(
    system: Path,
    roster: Path,
    name: str | None,
    audio: tuple[Path, ...],
    source: Path | None,
    labels: Path | None,
    label: str,
    settings: SpeechSettings,
    **how: bool,
) -> None:
    """SYSTEM is a system file, such as the corpus recipe makes, or the word 'pretrained'. ROSTER is the file of
    enrolled speakers, and is created if it does not exist. NAME is the speaker's name, and AUDIO is one or more of
    their recordings. Write 'call.sph:B' to pick a channel, or '-' for standard input.
    """
    if (name is not None) if source else not audio:
        raise click.UsageError("after SYSTEM and ROSTER, give NAME and AUDIO..., or else --from")
    if how["add"] and how["replace"]:
        raise click.UsageError("choose one of --add and --replace")
    if name and is_audio_name(Path(name)):
        raise click.UsageError(
            f"NAME is missing, since '{name}' looks like a recording; give SYSTEM ROSTER NAME AUDIO..."
        )
    loaded, people = System(system, DecisionSettings.from_table(settings.table())), Roster(roster)
    if source:
        done(roster, f"speakers enrolled: {loaded.enrol_all(people, source, **how):,}")
        return
    held = loaded.enrol(
        people, name or "", with_labels(audio, labels, [label] * len(audio)) if labels else audio, **how
    )
    seconds = sum(each.seconds for each in held)
    done(roster, f"'{name}' has {seconds:.1f} s of speech from {len(held)} recording{'s' * (len(held) > 1)}")
