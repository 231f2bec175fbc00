"""A system, audio and a trial list to log-likelihood ratios."""

from functools import partial
from pathlib import Path

import numpy as np

from sjfa_tools.errors import UsageError
from sjfa_tools.formats.lists.ids import Catalogue, rows_of
from sjfa_tools.formats.lists.speakers import read_enrolment
from sjfa_tools.formats.lists.trials import Trials, read_trials
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import distinct
from sjfa_tools.progress import done
from sjfa_tools.scoring.verifier import SpeechSettings
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.stages.score.lists import ListScorer, joined
from sjfa_tools.store.pretrained import open_system
from sjfa_tools.store.record import Record
from sjfa_tools.store.scores import prepare_scores, write_scores
from sjfa_tools.store.texts import gathered, text_is_current


def score_audio(
    system: Path,
    audio: Path,
    trials: Path,
    scores: Path,
    settings: SpeechSettings,
    enrol: Path | None = None,
    learn: bool = False,
    run_pipes: bool = False,
    skip_failed: bool = False,
    job: Job | None = None,
) -> None:
    """Give each trial the ratio that `verify` would, or 0 if it would be undecided.

    Without `enrol`, a model's name is a recording's. With `learn`, models learn from their trials as a roster's do.
    Jobs share the encoding, and the last to finish scores the trials.
    """
    if job and scores == Path("-"):
        raise UsageError("--job cannot go with scores on standard output; use a single job")
    file, source, listed = open_system(system), AudioSet(audio, run_pipes, skip_failed), read_trials(trials)
    groups, pairs, enrolled = trial_rows(source, listed, enrol)
    needed = distinct(np.concatenate([pairs[1], *groups]))[0]

    table = settings.table() | {"method": "system", "norm": "none", "calibrated": True, "adapted": learn}
    inputs = source.fingerprint(needed.tolist()), needed.tolist(), listed.fingerprint, enrolled, skip_failed
    record = Record.of("scores", table, {"system": {"fingerprint": file.record.checksum}}, inputs)
    prepare_scores(scores, filter(None, [audio, trials, enrol]))
    if text_is_current(scores, record):
        return
    scorer = ListScorer(file.verifier(), source, settings)
    if not (
        voices := gathered(
            scores, record, job, partial(scorer.encode, needed, job or ALONE), partial(joined, len(needed))
        )
    ):
        done(scores, f"{len(needed):,} recordings", job)
        return
    outcome = scorer.score(voices, groups, pairs, learn)
    write_scores(scores, record, listed, outcome.llrs)
    scorer.explain(scores, outcome)
    undecided = np.sum(~outcome.decided)
    done(
        scores,
        f"{len(listed):,} log-likelihood ratios from {len(needed):,} recordings; {undecided:,} undecided",
    )


def trial_rows(
    source: AudioSet, listed: Trials, enrol: Path | None
) -> tuple[list[list[int]], np.ndarray, list[tuple[str, list[int]]]]:
    """Each model's rows of the source; pairs (2, P) of a model's number and a test's row; and the models by name."""
    models, groups = source.catalogue, [[row] for row in range(len(source.ids))]
    if enrol:
        enrolment = read_enrolment(enrol, source.catalogue)
        models, groups = Catalogue(enrol, list(enrolment)), list(enrolment.values())
    rows = np.array(
        [rows_of(listed.table, listed.models, models), rows_of(listed.table, listed.tests, source.catalogue)]
    )
    listed.under_ids(rows, models.ids, source.ids)  # refuses a trial that stands twice
    used, owners = distinct(rows[0])
    return (
        [groups[model] for model in used],
        np.array([owners, rows[1]]),
        [(models.ids[model], groups[model]) for model in used],
    )
