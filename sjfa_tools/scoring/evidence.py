"""From scores and the quality of both sides to a log-likelihood ratio that claims no more than is known.

There are three steps: the fitted ratio, caution where the calibration may not hold, and the bounds. Swapping the two
sides changes none of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.familiarity import NOISY_SECONDS, Reference
from sjfa_tools.sound.quality import DAMAGES, METERED, Quality

SIDE_SIZE = 3 + len(DAMAGES)
_METERED = slice(3, 3 + len(METERED))
_TOLERATED = np.array([0.1, 0.1, 0.1, 0.1, 0.4])  # of each damage; clean recordings vary by this much
# In strangeness. Each further _DOUBT_STEP of a pair's mean, from _DOUBTED on, adds the system's `reach` to the doubt.
_DOUBTED, _DOUBT_STEP, _MOST_DOUBT = 0.9, 0.35, 3.0
_SHRUNK, _HALVED, DECLINED = 2.0, 5.0, 7.0
_SHARED_DAMAGE, _DAMAGE_DOUBT = (0.2, 0.5), 0.15  # the second is a share of the `reach`
_TENFOLD = np.log(10)
# Without a reference: the amount of each metered damage that is familiar, and the amount that is declined.
_FAMILIAR_DAMAGE, _DECLINED_DAMAGE = np.array([0.3, 0.15, 0.2, 0.1]), np.array([0.8, 0.5, 0.7, 0.4])
_USUAL_REACH = 12.0


class ConditionTerms(NamedTuple):
    """How each of `trial_conditions`, counted from its `centre`, moves a ratio and scales it."""

    centre: np.ndarray
    shifts: np.ndarray
    log_scales: np.ndarray


@dataclass(frozen=True)
class LlrFunction:
    """Without `terms` and a `reference`, it is a plain calibration that is taken to have met no damage."""

    calibrator: Calibrator
    bounds: tuple[float, float]
    terms: ConditionTerms | None = None
    reference: Reference | None = None
    reach: float = _USUAL_REACH  # how far damage that two strangers share can raise their ratio

    def sides(self, qualities: np.ndarray) -> np.ndarray:
        """Rows of `side_conditions`, each with its strangeness at the end."""
        quality = Quality.of(qualities)
        if self.reference:
            strangeness = self.reference.strangeness(quality.profile, quality.seconds)
        else:
            excess = (quality.damage[:, : len(METERED)] - _FAMILIAR_DAMAGE) / (_DECLINED_DAMAGE - _FAMILIAR_DAMAGE)
            strangeness = DECLINED * excess.max(axis=1)
        return np.column_stack([side_conditions(quality), np.maximum(strangeness, 0) * quality.is_measured])

    def fitted(self, scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of scores (subsystems, P), given each trial's two `sides`. Speakers are ranked by it."""
        if not self.terms:
            return self.calibrator(scores)
        conditions = trial_conditions(first, second) - self.terms.centre
        return (self.calibrator(scores) + conditions @ self.terms.shifts) * np.exp(conditions @ self.terms.log_scales)

    def cautious(self, llrs: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """What two recordings share, and the calibration lacks, looks like one speaker. So evidence for one speaker is
        shrunk until a ratio of 10 needs the doubt more than before. One strange side shrinks evidence for two speakers.
        """
        shortness, strangeness = (np.array(np.broadcast_arrays(first[:, at], second[:, at])) for at in (0, -1))
        mean = np.average(
            strangeness, 0, (1 + NOISY_SECONDS * shortness**2) ** -2
        )  # a short side hides its strangeness
        doubt = np.clip((mean - _DOUBTED) / _DOUBT_STEP, 0, _MOST_DOUBT)
        doubt += np.interp(np.minimum(first, second)[:, _METERED].max(axis=1), _SHARED_DAMAGE, (0, _DAMAGE_DOUBT))
        against = np.maximum(strangeness.max(axis=0) - _SHRUNK, 0) / (_HALVED - _SHRUNK)
        return llrs / (1 + np.where(llrs > 0, self.reach * doubt / _TENFOLD, against))

    def __call__(self, scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.clip(self.cautious(self.fitted(scores, first, second), first, second), *self.bounds)


def side_conditions(quality: Quality) -> np.ndarray:
    """(N, SIDE_SIZE): shortness, a measure of the number of recordings, narrow band, and each damage."""
    damage = np.sqrt(np.maximum(quality.damage - _TOLERATED, 0))  # a little does much of the harm
    return np.column_stack([quality.seconds**-0.5, 1 - quality.recordings**-0.5, quality.narrow_band, damage])


def trial_conditions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A row a trial: how much of each condition both sides have, and by how much they differ in it.

    Shared damage raises a score, and the more so the more speech there is. A difference lowers it.
    """
    shared, apart = np.minimum(first, second)[:, :SIDE_SIZE], np.abs(first - second)[:, :SIDE_SIZE]
    shortness = 2 * shared[:, 0] + apart[:, 0]
    return np.column_stack([shared, apart, shared[:, _METERED].sum(axis=1) * shortness])
