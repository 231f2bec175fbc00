"""Trees over a mixture's Gaussians."""

import numpy as np
import pytest
from conftest import random_gmm
from hypothesis import given
from hypothesis import strategies as st

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.gmm.tree import build_tree, divergences, movements, parse_shape, usual_shape


def same_groups(a, b):
    return np.array_equal(a[:, None] == a, b[:, None] == b)


def test_divergences_follow_the_formula(random):
    a, b = (random_gmm(random, count, 5) for count in (4, 3))
    a, b = (Gmm(each.weights, each.means + 1e6, each.variances) for each in (a, b))

    def kl(p, i, q, j):
        ratio = p.variances[i] / q.variances[j]
        return np.sum(ratio - np.log(ratio) - 1 + (p.means[i] - q.means[j]) ** 2 / q.variances[j]) / 2

    expected = [[kl(a, i, b, j) + kl(b, j, a, i) for j in range(3)] for i in range(4)]
    np.testing.assert_allclose(divergences(a, b), expected, rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_planted_clusters_are_found_at_both_levels(random, seed):
    small = random.permutation(24) % 4
    means = np.c_[100 * (small // 2), 10 * (small % 2)] + random.normal(0, 0.1, (24, 2))
    tree = build_tree(Gmm(np.full(24, 1 / 24), means, np.ones((24, 2))), [2, 2], seed)
    assert same_groups(tree.ancestors[1], small // 2)
    assert same_groups(tree.ancestors[2], small)


@pytest.mark.parametrize("seed", range(5))
def test_as_many_distant_clusters_as_children_are_all_found(random, seed):
    groups = random.permutation(64) % 8
    means = 30 * np.eye(8)[groups] + random.normal(0, 0.1, (64, 8))
    assert same_groups(build_tree(Gmm(np.full(64, 1 / 64), means, np.ones((64, 8))), [8], seed).ancestors[1], groups)


@given(st.lists(st.integers(2, 4), min_size=1, max_size=3), st.integers(17, 50), st.booleans())
def test_levels_are_nested_and_have_the_children_asked_for(shape, gaussians, identical):
    ubm = random_gmm(np.random.default_rng(gaussians), gaussians, 3)
    if identical:
        ubm = Gmm(ubm.weights, np.zeros(ubm.shape), np.ones(ubm.shape))
    tree = build_tree(ubm, shape)
    assert tree.sizes[0] == 1
    for above, below, children in zip(
        tree.ancestors, [*tree.ancestors[1:], np.full(gaussians, -1)], shape, strict=False
    ):
        assert (below[above < 0] < 0).all()
        assert len(set(zip(above[below >= 0], below[below >= 0], strict=True))) == below.max() + 1
        assert np.bincount(below[below >= 0]).min(initial=2) >= 2
        for node in set(above) - {-1}:
            size = np.sum(above == node)
            assert len(set(below[above == node]) - {-1}) == min(children, size // 2) * (size > max(children, 3))
    parents = tree.parents[-gaussians:]
    assert list(parents) == [tree.firsts[(own >= 0).sum() - 1] + own[own >= 0][-1] for own in tree.ancestors.T]


def test_the_seed_decides_the_tree(random):
    ubm = random_gmm(random, 80, 6)
    first, again, other = (build_tree(ubm, [4, 3], seed).ancestors.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_a_node_has_the_moments_of_its_gaussians(random):
    ubm = random_gmm(random, 20, 3)
    tree = build_tree(ubm, [3, 2])
    for level, ancestors in enumerate(tree.ancestors):
        nodes = tree.nodes(ubm, level)
        for node in set(ancestors) - {-1}:
            weights = ubm.weights * (ancestors == node)
            mean, square = (np.average(part, 0, weights) for part in (ubm.means, ubm.variances + ubm.means**2))
            assert nodes.weights[node] == pytest.approx(weights.sum())
            np.testing.assert_allclose([nodes.means[node], nodes.variances[node]], [mean, square - mean**2])


def test_gaussians_that_move_together_share_a_node_however_far_they_move(random):
    groups = random.permutation(24) % 3
    loadings = random.normal(size=(3, 5, 4))[groups] + random.normal(0, 0.1, (24, 5, 4))
    points = movements(np.full(24, 1 / 24), loadings * 10 ** random.uniform(-2, 2, (24, 1, 1)))
    assert same_groups(build_tree(points, [3]).ancestors[1], groups)


@pytest.mark.parametrize("gaussians", [2, 3, 8, 9, 32, 33, 128, 129])
def test_the_usual_shape_can_be_built(random, gaussians):
    shape = usual_shape(gaussians)
    assert len(shape) <= build_tree(random_gmm(random, gaussians, 3), shape).depth <= len(shape) + 1


@pytest.mark.parametrize(("shape", "nodes"), [([8, 4, 4, 4], 305), ([15, 15], 210)])
def test_the_papers_shapes_have_about_its_inner_nodes(random, shape, nodes):
    assert sum(build_tree(random_gmm(random, 512, 12), shape).sizes) == pytest.approx(nodes, rel=0.15)


def test_shapes_are_read_as_the_paper_writes_them():
    assert [parse_shape(text) for text in ("15/15", "8/4/4/4", " 2 / 3 ")] == [[15, 15], [8, 4, 4, 4], [2, 3]]


@pytest.mark.parametrize("text", ["", "8/", "8x4", "1/4", "0", "-2", "2.5", "9" * 5000], ids=lambda text: text[:5])
def test_a_malformed_shape_is_refused(text):
    with pytest.raises(SjfaError, match="at least 2"):
        parse_shape(text)
