"""Linear scoring: the first-order expansion of the log-likelihood ratio around the UBM."""

import numpy as np

from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.gmm.mixture import Statistics


def linear_vectors(model: Jfa, tests: Statistics) -> np.ndarray:
    """Vectors (B, G x D) whose product with a speaker's offsets is the score: compensated statistics per frame."""
    n, f = model.compensated(tests)
    return model.in_metric(f).reshape(len(f), -1) / n.sum(axis=1, keepdims=True)
