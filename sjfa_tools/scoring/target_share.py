"""The share of targets among the trials so far, estimated from their likelihood ratios alone.

With a share p, a trial whose ratio is L has the likelihood pL + 1 - p. A tally holds the sum of its logarithm over
trials, for each of a grid of shares. So tallies can be added up, and one costs the same however many trials it has.
"""

import numpy as np

from sjfa_tools.parallel import earlier_sums

_LOG_ODDS = np.linspace(-9, 3, 25)
TALLY_SIZE = len(_LOG_ODDS)
_DEVIATION = 1.5  # of the log odds around the first guess
_DISCOUNT = 1.0  # off each log ratio, so that impostors who score higher than the calibration's do not pass for targets


def tallies_of(llrs: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """(count, TALLY_SIZE): that of each owner's trials."""
    return np.column_stack([np.bincount(owners, _log_likelihoods(llrs, point), count) for point in _LOG_ODDS])


def running_log_odds(
    llrs: np.ndarray, owners: np.ndarray, earlier: np.ndarray, guess: float, wanted: np.ndarray
) -> np.ndarray:
    """The expected log odds of a target after each of the `wanted` trials, which are numbers in order of time.

    Each owner has an estimate of its own, from its trials and its row of the `earlier` tallies.
    """
    tallies = earlier[owners[wanted]] - ((_LOG_ODDS - log_odds(guess)) / _DEVIATION) ** 2 / 2
    order = np.argsort(owners, stable=True)
    for tally, point in zip(tallies.T, _LOG_ODDS, strict=True):
        own = _log_likelihoods(llrs, point)
        tally += (earlier_sums(own, owners, order) + own)[wanted]
    chances = np.exp(tallies - tallies.max(axis=1, keepdims=True))
    return chances @ _LOG_ODDS / chances.sum(axis=1)


def log_odds(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


def probability(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


def _log_likelihoods(llrs: np.ndarray, log_odds: float) -> np.ndarray:
    return np.logaddexp(0, llrs - _DISCOUNT + log_odds) - np.logaddexp(0, log_odds)
