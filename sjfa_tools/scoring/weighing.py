"""How much a model learns from each of its tests.

All weights follow from scores against the initial models and between recordings, never from a model that has learned,
from a label, or from a later trial. So an error does not feed itself, and all weights are known before any is used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sjfa_tools.parallel import blocks, earlier_sums
from sjfa_tools.scoring.target_share import TALLY_SIZE, log_odds, probability, running_log_odds, tallies_of
from sjfa_tools.settings import Settings, setting

WINDOW = 6  # the latest candidates of a model, whose weights are still revised
LEAST_LLR = -1.0  # of a candidate; a test with less gets no weight
_WORTH = -5.0  # the least sum of the log odds that a test is a target, and that a later one will be
# With fewer targets, the impostors that a model accepts cost as much as its targets gain. One model's own estimate of
# the share is too rough to stop it so early.
_RAREST = {"shared": log_odds(1 / 50), "independent": log_odds(1 / 400)}
_VOUCHING = 3.0  # a test can speak for another by this much more than its own log ratio
_RIVAL_LOG_ODDS = log_odds(0.1)  # that a test is of the other model that claims it
_SAME_SPEAKER_LOG_ODDS = 2.0  # for two models that claim one test
_CANDIDATES_AT_ONCE = 1 << 14

# Log-likelihood ratios of pairs (2, P) of items. The tests are items from 0 on, and model m's enrolment is item ~m.
type Compare = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class WeighingSettings(Settings):
    protocol: str = setting(
        "shared",
        "What a test's weight in unsupervised adaptation may depend on: the earlier trials of all models ('shared'), "
        "those of its own model ('independent'), or only its own score ('paper').",
        choices=("shared", "independent", "paper"),
        formerly="paper",
    )
    prior: float = setting(
        0.03,
        "Initial estimate of the fraction of trials that are targets, for unsupervised adaptation. --protocol paper "
        "never updates it, and with --wmap uses the WMAP's prior instead.",
        low=1e-9,
        high=1 - 1e-6,
        formerly=0.03,
    )


class Candidates(NamedTuple):
    """Trials whose tests may be of their models, in order of time. Two items may be of one recording."""

    models: np.ndarray
    items: np.ndarray
    recordings: np.ndarray
    llrs: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: list[tuple[int, int, int, float, float]]) -> Candidates:
        columns = np.array(rows, float).reshape(-1, len(cls._fields)).T
        return cls._make([*columns[:3].astype(int), *columns[3:]])

    def rows(self, index: np.ndarray) -> Candidates:
        return Candidates(*(column[index] for column in self))

    def followed_by(self, later: Candidates) -> Candidates:
        return Candidates(*map(np.concatenate, zip(self, later, strict=True)))


class Past(NamedTuple):
    """What came before a list: each model's tally, its `recent` candidates, and the `settled` ones, without items."""

    tallies: np.ndarray
    recent: Candidates = Candidates.of([])
    settled: Candidates = Candidates.of([])

    @classmethod
    def blank(cls, models: int) -> Past:
        return cls(np.zeros((models, TALLY_SIZE)))


class Lessons(NamedTuple):
    """After each of the `trials`, which are in order, its model adds one of the `items` times a change of weight."""

    trials: np.ndarray
    items: np.ndarray
    changes: np.ndarray


class Weighing(NamedTuple):
    """The `weights` as they end up: of the past's recent candidates, and then of each trial.

    `recent` has the places among those whose weights a later list may revise. `tallies` are of this list alone.
    """

    lessons: Lessons
    weights: np.ndarray
    recent: np.ndarray = np.zeros(0, int)
    tallies: np.ndarray | float = 0.0

    @classmethod
    def fixed(cls, tests: np.ndarray, weights: np.ndarray) -> Weighing:
        return cls(Lessons(trials := np.flatnonzero(weights), tests[trials], weights[trials]), weights)


def weigh(
    pairs: np.ndarray,
    llrs: np.ndarray,
    settings: WeighingSettings,
    past: Past,
    compare: Compare | None,
    may_teach: np.ndarray | bool = True,
) -> Weighing:
    """For trials (2, P) of a model and a test, in order of time, and their ratios against the initial models.

    Without a way to `compare` recordings, no weight is revised.
    """
    if settings.protocol == "paper":
        return Weighing.fixed(pairs[1], probability(llrs + log_odds(settings.prior)) * may_teach)
    is_shared, trials = settings.protocol == "shared", np.flatnonzero((llrs >= LEAST_LLR) & may_teach)
    owners, earlier = (0 * pairs[0], past.tallies.sum(axis=0)[None]) if is_shared else (pairs[0], past.tallies)
    old, (models, tests) = len(past.recent.models), pairs[:, trials]
    odds = np.concatenate([np.zeros(old), running_log_odds(llrs, owners, earlier, settings.prior, trials)])
    candidates = past.recent.followed_by(Candidates(models, tests, tests, llrs[trials], np.zeros(len(trials))))
    windows = _windows(candidates.models, WINDOW if compare else 1)

    own = np.where(windows < 0, -np.inf, candidates.llrs[windows])
    if compare and is_shared:
        own -= _explained_by_rivals(candidates, windows, past.settled, compare)
    weights, alike = np.empty(own.shape), _likeness(candidates.items, windows, compare)
    for some in blocks(len(own), _CANDIDATES_AT_ONCE):
        weights[some] = _weights(own[some], alike, windows[some], odds[some, None])
    weights[odds < _RAREST[settings.protocol]] = 0
    weights[:old] = np.where(windows[:old] < 0, 0, candidates.weights[windows[:old]])

    changes = weights.copy()
    if compare:
        changes[:, 1:] -= np.where(windows[:, 1:] < 0, 0, weights[windows[:, 1], :-1])
    rows, ages = np.nonzero(changes[old:])
    lessons = Lessons(trials[rows], candidates.items[windows[old + rows, ages]], changes[old + rows, ages])
    places, final = np.concatenate([np.arange(old), old + trials]), np.zeros(old + len(llrs))
    for age in range(windows.shape[1]):
        final[places[windows[windows[:, age] >= 0, age]]] = weights[windows[:, age] >= 0, age]
    later = earlier_sums(np.ones(len(places)), candidates.models[::-1])[::-1]
    return Weighing(lessons, final, places[later < windows.shape[1] - 1], tallies_of(llrs, pairs[0], len(past.tallies)))


def _windows(models: np.ndarray, size: int) -> np.ndarray:
    """(C, size): each candidate and, going back, those before it of its model. Then comes -1."""
    order, windows = np.argsort(models, stable=True), np.full((len(models), size), -1)
    for age in range(min(size, len(order))):
        later, earlier = order[age:], order[: len(order) - age]
        windows[later, age] = np.where(models[later] == models[earlier], earlier, -1)
    return windows


def _likeness(items: np.ndarray, windows: np.ndarray, compare: Compare | None) -> np.ndarray:
    """(C, size): the log ratio of each candidate's test against each earlier one of its window."""
    alike, (rows, ages) = np.zeros(windows.shape), np.nonzero(windows[:, 1:] >= 0)
    if compare and len(rows):
        alike[rows, ages + 1] = _once_each(compare, items[windows[rows, ages + 1]], items[rows])
    return alike


def _explained_by_rivals(
    candidates: Candidates, windows: np.ndarray, settled: Candidates, compare: Compare
) -> np.ndarray:
    """(C, size): what each log ratio in a window loses to the best claim on its test so far, if that is another's."""
    claims, loss = settled.followed_by(candidates), np.zeros(windows.shape)
    count, by_llr = len(claims.llrs), np.argsort(claims.llrs, stable=True)
    order = np.argsort(claims.recordings, stable=True)
    starts = claims.recordings[order] * count
    best = by_llr[np.maximum.accumulate(starts + np.argsort(by_llr)[order]) % max(count, 1)]
    rows, ages = np.nonzero(windows >= 0)
    moments = candidates.recordings[windows[rows, ages]] * count + len(settled.llrs) + rows
    rivals = best[np.searchsorted(starts + order, moments, "right") - 1]
    if (is_other := claims.models[rivals] != candidates.models[rows]).any():
        rows, ages, rivals = rows[is_other], ages[is_other], rivals[is_other]
        same = _once_each(compare, ~candidates.models[rows], ~claims.models[rivals]) + _SAME_SPEAKER_LOG_ODDS
        loss[rows, ages] = np.logaddexp(0, claims.llrs[rivals] + _RIVAL_LOG_ODDS - np.logaddexp(0, same))
    return loss


def _weights(llrs: np.ndarray, alike: np.ndarray, windows: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Of windows (C, size), given their log ratios and the log odds (C, 1) of a target.

    A test's log ratio is averaged over the enrolment and the other tests, each as far as it is believed. A small
    weight harms more than it helps unless many later tests are targets, so the least weight follows the odds.
    """
    ages = np.arange(windows.shape[1])
    between = alike[windows[:, np.minimum.outer(ages, ages)], np.abs(ages[:, None] - ages)]
    beliefs = probability(llrs + odds)[:, None] * (ages[:, None] != ages)
    vouched = np.minimum(between, np.where(windows < 0, 0, llrs)[:, None] + _VOUCHING)
    revised = (llrs + np.vecdot(beliefs, vouched)) / (1 + beliefs.sum(axis=2)) + odds
    return np.where(revised + odds >= _WORTH, probability(revised), 0)


def _once_each(compare: Compare, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    pairs, positions = np.unique([first, second], axis=1, return_inverse=True)
    return compare(pairs)[positions.ravel()]
