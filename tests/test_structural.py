"""The paper's variants against plain float64 loops in the units of the features, and the tree prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from conftest import random_gmm, relative_error
from scipy.linalg import block_diag
from test_factors import GROUPS, SHAPE, dense, each_speaker, posterior, random_model

from sjfa_tools.factors import symmetric
from sjfa_tools.factors.back_off import BackOff, PrintedBackOff
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.nodes import Nodes, train_nodes
from sjfa_tools.factors.speaker_priors import SpeakerPriors
from sjfa_tools.factors.structural import SjfaSettings, train_sjfa
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.factors.training import train_jfa
from sjfa_tools.factors.tree_prior import TreePrior
from sjfa_tools.gmm.hierarchy import Hierarchy
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.gmm.tree import Tree

TREE = Tree(np.array([[0, 0, 0, 0, 0, 0], [1, 0, 1, 0, 0, 1], [2, 0, 3, 1, 0, 2]]))
PATHS = (TREE.ancestors + np.array([[0], [1], [3]])).T  # each Gaussian's nodes, numbered from the root down
NODES = 7
SETTINGS = SjfaSettings(
    speaker_rank=3,
    session_rank=2,
    node_speaker_rank=2,
    node_session_rank=1,
    iterations=3,
    speaker_weight=1,
    diagonal="relevance",
    relevance=14,
    min_count=5,
    back_off="printed",
)


class Unit(NamedTuple):
    """A Gaussian or a node in the units of the features."""

    members: list
    mean: np.ndarray
    variance: np.ndarray
    v: np.ndarray
    d: np.ndarray
    u: np.ndarray


def units(ubm, terms, groups):
    result = []
    for row, members in enumerate(groups):
        shares = ubm.weights[members] / ubm.weights[members].sum()
        mean = shares @ ubm.means[members]
        variance = shares @ (ubm.variances[members] + ubm.means[members] ** 2) - mean**2
        matrices = (
            terms.speaker.loadings[row],
            np.diag(terms.residual.variances[row] ** 0.5),
            terms.session.loadings[row],
        )
        result.append(Unit(members, mean, variance, *(np.sqrt(variance)[:, None] * matrix for matrix in matrices)))
    return result


def leaves_and_nodes(model):
    below = [np.flatnonzero((node == PATHS).any(axis=1)).tolist() for node in range(NODES)]
    return units(model.ubm, model, [[g] for g in range(SHAPE[0])]), units(model.ubm, model.nodes, below)


def plain_factors(name, parts):
    """Equations 7 to 9, summed over (unit, count, centred sum)."""
    precision, side = np.eye(getattr(parts[0][0], name).shape[1]), 0
    for unit, n, f in parts:
        matrix = getattr(unit, name)
        precision = precision + n * matrix.T / unit.variance @ matrix
        side = side + matrix.T / unit.variance @ f
    return np.linalg.solve(precision, side)


def gathered(some, n, f):
    return [(unit, n[unit.members].sum(), f[unit.members].sum(axis=0)) for unit in some]


def less(parts, offsets):
    return [(unit, n, f - n * offset) for (unit, n, f), offset in zip(parts, offsets, strict=True)]


def plain_dz(part):
    return part[0].d @ plain_factors("d", [part])


def plain_jfa(recordings, weight=1, chosen=lambda parts: parts, given=None):
    """Vy, and the speaker's parts without Ux and Vy. x and y are estimated from the chosen parts."""
    clean = []
    for row, parts in enumerate(recordings):
        x = given[row] if given else plain_factors("u", chosen(parts))
        clean.append(less(parts, [unit.u @ x for unit, _, _ in parts]))
    pooled = [(same[0][0], sum(p[1] for p in same), sum(p[2] for p in same)) for same in zip(*clean, strict=True)]
    y = weight * plain_factors("v", chosen(pooled))
    vy = np.array([unit.v @ y for unit, _, _ in pooled])
    return vy, less(pooled, vy)


def plain_speaker_priors(model, recordings):
    leaves, nodes = leaves_and_nodes(model)

    def step(some, own_means, speaker_means, weight=1):
        """The next means of each recording alone, and of the speaker."""
        parts = [gathered(some, n, f) for n, f in recordings]
        x = [plain_factors("u", less(*pair)) for pair in zip(parts, own_means, strict=True)]

        def adapted(rows, means):
            vy, left = plain_jfa([less(parts[row], means) for row in rows], weight, given=[x[row] for row in rows])
            return means + vy + [plain_dz(part) for part in left]

        return [adapted([row], means) for row, means in enumerate(own_means)], adapted(range(len(x)), speaker_means)

    own_priors, priors = np.zeros((len(recordings), *SHAPE)), np.zeros(SHAPE)
    for g, path in enumerate(PATHS):
        for node in path:
            own_priors[:, [g]], priors[[g]] = step([nodes[node]], own_priors[:, [g]], priors[[g]])
    return step(leaves, own_priors, priors, model.speaker_weight)[1]


def backed_off(parts, least):
    """b(g) among the parts of the Gaussians, followed by those of the nodes."""
    chains = [[parts[g], *(parts[SHAPE[0] + node] for node in path[::-1])] for g, path in enumerate(PATHS)]
    return [next((part for part in chain if part[1] >= least), chain[-1]) for chain in chains]


def plain_printed(model, recordings):
    leaves, nodes = leaves_and_nodes(model)
    both = [gathered(leaves + nodes, n, f) for n, f in recordings]
    vy, left = plain_jfa(both, model.speaker_weight, lambda parts: backed_off(parts, model.min_count))
    return vy[: SHAPE[0]] + [plain_dz(part) for part in backed_off(left, model.min_count)]


def plain_residual(model, recordings):
    leaves, nodes = leaves_and_nodes(model)
    vy, left = plain_jfa([gathered(leaves, n, f) for n, f in recordings], model.speaker_weight)
    _, n, f = zip(*left, strict=True)
    chosen = backed_off(left + gathered(nodes, np.array(n), np.array(f)), model.min_count)
    return vy + [
        plain_dz(part) * (1 if part is own else model.node_weight) for part, own in zip(chosen, left, strict=True)
    ]


def structural(random, kind, node_ranks=(3, 2), **more):
    jfa = replace(random_model(random, 3, 2), speaker_weight=0.7)
    v, u = (Subspace(random.normal(0, 0.3, (NODES, SHAPE[1], rank)).astype("f")) for rank in node_ranks)
    nodes = Nodes(Hierarchy(jfa.ubm, TREE), v, Diagonal(random.uniform(0.02, 0.2, (NODES, SHAPE[1])).astype("f")), u)
    return jfa, kind(**vars(jfa), nodes=nodes, **more)


def sparse(random, rows, shape=SHAPE):
    """Statistics in which many Gaussians have few frames, and some none."""
    n = random.exponential(4, (rows, shape[0])) * (random.random((rows, shape[0])) > 0.15)
    f = n[..., None] * random.normal(size=(rows, *shape))
    return Statistics(n.astype("f"), f.astype("f"))


def error_from(plain, model, random, sizes):
    statistics, cuts = sparse(random, sum(sizes)), np.cumsum(sizes)[:-1]
    n, f = np.split(statistics.n.astype(float), cuts), np.split(statistics.f * model.ubm.deviations, cuts)
    expected = [plain(model, list(zip(*speaker, strict=True))) for speaker in zip(n, f, strict=True)]
    return relative_error(model.adapt(statistics, np.array(sizes)) * model.ubm.deviations, np.array(expected))


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
@pytest.mark.parametrize("node_ranks", [(3, 2), (1, 4), (0, 0)], ids=str)
def test_speaker_priors_follow_equations_11_and_12(random, node_ranks, sizes):
    _, model = structural(random, SpeakerPriors, node_ranks)
    assert error_from(plain_speaker_priors, model, random, sizes) < 1e-4


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
@pytest.mark.parametrize("least", [2, 5, 12, 1000])
def test_printed_back_off_follows_equations_13_and_14(random, least, sizes):
    _, model = structural(random, PrintedBackOff, min_count=least)
    assert error_from(plain_printed, model, random, sizes) < 1e-4


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
@pytest.mark.parametrize("least", [2, 5, 12, 1000])
def test_back_off_for_z_alone_matches_a_plain_version(random, least, sizes):
    _, model = structural(random, BackOff, (0, 0), min_count=least, node_weight=0.6)
    assert error_from(plain_residual, model, random, sizes) < 1e-4


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
@pytest.mark.parametrize("back_off", ["printed", "scaled"])
def test_a_tree_that_is_switched_off_gives_jfa(random, back_off, sizes):
    ubm, corpus = random_gmm(random, *SHAPE), Corpus.of(sparse(random, 60), np.full(20, 3))
    statistics, sizes = sparse(random, sum(sizes)), np.array(sizes)
    settings = replace(SETTINGS, variant="back-off", back_off=back_off, min_count=0)
    found = train_sjfa(ubm, TREE, corpus, settings).adapt(statistics, sizes)
    assert relative_error(found, train_jfa(ubm, corpus, SETTINGS).adapt(statistics, sizes)) < 1e-4


def test_training_passes_down_the_means_that_adaptation_finds(random):
    hierarchy, statistics, sizes = (
        Hierarchy(random_gmm(random, *SHAPE), TREE),
        sparse(random, 60),
        np.repeat([1, 3], 15),
    )
    nodes, means = train_nodes(hierarchy, Corpus.of(statistics, sizes), SETTINGS)
    found = hierarchy.at_gaussians(means.swapaxes(0, 1), hierarchy.lowest)
    expected = nodes.speaker_means(hierarchy.summed(statistics), remove_sessions=True)
    assert relative_error(found[:15], expected[:15]) < 1e-4


def trained_without_node_5(random, **options):
    """Gaussians 0 and 5 are those of node 5, whose parent is node 2."""
    statistics = sparse(random, 60)
    statistics.n[:, [0, 5]] = statistics.f[:, [0, 5]] = 0
    corpus = Corpus.of(statistics, np.full(20, 3))
    return train_sjfa(random_gmm(random, *SHAPE), TREE, corpus, replace(SETTINGS, **options))


@pytest.mark.parametrize("diagonal", ["relevance", "em"])
def test_a_node_without_training_data_passes_on_its_parents_mean(random, diagonal):
    model = trained_without_node_5(random, variant="speaker-priors", diagonal=diagonal)
    n, f = statistics = sparse(random, 1)
    n += 3
    nodes, mean = leaves_and_nodes(model)[1], np.zeros(SHAPE[1])
    for node in 0, 2:
        vy, (left,) = plain_jfa([less(gathered([nodes[node]], n[0], f[0] * model.ubm.deviations), [mean])])
        mean = mean + vy[0] + plain_dz(left)
    found = model.nodes.speaker_means(model.nodes.hierarchy.summed(statistics), True)[0] * model.ubm.deviations
    assert relative_error(found[[0, 5]], np.array([mean, mean])) < 1e-3


def test_the_scaled_threshold_is_the_printed_one_at_two_minutes_and_follows_the_length(random):
    _, printed = structural(random, PrintedBackOff, min_count=2000)
    scaled, call = replace(printed, is_scaled=True), sparse(random, 1)
    for frames in 12_000, 600:
        own = call.weighted(frames / call.n.sum(axis=1))
        expected = replace(printed, min_count=2000 * frames / 12_000).adapt(own)
        assert relative_error(scaled.adapt(own), expected) < 1e-5
    assert relative_error(printed.adapt(own), expected) > 0.1


def test_back_off_passes_over_a_node_without_training_data(random):
    model = trained_without_node_5(random, variant="back-off")
    assert model.stand_ins(np.full((1, 6), 4), np.full((1, NODES), 8)).tolist() == [[2, 3, 6, 4, 3, 2]]


def random_prior(random, columns):
    return TreePrior(TREE, random.uniform(0.02, 0.3, (4, columns)).astype("f"))


def dense_prior(prior):
    """The matrix that takes standard normal factors, one for each node and column, to the supervector."""
    levels = [np.eye(nodes.max() + 1)[nodes] for nodes in [*TREE.ancestors, np.arange(6)]]
    deviations = np.sqrt(prior.variances, dtype=float)
    return np.hstack([np.kron(below, np.diag(own)) for below, own in zip(levels, deviations, strict=True)])


@pytest.mark.parametrize("columns", [1, 4, 16, 17, 39])
def test_the_two_passes_equal_the_dense_posterior(random, columns):
    prior, statistics = random_prior(random, columns), sparse(random, 5, (6, columns))
    matrix = dense_prior(prior)
    rows = [posterior(matrix, n.repeat(columns), f.ravel()) for n, f in zip(*statistics, strict=True)]
    expected = np.reshape([matrix @ mean for mean, _ in rows], statistics.f.shape)
    assert relative_error(prior.estimate(statistics), expected) < 1e-5


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
def test_joint_adaptation_with_a_tree_prior_equals_the_dense_posterior(random, sizes):
    model = replace(random_model(random, 3, 2), residual=random_prior(random, SHAPE[1]))
    statistics, expected = sparse(random, sum(sizes)), []
    speaker = np.hstack([dense(model.speaker), dense_prior(model.residual)])
    for n, f in each_speaker(statistics, sizes):
        matrix = np.hstack([np.vstack([speaker] * len(n)), block_diag(*[dense(model.session)] * len(n))])
        expected.append(speaker @ posterior(matrix, n.ravel(), f.ravel())[0][: speaker.shape[1]])
    found = model.adapt(statistics, np.array(sizes), jointly=True)
    assert relative_error(found, np.reshape(expected, (-1, *SHAPE))) < 1e-3


@pytest.mark.parametrize("minimum_divergence", [False, True])
@pytest.mark.parametrize("rank", [1, 3, 4])
def test_an_em_step_for_one_gaussian_matches_float64(random, rank, minimum_divergence):
    term, statistics = Subspace(random.normal(0, 0.3, (1, 5, rank)).astype("f")), sparse(random, 30, (1, 5))
    v, objective, correlations, weighted, moments = term.loadings[0].astype(float), 0, 0, 0, 0
    for (n,), (f,) in zip(*statistics, strict=True):
        y, gain = posterior(v, n, f)
        second = np.linalg.inv(np.eye(rank) + n * v.T @ v) + np.outer(y, y)
        objective, correlations = objective + gain, correlations + np.outer(f, y)
        weighted, moments = weighted + n * second, moments + second
    expected = correlations @ np.linalg.inv(weighted)
    sums = term.expect(statistics)
    assert sums.objective == pytest.approx(objective, rel=1e-4)
    assert relative_error(symmetric.unpacked(sums.moments, rank), moments) < 1e-4
    expected = expected @ np.linalg.cholesky(moments / 30) if minimum_divergence else expected
    assert relative_error(term.maximised(sums, minimum_divergence).loadings[0], expected) < 1e-3
