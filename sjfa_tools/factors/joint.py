"""The joint posterior mean of a speaker's y and z and of each recording's x."""

import numpy as np

from sjfa_tools.factors.em import Residual
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Statistics, group_sums

_TOLERANCE = 1e-10  # of the squared gradient, relative to the first
_MAX_STEPS = 100


def joint_factors(
    speaker: Subspace, residual: Residual, session: Subspace, recordings: Statistics, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """y (speakers, Ry) and x (recordings, Rx), with z integrated out. Each speaker has the next `sizes` recordings.

    The dense system is never formed: conjugate gradients solve it, preconditioned by equation 8 for y and for each x.
    Both travel in one array (recordings, Ry + Rx), in which a speaker's first row holds y and the others zeros.
    """
    n, owner, first = recordings.n, np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    y_part, x_part = np.s_[first, : speaker.rank], np.s_[:, speaker.rank :]
    pooled_n = group_sums(n, sizes)
    taken_by_z = residual.shrinkage(pooled_n)
    parts = [
        (y_part, speaker, pooled_n * (1 - taken_by_z)),
        (x_part, session, n * (1 - n * (taken_by_z / np.maximum(pooled_n, 1e-10))[owner])),
    ]
    precisions = [(part, term.precisions(np.maximum(counts, 0))) for part, term, counts in parts if term.rank]

    def projected(f: np.ndarray) -> np.ndarray:
        """Equation 9 for y and x, on what z leaves of f."""
        statistics = Statistics(n, f)
        left = statistics.without(residual.estimate(statistics.pooled(sizes))[owner], overwrite=True).f
        result = np.zeros((len(n), speaker.rank + session.rank), np.float32)
        result[y_part], result[x_part] = speaker.project(group_sums(left, sizes)), session.project(left)
        return result

    def preconditioned(gradient: np.ndarray) -> np.ndarray:
        result = np.zeros_like(gradient)
        for part, precision in precisions:
            result[part] = precision.solve(gradient[part])
        return result

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """By speaker, repeated for each of its rows."""
        return np.add.reduceat(np.sum(a * b, axis=1), first)[owner, None] + np.float32(1e-30)

    gradient = projected(recordings.f)
    factors, direction = np.zeros_like(gradient), preconditioned(gradient)
    remaining = initial = dot(gradient, direction)
    for _ in range(_MAX_STEPS):
        unsolved = remaining > _TOLERANCE * initial + 1e-20
        if not unsolved.any():
            break
        offsets = speaker.offsets(direction[y_part])[owner] + session.offsets(direction[x_part])
        curvature = direction + projected(n[..., None] * offsets)
        step = unsolved * remaining / dot(direction, curvature)
        factors += step * direction
        gradient -= step * curvature
        descent = preconditioned(gradient)
        remaining, before = dot(gradient, descent), remaining
        direction = descent + unsolved * remaining / before * direction
    return factors[y_part], factors[x_part]
