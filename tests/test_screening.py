"""Screening in integers must keep every Gaussian that exact scores would."""

import numpy as np
import pytest
from conftest import draw_frames, log_densities, plain_ratio, random_gmm
from scipy.special import softmax

from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.scoring.backends.top_gaussians import likelihood_ratios


@pytest.fixture(params=["outlier frames", "one outlier column", "tiny variances", "large means", "a distant Gaussian"])
def hard(request, random):
    gmm = random_gmm(random, 150, 19, spread=0.5)
    means, variances = gmm.means, gmm.variances
    if request.param == "tiny variances":
        variances[:3] *= 1e-4
    elif request.param == "large means":
        means += 1e4
    elif request.param == "a distant Gaussian":
        means[0] += 30
    gmm = Gmm(gmm.weights, means, variances)
    frames = draw_frames(random, gmm, 203)
    if request.param == "outlier frames":
        frames[::3] *= 15
    elif request.param == "one outlier column":
        frames[::3, 4] = 40
    return gmm, frames


@pytest.mark.parametrize("beam", [0.5, 7])
def test_the_beam_keeps_what_it_would_in_float64(hard, beam):
    gmm, frames = hard
    densities = log_densities(gmm, frames)
    behind = densities.max(axis=1, keepdims=True) - densities
    clear = np.abs(behind - beam).min(axis=1) > 0.005  # float32 may put the others on either side
    expected = softmax(np.where(behind < beam, densities, -np.inf), axis=1)[clear].sum(axis=0)
    assert clear.sum() > 100
    np.testing.assert_allclose(Aligner(gmm, beam).statistics(frames[clear])[0].n[0], expected, atol=0.003)


@pytest.mark.parametrize("top", [1, 10])
def test_the_top_gaussians_are_those_of_float64(hard, random, top):
    gmm, frames = hard
    offsets = random.normal(0, 0.3, (1, *gmm.shape))
    expected = plain_ratio(gmm, gmm.shifted(offsets[0]), frames, top)
    assert likelihood_ratios(Aligner(gmm), frames, offsets, np.arange(1), top) == pytest.approx([expected], abs=1e-3)


def test_rounding_errors_that_agree_across_columns_lose_no_gaussian(random):
    """One narrow Gaussian coarsens the integers, so all columns of a broad one round the same way."""
    means = random.normal(0, 0.2, (64, 60))
    variances = random.uniform(0.7, 1.4, (64, 1)) * random.uniform(0.9, 1.1, (64, 60))
    frames = draw_frames(random, Gmm(np.full(64, 1 / 64), means, variances), 500)
    for narrow in np.geomspace(5e-5, 5e-4, 12):
        variances[0] = narrow
        gmm = Gmm(np.full(64, 1 / 64), means, variances)
        densities = log_densities(gmm, frames)
        kept = np.where(densities > densities.max(axis=1, keepdims=True) - 7, densities, -np.inf)
        found = Aligner(gmm, 7).statistics(frames)[0].n[0]
        np.testing.assert_allclose(found, softmax(kept, axis=1).sum(axis=0), atol=0.01, err_msg=f"variance {narrow}")
