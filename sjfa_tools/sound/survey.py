"""One pass over a recording, which keeps what the later checks need."""

from typing import NamedTuple

import numpy as np

from sjfa_tools.sound.cues import STEP_RATE, step_cues
from sjfa_tools.sound.landmarks import block_peaks
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spans import NO_SPANS, runs
from sjfa_tools.sound.spectrogram import CONTEXT, spectrogram
from sjfa_tools.sound.speech import other_sounds


class Survey(NamedTuple):
    other_sounds: np.ndarray  # the spans of tones, music and noise
    peaks: np.ndarray  # of its landmarks
    cues: np.ndarray  # a row a step
    bands: np.ndarray  # (steps, BANDS): power
    amplitudes: np.ndarray  # (steps,): the largest of any sample

    @property
    def step_times(self) -> np.ndarray:
        return np.arange(len(self.bands)) / STEP_RATE

    @classmethod
    def of(cls, signal: Signal) -> Survey:
        parts = [
            (*step_cues(power), block_peaks(power, first), amplitudes[CONTEXT:-CONTEXT].reshape(-1, 2).max(axis=1))
            for first, power, amplitudes in spectrogram(*signal)
        ]
        if not parts:
            return cls(NO_SPANS, np.empty(0, np.uint32), *np.empty((3, 0)))
        cues, bands, peaks, amplitudes = map(np.concatenate, zip(*parts, strict=True))
        return cls(
            np.minimum(runs(other_sounds(cues, bands)) / STEP_RATE, signal.seconds), peaks, cues, bands, amplitudes
        )
