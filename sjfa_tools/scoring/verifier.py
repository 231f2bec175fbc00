"""A whole system: subsystems, and the function that turns their scores into a log-likelihood ratio."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sjfa_tools.errors import NoSpeech
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import blocks, distinct, earlier_sums
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.evidence import DECLINED, LlrFunction
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.scorers import OwnSpeakers
from sjfa_tools.scoring.subsystem import NormalisedVector, Subsystem
from sjfa_tools.scoring.weighing import Lessons, Past, weigh
from sjfa_tools.scoring.wmap import Wmap
from sjfa_tools.settings import Settings, setting
from sjfa_tools.sound.quality import QUALITY_SIZE, measured_quality

if TYPE_CHECKING:
    from sjfa_tools.sound.selection import Selection  # loads numba

LEAST_CALIBRATED_SECONDS = 0.5
_MIN_SECONDS = 2.0
_MIN_SHARE = 1 / 3  # of the training recordings' speech; below it, a calibration without short trials fails
_TRIALS_AT_ONCE = 1 << 16
NO_SPEECH, UNFAMILIAR = "has no speech", "does not sound like the speech that the system was calibrated on"

type BySubsystem = Sequence[Statistics]


@dataclass(frozen=True, kw_only=True)
class SpeechSettings(Settings):
    least_speech: float = setting(
        0.0,
        "Minimum seconds of speech on each side of a comparison; 0 uses the shortest length that the system's "
        "calibration covers.",
    )
    voices: str = setting(
        "count",
        "'count' looks for several speakers in each recording. 'one' assumes a single speaker, which is faster.",
        choices=("count", "one"),
    )


class Encoding(NamedTuple):
    """A recording in every subsystem; or in none, with the `fault` that makes it useless."""

    parts: BySubsystem
    quality: np.ndarray = np.zeros(QUALITY_SIZE)
    fault: str = ""
    is_one_voice: bool = False  # plainly

    @property
    def seconds(self) -> float:
        """Of speech, by the encoder that keeps the least."""
        return float(self.quality[0])


class TrialSide(NamedTuple):
    """A speaker or a recording in every subsystem, as a model and as a test. `conditions` is a row of `sides`."""

    models: Sequence[NormalisedVector]
    tests: Sequence[NormalisedVector]
    conditions: np.ndarray


class Evidence(NamedTuple):
    """A log-likelihood ratio after each step of an LlrFunction."""

    fitted: float
    cautious: float
    bounded: float


@dataclass(frozen=True)
class Voiceprint:
    """Sums of a speaker's evidence. The `pending` change has come since the model was last estimated."""

    enrolment: BySubsystem = ()
    learned: BySubsystem = ()
    pending: BySubsystem = ()
    pending_weight: float = 0.0
    quality: np.ndarray = field(default_factory=lambda: np.zeros(QUALITY_SIZE))  # of the enrolment


@dataclass(frozen=True)
class Verifier:
    """A test that a speaker's enrolment accepts may teach their model.

    Its weight follows from the ratio of the `weigher`, if there is one, and else from the system's own.
    """

    subsystems: Sequence[Subsystem]
    llr_function: LlrFunction
    learning: LearningSettings
    weigher: Calibrator | Wmap | None = None

    def least_speech(self, settings: SpeechSettings) -> float:
        usual = min(part.encoder.usual_seconds for part in self.subsystems)
        covered = LEAST_CALIBRATED_SECONDS if self.llr_function.terms else max(_MIN_SECONDS, _MIN_SHARE * usual)
        return settings.least_speech or covered

    @property
    def rate(self) -> int:
        """The highest sample rate that any encoder works at."""
        return max(part.encoder.rates[1] for part in self.subsystems)

    def require_rate(self, rate: int) -> None:
        max((part.encoder for part in self.subsystems), key=lambda encoder: encoder.rates).require_rate(rate)

    def encode(self, selection: Selection, counts_voices: bool = False, declines: bool = True) -> Encoding:
        """What is kept of a recording. Unless it `declines`, an unfamiliar one is encoded too."""
        self.require_rate(rate := selection.signal.rate)
        samples, parts = selection.signal.only(kept := selection.kept), enumerate(self.subsystems)
        try:
            encoded = [part.encoder.encode(samples, rate, counts_voices and not number) for number, part in parts]
        except NoSpeech:
            return Encoding([], fault=NO_SPEECH)
        seconds, is_narrow_band = min(each.seconds for each in encoded), any(each.is_narrow_band for each in encoded)
        quality = measured_quality(selection.survey, kept, seconds, is_narrow_band)
        is_familiar = all(each.is_familiar for each in encoded) and self.llr_function.sides(quality)[0, -1] < DECLINED
        if declines and not is_familiar:
            return Encoding([], fault=UNFAMILIAR)
        return Encoding([each.statistics for each in encoded], quality, "", encoded[0].is_one_voice)

    def evidence_of(self, recording: Encoding) -> BySubsystem:
        return [part.backend.evidence(own) for part, own in zip(self.subsystems, recording.parts, strict=True)]

    def enrol(self, voiceprint: Voiceprint, recording: Encoding) -> Voiceprint:
        enrolment = added(voiceprint.enrolment, self.evidence_of(recording))
        return replace(voiceprint, enrolment=enrolment, quality=voiceprint.quality + recording.quality)

    @property
    def weighing(self) -> LearningSettings:
        """Under the paper's protocol, a WMAP has its own prior."""
        if isinstance(self.weigher, Wmap) and self.learning.protocol == "paper":
            return replace(self.learning, prior=self.weigher.prior)
        return self.learning

    def weighing_llrs(self, initial: TrialSide, test: TrialSide) -> tuple[float, float]:
        """The ratio that accepts a test for an enrolment, and the one that weighs it."""
        scores = self._joined(*self._scores(initial, test), 0.0)
        llrs = self.llr_function(scores, initial.conditions, test.conditions)
        return llrs.item(), self._for_weights(scores, llrs).item()

    def learn(self, voiceprint: Voiceprint, change: BySubsystem, size: float) -> Voiceprint:
        """Add a `change` to the sums, in which the weights move by `size` in all."""
        pending, waiting = added(voiceprint.pending, change), voiceprint.pending_weight + size
        if self.learning.is_due(size, waiting):
            voiceprint, pending, waiting = replace(voiceprint, learned=added(voiceprint.learned, pending)), (), 0.0
        return replace(voiceprint, pending=pending, pending_weight=waiting)

    def speaker(self, voiceprint: Voiceprint, share: float = 0.0) -> TrialSide:
        """`share` is that of all its tests in the weight of the voiceprint. As a test, it is its enrolment alone."""
        parts = zip_longest(self.subsystems, voiceprint.enrolment, voiceprint.learned)
        models = [part.model(enrolment, tests, share, self.learning.shift) for part, enrolment, tests in parts]
        tests = list(map(Subsystem.test, self.subsystems, voiceprint.enrolment, strict=True))
        return TrialSide(models, tests, self.llr_function.sides(voiceprint.quality))

    def test(self, recording: Encoding) -> TrialSide:
        return self.speaker(self.enrol(Voiceprint(), recording))

    def compare(self, speaker: TrialSide, test: TrialSide, share: float = 0.0) -> Evidence:
        function, sides = self.llr_function, (speaker.conditions, test.conditions)
        fitted = function.fitted(self._joined(*self._scores(speaker, test), share), *sides)
        cautious = function.cautious(fitted, *sides).item()
        return Evidence(fitted.item(), cautious, float(np.clip(cautious, *function.bounds)))

    def list_scores(
        self, encoded: BySubsystem, groups: Sequence[Sequence[int]], pairs: np.ndarray, speakers: OwnSpeakers = ()
    ) -> np.ndarray:
        """(2, subsystems, P): both directions of pairs (2, P) of groups, each of which lists rows of `encoded`."""
        parts = zip(self.subsystems, encoded, strict=True)
        return np.stack([part.comparer(own, groups, speakers)(pairs) for part, own in parts], axis=1)

    def list_llrs(
        self,
        encoded: BySubsystem,
        qualities: np.ndarray,
        enrolments: Sequence[Sequence[int]],
        pairs: np.ndarray,
        teaches: np.ndarray | None = None,
        threshold: float = 0.0,
    ) -> np.ndarray:
        """The cautious ratios of pairs (2, P) of an enrolment's number and a row of `encoded` and its `qualities`.

        An enrolment lists such rows too. If models learn from their tests, in order, `teaches` (P,) says which may.
        """
        (models, tests), local = zip(*map(distinct, pairs), strict=True)
        numbers: dict[tuple[int, ...], int] = {}
        both = [tuple(enrolments[model]) for model in models], [(test,) for test in tests.tolist()]
        of_sides = [np.array([numbers.setdefault(group, len(numbers)) for group in groups]) for groups in both]
        trials = np.array([own[positions] for own, positions in zip(of_sides, local, strict=True)])
        sides = self.llr_function.sides(np.array([qualities[list(group)].sum(axis=0) for group in numbers]))
        comparers: Iterable[Callable[[np.ndarray], np.ndarray]]
        comparers = (part.comparer(own, list(numbers)) for part, own in zip(self.subsystems, encoded, strict=True))
        comparers = comparers if teaches is None else list(comparers)  # each holds all its models

        def directions(groups: np.ndarray) -> np.ndarray:
            return np.stack([compare(groups) for compare in comparers], axis=1)

        def llrs_of(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
            function = self.llr_function
            pieces = ((scores[:, cut], sides[groups[:, cut]]) for cut in blocks(groups.shape[1], _TRIALS_AT_ONCE))
            return np.concatenate([function.cautious(function.fitted(some, *own), *own) for some, own in pieces])

        forward, backward = directions(trials)
        llrs = llrs_of(scores := self._joined(forward, backward, 0.0), trials)
        if teaches is None:
            return llrs

        def compare(items: np.ndarray) -> np.ndarray:
            groups = np.where(items < 0, of_sides[0].take(~items, mode="clip"), of_sides[1].take(items, mode="clip"))
            there, back = directions(groups)
            scores = self._joined(there, back, 0.0)
            return self._for_weights(scores, llrs_of(scores, groups))

        firsts = np.sort(np.unique(pairs, axis=1, return_index=True)[1])
        counted, past = firsts[teaches[firsts]], Past.blank(len(models))
        accepted = np.clip(llrs[counted], *self.llr_function.bounds) >= threshold
        weighed = self._for_weights(scores, llrs)[counted]
        steps, items, changes = weigh(
            np.array(local)[:, counted], weighed, self.weighing, past, compare, accepted
        ).lessons
        lessons, parts = Lessons(counted[steps], tests[items], changes), zip(self.subsystems, encoded, strict=True)
        forward = np.array([part.adapted_scores(own, enrolments, pairs, lessons, self.learning) for part, own in parts])
        learned = earlier_sums(np.bincount(lessons.trials, changes, pairs.shape[1]), pairs[0])
        shares = learned / (learned + np.array(list(map(len, enrolments)))[pairs[0]])
        return llrs_of(self._joined(forward, backward, shares), trials)

    def _scores(self, speaker: TrialSide, test: TrialSide) -> tuple[np.ndarray, np.ndarray]:
        """Both directions, each (subsystems, 1)."""
        forward = list(map(Subsystem.score, self.subsystems, speaker.models, test.tests, strict=True))
        backward = list(map(Subsystem.score, self.subsystems, test.models, speaker.tests, strict=True))
        return np.array(forward)[:, None], np.array(backward)[:, None]

    def _joined(self, forward: np.ndarray, backward: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        """The mean of the two directions. The second knows only the enrolment, so it fades as the model learns."""
        has_two = np.array([[not part.is_symmetric] for part in self.subsystems])
        return forward + (backward - forward) * (1 - shares) / 2 * has_two

    def _for_weights(self, scores: np.ndarray, llrs: np.ndarray) -> np.ndarray:
        if isinstance(self.weigher, Wmap):
            return self.weigher.llrs(scores[0])
        return self.weigher(scores) if self.weigher else np.clip(llrs, *self.llr_function.bounds)


def added(sums: BySubsystem, more: BySubsystem) -> BySubsystem:
    return list(map(Statistics.plus, sums, more, strict=True)) if sums and more else sums or more
