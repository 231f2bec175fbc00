"""Features, error rates and the DET plot, for arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sjfa_tools.api.audio import Audio, as_excerpt, name_of, samples_of
from sjfa_tools.errors import SjfaError
from sjfa_tools.evaluation.measures import measures
from sjfa_tools.evaluation.rates import Costs, Roc
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.frontend.plp import PlpSettings
from sjfa_tools.frontend.settings import FrontEndSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FRONT_ENDS: dict[str, type[FrontEndSettings]] = {"plp": PlpSettings, "lfcc": LfccSettings, "mfcc": MfccSettings}


def features(audio: Audio, kind: str = "plp", **settings: Any) -> np.ndarray:
    """The speech frames (T, D) that extract-plp, extract-lfcc or extract-mfcc gives. Settings are its options."""
    if kind not in _FRONT_ENDS:
        raise SjfaError(f"the kind of features must be one of {', '.join(_FRONT_ENDS)}, not {kind!r}")
    front_end, name = _FRONT_ENDS[kind].of(settings), name_of(audio)
    try:
        return extract_features(*samples_of(audio, front_end.sample_rate), front_end, as_excerpt(audio).regions)
    except SjfaError as error:  # NoSpeech stays what it is
        error.args = error.args if error.args[1:] else (f"{name}: {error}",)
        raise


def error_rates(scores: ArrayLike, labels: ArrayLike, **costs: float) -> dict[str, Any]:
    """The measures of `eval --json`, such as 'eer' and 'min_dcf'. `labels` are true for targets.

    The costs are `c_miss`, `c_fa` and `p_target`.
    """
    return measures(*_classes(scores, labels), Costs.of(costs))


def det_plot(scores: ArrayLike | Mapping[str, ArrayLike], labels: ArrayLike, **costs: float) -> Figure:
    """The figure of `eval --det`, for one system's scores or for several systems' by name."""
    from sjfa_tools.reports.det import det_figure  # loads matplotlib

    systems = scores if isinstance(scores, Mapping) else {"scores": scores}
    return det_figure({str(name): Roc.of(*_classes(own, labels)) for name, own in systems.items()}, Costs.of(costs))


def _classes(scores: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    values, truth = np.asarray(scores, np.float64), np.asarray(labels)
    if values.shape != truth.shape:
        raise SjfaError(
            f"the scores have the shape {values.shape}, and the labels {truth.shape}; give one label for each score"
        )
    if truth.dtype.kind not in "biuf" or not np.isin(truth, [-1, 0, 1]).all():
        raise SjfaError("a label must be True or 1 for a target, and False, 0 or -1 for a non-target")
    if not np.isfinite(values).all():
        raise SjfaError("a score is not a finite number")
    if (truth > 0).all() or not (truth > 0).any():
        raise SjfaError("error rates need both targets and non-targets")
    return values[truth > 0], values[truth <= 0]
