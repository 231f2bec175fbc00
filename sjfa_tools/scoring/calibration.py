"""Calibration and fusion by prior-weighted logistic regression."""

from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError

_WEIGHT_DEVIATION = 10.0  # of the prior on a weight, for scores of unit variance; a good system's weight is about 4
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Calibrator:
    weights: np.ndarray  # one for each system
    offset: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Natural-log likelihood ratios (trials,) of scores (systems, trials)."""
        return self.weights @ np.asarray(scores, np.float64) + self.offset


def fit_calibration(scores: np.ndarray, labels: np.ndarray, prior: float = 0.5) -> Calibrator:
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
    solution = _least_cross_entropy(inputs, as_target, as_nontarget, ridge, log_odds)
    weights = np.where(scales > 0, solution[:-1] * scales, 0)
    return Calibrator(weights, float(solution[-1] - weights @ means - log_odds))


def _standardisation(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each system's mean, and the factor that gives it unit variance; 0 if its scores are all the same."""
    means, ranges = scores @ shares, np.ptp(scores, axis=1)
    scales, varies = np.zeros(len(scores)), ranges > 0
    centred = (scores - means[:, None])[varies] / ranges[varies, None]  # so that no square overflows
    scales[varies] = 1 / (ranges[varies] * np.sqrt(centred**2 @ shares))
    return means, scales


def _least_cross_entropy(
    inputs: np.ndarray, as_target: np.ndarray, as_nontarget: np.ndarray, ridge: np.ndarray, log_odds: float
) -> np.ndarray:
    """The coefficients of `inputs` (terms, trials). The last term is the constant."""
    from scipy.optimize import minimize
    from scipy.special import expit

    both, unit = as_target + as_nontarget, min(as_target.sum(), as_nontarget.sum())

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point @ inputs
        loss = as_target @ np.logaddexp(0, -logits) + as_nontarget @ np.logaddexp(0, logits) + ridge @ point**2 / 2
        return loss / unit, (inputs @ (both * expit(logits) - as_target) + ridge * point) / unit

    def hessian(point: np.ndarray) -> np.ndarray:
        posteriors = expit(point @ inputs)
        return ((inputs * (both * posteriors * (1 - posteriors))) @ inputs.T + np.diag(ridge)) / unit

    start = np.append(np.zeros(len(inputs) - 1), log_odds)
    return minimize(loss_and_gradient, start, jac=True, hess=hessian, method="trust-exact", tol=_TOLERANCE).x
