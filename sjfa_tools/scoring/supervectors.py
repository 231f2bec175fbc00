"""The space in which the GMM supervector kernel, a bound on the KL divergence, is a dot product."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sjfa_tools.settings import Settings, setting

if TYPE_CHECKING:
    from sjfa_tools.factors.jfa import Jfa

_ROUNDING = 1e-4  # a smaller share of the energy outside V's span is rounding error


@dataclass(frozen=True, kw_only=True)
class KernelSettings(Settings):
    unit_length: bool = setting(True, "Scale every supervector to length 1.")
    subspace_share: float = setting(
        0.15,
        "With --unit-length, give this fraction of each supervector's energy to its part in the speaker subspace V; "
        "0 turns this off.",
        high=1,
    )


class Supervectors:
    """Those of each of a model's resolutions, side by side and scaled to their shares."""

    def __init__(self, model: Jfa, settings: KernelSettings) -> None:
        self._parts = [(own, _OneResolution(own.model, settings)) for own in model.resolutions]
        self.size = math.prod(model.shape)

    def __call__(self, offsets: np.ndarray) -> np.ndarray:
        """(B, rows, D) to (B, rows x D)."""
        parts = [vectors(offsets[:, own.rows], own.share) for own, vectors in self._parts]
        return np.hstack(parts) if parts[1:] else parts[0]


class _OneResolution:
    """Equation 16, with the UBM as the origin: an SVM's bias absorbs the difference.

    How much of an offset lies in V's span says more about whether V was trained on the speaker than about the speaker.
    The impostors usually were, and targets not, so that part is given a fixed length.
    """

    def __init__(self, model: Jfa, settings: KernelSettings) -> None:
        self._model, self._settings = model, settings
        self._scale = np.sqrt(model.ubm.weights).astype(np.float32)[:, None]
        self._basis = np.zeros((0, model.ubm.means.size), np.float32)
        if settings.unit_length and settings.subspace_share and model.speaker.rank:
            span = self._scaled(model.speaker.loadings.transpose(2, 0, 1)).astype(np.float64)
            values, vectors = np.linalg.eigh(span @ span.T)
            real = values > 1e-8 * values[-1]
            self._basis = ((vectors[:, real] / np.sqrt(values[real])).T @ span).astype(np.float32)

    def __call__(self, offsets: np.ndarray, whole: float) -> np.ndarray:
        """(B, G, D) to (B, G x D), with a `whole` of the energy."""
        vectors = self._scaled(offsets)
        if len(self._basis):
            share, inside = whole * self._settings.subspace_share, vectors @ self._basis.T
            inside_energy, energy = np.vecdot(inside, inside), np.vecdot(vectors, vectors)
            outside_factor = _scaling(np.maximum(energy - inside_energy, _ROUNDING * energy), whole - share)
            vectors *= outside_factor
            vectors += inside * (_scaling(inside_energy, share) - outside_factor) @ self._basis
        elif self._settings.unit_length:
            vectors *= _scaling(np.vecdot(vectors, vectors), whole)
        elif whole != 1:
            vectors *= np.float32(whole**0.5)
        return vectors

    def _scaled(self, offsets: np.ndarray) -> np.ndarray:
        return self._model.in_metric(offsets * self._scale).reshape(len(offsets), -1)


def _scaling(energies: np.ndarray, wanted: float) -> np.ndarray:
    return np.sqrt(wanted / np.maximum(energies, 1e-20))[:, None]
