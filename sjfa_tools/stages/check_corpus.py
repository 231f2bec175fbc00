"""Faults in a corpus's lists, found before hours of training and not after."""

from itertools import combinations
from pathlib import Path

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.lists.ids import rows_of
from sjfa_tools.formats.lists.speakers import read_enrolment, read_utt2spk, speakers_by_position
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.progress import done, log

_TRAINING, _TRIAL_SETS = "background", ("dev", "eval")


def check_corpus(corpus: Path, allow_overlap: bool = False) -> None:
    """Every list must name what is there, and no two sets may share a speaker or a recording."""
    members: dict[str, dict[str, set[str]]] = {}
    for name in _TRAINING, *_TRIAL_SETS:
        folder = corpus / name
        recordings = list_recordings(folder / "wav.scp", run_pipes=True)  # listed, and not run
        ids, speakers = list(recordings), {}
        if name == _TRAINING or (folder / "utt2spk").exists():
            utt2spk = read_utt2spk(folder / "utt2spk")
            speakers = dict(enumerate(utt2spk.column(1)))
            if name == _TRAINING:
                speakers_by_position(utt2spk, ids, folder / "wav.scp")
        if name in _TRIAL_SETS:
            _check_trials(folder, ids)
        audio = {
            f"{each.command or each.path.resolve()} {each.channel} {each.segment or ''} {each.conversion or ''}".strip()
            for each in recordings.values()
        }
        members[name] = {"speakers": set(speakers.values()), "recordings": audio}

    for first, second in combinations(members, 2):
        for what, ours in members[first].items():
            if shared := sorted(ours & members[second][what]):
                cause = f"{corpus / first} and {corpus / second} share {what}, which flatters the error rates"
                if not allow_overlap:
                    remedy = "keep each in one set, or give the recipe --overlap allow"
                    raise SjfaError(f"{cause}: {some(shared)}; {remedy}")
                log.warning("%s: %s", cause, some(shared))
    done(corpus, "the lists agree")


def _check_trials(folder: Path, ids: list[str]) -> None:
    models, trials = read_enrolment(folder / "enrol", ids, folder / "wav.scp"), read_trials(folder / "trials")
    rows_of(trials.table, trials.models, list(models), folder / "enrol")
    rows_of(trials.table, trials.tests, ids, folder / "wav.scp")
    if len(trials.table.rows[0]) > 2 and len(set(trials.labels().tolist())) < 2:
        raise FileError(folder / "trials", "has trials of one class; error rates need targets and non-targets")
