import logging
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sjfa_tools.cli import COMMANDS
from sjfa_tools.cli.common import PATH, Function, command, paths, together
from sjfa_tools.cli.needs import needs
from sjfa_tools.corpora.folder import FolderSettings, list_collection
from sjfa_tools.corpora.listing import ReleaseSettings
from sjfa_tools.corpora.selection import SubsetSettings
from sjfa_tools.corpora.sre04 import SRE04, Sre04Settings
from sjfa_tools.corpora.sre05 import SRE05
from sjfa_tools.corpora.sre06 import SRE06
from sjfa_tools.corpora.sre_lists import Evaluation, SreSettings
from sjfa_tools.corpora.synthetic import SyntheticSettings
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings
from sjfa_tools.stages.prepare import prepare_synthetic
from sjfa_tools.stages.prepare.check import check_corpus
from sjfa_tools.stages.prepare.corpus import prepare_corpus
from sjfa_tools.stages.prepare.folders import prepare_combined, prepare_perturbed, prepare_subset
from sjfa_tools.stages.prepare.release import prepare_fisher, prepare_sre, prepare_switchboard

type Paths = tuple[Path, ...]
_LISTS = {
    "--train-list": "Use this .trn training list, which must be in a folder named 'male' or 'female'; may be repeated.",
    "--index": "Use this .ndx list of trials; may be repeated.",
}
_ERROR_LISTS = {
    "--model-errors": "Use this file as NIST's list of withdrawn models.",
    "--segment-errors": "Use this file as NIST's list of withdrawn test segments.",
}
_without_speakers = click.option(
    "--without-speakers-of",
    type=PATH,
    multiple=True,
    metavar="DATA_DIR",
    help="Leave out the speakers of this data folder; may be repeated.",
)


def _release_arguments(function: Function) -> Function:
    dry_run_help = "Write nothing; print the counts, the hours of audio and what is missing."
    function = click.option("--dry-run", is_flag=True, help=dry_run_help)(function)
    return click.argument("sources", type=PATH, nargs=-1, required=True, metavar="SOURCE...")(
        paths("data_dir")(function)
    )


def _named_lists(evaluation: Evaluation) -> Callable[[Function], Function]:
    """Options that name a list, in place of the search for it."""
    options = {
        key.option: f"Use this key, and do not search for the newest {key.pattern}." for key in evaluation.keys
    } | _LISTS
    options |= _ERROR_LISTS if evaluation.has_error_lists else {}

    return together(
        *(click.option(option, type=PATH, multiple=True, metavar="FILE", help=text) for option, text in options.items())
    )


def _sre_needs(evaluation: Evaluation) -> Callable[[Function], Function]:
    """With --purpose training, an option that names a list has an effect only if that list covers the --part."""
    parts = {key.option: key.parts for key in evaluation.keys} | {"--train-list": ("train",)}
    parts |= {"--model-errors": ("train",), "--segment-errors": ("test",)} if evaluation.has_error_lists else {}
    parts |= {} if evaluation.key_has_types else {"--index": ("test",)}

    def part_need(option: str, used_for: tuple[str, ...]) -> Callable[[Function], Function]:
        what = f"--purpose evaluation, or --part {' or '.join(('all', *used_for))}"
        return needs(option, what, lambda given: given.purpose == "evaluation" or given.part in ("all", *used_for))

    of_trials = "--train --test --language --require-key --whole-index" + " --index" * evaluation.key_has_types
    return together(
        needs(of_trials, "--purpose evaluation", lambda given: given.purpose == "evaluation"),
        needs("--part", "--purpose training", lambda given: given.purpose == "training"),
        *(part_need(option, used_for) for option, used_for in parts.items()),
    )


def _sre_command(evaluation: Evaluation, kind: type[SreSettings], text: str, example: str) -> click.Command:
    def sre(sources: Paths, data_dir: Path, dry_run: bool, settings: SreSettings, **files: Paths) -> None:
        named = {"--" + name.replace("_", "-"): given for name, given in files.items()}
        _show(prepare_sre(evaluation, sources, None if dry_run else data_dir, settings, named), dry_run)

    sre.__doc__ = (
        f"{text}\n\nEach SOURCE is a folder that is searched for audio, lists and keys. The lists wav.scp, utt2spk "
        "and spk2gender are written to DATA_DIR. --purpose evaluation adds 'enrol', the unlabelled trial list "
        "'index', the key 'trials', and subsets of that key, such as trials-english and trials-male."
    )
    declare = command(f"prepare sre{evaluation.year}", kind, example=example)
    return declare(_release_arguments(_named_lists(evaluation)(_sre_needs(evaluation)(sre))))


def _show(lines: list[str], even_if_quiet: bool = False) -> None:
    if even_if_quiet or log.isEnabledFor(logging.INFO):
        click.echo("\n".join(lines))


def _has_sets_to_fill(given: Any) -> bool:
    if not given.source.is_file():
        return True
    log.disabled = True  # the command itself gives the table's warnings later
    try:
        return not {"dev", "eval"} <= {*list_collection(given.source, given.settings).sets.values()}
    finally:
        log.disabled = False


@command("prepare folder", FolderSettings, example="recordings corpus")
@paths("source", "corpus")
@needs("--trial-speakers", "a table that leaves dev or eval to be chosen", _has_sets_to_fill)
def folder(source: Path, corpus: Path, settings: FolderSettings) -> None:
    """Make a corpus of your own recordings.

    SOURCE is a folder arranged as speaker/recording.wav or speaker/session/recording.wav, with a list spk2gender if you
    have one. It may also be a CSV or TSV table with the columns path and speaker, and optionally session, gender,
    channel and set.

    The data folders background/, dev/ and eval/ are written to CORPUS, along with sizes.toml, which has model sizes
    that suit the amount of data. The folders share no speaker, and the two sides of a target trial come from different
    sessions. The audio is checked, but is not copied.
    """
    _show([*prepare_corpus(source, corpus, settings), f"Next: sjfa recipe corpus {_argument(corpus)} work"])


def _argument(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


sre04 = _sre_command(
    SRE04,
    Sre04Settings,
    "Make a data folder from NIST's 2004 speaker recognition evaluation.",
    "LDC2006S44 sre04_key data/sre04",
)
sre05 = _sre_command(
    SRE05,
    SreSettings,
    "Make a data folder from NIST's 2005 speaker recognition evaluation.",
    "LDC2011S01 LDC2011S04 keys data/sre05 --gender male",
)
sre06 = _sre_command(
    SRE06,
    SreSettings,
    "Make a data folder from NIST's 2006 speaker recognition evaluation.",
    "LDC2011S09 LDC2011S10 LDC2012S01 keys data/sre06",
)


@command("prepare switchboard", ReleaseSettings, example="LDC98S75 data/switchboard")
@_release_arguments
@click.option("--table", type=PATH, metavar="FILE", help="Use this table of calls, and do not search for callstat.tbl.")
def switchboard(sources: Paths, data_dir: Path, dry_run: bool, table: Path | None, settings: ReleaseSettings) -> None:
    """Make a data folder for training from Switchboard-2 phase I or II.

    Each SOURCE is a folder that is searched for audio and tables. The lists wav.scp, utt2spk and spk2gender are written
    to DATA_DIR.
    """
    _show(prepare_switchboard(sources, None if dry_run else data_dir, settings, table), dry_run)


@command("prepare fisher", ReleaseSettings, example="LDC2004S13 LDC2004T19 data/fisher --gender male")
@_release_arguments
@click.option(
    "--table",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Use this calldata.tbl, and do not search for one; may be repeated.",
)
def fisher(sources: Paths, data_dir: Path, dry_run: bool, table: Paths, settings: ReleaseSettings) -> None:
    """Make a data folder for training from Fisher English.

    Each SOURCE is a folder that is searched for audio, and for the tables that come with the transcripts. The lists
    wav.scp, utt2spk and spk2gender are written to DATA_DIR. Calls that are in a table but have no audio file are left
    out.
    """
    _show(prepare_fisher(sources, None if dry_run else data_dir, settings, table), dry_run)


@command("prepare combine", Settings, example="data/sre04 data/swb data/train --without-speakers-of data/sre06")
@click.argument("sources", type=PATH, nargs=-1, required=True, metavar="DATA_DIR...")
@paths("out")
@_without_speakers
def combine(sources: Paths, out: Path, without_speakers_of: Paths, settings: Settings) -> None:
    """Join data folders.

    The lists of every DATA_DIR are merged into the data folder OUT. The folders may share speakers, but not the id of a
    recording or a model.
    """
    _show(prepare_combined(sources, out, without_speakers_of))


@command("prepare subset", SubsetSettings, example="data/sre04 data/cohort --gender male --count 200")
@paths("data_dir", "out")
@_without_speakers
@click.option(
    "--extracted", type=PATH, metavar="FEATS", help="Keep only the recordings that have features in this folder."
)
@click.option(
    "--allow-missing",
    is_flag=True,
    help="With --extracted, drop the trials whose recordings have no features. Without this, they are an error.",
)
@needs("--allow-missing", "--extracted", lambda given: given.extracted)
@needs("--seed", "--count or --per-speaker", lambda given: given.count or given.per_speaker)
def subset(data_dir: Path, out: Path, settings: SubsetSettings, **choice: Any) -> None:
    """Choose some recordings of a data folder.

    The recordings are chosen from DATA_DIR, and their lists are written to the data folder OUT. The choice is the same
    on every run. Models and trials are kept if their recordings are.
    """
    _show(prepare_subset(data_dir, out, settings, **choice))


@command("prepare perturb", example="corpus/background data/perturbed --speeds 0.9,1.1")
@paths("data_dir", "out")
@click.option("--speeds", default="0.9,1.1", help="The speeds that you give to the extract command's --speeds.")
def perturb(data_dir: Path, out: Path, speeds: str) -> None:
    """Make a data folder for speed-perturbed training.

    DATA_DIR is a data folder whose features are extracted with --speeds. The data folder OUT gets a utt2spk that lists
    its recordings and their copies. A speaker's copies at each speed count as a new speaker.
    """
    _show(prepare_perturbed(data_dir, out, speeds))


@command("prepare check", example="corpus")
@paths("corpus")
@click.option(
    "--allow-overlap",
    is_flag=True,
    help="Warn, and do not fail, if a speaker or a recording occurs twice, or if a trial's label contradicts utt2spk "
    "or a chain of target trials.",
)
@click.option(
    "--system",
    type=PATH,
    help="Also compare the voices, to find one person under two names. Give a system file or 'pretrained'.",
)
def check(corpus: Path, allow_overlap: bool, system: Path | None) -> None:
    """Check the lists of a corpus.

    CORPUS holds the data folders background/, dev/ and eval/. Their lists must agree with each other. No speaker may be
    in two of the folders, and no recording may occur twice, even as a copy. No trial may test a recording against
    itself, and no key may contradict itself or utt2spk. Commands in a wav.scp are not run.
    """
    check_corpus(corpus, allow_overlap, system)


@command("prepare synthetic", SyntheticSettings, example="corpus --speakers 60")
@paths("corpus")
@needs("--trial-speakers", "--no-audio-only", lambda given: not given.audio_only)
def synthetic(corpus: Path, settings: SyntheticSettings) -> None:
    """Synthesise a small corpus to try the commands on.

    The data folders background/, dev/ and eval/ are written to CORPUS, with their audio. With --audio-only, CORPUS gets
    a folder of audio for each speaker instead, which 'prepare folder' can read.
    """
    prepare_synthetic(corpus, settings)


run = click.Group(
    "prepare",
    [folder, sre04, sre05, sre06, switchboard, fisher, combine, subset, perturb, check, synthetic],
    help=COMMANDS["prepare"],
    epilog="Example: sjfa prepare folder recordings corpus",
)
