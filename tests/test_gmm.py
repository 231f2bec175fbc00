"""Statistics under a mixture, and its training."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import (
    converted,
    draw_frames,
    log_densities,
    plain_statistics,
    random_gmm,
    relative_error,
    rows_in,
    sjfa,
    write_rows,
)
from scipy.special import softmax

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.htk import read_htk
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.gmm.training import Frames, UbmSettings, em_step, train_ubm

SETTINGS = UbmSettings(gaussians=4, iterations=20, split_iterations=10, variance_floor=1e-3, beam=0, seed=0)


def errors_of_statistics(aligner, frames):
    """Of the counts, the sums, the centred sums and the log-likelihood."""
    gmm = aligner.gmm
    ((n,), (f,)), log_likelihood = aligner.statistics(frames)
    counts, sums, expected_likelihood = plain_statistics(gmm, frames)
    return (
        relative_error(n, counts),
        relative_error(f * gmm.deviations + n[:, None] * gmm.means, sums),
        relative_error(f, (sums - counts[:, None] * gmm.means) / gmm.deviations),
        abs(log_likelihood / expected_likelihood - 1),
    )


@pytest.mark.parametrize(
    ("gaussians", "columns", "count"),
    [(1, 1, 1), (3, 5, 7), (63, 17, 1025), (64, 16, 128), (65, 39, 300), (512, 48, 1000), (4, 3, 40000)],
)
def test_statistics_without_pruning_match_float64(random, gaussians, columns, count):
    gmm = random_gmm(random, gaussians, columns, spread=0.5)
    assert max(errors_of_statistics(Aligner(gmm, 0), draw_frames(random, gmm, count) + 0.5)) < 1e-4


def test_statistics_of_speech_with_the_default_beam_are_within_half_a_percent(shared, empty):
    """What pruning loses depends on how much the Gaussians overlap, so this takes real speech at full size."""
    folder = shared / "libriphone/background"
    recordings = rows_in(folder / "wav.scp")
    write_rows("wav.scp", [(name, folder / path) for name, path in recordings[:: len(recordings) // 120]])
    sjfa("extract-plp wav.scp feats")
    sjfa("train-ubm feats ubm --gaussians 512 --iterations 2 --split-iterations 4")
    aligner = Aligner(Gmm(**converted("ubm")))
    for path in sorted(Path("feats").glob("*.htk"))[::25]:
        counts, sums, _, _ = errors_of_statistics(aligner, read_htk(path))
        assert max(counts, sums) < 0.005


def test_features_far_from_zero_lose_no_precision(random):
    near = random_gmm(random, 16, 10)
    gmm = Gmm(near.weights, near.means + 1000, near.variances)
    assert max(errors_of_statistics(Aligner(gmm, 0), draw_frames(random, gmm, 500))) < 1e-4


def test_the_beam_drops_gaussians_and_shares_their_mass_among_the_rest(random):
    gmm = random_gmm(random, 70, 6)
    frames = draw_frames(random, gmm, 100)
    densities = log_densities(gmm, frames)
    densities[densities < densities.max(1, keepdims=True) - 2] = -np.inf
    np.testing.assert_allclose(Aligner(gmm, 2).statistics(frames)[0].n[0], softmax(densities, 1).sum(0), atol=1e-4)


@pytest.mark.parametrize("value", [1e30, np.inf, np.nan])
def test_frames_without_a_likelihood_are_refused(random, value):
    gmm = random_gmm(random, 4, 3)
    frames = draw_frames(random, gmm, 20)
    frames[7, 1] = value
    with np.errstate(all="ignore"), pytest.raises(SjfaError, match="too far"):
        Aligner(gmm).statistics(frames)


def test_an_em_step_matches_float64(random):
    gmm = random_gmm(random, 6, 19, spread=0.3)
    frames = draw_frames(random, random_gmm(random, 3, 19, spread=0.3), 40000)
    found, log_likelihood = em_step(gmm, Frames.of(frames), 0, np.zeros(19), random)
    counts, sums, expected_likelihood = plain_statistics(gmm, frames)
    means, squares = sums / counts[:, None], softmax(log_densities(gmm, frames), 1).T @ frames**2 / counts[:, None]
    assert log_likelihood == pytest.approx(expected_likelihood / len(frames), rel=1e-6)
    np.testing.assert_allclose(found.weights, counts / len(frames), rtol=1e-4)
    np.testing.assert_allclose(found.means, means, atol=1e-4)
    np.testing.assert_allclose(found.variances, squares - means**2, rtol=1e-4)


def test_em_never_lowers_the_likelihood_without_pruning(random):
    frames, gmm = draw_frames(random, random_gmm(random, 10, 5, spread=2), 3000), random_gmm(random, 8, 5)
    history = []
    for _ in range(25):
        history.append(plain_statistics(gmm, frames)[2] / len(frames))
        gmm, _ = em_step(gmm, Frames.of(frames), 0, np.full(5, 1e-3), random)
    assert np.diff(history).min() > -1e-6
    assert history[-1] > history[0] + 1


def test_a_planted_mixture_is_recovered(random):
    means = np.array([[-9, -7, -8], [-4, -3, -2], [3, 4, 2], [8, 7, 9.0]])
    planted = Gmm(np.array([0.2, 0.3, 0.15, 0.35]), means, random.uniform(0.5, 1.5, (4, 3)))
    found = train_ubm(Frames.of(draw_frames(random, planted, 20000)), SETTINGS)
    order = np.argsort(found.means[:, 0])
    np.testing.assert_allclose(found.weights[order], planted.weights, atol=0.01)
    np.testing.assert_allclose(found.means[order], planted.means, atol=0.07)
    np.testing.assert_allclose(found.variances[order], planted.variances, rtol=0.1)


@pytest.mark.parametrize("gaussians", [1, 3, 7, 12])
def test_any_size_keeps_the_mean_and_variance_of_the_data(random, gaussians):
    frames = random.normal(2, 3, (3000, 4)).astype(np.float32)
    gmm = train_ubm(Frames.of(frames), replace(SETTINGS, gaussians=gaussians, iterations=2))
    assert gmm.shape == (gaussians, 4)
    assert gmm.weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(gmm.merged(), [frames.mean(0), frames.var(0)], rtol=1e-3)


def test_variances_stop_at_the_floor(random):
    frames = random.normal(size=(1000, 3)).astype(np.float32)
    frames[:500], frames[:, 2] = 6, 1.5
    gmm = train_ubm(Frames.of(frames), replace(SETTINGS, variance_floor=0.05))
    shares = gmm.variances[:, :2] / frames[:, :2].var(0)
    assert shares.min() == pytest.approx(0.05, rel=0.15)
    assert (gmm.variances[:, 2] > 0).all()


def test_an_empty_gaussian_is_replaced(random):
    frames = random.normal(size=(1000, 2)).astype(np.float32)
    stranded = Gmm(np.full(3, 1 / 3), np.array([[-1, 0], [1, 0], [50, 50.0]]), np.ones((3, 2)))
    gmm, _ = em_step(stranded, Frames.of(frames), 0, np.full(2, 0.01), random)
    assert gmm.weights.sum() == pytest.approx(1)
    assert len(np.unique(gmm.means, axis=0)) == 3
    assert plain_statistics(gmm, frames)[0].min() > 100


def test_training_depends_on_the_seed_alone(random):
    frames = Frames.of(random.normal(size=(2000, 6)).astype(np.float32))
    first, again, other = (train_ubm(frames, replace(SETTINGS, iterations=1, seed=seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.means, again.means)
    assert not np.allclose(first.means, other.means)


def test_too_few_frames_are_refused(random):
    with pytest.raises(SjfaError, match="frames"):
        train_ubm(Frames.of(random.normal(size=(5, 2)).astype(np.float32)), SETTINGS)


def test_a_sample_of_a_large_corpus_reads_only_recordings_spread_over_it(random):
    read = []

    def recording(index):
        read.append(index)
        return np.broadcast_to(np.float32(index), (12_000, 1))

    sample = Frames([12_000] * 12_000, recording).sample(5000, random)
    assert read == list(range(0, 12_000, 12))
    assert (len(sample), set(sample[:, 0])) == (5000, set(read))
