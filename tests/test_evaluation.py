"""Error rates, and the eval command."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, rows_in, sjfa, write_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.special import ndtr

from sjfa_tools.evaluation.rates import Costs, Ranking, Roc
from sjfa_tools.reports.det import det_figure

tied_scores = st.lists(st.integers(-6, 6), min_size=1, max_size=40).map(lambda values: np.array(values, float))


def operating_points(targets, nontargets):
    """(miss rate, false-alarm rate) at every threshold."""
    return np.array([[np.mean(targets < t), np.mean(nontargets >= t)] for t in [*targets, *nontargets, np.inf]])


def evaluated(targets, nontargets, options=""):
    trials = [("target", score) for score in targets] + [("nontarget", score) for score in nontargets]
    write_rows("key", [("m", f"t{i}", label) for i, (label, _) in enumerate(trials)])
    write_rows("system.txt", [("m", f"t{i}", score) for i, (_, score) in enumerate(trials)][::-1])
    return json.loads(sjfa(f"eval key system.txt --json {options}").stdout)


@given(tied_scores, tied_scores, st.integers(0, 6))
def test_eer_is_where_the_convex_hull_meets_the_diagonal(targets, nontargets, lead):
    facets = ConvexHull([*operating_points(targets + lead, nontargets), (1, 1)]).equations
    expected = max(-offset / (a + b) for a, b, offset in facets if a + b < -1e-9)
    assert Roc.of(targets + lead, nontargets).eer() == pytest.approx(expected, abs=1e-9)


@given(tied_scores, tied_scores, st.floats(0.1, 20), st.floats(0.1, 20), st.floats(0.001, 0.999))
def test_minimum_dcf_is_the_least_over_all_thresholds(targets, nontargets, c_miss, c_fa, prior):
    expected = (operating_points(targets, nontargets) @ [c_miss * prior, c_fa * (1 - prior)]).min()
    found = Roc.of(targets, nontargets).dcf(Costs(c_miss=c_miss, c_fa=c_fa, p_target=prior)).min()
    assert found == pytest.approx(expected, abs=1e-9)


def test_eer_of_two_normal_distributions(random):
    assert Roc.of(random.normal(2, 1, 20000), random.normal(0, 1, 20000)).eer() == pytest.approx(ndtr(-1), abs=0.005)


def test_published_synthetic_scores(shared, empty):
    labels, scores = np.loadtxt(shared / "samples/scores/dev-1.txt").T
    result = evaluated(*(scores[(labels == label) & ~np.isnan(scores)] for label in (1, -1)))
    assert (result["targets"], result["nontargets"]) == (451, 495)
    assert result["eer"] == pytest.approx(0.0616, abs=5e-5)
    assert result["min_dcf"] == pytest.approx(0.064208, abs=5e-7)
    assert result["min_dcf_norm"] == pytest.approx(0.64208, abs=5e-6)


def test_scores_of_a_weak_system(shared, empty):
    result = evaluated(*(np.loadtxt(shared / f"samples/scores/{name}_scores") for name in ("true_speaker", "impostor")))
    assert (result["targets"], result["nontargets"]) == (1072, 10530)
    assert result["eer"] == pytest.approx(0.3665, abs=5e-5)
    assert (result["min_dcf"], result["min_dcf_norm"]) == pytest.approx((0.1, 1))


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer", "min_dcf"),
    [([2] * 3, [2] * 7, 0.5, 0.1), ([2, 3], [0, 1], 0, 0), ([0, 1], [2, 3], 0.5, 0.1), ([1, 2], [0, 1], 0.25, 0.05)],
    ids=["all equal", "perfect", "reversed", "one tie"],
)
def test_limits(empty, targets, nontargets, eer, min_dcf):
    result = evaluated(targets, nontargets, "--det det.png")
    assert (result["eer"], result["min_dcf"]) == pytest.approx((eer, min_dcf))


def test_costs_and_prior_can_be_set(empty):
    result = evaluated([1, 2], [0, 0, 0, 1], "--c-miss 2 --c-fa 3 --p-target 0.8")
    assert (result["min_dcf"], result["min_dcf_norm"]) == pytest.approx((0.6 * 0.25, 0.25))


def test_each_system_gets_a_line(empty):
    evaluated([1, 2], [0, 1])
    write_rows("flat.txt", [(model, test, 3) for model, test, _ in rows_in("key")])
    lines = sjfa("eval key system.txt flat.txt --json").stdout.splitlines()
    assert [json.loads(line)["eer"] for line in lines] == [0.25, 0.5]
    table = sjfa("eval key system.txt flat.txt").stdout.splitlines()
    assert [line.split()[:2] for line in table[1:-1]] == [["system", "25.00%"], ["flat", "50.00%"]]


@pytest.mark.parametrize(("name", "start"), [("det.png", b"\x89PNG"), ("plots/det.pdf", b"%PDF")])
def test_the_plot_has_the_format_of_its_name(empty, name, start):
    evaluated([1, 2], [0, 1], f"--det {name}")
    assert Path(name).read_bytes().startswith(start)


def test_det_curves_are_in_normal_deviates(random):
    systems = {f"d{lead}": Roc.of(random.normal(lead, 1, 5000), random.normal(0, 1, 5000)) for lead in (1, 2)}
    (axes,) = det_figure(systems, Costs()).axes
    assert [text.get_text().split()[0] for text in axes.get_legend().get_texts()] == ["d1", "d2"]
    for lead, line in zip((1, 2), axes.lines[:2], strict=True):
        points = line.get_xydata()
        np.testing.assert_allclose(points[(np.abs(points) < 1.5).all(1)].sum(1), -lead, atol=0.12)


@pytest.mark.parametrize(
    ("key", "scores", "message"),
    [
        ("m a target\nm b nontarget\nm c nontarget", "m a 1\nm b 0", "'m c' has no score"),
        ("m a target\nm b nontarget", "m a 1\nm b nan", "line 2"),
        ("m a target\nm b nontarget", "m a 1\nm b 0\nm a 2", "line 3"),
        ("m a target\nm b maybe", "m a 1\nm b 0", "maybe"),
        ("m a\nm b", "m a 1\nm b 0", "line 1"),
        ("m a target\nm b target", "m a 1\nm b 0", "0 non-targets"),
    ],
)
def test_no_trial_is_dropped_quietly(empty, key, scores, message):
    Path("key").write_text(key)
    Path("scores").write_text(scores)
    assert message in refused("eval key scores --det det.png")


@pytest.mark.parametrize("distance", [-3, 0.5, 2, 30])
def test_the_best_threshold_gives_the_minimum_dcf(random, distance):
    targets, nontargets = (random.normal(mean, 1, 300).round(1) for mean in (distance, 0))
    ranking = Ranking(targets, nontargets)
    threshold = ranking.best_threshold(Costs())
    cost = 0.1 * np.mean(targets < threshold) + 0.99 * np.mean(nontargets >= threshold)
    assert cost == pytest.approx(ranking.plain_roc().dcf(Costs()).min())
