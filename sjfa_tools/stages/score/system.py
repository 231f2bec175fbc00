"""A system, audio and a trial list to log-likelihood ratios."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import batched, chain
from pathlib import Path

import numpy as np
import xxhash

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.diarisation.several import allowing_for_voices, several_voices
from sjfa_tools.errors import UsageError, some
from sjfa_tools.formats.lists.ids import Catalogue, rows_of
from sjfa_tools.formats.lists.speakers import read_enrolment
from sjfa_tools.formats.lists.trials import read_trials
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, distinct, process_map, stacked
from sjfa_tools.progress import done, log
from sjfa_tools.scoring.verifier import Encoding, SpeechSettings, Verifier
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.store.pretrained import open_system
from sjfa_tools.store.record import Record
from sjfa_tools.store.scores import prepare_scores, write_scores
from sjfa_tools.store.texts import gathered, text_is_current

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
    if text_is_current(scores, record):
        return
    verifier = file.verifier()
    encode = partial(_encoded, verifier, source, needed, settings.voices == "count", job or ALONE)
    if not (encoded := gathered(scores, record, job, encode, partial(_joined, len(needed)))):
        done(scores, f"{len(needed):,} recordings", job)
        return

    least_speech, names = verifier.least_speech(settings), np.array(source.ids, object)
    llrs, decided = _ratios(verifier, encoded, groups, np.array([owners, test_rows]), len(names), least_speech, learn)
    write_scores(scores, record, listed, llrs)
    voices = np.bincount(encoded["rows"], minlength=len(names))
    if len(several := names[np.intersect1d(test_rows, np.flatnonzero(voices > 1))]):
        log.info("%s: the best of several voices answers for %s", scores, _quoted(several))
    if not decided.all():
        causes, known = [], np.concatenate(groups)
        if len(short := np.setdiff1d(needed, encoded["rows"][encoded["qualities"][:, 0] >= least_speech])):
            needs = f"each side needs {least_speech:.1f} s of readable speech like the system's"
            causes.append(f"{needs}, and {_quoted(names[short])} gave less")
        if len(mixed := np.unique(known[voices[known] > 1])):
            remedy = "cut out one speaker or, if it is one person after all, give --voices one"
            causes.append(f"a model needs one voice, and there are several in {_quoted(names[mixed])}; {remedy}")
        undecided = f"{np.sum(~decided):,} of the trials are undecided, and get 0"
        log.warning("%s: %s: %s", scores, undecided, ". Also, ".join(causes))
    done(scores, f"{len(llrs):,} log-likelihood ratios from {len(needed):,} recordings; {np.sum(~decided):,} undecided")


def _ratios(
    verifier: Verifier,
    encoded: Arrays,
    groups: Sequence[Sequence[int]],
    pairs: np.ndarray,
    recordings: int,
    least_speech: float,
    learn: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Those of pairs (2, P) of a group's number and a recording, and whether each is decided.

    `encoded` has a row for each voice, and those of one recording stand together.
    """
    llrs, rows, seconds = np.zeros(pairs.shape[1]), encoded["rows"], encoded["qualities"][:, 0]
    if not len(rows):
        return llrs, llrs != 0
    parts = [Statistics(encoded[n], encoded[f]) for n, f in batched(_names(verifier), 2, strict=True)]
    voices, firsts, originals = np.bincount(rows, minlength=recordings), np.zeros(recordings, int), _originals(parts[0])
    firsts[rows[::-1]] = np.arange(len(rows))[::-1]
    enrolments = [sorted({originals[firsts[row]] for row in group if voices[row]}) for group in groups]
    is_known = np.array([seconds[own].sum() >= least_speech for own in enrolments])
    is_known &= [voices[list(group)].max() < 2 for group in groups]

    # Each trial becomes a comparison for each voice of its test.
    counts = voices[pairs[1]]
    trials = np.repeat(np.arange(len(counts)), counts)
    tests = np.arange(len(trials)) + np.repeat(firsts[pairs[1]] - counts.cumsum() + counts, counts)
    is_possible = is_known[pairs[0, trials]] & (seconds[tests] >= least_speech)
    trials, tests = trials[is_possible], np.array(originals)[tests[is_possible]]
    tested, best = np.bincount(trials, minlength=len(counts)), np.full(len(counts), -np.inf)
    if (decided := tested > 0).any():
        compared, teaches = np.array([pairs[0, trials], tests]), counts[trials] == 1 if learn else None
        np.maximum.at(best, trials, verifier.score(parts, encoded["qualities"], enrolments, compared, teaches))
        llrs[decided] = allowing_for_voices(best[decided], counts[decided], tested[decided])
    return llrs, decided


def _quoted(names: np.ndarray) -> str:
    return some([f"'{name}'" for name in names])


def _names(verifier: Verifier) -> list[str]:
    return [f"{number}/{name}" for number in range(len(verifier.subsystems)) for name in Statistics._fields]


def _encoded(verifier: Verifier, source: AudioSet, rows: np.ndarray, counts_voices: bool, job: Job) -> Arrays:
    """Of a job's share of the rows, for each usable voice: its recording's row, its quality, and its statistics."""

    def voices_in(samples: np.ndarray, rate: int) -> list[Encoding]:
        whole = verifier.encode(samples, rate)
        several = several_voices(verifier, samples, rate, whole) if counts_voices else []
        return [voice.encoding for voice in several] or [whole] * bool(whole.parts)

    def encode(batch: np.ndarray) -> Arrays:
        usable = [
            (row, own) for row, voices in source.encoded(voices_in, verifier.rate, batch.tolist()) for own in voices
        ]
        arrays = zip(*(chain.from_iterable(own.parts) for _, own in usable), strict=True)
        found = {
            "rows": np.array([row for row, _ in usable], int),
            "qualities": np.array([own.quality for _, own in usable]),
        }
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
