"""How far a recording's sound is from that of the recordings on which a system was calibrated."""

from typing import NamedTuple

import numpy as np

NOISY_SECONDS = 15  # a profile of so much speech varies as much by chance as by its recording
_FURTHEST = 6  # deviations that one measure can count for
_LEAST_DEVIATION, _LEAST_SMOOTHING = 1e-3, 0.1
_FOLDS = 5
_USUAL, _UNUSUAL = 0.5, 0.9  # quantiles of distance


class Reference(NamedTuple):
    """A Gaussian over profiles for each of K kinds of recording, such as the undamaged and the noisy."""

    means: np.ndarray  # (K, D)
    deviations: np.ndarray  # (K, D)
    whitenings: np.ndarray  # (K, D, D), scaled so that the median recording of another speaker lies at 1
    spread: np.ndarray  # (1,): how much further one in ten of them lie

    @classmethod
    def of(cls, profiles: np.ndarray, seconds: np.ndarray, kinds: np.ndarray, speakers: np.ndarray) -> Reference:
        """A kind or a speaker is a number."""
        folds = (speakers if len(np.unique(speakers)) > 2 else np.arange(len(speakers))) % _FOLDS
        gaussians, held_out = [], []
        for own in (kinds == kind for kind in np.unique(kinds) if len(np.unique(folds[kinds == kind])) > 2):
            splits = ((own & (folds != fold), own & (folds == fold)) for fold in range(_FOLDS))
            distances = np.concatenate(
                [
                    _distances(*_gaussian(profiles[rest], seconds[rest]), profiles[rows], seconds[rows])
                    for rest, rows in splits
                ]
            )
            mean, deviation, whitening = _gaussian(profiles[own], seconds[own])
            gaussians.append((mean, deviation, whitening / (usual := np.quantile(distances, _USUAL))))
            held_out.append(distances / usual)
        spread = np.quantile(np.concatenate(held_out), [_UNUSUAL]) - 1
        return cls(*(np.array(part, np.float32) for part in (*zip(*gaussians, strict=True), spread)))

    def strangeness(self, profiles: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The distance from the nearest kind: 0 for the median recording, and above 1 for one in ten."""
        gaussians = zip(self.means, self.deviations, self.whitenings, strict=True)
        return (np.min([_distances(*gaussian, profiles, seconds) for gaussian in gaussians], axis=0) - 1) / self.spread


def _gaussian(profiles: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its correlations are smoothed, the more so if there are few profiles."""
    mean, (count, size) = np.average(profiles, 0, _scales(seconds)[:, 0] ** -2), profiles.shape
    deviation = ((profiles - mean) / _scales(seconds)).std(axis=0) + _LEAST_DEVIATION
    scaled, smoothing = (
        _standardised(mean, deviation, profiles, seconds),
        max(size / (size + 2 * count), _LEAST_SMOOTHING),
    )
    variances, axes = np.linalg.eigh((1 - smoothing) * scaled.T @ scaled / count + smoothing * np.eye(size))
    return mean, deviation, axes / np.sqrt(variances)


def _scales(seconds: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + NOISY_SECONDS / seconds)[:, None]


def _standardised(mean: np.ndarray, deviation: np.ndarray, profiles: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return np.clip((profiles - mean) / (_scales(seconds) * deviation), -_FURTHEST, _FURTHEST)


def _distances(
    mean: np.ndarray, deviation: np.ndarray, whitening: np.ndarray, profiles: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    return np.linalg.norm(_standardised(mean, deviation, profiles, seconds) @ whitening, axis=1)
