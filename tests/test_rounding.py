"""Rounded rows, and the compiled products, against plain matrix products."""

import numpy as np
import pytest
from conftest import relative_error

from sjfa_tools.compiled.products import with_signs
from sjfa_tools.scoring.rounding import Rounded
from sjfa_tools.scoring.scorers import Models, ProductScorer


@pytest.mark.parametrize("count", [1, 4, 5, 400])
def test_scores_against_rounded_rows_are_within_a_percent(random, count):
    rows, vectors = (random.standard_normal((size, 999), np.float32) for size in (300, count))
    rows *= np.logspace(-6, 6, 300, dtype=np.float32)[:, None]
    scale, rounded = np.linalg.norm(rows, axis=1), Rounded.of(rows)
    as_tests = ProductScorer().matrix(Models.unbiased(vectors), rounded)
    as_models = ProductScorer().matrix(Models(rounded, np.zeros(300)), vectors).T
    for found in as_tests, as_models:
        assert 1e-3 < relative_error(found / scale, vectors @ rows.T / scale) < 0.01


def test_rounding_again_changes_nothing_and_zeros_stay(random):
    rows = random.standard_normal((1, 40, 9), np.float32) * np.float32(np.arange(40)[:, None])
    once = Rounded.of(rows, np.float16)[:]
    np.testing.assert_array_equal(Rounded.of(once, np.float16)[:], once)
    assert not once[0, 0].any()


def test_products_with_bits_are_those_with_their_signs(random):
    vector, signs = random.standard_normal((8, 77), np.float32), random.choice([-1, 1], (5, 8, 77))
    found = with_signs(vector, np.packbits(signs > 0, axis=1, bitorder="little")[:, 0])
    assert relative_error(found, (signs * vector).sum(axis=(1, 2))) < 1e-5
