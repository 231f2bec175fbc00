import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from sjfa_tools.api import DecisionSettings, Diarisation, Roster, System
from sjfa_tools.cli.common import PATH, command, job_option, paths
from sjfa_tools.cli.needs import needs
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.names import printable
from sjfa_tools.jobs import Job
from sjfa_tools.reports.rate_table import aligned
from sjfa_tools.settings import setting
from sjfa_tools.stages.diarise import diarise_audio
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.store.record import Record
from sjfa_tools.store.texts import STANDARD_OUTPUT


@dataclass(frozen=True, kw_only=True)
class _Settings(Costs):
    speakers: int = setting(0, "Number of speakers in each recording; 0 estimates it.", high=100)
    skip_failed: bool = setting(False, "Leave out the recordings that cannot be read.")


@command("diarise", _Settings, example="pretrained meeting.mp4 meeting.rttm --plot meeting.png")
@paths("system", "audio", "rttm")
@click.option("--roster", type=PATH, help="Identify the speakers who are enrolled in this roster, and use their names.")
@click.option("--plot", type=PATH, help="Draw a timeline in this file: .png, .pdf, .svg, .eps or .jpg.")
@click.option(
    "--audacity",
    type=click.Path(readable=False),
    help="Write the turns as Audacity labels to this file, or to this folder if there are several recordings.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each recording.")
@click.option(
    "--run-pipes", is_flag=True, help="Run the shell commands in a wav.scp. Use this only with a list that you trust."
)
@job_option
@needs("--c-miss --c-fa --p-target", "--roster", lambda given: given.roster)
@needs("--json", "a file as RTTM, since '-' prints the turns", lambda given: given.rttm != STANDARD_OUTPUT)
def run(
    system: Path,
    audio: Path,
    rttm: Path,
    roster: Path | None,
    plot: Path | None,
    audacity: str | None,
    as_json: bool,
    run_pipes: bool,
    job: Job | None,
    settings: _Settings,
) -> None:
    """SYSTEM is a system file, such as the corpus recipe makes, or the word 'pretrained', which also finds overlapping
    speech. AUDIO is a file, a folder or a wav.scp. The speaker turns of all recordings are written to the file RTTM, or
    printed if RTTM is '-'.

    Speakers are named SPEAKER_00, SPEAKER_01 and so on. With --roster, those who are identified get their enrolled
    names, and their log-likelihood ratios are printed. The command may also be spelt 'diarize'.
    """
    source = AudioSet(audio, run_pipes, settings.skip_failed)
    loaded, people = System(system, DecisionSettings.from_table(settings.table())), Roster(roster) if roster else None
    loaded.prepare_to_diarise(people)
    inputs = source.fingerprint(range(len(source.ids))), roster and file_digest(roster)
    record = Record.of("turns", settings.table(), {"system": {"fingerprint": loaded.fingerprint}}, inputs)

    def diarise(samples: np.ndarray, rate: int) -> Diarisation:
        return loaded.diarise((samples, rate), speakers=settings.speakers or None, roster=people)

    if audacity and audacity.endswith("/"):
        Path(audacity).mkdir(parents=True, exist_ok=True)
    labels = Path(audacity) if audacity else None
    found = diarise_audio(diarise, loaded.rate, record, source, rttm, plot, labels, as_json or bool(roster), job)
    if found and (as_json or roster):
        click.echo("\n".join(_objects(found) if as_json else _table(found)), err=rttm == STANDARD_OUTPUT)


def _objects(found: Mapping[str, Diarisation]) -> Iterator[str]:
    for name, own in found.items():
        speakers = [{"speaker": who, "seconds": time, "llr": own.llrs.get(who)} for who, time in own.speakers.items()]
        turns = [turn._asdict() for turn in own.turns]
        yield json.dumps({"recording": name, "speakers": speakers, "turns": turns, "overlaps": own.overlaps})


def _table(found: Mapping[str, Diarisation]) -> list[str]:
    rows = [["recording", "speaker", "seconds", "log-likelihood ratio"]]
    for name, own in found.items():
        for who, seconds in own.speakers.items():
            llr = f"{own.llrs[who]:.2f}" if who in own.llrs else "unknown"
            rows.append([printable(name), who, f"{seconds:.1f}", llr])
    return aligned(rows, names=2)
