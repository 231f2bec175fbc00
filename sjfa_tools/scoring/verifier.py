"""A whole system: subsystems of an encoder, a back end and a normaliser, and the calibrator that fuses their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from sjfa_tools.encoders import Encoder
from sjfa_tools.errors import NoSpeech
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import distinct, in_blocks
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.normalisation import CohortStatistics, Normaliser, score_trials
from sjfa_tools.scoring.progressive import (
    Learners,
    LearningSettings,
    ProgressiveScorer,
    learning_weights,
    self_scores,
    shifted,
)
from sjfa_tools.scoring.scorers import MODEL_BLOCK, Models, Rows
from sjfa_tools.scoring.wmap import Wmap
from sjfa_tools.settings import Settings, setting

_MIN_SECONDS = 2.0
_MIN_SHARE = 1 / 3  # of the training recordings' speech; below it, calibration fails

type BySubsystem = Sequence[Statistics]


@dataclass(frozen=True, kw_only=True)
class SpeechSettings(Settings):
    least_speech: float = setting(
        0.0, "Seconds of speech that each side needs; 0 is a third of what the training recordings had, and at least 2."
    )
    voices: str = setting(
        "count", "Count the voices in each recording, or take it to have one.", choices=("count", "one")
    )


class Encoding(NamedTuple):
    """A recording in every subsystem; or in none, with the `fault` that makes it useless."""

    parts: BySubsystem
    seconds: float = 0.0  # of speech, by the encoder that keeps the least
    fault: str = ""
    is_narrow_band: bool = False
    is_one_voice: bool = False  # plainly

    @property
    def quality(self) -> np.ndarray:
        """As `with_quality` takes it. That of several recordings is the sum of theirs."""
        return self.seconds * np.array([1.0, self.is_narrow_band])


class NormalisedVector(NamedTuple):
    """A model's weights and bias or a test's vector (N,), with the statistics of its impostor scores."""

    vector: np.ndarray
    statistics: CohortStatistics
    bias: float = 0.0


class TrialSide(NamedTuple):
    """A model or a test in every subsystem."""

    vectors: Sequence[NormalisedVector]
    quality: np.ndarray


@dataclass(frozen=True)
class Voiceprint:
    """Sums of a speaker's evidence. `pending` tests have been met since the model was last estimated."""

    enrolment: BySubsystem = ()
    learned: BySubsystem = ()
    pending: BySubsystem = ()
    pending_weight: float = 0.0
    quality: np.ndarray = field(default_factory=lambda: np.zeros(2))  # of the enrolment


@dataclass(frozen=True)
class Subsystem:
    encoder: Encoder
    backend: Backend
    normaliser: Normaliser

    def test(self, encoded: Statistics) -> NormalisedVector:
        vectors = self.backend.tests(encoded)
        return NormalisedVector(vectors[0], self.normaliser.t(vectors))

    def model(self, enrolment: Statistics, learned: Statistics | None, share: float, shift: float) -> NormalisedVector:
        """A model whose tests make up a `share` of its weight, as it would stand in a progressive run."""
        backend, normaliser = self.backend, self.normaliser
        model = initial = backend.models(enrolment)
        z = initial_z = normaliser.z(initial)
        if learned:
            model = backend.models(enrolment.plus(learned))
            z = z if normaliser.norm == "tz" else normaliser.z(model)
        if share and normaliser.norm == "tza":
            z = shifted(z, self_scores(backend, normaliser, enrolment, initial, initial_z), share, shift)
        return NormalisedVector(model.weights[0], z, model.biases.item())

    def score(self, model: NormalisedVector, test: NormalisedVector) -> float:
        return self.normaliser(model.vector @ test.vector + model.bias, model.statistics, test.statistics).item()


@dataclass(frozen=True)
class Verifier:
    """A test teaches a model with the weight that the `weigher` gives its scores against the enrolment alone."""

    subsystems: Sequence[Subsystem]
    calibrator: Calibrator
    learning: LearningSettings
    weigher: Calibrator | Wmap

    def least_speech(self, settings: SpeechSettings) -> float:
        usual = min(part.encoder.usual_seconds for part in self.subsystems)
        return settings.least_speech or max(_MIN_SECONDS, _MIN_SHARE * usual)

    @property
    def rate(self) -> int:
        """The highest sample rate that any encoder works at."""
        return max(part.encoder.rates[1] for part in self.subsystems)

    def require_rate(self, rate: int) -> None:
        max((part.encoder for part in self.subsystems), key=lambda encoder: encoder.rates).require_rate(rate)

    def encode(self, samples: np.ndarray, rate: int) -> Encoding:
        self.require_rate(rate)
        try:
            encoded = [part.encoder.encode(samples, rate) for part in self.subsystems]
        except NoSpeech:
            return Encoding([], fault="has no speech")
        if not all(each.is_familiar for each in encoded):
            return Encoding([], fault="does not sound like the speech that the system was trained on")
        seconds, is_narrow_band = min(each.seconds for each in encoded), any(each.is_narrow_band for each in encoded)
        is_one_voice = any(each.is_one_voice for each in encoded)
        return Encoding([each.statistics for each in encoded], seconds, "", is_narrow_band, is_one_voice)

    def enrol(self, voiceprint: Voiceprint, recording: Encoding) -> Voiceprint:
        enrolment = _added(voiceprint.enrolment, self._evidence(recording))
        return replace(voiceprint, enrolment=enrolment, quality=voiceprint.quality + recording.quality)

    def learn(self, voiceprint: Voiceprint, recording: Encoding) -> tuple[Voiceprint, float]:
        """Update the model, weighted by the probability of a match. Also return that weight."""
        initial, test = self.model(replace(voiceprint, learned=())), self.test(recording)
        weight = self._weights(self._scores(initial, test), initial.quality, test.quality)
        pending = _added(voiceprint.pending, [own.weighted(weight) for own in self._evidence(recording)])
        if self.learning.is_due(weight.item(), waiting := voiceprint.pending_weight + weight.item()):
            voiceprint, pending, waiting = replace(voiceprint, learned=_added(voiceprint.learned, pending)), (), 0.0
        return replace(voiceprint, pending=pending, pending_weight=waiting), weight.item()

    def model(self, voiceprint: Voiceprint, share: float = 0.0) -> TrialSide:
        """`share` is that of all its tests in the weight of the voiceprint."""
        parts = zip_longest(self.subsystems, voiceprint.enrolment, voiceprint.learned)
        vectors = [part.model(enrolment, tests, share, self.learning.shift) for part, enrolment, tests in parts]
        return TrialSide(vectors, voiceprint.quality)

    def test(self, recording: Encoding) -> TrialSide:
        return TrialSide(list(map(Subsystem.test, self.subsystems, recording.parts, strict=True)), recording.quality)

    def llr(self, model: TrialSide, test: TrialSide) -> float:
        return self.calibrator(self._scores(model, test), model.quality, test.quality).item()

    def score(
        self,
        encoded: BySubsystem,
        qualities: np.ndarray,
        enrolments: Sequence[Sequence[int]],
        pairs: np.ndarray,
        teaches: np.ndarray | None,
    ) -> np.ndarray:
        """Log-likelihood ratios of pairs (2, P) of an enrolment's number and a row of `encoded` and its `qualities`.

        An enrolment lists such rows too. If models learn from their tests, in order, `teaches` (P,) says which may.
        """
        used, positions = zip(*map(distinct, pairs), strict=True)
        groups, local = [enrolments[model] for model in used[0]], np.array(positions)
        sides = [
            (part, _sums(part.backend, own, groups), Rows.of(own).only(used[1]))
            for part, own in zip(self.subsystems, encoded, strict=True)
        ]
        scores = np.array([_initial_scores(*side, local) for side in sides])
        of_sides = (
            np.array([qualities[group].sum(axis=0) for group in map(list, groups)])[local[0]],
            qualities[pairs[1]],
        )
        if teaches is not None:
            is_new = np.zeros(pairs.shape[1], bool)
            is_new[np.unique(pairs, axis=1, return_index=True)[1]] = True
            is_new &= [test not in enrolments[model] for model, test in pairs.T.tolist()]
            weights = self._weights(scores, *of_sides) * (is_new & teaches)
            enrolled = np.array(list(map(len, groups)))
            scores = np.array([self._adapted_scores(*side, local, enrolled, weights) for side in sides])
        return self.calibrator(scores, *of_sides)

    def _adapted_scores(
        self, part: Subsystem, sums: Rows, tests: Rows, pairs: np.ndarray, enrolled: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        def learners(rows: np.ndarray) -> Learners:
            own = sums.read(rows)
            return Learners.new(part.backend.models(own), own, enrolled[rows])

        tz = part.normaliser if part.normaliser.norm == "tz" else None
        scorer = ProgressiveScorer(part.backend, part.normaliser, self.learning, tests, lambda own, _: weights[own], tz)
        scores, estimate = np.empty(len(weights)), part.backend.estimator([[]] * sums.count)
        for *_, trials, outcome in scorer.score(Rows(sums.count, learners), estimate, pairs):
            scores[trials] = outcome.scores
        return scores

    def _scores(self, model: TrialSide, test: TrialSide) -> np.ndarray:
        return np.array([*map(Subsystem.score, self.subsystems, model.vectors, test.vectors, strict=True)])[:, None]

    def _weights(self, scores: np.ndarray, *qualities: np.ndarray) -> np.ndarray:
        if isinstance(self.weigher, Wmap):
            return self.weigher(scores[0])
        return learning_weights(self.weigher(scores, *qualities), self.learning.prior)

    def _evidence(self, recording: Encoding) -> BySubsystem:
        return [part.backend.evidence(own) for part, own in zip(self.subsystems, recording.parts, strict=True)]


def _added(sums: BySubsystem, more: BySubsystem) -> BySubsystem:
    return list(map(Statistics.plus, sums, more, strict=True)) if sums else more


def _sums(backend: Backend, encoded: Statistics, groups: Sequence[Sequence[int]]) -> Rows:
    return Rows(len(groups), lambda rows: backend.pooled(encoded.rows, [groups[row] for row in rows]))


def _initial_scores(part: Subsystem, sums: Rows, tests: Rows, pairs: np.ndarray) -> np.ndarray:
    models: Models = in_blocks(sums.mapped(part.backend.models).read, sums.count, MODEL_BLOCK, "models")
    return score_trials(part.normaliser, Rows.of(models), tests.mapped(part.backend.tests), pairs)
