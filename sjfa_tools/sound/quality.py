"""What is known of a recording besides its voice: how much speech it has, its damage, and a profile of its sound.

A quality is a vector of QUALITY_SIZE, and that of several recordings is the sum of theirs. Rosters store it.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sjfa_tools.sound.perceptron import DAMAGE_METER, outputs
from sjfa_tools.sound.spans import covers

if TYPE_CHECKING:
    from sjfa_tools.sound.survey import Survey  # loads numba

METERED = "noise", "background", "echo", "clipping"  # the background is talk, music or hum under the speech
DAMAGES = *METERED, "lost bandwidth"
PROFILE_SIZE, _SUMS = 115, 4
QUALITY_SIZE = _SUMS + len(DAMAGES) + PROFILE_SIZE
_FULL_BAND_DB = -25  # the share of the power that lies above 3.4 kHz
_SHARES = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.97, 0.85])  # quantiles of level; the last is the speech's
_GROUPS = np.array([0, 0.12, 0.3, 0.55, 0.8])  # of steps, from the quietest
_BAND_GROUPS = [0, 2, 4, 6]
_DEPTH = 12.0  # in log power
_NEAR_THE_TOP = np.array([0.5, 0.7, 0.85, 0.95])


class Quality(NamedTuple):
    """Of N recordings or speakers. Damage runs from 0, for none, to 1."""

    seconds: np.ndarray  # (N,), of speech
    narrow_band: np.ndarray  # (N,): the share of those seconds
    recordings: np.ndarray  # (N,)
    damage: np.ndarray  # (N, DAMAGES)
    profile: np.ndarray  # (N, PROFILE_SIZE)
    is_measured: np.ndarray  # (N,); a speaker who was enrolled by an earlier release has no damage or profile

    @classmethod
    def of(cls, vectors: np.ndarray) -> Quality:
        seconds, narrow_seconds, recordings, measured_seconds = (vectors := np.atleast_2d(vectors)).T[:_SUMS]
        means = vectors[:, _SUMS:] / np.maximum(measured_seconds, 1e-9)[:, None]
        damage, profile = np.hsplit(means, [len(DAMAGES)])
        return cls(seconds, narrow_seconds / seconds, recordings, damage, profile, measured_seconds > 0)


def measured_quality(survey: Survey, kept: np.ndarray, seconds: float, is_narrow_band: bool) -> np.ndarray:
    """Of the spans that are kept, which have so many seconds of speech."""
    inputs, power = meter_inputs(survey, kept), survey.bands[_steps(survey, kept)].sum(axis=0, dtype=float) + 1e-20
    spectrum_db = 10 * np.log10(power / power.sum() + 1e-6)
    damage = np.clip([*outputs(DAMAGE_METER, inputs), (_FULL_BAND_DB - spectrum_db[-1]) / (_FULL_BAND_DB + 60)], 0, 1)
    return np.hstack([seconds, seconds * is_narrow_band, 1, seconds * np.hstack([1, damage, inputs[:-1], spectrum_db])])


def unmeasured_quality(seconds: float, narrow_seconds: float, recordings: int) -> np.ndarray:
    return np.pad([seconds, narrow_seconds, recordings], (0, QUALITY_SIZE - 3))


def _steps(survey: Survey, kept: np.ndarray) -> np.ndarray:
    return np.flatnonzero(covers(kept, survey.step_times) & (survey.amplitudes > 0))


def meter_inputs(survey: Survey, kept: np.ndarray) -> np.ndarray:
    """What the quiet and the loud steps are like, how far apart their levels lie, and how many peaks are near the top.

    The pauses tell most: noise fills them evenly, a radio with harmonics, and an echo with what went before.
    """
    steps = _steps(survey, kept)
    steps = np.resize(steps, max(len(steps), 1 + int(1 / _GROUPS[1])))
    steps = steps[survey.bands[steps].sum(axis=1).argsort()]
    firsts = (_GROUPS * len(steps)).astype(int)
    cues = np.add.reduceat(survey.cues[steps], firsts) / np.diff(firsts, append=len(steps))[:, None]
    bands = np.sort(np.add.reduceat(survey.bands[steps], _BAND_GROUPS, axis=1), axis=0)
    levels = np.log(bands[(_SHARES * len(steps)).astype(int)] + 1e-20)
    loud = np.sort(survey.amplitudes[steps[len(steps) // 2 :]])
    near = 1 - np.searchsorted(loud, _NEAR_THE_TOP * loud[int(0.95 * len(loud))]) / len(loud)
    depths = np.maximum(levels[:-1] - levels[-1], -_DEPTH)
    return np.hstack([cues.ravel(), depths.ravel(), near, len(steps) ** -0.5])
