"""Multiresolution Structural JFA against plain sums over frames, and on planted speakers."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import draw_frames, log_densities, random_gmm, relative_error
from scipy.special import softmax

from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.structural import SjfaSettings, train_sjfa
from sjfa_tools.factors.training import train_jfa
from sjfa_tools.gmm.coarse import CoarseMixtures, coarse_levels
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.supervectors import KernelSettings, Supervectors

GAUSSIANS, COLUMNS = 48, 6
TREE = Tree(np.arange(GAUSSIANS) // np.array([[48], [16], [4], [2]]))
SETTINGS = SjfaSettings(speaker_rank=2, session_rank=2, iterations=4)


def planted(random, speakers, level, frames=0.7):
    """Speakers move the nodes of a level, and each Gaussian by itself a little. Each has four short recordings."""
    nodes = np.append(TREE.ancestors, [np.arange(GAUSSIANS)], axis=0)[level]
    offsets = random.normal(0, 0.4, (speakers, nodes.max() + 1, COLUMNS))[:, nodes]
    offsets = (offsets + random.normal(0, 0.1, offsets.shape)).repeat(4, axis=0)
    n = random.poisson(frames, offsets.shape[:2]).astype("f")
    return Statistics(n, (n[..., None] * offsets + random.normal(size=offsets.shape) * n[..., None] ** 0.5).astype("f"))


def trained(random, level, speakers=150):
    ubm = replace(random_gmm(random, GAUSSIANS, COLUMNS, 0.01), variances=np.ones((GAUSSIANS, COLUMNS)))
    corpus = Corpus.of(planted(random, speakers, level), np.full(speakers, 4))
    return train_sjfa(ubm, TREE, corpus, SETTINGS), train_jfa(ubm, corpus, SETTINGS)


def linear_scores(model, recordings):
    backend = LinearBackend(model)
    return backend.models(backend.evidence(recordings)).weights @ backend.tests(recordings).T


def test_a_levels_statistics_are_those_of_its_frames_around_the_nodes_means(random):
    ubm = random_gmm(random, GAUSSIANS, COLUMNS)
    frames = draw_frames(random, ubm, 300)
    posteriors = softmax(log_densities(ubm, frames), axis=1)

    def statistics(gmm, shares):
        return shares.sum(axis=0), np.einsum("tg,tgd->gd", shares, (frames[:, None] - gmm.means) / gmm.deviations)

    mixtures = CoarseMixtures(ubm, TREE, [1, 2])
    found = mixtures.statistics(Statistics(*(np.float32([part]) for part in statistics(ubm, posteriors))))
    for size, gmm, own in zip((16, 4), mixtures.gmms, found, strict=True):
        n, f = statistics(gmm, posteriors.reshape(300, -1, size).sum(axis=2))
        assert max(relative_error(own.n[0], n), relative_error(own.f[0], f)) < 1e-4


def test_only_levels_far_coarser_than_the_gaussians_get_factors():
    assert coarse_levels(TREE) == [1, 2]
    assert coarse_levels(Tree(np.array([[0] * 12, [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3], [0] * 3 + [-1] * 9]))) == [1]


def test_the_gaussians_are_plain_jfa_and_a_score_is_the_weighted_sum_of_the_levels(random):
    model, jfa = trained(random, 2, 30)
    recordings = planted(random, 3, 2, 3)
    for jointly in False, True:
        np.testing.assert_array_equal(
            model.adapt(recordings, None, jointly)[:, :48], jfa.adapt(recordings, None, jointly)
        )
    parts = list(zip([jfa, *model.levels], [recordings, *model.mixtures.statistics(recordings)], strict=True))
    expected = np.tensordot(model.weights, [linear_scores(*part) for part in parts], 1)
    assert relative_error(linear_scores(model, recordings), expected) < 1e-5

    def kernel(model, recordings):
        return (vectors := Supervectors(model, KernelSettings())(model.adapt(recordings))) @ vectors.T

    expected = np.tensordot(model.shares, [kernel(*part) for part in parts], 1)
    assert relative_error(kernel(model, recordings), expected) < 1e-5
    np.testing.assert_allclose(expected.diagonal(), 1, atol=1e-4)


def test_levels_tell_speakers_apart_better_where_gaussians_move_together(random):
    recordings, same = planted(random, 60, 2), np.kron(np.eye(60), np.ones((4, 4))) > 0

    def separation(model):
        scores = linear_scores(model, recordings)
        return (scores[same & ~np.eye(240, dtype=bool)].mean() - scores[~same].mean()) / scores[~same].std()

    structural, jfa = map(separation, trained(random, 2))
    assert structural > 1.15 * jfa


def test_the_level_at_which_speakers_differ_gets_the_weight(random):
    coarse, middle, fine = (trained(random, level)[0].shares[1:] for level in (1, 2, 4))
    assert coarse[0] > 1.5 * max(middle[0], fine[0])
    assert middle[1] > 1.5 * fine[1]


@pytest.mark.parametrize("speakers", [2, 9])
def test_too_few_speakers_to_hold_any_out_still_give_weights(random, speakers):
    model, _ = trained(random, 2, speakers)
    assert (model.weights > 0).all()
    assert model.shares.sum() == pytest.approx(1)
