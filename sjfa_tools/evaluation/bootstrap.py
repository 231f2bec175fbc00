"""Confidence intervals by a bootstrap over speakers, whose trials are far from independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.evaluation.rates import Costs, Ranking
from sjfa_tools.parallel import ordered_map
from sjfa_tools.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class BootstrapSettings(Settings):
    bootstrap: int = setting(
        0,
        "Resample the speakers this many times to get confidence intervals; 1000 is usual, and 0 gives no intervals.",
        high=1_000_000,
    )
    confidence: float = setting(0.95, "Confidence level of the --bootstrap intervals.", low=0.5, high=0.999)
    seed: int = setting(0, "Random seed for --bootstrap.")


def resampled_rates(
    systems: Sequence[Ranking], labels: np.ndarray, speakers: np.ndarray, costs: Costs, settings: BootstrapSettings
) -> np.ndarray:
    """EER and minimum DCF (resamplings, systems, 2). `speakers` (2, trials) numbers the model's and the test's.

    Speakers are drawn with replacement. A target trial counts as often as its speaker was drawn, and another as the
    product for its two speakers. All systems see the same draws, so their differences are paired.
    """

    def rates(weights: tuple[np.ndarray, np.ndarray]) -> list[tuple[float, float]]:
        return [(roc.eer(), roc.dcf(costs).min()) for roc in (system.roc(*weights) for system in systems)]

    draw = _drawing(labels, speakers, settings.seed)
    return np.array(
        list(ordered_map(lambda number: rates(draw(number)), range(settings.bootstrap), "bootstrap", ahead=16))
    )


def resampled_cllr(llrs: np.ndarray, labels: np.ndarray, speakers: np.ndarray, count: int = 1000) -> np.ndarray:
    """As `resampled_rates`. The trials of each pair of speakers are summed first."""
    cells, members = np.unique(
        np.ravel_multi_index([labels, *speakers], (2, *[speakers.max() + 1] * 2)), return_inverse=True
    )
    same, *pairs = np.unravel_index(cells, (2, *[speakers.max() + 1] * 2))
    bits, sizes = np.bincount(members, np.logaddexp(0, np.where(labels, -llrs, llrs)) / np.log(2)), np.bincount(members)
    classes, draw = (same == 1, same == 0), _drawing(same == 1, np.array(pairs), 0)
    return np.array(
        [
            np.mean([own @ bits[rows] / (own @ sizes[rows]) for own, rows in zip(draw(number), classes, strict=True)])
            for number in range(count)
        ]
    )


def _drawing(labels: np.ndarray, speakers: np.ndarray, seed: int) -> Callable[[int], tuple[np.ndarray, np.ndarray]]:
    """From a resampling's number to how often each target and each non-target counts in it."""
    own, (first, second), count = speakers[0, labels], speakers[:, ~labels], speakers.max() + 1
    if len(np.unique(own)) < 2:
        raise SjfaError("a bootstrap needs target trials of at least two speakers")

    def draw(number: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([seed, number])
        while True:
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            targets, nontargets = drawn[own], drawn[first] * drawn[second]
            if targets.any() and nontargets.any():
                return targets, nontargets

    return draw


def interval(values: np.ndarray, confidence: float) -> list[float]:
    return np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
