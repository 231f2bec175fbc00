"""Calibration and fusion by prior-weighted logistic regression."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError

_WEIGHT_DEVIATION = 10.0  # of the prior on a weight, for scores of unit variance; a good system's weight is about 4
_MAX_STEPS = 200
_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray  # (systems,)
    offset: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Natural-log likelihood ratios (trials,) of scores (systems, trials)."""
        return self.weights @ np.asarray(scores, np.float64) + self.offset


def fit_calibration(scores: np.ndarray, labels: np.ndarray, prior: float = 0.5) -> Calibration:
    """Fit to scores (systems, trials), with the targets of `labels` (trials,) weighing `prior` in all.

    By Laplace's rule, each class gains one trial that is spread over the other's scores. So if the classes never
    overlap, a typical target gets a ratio near the number of non-targets, and not infinity. A weak Gaussian prior
    shares the weight among systems that say the same.
    """
    scores, labels = np.asarray(scores, np.float64), np.asarray(labels, bool)
    targets, nontargets = int(labels.sum()), int((~labels).sum())
    if not targets or not nontargets:
        raise SjfaError(f"a calibration needs both classes: {targets} targets, {nontargets} non-targets")
    if not np.isfinite(scores).all():
        raise SjfaError("a score is not a finite number")
    as_target = prior / (targets + 1) * np.where(labels, 1, 1 / nontargets)
    as_nontarget = (1 - prior) / (nontargets + 1) * np.where(labels, 1 / targets, 1)
    effective_trials = 1 / (prior**2 / targets + (1 - prior) ** 2 / nontargets)

    means, scales = _standardisation(scores, np.where(labels, 0.5 / targets, 0.5 / nontargets))
    inputs = np.vstack([(scores - means[:, None]) * scales[:, None], np.ones(len(labels))])
    ridge = np.append(np.full(len(scores), 1 / (_WEIGHT_DEVIATION**2 * effective_trials)), 0)
    log_odds = np.log(prior / (1 - prior))
    solution = _newton(inputs, as_target, as_nontarget, ridge, log_odds)
    weights = np.where(scales > 0, solution[:-1] * scales, 0)
    return Calibration(weights, float(solution[-1] - weights @ means - log_odds))


def _standardisation(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each system's mean, and the factor that gives it unit variance; 0 if its scores are all the same."""
    means, ranges = scores @ shares, np.ptp(scores, axis=1)
    scales, varies = np.zeros(len(scores)), ranges > 0
    centred = (scores - means[:, None])[varies] / ranges[varies, None]  # so that no square overflows
    scales[varies] = 1 / (ranges[varies] * np.sqrt(centred**2 @ shares))
    return means, scales


def _newton(
    inputs: np.ndarray, as_target: np.ndarray, as_nontarget: np.ndarray, ridge: np.ndarray, log_odds: float
) -> np.ndarray:
    """The coefficients of `inputs` (terms, trials) of least cross-entropy. The last term is the constant."""
    both = as_target + as_nontarget

    def loss(point: np.ndarray) -> float:
        logits = point @ inputs
        return as_target @ np.logaddexp(0, -logits) + as_nontarget @ np.logaddexp(0, logits) + ridge @ point**2 / 2

    point = np.append(np.zeros(len(inputs) - 1), log_odds)
    least = loss(point)
    for _ in range(_MAX_STEPS):
        posteriors = (1 + np.tanh(point @ inputs / 2)) / 2
        gradient = inputs @ (both * posteriors - as_target) + ridge * point
        hessian = (inputs * (both * posteriors * (1 - posteriors))) @ inputs.T + np.diag(ridge)
        step = np.linalg.lstsq(hessian, gradient, rcond=None)[0]
        while gradient @ step > _TOLERANCE * least and (lower := loss(point - step)) >= least:
            step /= 2
        if gradient @ step <= _TOLERANCE * least:
            return point - step
        point, least = point - step, lower
    return point
