"""What a system answers, and the settings that turn a likelihood ratio into a decision."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.settings import Settings, setting

_CLEAR_LEAD = math.log(10)  # over all other speakers together


@dataclass(frozen=True, kw_only=True)
class SpeechSettings(Settings):
    least_speech: float = setting(3.0, "Seconds of speech that a speaker or a questioned recording needs.", low=0.1)


@dataclass(frozen=True, kw_only=True)
class DecisionSettings(Costs, SpeechSettings):
    pass


@dataclass(frozen=True)
class Verdict:
    decision: Literal["same", "different", "undecided"]
    llr: float | None  # the natural logarithm of the likelihood ratio; None if there is too little speech
    threshold: float  # the least llr for "same"
    known_seconds: float  # of speech
    questioned_seconds: float
    weight: float = 0.0  # with which the speaker has learned from the recording

    @classmethod
    def of(cls, llr: float | None, seconds: tuple[float, float], costs: Costs, weight: float = 0.0) -> "Verdict":
        threshold = bayes_threshold(costs)
        if llr is None:
            return cls("undecided", None, threshold, *seconds)
        return cls("same" if llr >= threshold else "different", llr, threshold, *seconds, weight)


@dataclass(frozen=True)
class Identification:
    decision: Literal["identified", "nobody", "ambiguous", "undecided"]
    speaker: str | None  # only if identified
    candidates: dict[str, float]  # the likeliest speakers with their log-likelihood ratios, best first
    threshold: float  # the llr that the best of them needs
    seconds: float  # of speech

    @classmethod
    def of(cls, candidates: dict[str, float], llrs: np.ndarray, seconds: float, costs: Costs) -> "Identification":
        """`llrs` has all enrolled speakers' ratios, the best first. They share the prior of a target equally.

        With one speaker, this is the decision of a verdict. A speaker without a clear lead is not named.
        """
        threshold = bayes_threshold(costs) + math.log(len(llrs))
        if not candidates:
            return cls("undecided", None, {}, threshold, seconds)
        if llrs[0] < threshold:
            return cls("nobody", None, candidates, threshold, seconds)
        if llrs[0] < np.logaddexp.reduce(llrs[1:]) + _CLEAR_LEAD:
            return cls("ambiguous", None, candidates, threshold, seconds)
        return cls("identified", next(iter(candidates)), candidates, threshold, seconds)
