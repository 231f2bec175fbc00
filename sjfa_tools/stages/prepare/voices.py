"""One person under two names, found by a system's ratios."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.parallel import stacked
from sjfa_tools.scoring.verifier import SpeechSettings
from sjfa_tools.stages.labelled import read_labelled
from sjfa_tools.stages.score.lists import ListScorer, statistics_in
from sjfa_tools.store.pretrained import open_system

MOST_SPEAKERS = 5000
_RECORDINGS = 3  # of a speaker
_LEAST_ODDS, _ODDS_A_PAIR = 100, 1


def speakers_under_two_names(system: Path, folders: Sequence[Path]) -> list[str]:
    """A speaker's nearest neighbour is found from pooled recordings, and judged by the median pair of single ones."""
    verifier, sets = open_system(system).verifier(), [read_labelled(folder, skip_failed=True) for folder in folders]
    if (count := sum(len(data.names) for data in sets)) > MOST_SPEAKERS:
        raise SjfaError(f"--system can compare {MOST_SPEAKERS:,} speakers, and there are {count:,}; check a subset")
    names, parts = [], []
    for data in sets:
        encoded = ListScorer(verifier, data.audio, SpeechSettings(voices="one")).encode(
            data.chosen(a_speaker=_RECORDINGS)
        )
        if len(rows := encoded["voices/rows"]):
            parts.append((statistics_in(encoded, verifier, "voices/"), encoded["voices/qualities"]))
            names += [f"'{data.names[speaker]}' in {data.path}" for speaker in data.speakers[rows]]
    speakers, numbers = np.unique(names, return_inverse=True)
    if len(speakers) < 2:
        return []
    (statistics, qualities), groups = (
        stacked(parts, len(names)),
        [np.flatnonzero(numbers == own).tolist() for own in range(len(speakers))],
    )
    pairs, scores = np.array(np.triu_indices(len(groups), 1)), np.full((len(groups),) * 2, -np.inf)
    scores[*pairs] = scores[*pairs[::-1]] = verifier.llr_function.calibrator(
        verifier.list_scores(statistics, groups, pairs).mean(axis=0)
    )
    neighbours = sorted({tuple(sorted(pair)) for pair in enumerate(scores.argmax(axis=1).tolist())})
    trials = [list(product(groups[first], groups[second])) for first, second in neighbours]
    llrs = verifier.list_llrs(statistics, qualities, [[row] for row in range(len(names))], np.concatenate(trials).T)
    medians = map(np.median, np.split(llrs, np.cumsum(list(map(len, trials)))[:-1]))
    least = math.log(max(_LEAST_ODDS, _ODDS_A_PAIR * pairs.shape[1]))
    return [
        f"{speakers[first]} and {speakers[second]}"
        for (first, second), llr in zip(neighbours, medians, strict=True)
        if llr > least
    ]
