"""Confidence intervals by a bootstrap over speakers, whose trials are far from independent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.evaluation.rates import Costs, Ranking
from sjfa_tools.parallel import ordered_map
from sjfa_tools.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class BootstrapSettings(Settings):
    bootstrap: int = setting(0, "Resamplings of the speakers, for intervals; 1000 is usual.", high=1_000_000)
    confidence: float = setting(0.95, "Level of the intervals.", low=0.5, high=0.999)
    seed: int = setting(0, "Seed of the resamplings.")


def resampled_rates(
    systems: Sequence[Ranking], labels: np.ndarray, speakers: np.ndarray, costs: Costs, settings: BootstrapSettings
) -> np.ndarray:
    """EER and minimum DCF (resamplings, systems, 2). `speakers` (2, trials) numbers the model's and the test's.

    Speakers are drawn with replacement. A target trial counts as often as its speaker was drawn, and another as the
    product for its two speakers. All systems see the same draws, so their differences are paired.
    """
    own, (first, second), count = speakers[0, labels], speakers[:, ~labels], speakers.max() + 1
    if len(np.unique(own)) < 2:
        raise SjfaError("a bootstrap needs target trials of at least two speakers")

    def rates(number: int) -> list[tuple[float, float]]:
        random = np.random.default_rng([settings.seed, number])
        while True:
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            targets, nontargets = drawn[own], drawn[first] * drawn[second]
            if targets.any() and nontargets.any():
                curves = (system.roc(targets, nontargets) for system in systems)
                return [(roc.eer(), roc.dcf(costs).min()) for roc in curves]

    return np.array(list(ordered_map(rates, range(settings.bootstrap), "bootstrap", ahead=16)))


def interval(values: np.ndarray, confidence: float) -> list[float]:
    return np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
