"""Fitting an LlrFunction to pairs of whole, shortened and damaged recordings, with cross-validation by speaker."""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.scoring.bounds import empirical_bounds
from sjfa_tools.scoring.calibration import Calibrator, fit_calibration
from sjfa_tools.scoring.evidence import ConditionTerms, LlrFunction, side_conditions, trial_conditions
from sjfa_tools.scoring.familiarity import Reference
from sjfa_tools.sound.quality import Quality
from sjfa_tools.sound.versions import KINDS

POOLED = -1  # the version of a side of several whole recordings
# The weight of: two whole recordings; one version on both sides; a whole one and another; two others; a pooled side.
_GROUP_WEIGHTS = np.array([0.35, 0.25, 0.25, 0.08, 0.07])
_TRIALS = 40_000  # of each class, that a fit draws
_FOLDS = 5
_FUSION_SPEAKERS = 100  # so many count as much as the earlier weights
_SCORE_DEVIATION, _SHIFT_DEVIATION, _SCALE_DEVIATION = 10.0, 30.0, 2.0  # of the priors on the three kinds of term
_HIGH, _LEAST_REACH = 0.9, 1.0


class Development(NamedTuple):
    """N sides and P trials. Speakers and corpora are numbered from 0."""

    qualities: np.ndarray  # (N, QUALITY_SIZE)
    versions: np.ndarray  # (N,); 0 is the whole recording
    speakers: np.ndarray  # (N,)
    corpora: np.ndarray  # (N,); each gets the same weight
    pairs: np.ndarray  # (2, P)
    scores: np.ndarray  # (subsystems, P)

    @property
    def labels(self) -> np.ndarray:
        return np.equal(*self.speakers[self.pairs])

    @property
    def groups(self) -> np.ndarray:
        first, second = np.sort(self.versions[self.pairs], axis=0)
        return np.select([first == POOLED, second == 0, first == second, first == 0], [4, 0, 1, 2], 3)


def train_llr_function(dev: Development, fusion: np.ndarray) -> tuple[LlrFunction, np.ndarray, np.ndarray]:
    """Also return the ratios of whole targets and non-targets, each from a fit without its speakers."""
    quality, labels, groups = Quality.of(dev.qualities), dev.labels, dev.groups
    sides, whole = side_conditions(quality), np.flatnonzero(groups == 0)
    counts = np.array([np.sum(labels[whole]), np.sum(~labels[whole])])
    if not counts.all():
        raise SjfaError(
            "a calibration needs usable recordings of two speakers of one gender, and of two sessions of one "
            "speaker; add recordings"
        )
    drawn, weights = _drawn(groups, labels, dev.corpora[dev.pairs[0]])
    conditions = trial_conditions(*sides[dev.pairs[:, drawn]])
    fusion = _fusion(fusion, dev.scores[:, whole], labels[whole], len(np.unique(dev.speakers)))
    fit = _Fit(
        fusion, dev.scores[:, drawn], conditions, conditions[groups[drawn] == 0].mean(axis=0), labels[drawn], counts
    )
    function, solution = fit.solved(weights)

    # Speakers with targets are dealt to the folds first, so that each fold has some.
    order = np.argsort(np.bincount(dev.speakers[dev.pairs[0, labels]], minlength=dev.speakers.max() + 1), stable=True)
    folds, held_out = np.sort((order.argsort() % _FOLDS)[dev.speakers[dev.pairs]], axis=0), np.empty(len(labels))
    for both in combinations_with_replacement(range(_FOLDS), 2):
        rows = whole[(both == folds[:, whole].T).all(axis=1)]
        rest = weights * ~np.isin(folds[:, drawn], both).any(axis=0)
        has_both = rest[labels[drawn]].any() and rest[~labels[drawn]].any()  # with a handful of speakers, it may not
        without = fit.solved(rest, solution)[0] if has_both and len(rows) else function
        held_out[rows] = without.fitted(dev.scores[:, rows], *sides[dev.pairs[:, rows]])
    classes = held_out[whole[labels[whole]]], held_out[whole[~labels[whole]]]

    plain = function.calibrator(dev.scores)
    usual, raised = (
        np.quantile(plain[own if own.any() else ~labels], _HIGH)
        for own in ((groups == 0) & ~labels, (groups == 1) & ~labels)
    )
    single = dev.versions != POOLED
    kinds = np.array([KINDS.index(kind) * (kind != "short") for kind in KINDS])[dev.versions[single]]
    reference = Reference.of(quality.profile[single], quality.seconds[single], kinds, dev.speakers[single])
    by_corpus = (whole[dev.corpora[dev.pairs[0, whole]] == corpus] for corpus in np.unique(dev.corpora))
    lower, upper = zip(
        *(empirical_bounds(held_out[own[labels[own]]], held_out[own[~labels[own]]]) for own in by_corpus), strict=True
    )
    bounds, reach = (max(lower), min(upper)), max(float(raised - usual), _LEAST_REACH)  # as every corpus supports
    targets, nontargets = (np.clip(own, *bounds) for own in classes)
    return replace(function, bounds=bounds, reference=reference, reach=reach), targets, nontargets


def _fusion(earlier: np.ndarray, scores: np.ndarray, labels: np.ndarray, speakers: int) -> np.ndarray:
    """The subsystems' weights. A few speakers fit them badly, so they only move the earlier ones."""
    share, both = speakers / (speakers + _FUSION_SPEAKERS), (earlier, fit_calibration(scores, labels).weights)
    return np.array([1 - share, share]) @ [weights / (np.std(weights @ scores) + 1e-12) for weights in both]


def _drawn(groups: np.ndarray, labels: np.ndarray, corpora: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some trials, with weights by which each group has its share of each class in each corpus."""
    random, rows, weights = np.random.default_rng(0), [], []
    cells = (corpora * len(_GROUP_WEIGHTS) + groups) * 2 + labels
    for cell in np.flatnonzero(np.bincount(cells)):
        own, share = (
            np.flatnonzero(cells == cell),
            _GROUP_WEIGHTS[cell // 2 % len(_GROUP_WEIGHTS)] / (corpora.max() + 1),
        )
        rows.append(random.choice(own, min(len(own), round(_TRIALS * share)), replace=False))
        weights.append(np.full(len(rows[-1]), share / len(rows[-1])))
    return np.concatenate(rows), np.concatenate(weights)


class _Fit:
    """Logistic regression at even odds, smoothed as in `fit_calibration` for `counts` targets and non-targets."""

    def __init__(
        self,
        fusion: np.ndarray,
        scores: np.ndarray,
        conditions: np.ndarray,
        centre: np.ndarray,
        labels: np.ndarray,
        counts: np.ndarray,
    ) -> None:
        self.labels, self.counts, self.centre, self.conditions = labels, counts, centre, conditions - centre
        self.fusion = fusion / (np.std(fusion @ scores) + 1e-12)
        self.mean = float(np.mean(self.fusion @ scores))
        self.inputs = np.column_stack([self.fusion @ scores - self.mean, np.ones(len(labels)), self.conditions])
        priors = [_SCORE_DEVIATION, np.inf, *np.repeat([_SHIFT_DEVIATION, _SCALE_DEVIATION], len(centre))]
        self.ridge = np.sum(0.25 / counts) / np.square(priors)

    def solved(self, weights: np.ndarray, start: np.ndarray | None = None) -> tuple[LlrFunction, np.ndarray]:
        from scipy.optimize import minimize
        from scipy.special import expit

        used, linear = weights > 0, self.inputs.shape[1]
        inputs, conditions, labels = self.inputs[used], self.conditions[used], self.labels[used]
        shares = weights[used] / np.where(labels, weights[self.labels].sum(), weights[~self.labels].sum()) / 2
        astray = 1 / (self.counts + 1)
        as_target = shares * np.where(labels, 1 - astray[0], astray[0])
        both = as_target + shares * np.where(labels, astray[1], 1 - astray[1])

        def llrs_and_scales(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scales = np.exp(np.minimum(conditions @ point[linear:], 10))
            return scales * (inputs @ point[:linear]), scales

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            llrs, scales = llrs_and_scales(point)
            loss, errors = both @ np.logaddexp(0, llrs) - as_target @ llrs, both * expit(llrs) - as_target
            gradient = np.concatenate([(errors * scales) @ inputs, (errors * llrs) @ conditions])
            return loss + self.ridge @ point**2 / 2, gradient + self.ridge * point

        def hessian(point: np.ndarray) -> np.ndarray:
            """Gauss and Newton's."""
            llrs, scales = llrs_and_scales(point)
            roots = np.sqrt(both * expit(llrs) * expit(-llrs))
            slopes = np.hstack([inputs * (scales * roots)[:, None], conditions * (llrs * roots)[:, None]])
            return slopes.T @ slopes + np.diag(self.ridge)

        if start is None:
            plain = fit_calibration(inputs.T[:1], labels)
            start = np.concatenate([plain.weights, [plain.offset], np.zeros(2 * len(self.centre))])
        point = minimize(loss_and_gradient, start, jac=True, hess=hessian, method="trust-exact", tol=1e-5).x
        (factor, offset), shifts, log_scales = np.split(point, [2, linear])
        calibrator = Calibrator(factor * self.fusion, float(offset - factor * self.mean))
        return LlrFunction(calibrator, (-np.inf, np.inf), ConditionTerms(self.centre, shifts, log_scales)), point
