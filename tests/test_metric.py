"""The learned metric over the columns, and the supervector's share in V's span."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import random_gmm, relative_error

from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.metric import learned_metric
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.supervectors import KernelSettings, Supervectors


def covariance(random, size):
    root = np.eye(size) + 0.25 * random.normal(size=(size, size))
    return root @ root.T


def test_the_metric_recovers_planted_speaker_and_noise_covariances(random):
    between, within = covariance(random, 4), covariance(random, 4)
    sizes = random.integers(1, 6, 400)
    speakers = random.multivariate_normal(np.zeros(4), between, (len(sizes), 40)).repeat(sizes, axis=0)
    f = speakers + random.multivariate_normal(np.zeros(4), within, speakers.shape[:2])
    corpus = Corpus.of(Statistics(np.ones(f.shape[:2], np.float32), f.astype(np.float32)), sizes)
    metric = learned_metric(Jfa.relevance_map(random_gmm(random, 40, 4), 14), corpus)
    inverse = np.linalg.inv(between + within)
    found, expected = metric @ metric, inverse @ between @ inverse
    assert relative_error(found / np.trace(found), expected / np.trace(expected)) < 0.05


def test_single_recordings_give_no_metric(random):
    corpus = Corpus.of(Statistics(np.ones((5, 3), np.float32), np.ones((5, 3, 2), np.float32)), np.ones(5, int))
    assert learned_metric(Jfa.relevance_map(random_gmm(random, 3, 2), 14), corpus) is None


def test_linear_scores_pass_through_the_metric(random):
    metric = covariance(random, 3).astype(np.float32)
    model = replace(Jfa.relevance_map(random_gmm(random, 5, 3), 14), metric=metric)
    test = Statistics(np.full((1, 5), 2, np.float32), random.standard_normal((1, 5, 3), np.float32))
    assert relative_error(LinearBackend(model).tests(test)[0], (test.f[0] @ metric).ravel() / 10) < 1e-5


def test_saturation_discounts_the_frames_of_a_busy_gaussian(random):
    model = replace(Jfa.relevance_map(random_gmm(random, 3, 2), 14), saturation=4)
    test = Statistics(np.float32([[0, 4, 12]]), np.float32([[[0, 0], [4, 8], [12, -12]]]))
    counts = np.array([0, 2, 3])  # n / (1 + n / 4)
    expected = np.array([[0, 0], [1, 2], [1, -1]]) * counts[:, None] / counts.sum()
    assert relative_error(LinearBackend(model).tests(test)[0], expected.ravel()) < 1e-6


@pytest.mark.parametrize("metric", [None, np.diag(np.float32([1, 2, 3]))], ids=["plain", "metric"])
def test_a_supervector_has_the_share_asked_for_in_the_span_of_v(random, metric):
    ubm = random_gmm(random, 8, 3)
    speaker = Subspace.random(ubm.shape, 4, random).with_rank(5)  # the zero column spans nothing
    model = replace(Jfa.relevance_map(ubm, 14), speaker=speaker, metric=metric)
    offset = random.standard_normal(ubm.shape, np.float32)

    def scaled(rows):
        return (rows * np.sqrt(ubm.weights)[:, None] * (1 if metric is None else np.diag(metric))).ravel()

    span = np.transpose([scaled(speaker.loadings[..., column]) for column in range(4)])
    inside = span @ np.linalg.lstsq(span, scaled(offset))[0]
    outside = scaled(offset) - inside
    expected = 0.3**0.5 * inside / np.linalg.norm(inside) + 0.7**0.5 * outside / np.linalg.norm(outside)
    assert relative_error(Supervectors(model, KernelSettings(subspace_share=0.3))(offset[None])[0], expected) < 1e-4
