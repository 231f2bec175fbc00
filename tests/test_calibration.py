"""Calibration and fusion: the fit against closed forms and SciPy, and the two commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import file_states, flip_byte, make, refused, rows_in, sjfa, write_rows
from scipy.optimize import minimize

from sjfa_tools.scoring.calibration import fit_calibration
from sjfa_tools.store import texts

KEY = "corpus/dev/trials"


def gaussian_scores(random, targets, nontargets, lead, covariance):
    """Scores (systems, trials) and labels. The non-targets' mean is 1, and the targets' is `lead` above it."""
    labels = np.repeat([True, False], [targets, nontargets])
    noise = random.multivariate_normal(np.ones(len(lead)), covariance, len(labels))
    return (noise + np.outer(labels, lead)).T, labels


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_gaussian_scores_get_their_true_ratios(random, prior):
    lead, covariance = np.array([2.0, 30.0]), np.array([[1, 8], [8, 400]])
    fitted = fit_calibration(*gaussian_scores(random, 20000, 60000, lead, covariance), prior)
    weights = np.linalg.solve(covariance, lead)
    np.testing.assert_allclose(fitted.weights, weights, rtol=0.04)
    assert fitted.offset == pytest.approx(-weights @ (1 + lead / 2), abs=0.08)


@pytest.mark.parametrize("prior", [0.5, 0.01, 0.9])
def test_the_fit_is_the_minimum_that_scipy_finds(random, prior):
    scores, labels = gaussian_scores(random, 40, 300, [3, 1], [[1, 0.5], [0.5, 4]])
    tar, non = scores[:, labels], scores[:, ~labels]
    variances = (tar.var(1) + non.var(1)) / 2 + (tar.mean(1) - non.mean(1)) ** 2 / 4

    def objective(point):
        t, n = (point[:2] @ part + point[2] + np.log(prior / (1 - prior)) for part in (tar, non))
        misses = (np.log1p(np.exp(-t)).sum() + np.log1p(np.exp(-n)).mean()) / 41
        false_alarms = (np.log1p(np.exp(n)).sum() + np.log1p(np.exp(t)).mean()) / 301
        penalty = variances @ point[:2] ** 2 / 200 * (prior**2 / 40 + (1 - prior) ** 2 / 300)
        return 100 * (prior * misses + (1 - prior) * false_alarms + penalty)

    fitted = fit_calibration(scores, labels, prior)
    expected = minimize(objective, np.zeros(3), method="BFGS", jac="3-point", tol=1e-8).x
    np.testing.assert_allclose([*fitted.weights, fitted.offset], expected, atol=1e-4)


@pytest.mark.parametrize(("targets", "nontargets"), [(1, 1), (3, 5), (30, 1000)])
@pytest.mark.parametrize("prior", [0.5, 0.01])
def test_separate_classes_get_the_ratios_of_laplaces_rule(targets, nontargets, prior):
    labels = np.repeat([True, False], [targets, nontargets])
    ratios = fit_calibration(7.0 * labels[None], labels, prior)(np.array([[7.0, 0.0]]))
    shares = np.array([targets, 1]) / (targets + 1), np.array([1, nontargets]) / (nontargets + 1)
    np.testing.assert_allclose(ratios, np.log(shares[0] / shares[1]), atol=0.4)


def test_copies_constants_and_units_change_nothing(random):
    (scores,), labels = gaussian_scores(random, 300, 3000, [3], [[1]])
    expected = fit_calibration(scores[None], labels)(scores[None])
    rounded_copy = (5 - 3 * scores).astype(np.float32)
    for systems in [scores, rounded_copy], [scores, np.full(3300, 0.1)], [1e200 * scores], [1e6 + scores / 1e3]:
        np.testing.assert_allclose(fit_calibration(np.array(systems), labels)(systems), expected, atol=0.02)
    copies = fit_calibration(np.array([scores, rounded_copy]), labels).weights
    assert copies[0] == pytest.approx(-3 * copies[1], rel=1e-3)
    assert fit_calibration(np.full((1, 3300), 0.1), labels, 0.2)([[0.1, 9]]) == pytest.approx([0, 0], abs=1e-9)


def test_reading_a_calibration_loads_nothing_heavy():
    code = "import sys, sjfa_tools.store.calibration; print(*{'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.fixture
def foreign(empty, random):
    """A key and two systems' scores without records, the second in reverse order; and their calibration."""
    scores, labels = gaussian_scores(random, 40, 160, [2, 1], np.eye(2))
    write_rows("key", [("m", f"t{i}", "target" if label else "nontarget") for i, label in enumerate(labels)])
    for name, values, step in ("a.txt", scores[0], 1), ("b.txt", scores[1], -1):
        write_rows(name, [("m", f"t{i}", value) for i, value in enumerate(values)][::step])
    sjfa("train-calibration key a.txt b.txt cal --prior 0.2")
    return scores, labels


def test_the_commands_fuse_in_the_first_files_order(foreign):
    expected = fit_calibration(*foreign, 0.2)
    sjfa("calibrate cal a.txt b.txt out/fused.txt")
    rows = rows_in("out/fused.txt")
    assert [row[:2] for row in rows] == [row[:2] for row in rows_in("a.txt")]
    np.testing.assert_allclose([float(row[2]) for row in rows], expected(foreign[0]), rtol=1e-6)
    assert sjfa("calibrate cal a.txt b.txt -").stdout == Path("out/fused.txt").read_text()
    facts = json.loads(sjfa("info cal --json").stdout)
    assert (facts["kind"], facts["targets"], facts["system_2_file"]) == ("calibration", 40, "b.txt")
    assert [*facts["weights"], facts["offset"]] == pytest.approx([*expected.weights, expected.offset])
    assert json.loads(sjfa("info out/fused.txt --json").stdout)["settings"]["calibrated"]


def test_a_rerun_does_only_what_has_changed(foreign):
    sjfa("calibrate cal a.txt b.txt fused.txt")
    before, text = file_states("."), Path("fused.txt").read_text()
    for line in "train-calibration key a.txt b.txt cal --prior 0.2", "calibrate cal a.txt b.txt fused.txt":
        assert "up to date" in sjfa(line).stderr
    assert file_states(".") == before
    sjfa("train-calibration key a.txt b.txt cal")
    sjfa("calibrate cal a.txt b.txt fused.txt")
    assert Path("fused.txt").read_text() != text


def test_a_rerun_finishes_what_was_stopped_between_the_record_and_the_scores(foreign, monkeypatch):
    def write_and_stop(path, text):
        path.write_text(text)
        raise OSError("stopped")

    sjfa("calibrate cal a.txt b.txt fused.txt")
    sjfa("train-calibration key a.txt b.txt cal")
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="stopped"):
        patch.setattr(texts, "write_text", write_and_stop)
        sjfa("calibrate cal a.txt b.txt fused.txt")
    sjfa("calibrate cal a.txt b.txt fused.txt")
    assert Path("fused.txt").read_text() == sjfa("calibrate cal a.txt b.txt -").stdout


def test_a_forgotten_output_overwrites_no_scores(foreign):
    sjfa("train-calibration key a.txt one")
    assert "is not a calibration" in refused("train-calibration key a.txt b.txt")
    assert "takes 2 score files" in refused("calibrate cal a.txt b.txt")
    assert "is not a score file from calibrate" in refused("calibrate one a.txt b.txt")
    assert "both an input and the output" in refused("calibrate one a.txt a.txt")
    for line in "train-calibration key a.txt", "calibrate one a.txt":
        assert "Missing argument" in refused(line, status=2)


def test_scores_without_records_are_known_by_their_names(foreign):
    assert "trained on: a.txt, b.txt\n  given: b.txt, a.txt" in refused("calibrate cal b.txt a.txt out")
    shutil.copy("b.txt", "c.txt")
    assert "check their order" in sjfa("calibrate cal a.txt c.txt out").stderr


def test_scores_of_other_systems_are_refused(work):
    tz = "--norm tz --cohort stats-bg"
    make("scores.txt", tz, to="tz.txt")
    sjfa(f"score svms stats {KEY} svm.txt")
    sjfa(f"train-calibration {KEY} scores.txt tz.txt cal")
    Path("idle.toml").write_text("[score]\ntop = 3\nshift = 1\n")
    make("scores.txt", f"{tz} -C idle.toml", to="same.txt")
    assert "Warning" not in sjfa("calibrate cal scores.txt same.txt fused.txt").stderr
    swapped = refused("calibrate cal tz.txt scores.txt out")
    assert "system 1 of cal (scores.txt): norm none\n  tz.txt: norm tz" in swapped
    assert "svm.txt: method svm" in refused("calibrate cal svm.txt tz.txt out")
    assert "method calibration" in refused("calibrate cal fused.txt tz.txt out")
    assert "--norm tz" in refused(f"train-wmap {KEY} fused.txt wmap")
    shutil.copy("tz.txt", "copy.txt")
    assert "--trust-scores" in refused("calibrate cal scores.txt copy.txt out")
    assert sjfa("calibrate cal scores.txt copy.txt - --trust-scores").stdout == Path("fused.txt").read_text()


@pytest.mark.parametrize("line", ["train-calibration key a.txt b.txt new", "calibrate cal a.txt b.txt new"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "'m t199' has no score in b.txt"),
        (lambda rows: [*rows, rows[0]], "line 201: the trial 'm t199' is already on line 1"),
        (lambda rows: [["m", "t199", "nan"], *rows[1:]], "line 1: the score 'nan'"),
    ],
    ids=["missing", "twice", "nan"],
)
def test_faulty_trials_are_named(foreign, line, change, message):
    write_rows("b.txt", change(rows_in("b.txt")))
    assert message in refused(line)


def test_extra_trials_are_named(foreign):
    write_rows("b.txt", [*rows_in("b.txt"), ["m", "more", 1]])
    assert "'m more'" in sjfa("train-calibration key a.txt b.txt new").stderr
    assert "line 201: the trial 'm more' has no score in a.txt" in refused("calibrate cal a.txt b.txt out")


def test_doubtful_training_data_is_named(foreign):
    rows = rows_in("key")
    write_rows("key", rows[40:])
    assert "key: a calibration needs both classes: 0 targets" in refused("train-calibration key a.txt new")
    write_rows("key", rows[35:])
    write_rows("flat.txt", [[*row[:2], 2.5] for row in rows])
    write_rows("reversed.txt", [[*row[:2], -float(row[2])] for row in rows_in("a.txt")])
    warnings = sjfa("train-calibration key flat.txt reversed.txt new -q").stderr
    assert all(text in warnings for text in ["only 5 targets", "flat.txt: all its", "reversed.txt: its targets"])


def test_only_a_whole_calibration_is_used(foreign):
    assert "expected a calibration" in refused("calibrate a.txt cal b.txt out")
    flip_byte("cal", -3)
    assert "cal: its checksum is wrong" in refused("calibrate cal a.txt b.txt out")
