"""Labelled recordings to the trials that a calibration is fitted on: whole, shortened, damaged and pooled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, some
from sjfa_tools.parallel import process_map, stacked
from sjfa_tools.progress import log
from sjfa_tools.scoring.evidence_training import POOLED, Development
from sjfa_tools.scoring.scorers import OwnSpeakers
from sjfa_tools.scoring.verifier import LEAST_CALIBRATED_SECONDS, BySubsystem, Verifier
from sjfa_tools.sound.landmarks import Landmarks, are_copies
from sjfa_tools.sound.selection import Selection
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.versions import KINDS, version_of
from sjfa_tools.stages.labelled import Labelled
from sjfa_tools.stages.score.lists import encoding_arrays, statistics_in

MOST_RECORDINGS = 2000
_LEAST_VERSIONS, _DAMAGED_A_SPEAKER = 5, 6  # of a recording that gets any; recordings that do
_POOL_SIZES = 2, 5


class Versions(NamedTuple):
    """A row for each version of each recording."""

    parts: BySubsystem
    qualities: np.ndarray
    rows: np.ndarray  # of the recordings
    versions: np.ndarray


def encode_versions(verifier: Verifier, data: Labelled, most_versions: int) -> Versions:
    """Each recording whole, and about `most_versions` shortened or damaged ones in all.

    A speaker's recordings get the same versions, so that there are target trials with the same damage on both sides.
    """
    rows = data.chosen(MOST_RECORDINGS)
    if len(rows) < len(data.speakers):
        log.info("%s: only %s of its recordings are used, since those are enough", data.path, f"{len(rows):,}")
    damaged = set(data.chosen(most_versions // _LEAST_VERSIONS, _DAMAGED_A_SPEAKER).tolist())
    count = min(most_versions // len(damaged), len(KINDS) - 1)
    talk = next((signal for _, signal in data.audio.encoded(Signal, verifier.rate, rows.tolist())), None)

    def encode(row: int) -> tuple[Arrays, np.ndarray]:
        drawn = 1 + np.random.default_rng(data.speakers[row]).permutation(len(KINDS) - 1)[: count * (row in damaged)]

        def forms(samples: np.ndarray, rate: int) -> tuple[Arrays, np.ndarray]:
            found, whole = {}, Selection.of(Signal(samples, rate))
            for version in 0, *drawn.tolist():
                selection = (
                    Selection.of(version_of(whole.signal, version, row, talk or whole.signal)) if version else whole
                )
                if (encoding := verifier.encode(selection, declines=False)).seconds >= LEAST_CALIBRATED_SECONDS:
                    found[version] = encoding
                elif not version:
                    break
            return encoding_arrays([*found.values()]) | {
                "rows": np.full(len(found), row),
                "versions": np.array([*found], int),
            }, whole.peaks

        return next(
            (own for _, own in data.audio.encoded(forms, verifier.rate, [row])), ({"rows": np.empty(0)}, np.empty(0))
        )

    seen, left_out = dict[int, list[Landmarks]](), []

    def is_usable(row: int, arrays: Arrays, peaks: np.ndarray) -> bool:
        earlier, own = seen.setdefault(data.speakers[row], []), Landmarks.of(peaks)
        if not len(arrays["rows"]) or any(are_copies(own, other) for other in earlier):
            left_out.append(f"'{data.audio.ids[row]}'")
            return False
        earlier.append(own)
        return True

    encoded = zip(rows.tolist(), process_map(encode, rows.tolist(), "recordings"), strict=True)
    arrays = stacked(
        (own for row, (own, peaks) in encoded if is_usable(row, own, peaks)), len(rows) + count * len(damaged)
    )
    if not arrays:
        raise FileError(data.path, "none of its recordings has enough speech")
    if left_out:
        log.warning(
            "%s: left out, as they have too little speech or are copies of others: %s", data.path, some(left_out)
        )
    return Versions(statistics_in(arrays, verifier), arrays["qualities"], arrays["rows"], arrays["versions"])


def development(
    verifier: Verifier, data: Labelled, encoded: Versions, cohort_speakers: np.ndarray | None = None
) -> Development:
    """Score every pair that makes a trial. `cohort_speakers` gives each speaker's number in the cohorts."""
    rows, pools = encoded.rows, _pools(data, encoded)
    pairs = [np.array(np.nonzero(np.triu(data.may_meet(rows[:, None], rows))))]
    for number, pool in enumerate(pools, len(rows)):
        tests = np.flatnonzero(data.may_meet(rows[pool, None], rows).all(axis=0))
        pairs.append(np.array([np.full(len(tests), number), tests]))
    groups, trials = [[side] for side in range(len(rows))] + pools, np.hstack(pairs)
    speakers = data.speakers[rows[[group[0] for group in groups]]]
    own: OwnSpeakers = () if cohort_speakers is None else cohort_speakers[speakers, None].tolist()
    scores = verifier.list_scores(encoded.parts, groups, trials, own).mean(axis=0) if trials.size else np.empty((0, 0))
    qualities = np.array([encoded.qualities[group].sum(axis=0) for group in groups])
    return Development(
        qualities,
        np.append(encoded.versions, np.full(len(pools), POOLED)),
        speakers,
        np.zeros(len(groups), int),
        trials,
        scores,
    )


def joined_development(parts: Sequence[Development]) -> Development:
    """Join the trials of several corpora, without adding trials between them."""
    sides, speakers = (
        np.cumsum([0, *sizes])
        for sizes in zip(*((len(part.speakers), part.speakers.max() + 1) for part in parts), strict=True)
    )
    moved = [
        part._replace(
            speakers=part.speakers + speakers[number], corpora=part.corpora + number, pairs=part.pairs + sides[number]
        )
        for number, part in enumerate(parts)
    ]
    arrays = list(zip(*moved, strict=True))
    return Development(*map(np.concatenate, arrays[:4]), *map(np.hstack, arrays[4:]))


def _pools(data: Labelled, encoded: Versions) -> list[list[int]]:
    """Enrolments on several whole recordings of a speaker. Each leaves one of their sessions out, for the tests."""
    whole, pools = np.flatnonzero(encoded.versions == 0), []
    speakers, sessions = data.speakers[encoded.rows[whole]], data.sessions[encoded.rows[whole]]
    for speaker in np.unique(speakers):
        own = speakers == speaker
        for size, left_out in zip(_POOL_SIZES, sessions[own][[0, -1]], strict=True):
            if len(pool := whole[own & (sessions != left_out)][:size].tolist()) > 1:
                pools.append(pool)
    return pools
