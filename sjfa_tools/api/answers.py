"""What a system answers, and the settings that turn a likelihood ratio into a decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np

from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.scoring.verifier import SpeechSettings
from sjfa_tools.sound.spans import Span

_CLEAR_LEAD = math.log(10)  # over all other speakers together


@dataclass(frozen=True, kw_only=True)
class DecisionSettings(Costs, SpeechSettings):
    pass


class _Answer:
    def __bool__(self) -> NoReturn:
        raise TypeError("an answer is neither true nor false; look at its attribute 'decision'")


@dataclass(frozen=True)
class RecordingUse:
    """Which parts of a recording were used, as spans in seconds. The rest was not chosen, or is another voice."""

    source: str
    seconds: float
    used: tuple[Span, ...]
    other_sounds: tuple[Span, ...]  # tones, music and noise
    shared: tuple[Span, ...]  # sound that the other side holds too


@dataclass(frozen=True)
class Verdict(_Answer):
    decision: Literal["same", "different", "undecided"]
    llr: float | None  # the natural logarithm of the likelihood ratio; None if there is none
    threshold: float  # the least llr for "same"
    known_seconds: float  # of speech
    questioned_seconds: float
    weight: float = 0.0  # with which the speaker has learned from the recording
    notes: tuple[str, ...] = ()  # why it is undecided, or what to doubt
    voices: int = 1  # in the questioned recording
    turns: tuple[tuple[float, float], ...] = ()  # if there are several: when the one that matches best talks
    recordings: tuple[RecordingUse, ...] = ()  # the known ones, unless they are a roster's, and then the questioned

    @classmethod
    def of(cls, llr: float | None, seconds: tuple[float, float], costs: Costs, notes: list[str]) -> Verdict:
        threshold = bayes_threshold(costs)
        if llr is None:
            return cls("undecided", None, threshold, *seconds, notes=tuple(notes))
        if llr and (llr >= threshold) != (llr >= 0):
            notes = [*notes, "the evidence leans the other way, but too weakly for these costs and this prior"]
        return cls("same" if llr >= threshold else "different", llr, threshold, *seconds, notes=tuple(notes))


@dataclass(frozen=True)
class Identification(_Answer):
    decision: Literal["identified", "nobody", "ambiguous", "undecided"]
    speaker: str | None  # only if identified
    candidates: dict[str, float]  # the likeliest speakers with their log-likelihood ratios, best first
    threshold: float  # the llr that the best of them needs
    seconds: float  # of speech
    notes: tuple[str, ...] = ()
    voices: int = 1
    turns: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(
        cls,
        candidates: dict[str, float],
        llrs: np.ndarray,
        seconds: float,
        costs: Costs,
        notes: Sequence[str] = (),
        bound: float = math.inf,
    ) -> Identification:
        """`llrs` has all enrolled speakers' unbounded ratios, the best first. They share the prior of a target equally.

        With one speaker, this is the decision of a verdict. A speaker without a clear lead is not named.
        """
        threshold, best = bayes_threshold(costs) + math.log(len(llrs)), next(iter(candidates.values()), None)
        facts = candidates, threshold, seconds, tuple(notes)
        if best is None:
            return cls("undecided", None, *facts)
        if bound < threshold and (best >= bound or best > 0):
            note = (
                f"among {len(llrs):,} speakers a name needs {threshold:.2f}, and this system's calibration supports no "
                f"ratio above {bound:.2f}; the candidates are in order, and 'sjfa recalibrate' on more speakers "
                "widens the bound"
            )
            return cls("undecided", None, candidates, threshold, seconds, (*notes, note))
        if best < threshold:
            return cls("nobody", None, *facts)
        if llrs[0] < np.logaddexp.reduce(llrs[1:]) + _CLEAR_LEAD:
            return cls("ambiguous", None, *facts)
        return cls("identified", next(iter(candidates)), *facts)
