"""A system, audio and a trial list to log-likelihood ratios."""

from collections.abc import Iterable
from functools import partial
from itertools import batched, chain
from pathlib import Path

import numpy as np
import xxhash

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import UsageError, some
from sjfa_tools.formats.lists.ids import Catalogue, rows_of
from sjfa_tools.formats.lists.speakers import read_enrolment
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, distinct, process_map, stacked
from sjfa_tools.progress import done, log
from sjfa_tools.scoring.verifier import SpeechSettings, Verifier
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.store.pretrained import open_system
from sjfa_tools.store.record import Record
from sjfa_tools.store.scores import gathered, prepare_scores, scores_are_current, write_scores

_RECORDINGS_AT_ONCE = 8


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
    models, groups = source.catalogue, [[row] for row in range(len(source.ids))]
    if enrol:
        enrolment = read_enrolment(enrol, source.catalogue)
        models, groups = Catalogue(enrol, list(enrolment)), list(enrolment.values())
    model_rows, test_rows = (
        rows_of(listed.table, listed.models, models),
        rows_of(listed.table, listed.tests, source.catalogue),
    )
    listed.under_ids(np.array([model_rows, test_rows]), models.ids, source.ids)  # refuses a trial that stands twice
    used, owners = distinct(model_rows)
    groups = [groups[model] for model in used]
    needed = distinct(np.concatenate([test_rows, *groups]))[0]

    table = settings.table() | {"method": "system", "norm": "none", "calibrated": True, "adapted": learn}
    enrolled = [(models.ids[model], group) for model, group in zip(used, groups, strict=True)]
    inputs = source.fingerprint(needed.tolist()), needed.tolist(), listed.fingerprint, enrolled, skip_failed
    record = Record.of("scores", table, {"system": {"fingerprint": file.record.checksum}}, inputs)
    prepare_scores(scores, filter(None, [audio, trials, enrol]))
    if scores_are_current(scores, record):
        return
    verifier = file.verifier()
    encode = partial(_encoded, verifier, source, needed, job or ALONE)
    if not (encoded := gathered(scores, record, job, encode, partial(_joined, len(needed)))):
        done(scores, f"{len(needed):,} recordings", job)
        return

    # Row -1 stands for the recordings that gave nothing.
    places, seconds = np.full(len(source.ids), -1), np.append(encoded["qualities"][:, 0], 0)
    parts = [Statistics(encoded[n], encoded[f]) for n, f in batched(_names(verifier), 2, strict=True) if n in encoded]
    places[encoded["rows"]] = _originals(parts[0]) if parts else []
    enrolments, tests = [sorted({*places[group].tolist()} - {-1}) for group in groups], places[test_rows]
    least_speech, known_seconds = verifier.least_speech(settings), np.array([seconds[own].sum() for own in enrolments])
    decided, llrs = (known_seconds[owners] >= least_speech) & (seconds[tests] >= least_speech), np.zeros(len(tests))
    if decided.any():
        llrs[decided] = verifier.score(
            parts, encoded["qualities"], enrolments, np.array([owners, tests])[:, decided], learn
        )
    write_scores(scores, record, listed, llrs)
    if not decided.all():
        names = some([f"'{source.ids[row]}'" for row in needed if seconds[places[row]] < least_speech])
        cause = f"each side needs {least_speech:.1f} s of readable speech like the system's, and {names} gave less"
        log.warning("%s: %s of the trials are undecided, and get 0: %s", scores, f"{np.sum(~decided):,}", cause)
    done(scores, f"{len(llrs):,} log-likelihood ratios from {len(needed):,} recordings; {np.sum(~decided):,} undecided")


def _names(verifier: Verifier) -> list[str]:
    return [f"{number}/{name}" for number in range(len(verifier.subsystems)) for name in Statistics._fields]


def _encoded(verifier: Verifier, source: AudioSet, rows: np.ndarray, job: Job) -> Arrays:
    """Of a job's share of the rows: those that are usable, their qualities, and their statistics."""

    def encode(batch: np.ndarray) -> Arrays:
        usable = {row: own for row, own in source.encoded(verifier.encode, verifier.rate, batch.tolist()) if own.parts}
        arrays = zip(*(chain.from_iterable(own.parts) for own in usable.values()), strict=True)
        found = {"rows": np.array(list(usable), int), "qualities": np.array([own.quality for own in usable.values()])}
        return found | dict(zip(_names(verifier), map(np.concatenate, arrays), strict=False))

    batches = [rows[cut] for cut in job.share(blocks(len(rows), _RECORDINGS_AT_ONCE))]
    return _joined(sum(map(len, batches)), process_map(encode, batches, "recordings"))


def _joined(most: int, parts: Iterable[Arrays]) -> Arrays:
    whole = stacked((part for part in parts if len(part["rows"])), most)
    return whole or {"rows": np.zeros(0, int), "qualities": np.zeros((0, 2))}


def _originals(encoded: Statistics) -> list[int]:
    """For each row, the first that has the same statistics, so that copies of a recording count once."""
    firsts: dict[int, int] = {}
    return [firsts.setdefault(xxhash.xxh3_128_intdigest(sums), row) for row, sums in enumerate(encoded.f)]
