"""Factor posteriors against dense algebra, and EM against planted models."""

import numpy as np
import pytest
from conftest import draw_frames, plain_statistics, random_gmm, relative_error
from scipy.linalg import block_diag

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.em import EmSettings, fit
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.joint import joint_factors
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.factors.training import JfaSettings, train_jfa
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Statistics

SHAPE = 6, 4
SIZE = 24
RANKS = [(3, 2), (4, 5), (0, 2), (3, 0), (0, 0)]
GROUPS = [[1, 1, 1], [3, 1, 4, 2]]


def observed(random, offsets):
    """Statistics of frames drawn around means that are moved by offsets (B, G, D)."""
    n = random.uniform(1, 40, (*offsets.shape[:2], 1)).astype(np.float32)
    f = n * offsets + np.sqrt(n) * random.standard_normal(offsets.shape, np.float32)
    return Statistics(n[..., 0], f.astype(np.float32))


def random_subspace(random, rank):
    return Subspace(random.normal(0, 0.3, (*SHAPE, rank)).astype(np.float32))


def random_model(random, speaker_rank, session_rank):
    residual = Diagonal(random.uniform(0.02, 0.2, SHAPE).astype(np.float32))
    speaker, session = random_subspace(random, speaker_rank), random_subspace(random, session_rank)
    return Jfa(random_gmm(random, *SHAPE), speaker, residual, session, speaker_weight=1.0)


def dense(term):
    if isinstance(term, Diagonal):
        return np.diag(np.sqrt(np.broadcast_to(term.variances, SHAPE).ravel(), dtype=np.float64))
    return term.loadings.reshape(SIZE, term.rank).astype(np.float64)


def flat(statistics):
    """A count and a sum for each entry of each row's supervector."""
    n, f = (part.astype(np.float64) for part in statistics)
    return np.repeat(n, SHAPE[1], axis=1), f.reshape(len(f), SIZE)


def posterior(matrix, n, f):
    """The mean of standard normal factors behind offsets of matrix @ factors, and what they add to the likelihood."""
    precision = np.eye(matrix.shape[1]) + matrix.T * n @ matrix
    mean = np.linalg.solve(precision, matrix.T @ f)
    return mean, (mean @ precision @ mean - np.linalg.slogdet(precision)[1]) / 2


def objective(term, statistics):
    return sum(posterior(dense(term), n, f)[1] for n, f in zip(*flat(statistics), strict=True))


def each_speaker(statistics, sizes):
    return zip(*(np.split(part, np.cumsum(sizes)[:-1]) for part in flat(statistics)), strict=True)


@pytest.mark.parametrize("rank", [1, 2, 5, 8, 17])
def test_factors_equal_the_dense_posterior(random, rank):
    subspace, statistics = random_subspace(random, rank), observed(random, random.normal(size=(9, *SHAPE)))
    expected = [posterior(dense(subspace), n, f)[0] for n, f in zip(*flat(statistics), strict=True)]
    assert relative_error(subspace.factors(statistics), np.array(expected)) < 1e-4


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
@pytest.mark.parametrize("ranks", RANKS, ids=str)
def test_adaptation_in_turn_takes_x_then_y_then_z(random, ranks, sizes):
    model, statistics = random_model(random, *ranks), observed(random, random.normal(size=(sum(sizes), *SHAPE)))
    v, d, u = map(dense, (model.speaker, model.residual, model.session))
    expected = []
    for counts, sums in each_speaker(statistics, sizes):
        n = counts.sum(0)
        f = sum(own_f - own_n * (u @ posterior(u, own_n, own_f)[0]) for own_n, own_f in zip(counts, sums, strict=True))
        vy = v @ posterior(v, n, f)[0]
        expected.append(vy + d @ posterior(d, n, f - n * vy)[0])
    found = model.adapt(statistics, np.array(sizes), jointly=False)
    assert relative_error(found, np.reshape(expected, (-1, *SHAPE))) < 1e-4


@pytest.mark.parametrize("sizes", GROUPS, ids=str)
@pytest.mark.parametrize("ranks", RANKS, ids=str)
def test_joint_adaptation_equals_the_dense_posterior(random, ranks, sizes):
    model, statistics = random_model(random, *ranks), observed(random, random.normal(size=(sum(sizes), *SHAPE)))
    speaker = np.hstack([dense(model.speaker), dense(model.residual)])
    offsets, ys, xs = [], [], []
    for n, f in each_speaker(statistics, sizes):
        matrix = np.hstack([np.vstack([speaker] * len(n)), block_diag(*[dense(model.session)] * len(n))])
        y_and_z, x = np.split(posterior(matrix, n.ravel(), f.ravel())[0], [speaker.shape[1]])
        offsets.append(speaker @ y_and_z)
        ys.append(y_and_z[: ranks[0]])
        xs.extend(x)
    y, x = joint_factors(model.speaker, model.residual, model.session, statistics, np.array(sizes))
    np.testing.assert_allclose(y, ys, atol=2e-3)
    np.testing.assert_allclose(x.ravel(), xs, atol=2e-3)
    found = model.adapt(statistics, np.array(sizes), jointly=True)
    assert relative_error(found, np.reshape(offsets, (-1, *SHAPE))) < 1e-3


@pytest.mark.parametrize("relevance", [0.5, 16])
def test_map_follows_the_relevance_formula(random, relevance):
    ubm = random_gmm(random, *SHAPE)
    frames = draw_frames(random, ubm, 100) + 0.5
    offsets = Jfa.relevance_map(ubm, relevance).adapt(Aligner(ubm, 0).statistics(frames)[0])
    n, f, _ = plain_statistics(ubm, frames)
    expected = (f + relevance * ubm.means) / (n[:, None] + relevance)
    np.testing.assert_allclose(ubm.shifted(offsets[0]).means, expected, atol=1e-4)


@pytest.mark.parametrize("jointly", [False, True])
@pytest.mark.parametrize("ranks", RANKS, ids=str)
def test_no_data_returns_the_prior(random, ranks, jointly):
    nothing = Statistics(np.zeros((2, SHAPE[0]), np.float32), np.zeros((2, *SHAPE), np.float32))
    np.testing.assert_array_equal(random_model(random, *ranks).adapt(nothing, jointly=jointly), np.zeros((2, *SHAPE)))


@pytest.mark.parametrize("minimum_divergence", [False, True])
@pytest.mark.parametrize("rank", [3, 4, None], ids=["odd rank", "even rank", "diagonal"])
def test_em_never_lowers_its_objective(random, rank, minimum_divergence):
    offsets = random_subspace(random, 3).offsets(random.normal(size=(80, 3))) + random.normal(0, 0.2, (80, *SHAPE))
    statistics = observed(random, offsets)
    term = Subspace.random(SHAPE, rank, random) if rank else Diagonal.of_relevance(SHAPE[0], 100)
    history = []
    for _ in range(12):
        history.append(objective(term, statistics))
        sums = term.expect(statistics)
        assert sums.objective == pytest.approx(history[-1], rel=1e-4)
        term = term.maximised(sums, minimum_divergence)
    assert np.diff(history).min() > -1e-6 * history[-1]
    assert history[-1] > 1.2 * history[0]


def test_a_planted_diagonal_is_recovered(random):
    variances = random.uniform(0.05, 0.5, SHAPE)
    corpus = Corpus.of(observed(random, random.normal(0, np.sqrt(variances), (1500, *SHAPE))), np.ones(1500, int))
    found = fit(Diagonal.of_relevance(SHAPE[0], 14), corpus.blocks(), EmSettings(iterations=6, tolerance=0))
    assert relative_error(found.variances, variances) < 0.1


@pytest.mark.parametrize(("tolerance", "passes"), [(0, 7), (1, 2)])
def test_em_stops_at_the_limit_or_at_a_small_gain(random, tolerance, passes):
    statistics, reads = observed(random, random.normal(size=(30, *SHAPE))), []
    blocks = [lambda: reads.append(1) or statistics]
    fit(Subspace.random(SHAPE, 2, random), blocks, EmSettings(iterations=7, tolerance=tolerance), log_likelihood=-1e6)
    assert len(reads) == passes


@pytest.fixture(scope="module", params=[8, 24], ids="{} recordings a speaker".format)
def planted(request):
    """A UBM, V, U and a corpus. Its factors have exactly unit covariance, which leaves only the estimator's error."""
    random, shape, speakers, takes = np.random.default_rng(0), (32, 24), 3600 // request.param, request.param
    v, u = random.normal(0, 0.3, (768, 3)), random.normal(0, 0.2, (768, 2))
    y, x = (
        np.linalg.qr(random.normal(size=size))[0] * size[0] ** 0.5 for size in [(speakers, 3), (speakers * takes, 2)]
    )
    offsets = np.repeat(y @ v.T, takes, axis=0) + x @ u.T
    corpus = Corpus.of(observed(random, offsets.reshape(-1, *shape)), np.full(speakers, takes))
    return random_gmm(random, *shape), v, u, corpus


@pytest.mark.parametrize("order", ["uvd", "vdu", "vud"])
def test_planted_subspaces_are_recovered(planted, order):
    ubm, v, u, corpus = planted
    fixed = {"diagonal": "relevance", "relevance": 14, "speaker_weight": 1, "minimum_divergence": True}
    model = train_jfa(ubm, corpus, JfaSettings(speaker_rank=3, session_rank=2, order=order, iterations=10, **fixed))
    for term, expected in (model.speaker, v), (model.session, u):
        found = term.loadings.reshape(len(expected), -1)
        assert relative_error(found @ found.T, expected @ expected.T) < 0.1


@pytest.mark.parametrize("order", ["uvd", "vdu", "vud"])
def test_a_gaussian_that_saw_no_frames_does_no_harm(random, order):
    statistics = observed(random, random.normal(size=(40, *SHAPE)))
    statistics.n[:, 2] = statistics.f[:, 2] = 0
    settings = JfaSettings(speaker_rank=3, session_rank=2, order=order, diagonal="em", speaker_weight=0)
    model = train_jfa(random_gmm(random, *SHAPE), Corpus.of(statistics, np.full(10, 4)), settings)
    offsets = model.adapt(observed(random, random.normal(size=(3, *SHAPE))))
    assert 0.1 < np.abs(offsets).max() < 10
    assert not model.speaker.loadings[2].any()


def test_ranks_shrink_to_what_the_data_can_show(random):
    corpus = Corpus.of(observed(random, random.normal(size=(6, *SHAPE))), np.array([3, 1, 1, 1]))
    model = train_jfa(random_gmm(random, *SHAPE), corpus, JfaSettings(speaker_rank=10, session_rank=10))
    assert (model.speaker.rank, model.session.rank) == (3, 2)


def test_sessions_need_several_recordings_of_a_speaker(random):
    corpus = Corpus.of(observed(random, random.normal(size=(6, *SHAPE))), np.ones(6, int))
    with pytest.raises(SjfaError, match="several recordings"):
        train_jfa(random_gmm(random, *SHAPE), corpus, JfaSettings(speaker_rank=2, session_rank=2))
