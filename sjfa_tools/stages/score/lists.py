"""Many trials from audio, each with the ratio that `verify` would give it. A recording is decoded and encoded once,
and once more for each different stretch of sound that it shares with a recording on the other side of a trial.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.diarisation.several import allowing_for_voices, encode_voices
from sjfa_tools.errors import some
from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, process_map, stacked
from sjfa_tools.progress import log
from sjfa_tools.scoring.verifier import UNFAMILIAR, BySubsystem, Encoding, SpeechSettings, Verifier
from sjfa_tools.sound.quality import QUALITY_SIZE
from sjfa_tools.sound.selection import Selection
from sjfa_tools.sound.signal import Signal
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.stages.score.sharing import CutTrials, SharedSound

_RECORDINGS_AT_ONCE = 8
_VOICE = "voices/"  # the arrays with a row for each voice; the others have rows for each recording or are ragged


class Outcome(NamedTuple):
    """The result of each trial, and the rows of the recordings that need a note."""

    llrs: np.ndarray
    decided: np.ndarray
    seconds: np.ndarray  # of speech, on the side that has less
    sharing: np.ndarray
    recordings: dict[str, np.ndarray]


@dataclass(frozen=True)
class ListScorer:
    verifier: Verifier
    source: AudioSet
    settings: SpeechSettings

    def encode(self, rows: np.ndarray, job: Job = ALONE) -> Arrays:
        """A job's share of the rows."""
        batches = [rows[cut].tolist() for cut in job.share(blocks(len(rows), _RECORDINGS_AT_ONCE))]
        return joined(sum(map(len, batches)), process_map(self._encoded, batches, "recordings"))

    def score(
        self, encoded: Arrays, groups: Sequence[Sequence[int]], pairs: np.ndarray, learn: bool = False
    ) -> Outcome:
        """Pairs (2, P) of a group's number and a recording's row."""
        count, rows, known = len(self.source.ids), encoded[f"{_VOICE}rows"], np.concatenate(groups)
        voices, least = np.bincount(rows, minlength=count), self.verifier.least_speech(self.settings)
        needed, long_enough = np.union1d(known, pairs[1]), rows[encoded[f"{_VOICE}qualities"][:, 0] >= least]
        recordings = {
            "unfamiliar": encoded["unfamiliar"],
            "short": np.setdiff1d(needed, [*long_enough, *encoded["unfamiliar"]]),
        }
        recordings["several"] = np.intersect1d(pairs[1], np.flatnonzero(voices > 1))

        surveyed, sizes = encoded["surveyed"].T
        sound = SharedSound(
            dict(zip(surveyed.tolist(), np.split(encoded["peaks"].view(np.uint32), sizes.cumsum()), strict=False)),
            count,
        )
        distinct = list(map(sound.without_copies, groups))
        outcome = self._outcome(encoded, sound.cut(distinct, pairs), recordings, learn=False)
        if learn:
            outcome = self._outcome(
                encoded, sound.cut(distinct, pairs, outcome.llrs >= bayes_threshold(Costs())), recordings, learn
            )
        return outcome

    def _outcome(self, encoded: Arrays, trials: CutTrials, recordings: dict[str, np.ndarray], learn: bool) -> Outcome:
        sources = np.array([*range(len(self.source.ids)), *(row for row, _ in trials.cuts)])
        if trials.cuts:
            by_row = defaultdict[int, dict[int, np.ndarray]](dict)
            for (row, spans), number in trials.cuts.items():
                by_row[row][number] = np.array(spans)
            again = process_map(lambda row: self._encoded([row], by_row[row]), list(by_row), "shared sound")
            encoded = joined(len(encoded[f"{_VOICE}rows"]) + len(trials.cuts), chain([encoded], again))
        voices = np.bincount(encoded[f"{_VOICE}rows"], minlength=len(sources))
        known = np.array([row for model in np.unique(trials.pairs[0]) for row in trials.groups[model]], int)
        recordings = recordings | {"mixed": np.unique(sources[known[voices[known] > 1]])}
        return Outcome(
            *self._ratios(encoded, voices, trials.groups, trials.pairs, learn), trials.is_sharing, recordings
        )

    def explain(self, output: Path, outcome: Outcome) -> None:
        """Log what was left out, and why trials are undecided."""
        names = {
            cause: some([f"'{self.source.ids[row]}'" for row in rows])
            for cause, rows in outcome.recordings.items()
            if len(rows)
        }
        if "several" in names:
            log.info("%s: the best of several voices gives the score for %s", output, names.pop("several"))
        if outcome.sharing.any():
            log.warning(
                "%s: in %s trials both sides hold the same sound, which is left out",
                output,
                f"{outcome.sharing.sum():,}",
            )
        least = self.verifier.least_speech(self.settings)
        forms = {
            "short": f"each side needs {least:.1f} s of readable speech, and {{}} gave less",
            "unfamiliar": f"each of {{}} {UNFAMILIAR}; run 'sjfa recalibrate' on such recordings, or use pretrained",
            "mixed": "a model needs one voice, and there are several in {}; cut out one speaker "
            "or, if it is one person after all, give --voices one",
        }
        if undecided := np.sum(~outcome.decided):
            causes = [forms[cause].format(own) for cause, own in names.items()] or [
                "their two sides hold too much of the same sound"
            ]
            log.warning(
                "%s: %s of the trials are undecided, and get 0: %s", output, f"{undecided:,}", ". Also, ".join(causes)
            )

    def _encoded(self, rows: list[int], cuts: dict[int, np.ndarray] | None = None) -> Arrays:
        """With `cuts`, one recording is encoded without each of those spans, under their numbers."""
        voices, surveyed, unfamiliar = list[tuple[int, Encoding]](), {}, []

        def encode(samples: np.ndarray, rate: int) -> tuple[Selection, list[list[Encoding]]]:
            whole, counts = Selection.of(Signal(samples, rate)), self.settings.voices == "count"
            forms = [whole._replace(shared=spans) for spans in cuts.values()] if cuts else [whole]
            return whole, [[voice.encoding for voice in encode_voices(self.verifier, own, counts)] for own in forms]

        for row, (whole, forms) in self.source.encoded(encode, self.verifier.rate, rows):
            voices += [
                (number, own) for number, form in zip(cuts or [row], forms, strict=True) for own in form if own.parts
            ]
            if not cuts:
                surveyed[row] = whole.peaks
                unfamiliar += [row] * (forms[0][0].fault == UNFAMILIAR)
        arrays = {f"{_VOICE}{name}": array for name, array in encoding_arrays([own for _, own in voices]).items()}
        return arrays | {
            f"{_VOICE}rows": np.array([row for row, _ in voices], int),
            "unfamiliar": np.array(unfamiliar, int),
            "surveyed": np.array([(row, len(peaks)) for row, peaks in surveyed.items()], int).reshape(-1, 2),
            "peaks": np.concatenate([np.empty(0, np.uint32), *surveyed.values()]).view(np.int32),
        }

    def _ratios(
        self, encoded: Arrays, voices: np.ndarray, groups: Sequence[Sequence[int]], pairs: np.ndarray, learn: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The voices of one recording stand together, and `voices` counts them."""
        rows, qualities, least = (
            encoded[f"{_VOICE}rows"],
            encoded[f"{_VOICE}qualities"],
            self.verifier.least_speech(self.settings),
        )
        llrs, shorter, seconds = np.zeros(pairs.shape[1]), np.zeros(pairs.shape[1]), qualities[:, 0]
        if not len(rows):
            return llrs, llrs != 0, shorter
        parts, firsts = statistics_in(encoded, self.verifier, _VOICE), np.zeros(len(voices), int)
        firsts[rows[::-1]], originals = np.arange(len(rows))[::-1], np.array(_originals(parts[0]))
        enrolments = [sorted({int(originals[firsts[row]]) for row in group if voices[row]}) for group in groups]
        known_seconds = np.array([seconds[own].sum() for own in enrolments])
        is_known = (known_seconds >= least) & [voices[list(group)].max(initial=0) < 2 for group in groups]
        held = [model * len(rows) + row for model, own in enumerate(enrolments) for row in own]

        # Each trial becomes a comparison for each voice of its test.
        counts = voices[pairs[1]]
        trials = np.repeat(np.arange(len(counts)), counts)
        tests = originals[np.arange(len(trials)) + np.repeat(firsts[pairs[1]] - counts.cumsum() + counts, counts)]
        np.maximum.at(shorter, trials, np.minimum(seconds[tests], known_seconds[models := pairs[0, trials]]))
        is_possible = is_known[models] & (seconds[tests] >= least) & ~np.isin(models * len(rows) + tests, held)
        trials, compared = trials[is_possible], np.array([models, tests])[:, is_possible]
        tested, best = np.bincount(trials, minlength=len(counts)), np.full(len(counts), -np.inf)
        if (decided := tested > 0).any():
            teaches = counts[trials] == 1 if learn else None
            np.maximum.at(
                best,
                trials,
                self.verifier.list_llrs(parts, qualities, enrolments, compared, teaches, bayes_threshold(Costs())),
            )
            allowed = allowing_for_voices(best[decided], counts[decided], tested[decided])
            llrs[decided] = np.clip(allowed, *self.verifier.llr_function.bounds)
        return llrs, decided, shorter


def encoding_arrays(encodings: Sequence[Encoding]) -> Arrays:
    """A row for each: its quality, and its statistics in each subsystem."""
    arrays = {"qualities": np.array([own.quality for own in encodings]).reshape(-1, QUALITY_SIZE)}
    for number, parts in enumerate(zip(*(own.parts for own in encodings), strict=True)):
        arrays |= {
            f"{number}/{name}": np.concatenate(rows)
            for name, rows in zip(Statistics._fields, zip(*parts, strict=True), strict=True)
        }
    return arrays


def statistics_in(arrays: Arrays, verifier: Verifier, prefix: str = "") -> BySubsystem:
    return [
        Statistics(arrays[f"{prefix}{number}/n"], arrays[f"{prefix}{number}/f"])
        for number in range(len(verifier.subsystems))
    ]


def joined(most: int, parts: Iterable[Arrays]) -> Arrays:
    """Join encoded parts into one. `most` is the number of voices that they seldom exceed in total."""
    others: dict[str, list[np.ndarray]] = {
        "unfamiliar": [np.empty(0, int)],
        "surveyed": [np.empty((0, 2), int)],
        "peaks": [np.empty(0, np.int32)],
    }

    def of_voices() -> Iterable[Arrays]:
        for part in parts:
            for name, arrays in others.items():
                arrays.append(np.array(part[name]))
            if len(part[f"{_VOICE}rows"]):
                yield {name: array for name, array in part.items() if name.startswith(_VOICE)}

    voices = stacked(of_voices(), most) or {
        f"{_VOICE}rows": np.empty(0, int),
        f"{_VOICE}qualities": np.empty((0, QUALITY_SIZE)),
    }
    return voices | {name: np.concatenate(arrays) for name, arrays in others.items()}


def _originals(encoded: Statistics) -> list[int]:
    """For each row, the first that has the same statistics, so that copies of a recording count once."""
    firsts: dict[int, int] = {}
    return [firsts.setdefault(xxhash.xxh3_128_intdigest(sums), row) for row, sums in enumerate(encoded.f)]
