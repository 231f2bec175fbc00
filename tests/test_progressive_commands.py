"""Saved models, histories, refusals and reruns of progressive adaptation, and the options that its recipes need."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import converted, file_states, make, refused, rows_in, sjfa, write_rows
from test_progressive import COHORT, ENROLMENT, both_back_ends, scored, set_scene, unsupervised
from test_wmap import facts

from sjfa_tools.reports.shift import shift_figure

SCORE = "score speakers stats trials out.txt"
GENDERS = "--by-gender corpus/dev --by-gender corpus/background"


@pytest.fixture(scope="module")
def scene(chain, tmp_path_factory):
    return set_scene(chain, tmp_path_factory.mktemp("scene"))


@pytest.fixture(autouse=True)
def staged(scene, empty):
    shutil.copytree(scene, empty, dirs_exist_ok=True, ignore=shutil.ignore_patterns("audio", "feats-bg"))


def history_in(text):
    """Each row's words, and its weight and score."""
    rows = [line.split() for line in text.splitlines()[1:]]
    return [row[:2] + row[3:4] for row in rows], [
        [float(row[2]), 0 if row[4] == "-" else float(row[4])] for row in rows
    ]


@both_back_ends
@pytest.mark.parametrize(
    ("options", "tests"),
    [
        ("--norm none --least-change 0.9", "stats"),
        ("--norm tz", "stats"),
        ("--norm tza", "feats"),
        ("--norm tza --z-above 0.5", "stats"),
        ("--norm tza --protocol paper --shift 3", "stats"),
        (f"--norm tza {GENDERS}", "stats"),
    ],
)
def test_two_halves_give_the_whole(models, options, tests):
    """One model has trials in the first half only, and one in the second only."""
    if GENDERS in options:
        sjfa(f"score {models} stats trials tz.txt --norm tz {COHORT} {GENDERS}")
        sjfa(f"train-wmap trials tz.txt wmap-{models}")
    rows, options = rows_in("trials"), f"{unsupervised(models)} {options}"
    first, second = [row for row in rows[:22] if row[0] != "d000"], [row for row in rows[22:] if row[0] != "d001"]
    whole = scored(models, f"{options} --save whole --history history", first + second)
    halves = (
        scored(models, f"{options} --save half", first, tests),
        scored("half", f"{options} --save both", second, tests),
    )
    np.testing.assert_allclose(np.concatenate(halves), whole, atol=2e-3 if models == "svms" else 1e-4)
    name = "weights" if models == "svms" else "means"
    np.testing.assert_allclose(converted("both")[name], converted("whole")[name], atol=1e-4)
    found, expected = history_in(sjfa("info --history both").stdout), history_in(Path("history").read_text())
    assert found[0] == expected[0]
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)


@both_back_ends
def test_by_gender_equals_a_cohort_of_that_gender(models):
    genders = dict(rows_in("corpus/dev/spk2gender") + rows_in("corpus/background/spk2gender"))
    rows, options = rows_in("trials"), "--progressive threshold --threshold 1 --norm tza"
    whole = scored(models, f"{options} {COHORT} {GENDERS}")
    for gender in "mf":
        write_rows("cohort", [row for row in rows_in("corpus/background/utt2spk") if genders[row[1]] == gender])
        own = [row for row, trial in enumerate(rows) if genders[trial[0]] == gender]
        found = scored(models, f"{options} --cohort stats-bg --cohort-list cohort", [rows[row] for row in own])
        np.testing.assert_allclose(found, whole[own], atol=1e-4)


def test_a_history_lists_the_enrolment_and_then_the_tests_as_they_came():
    sjfa(f"{SCORE} --progressive oracle --norm tz {COHORT} --save saved --history history")
    header, *rows = rows_in("history")
    expected = []
    for model, names in ENROLMENT.items():
        expected += [[model, name, "1", "enrolment"] for name in names]
        expected += [
            [m, test, str(int(label == "target")), "oracle"] for m, test, label in rows_in("trials") if m == model
        ]
    assert header == ["model", "id", "weight", "source", "initial-score"]
    assert [row[:4] for row in rows] == expected
    initial = {(model, test): float(score) for model, test, score in rows_in("tz-speakers.txt")}
    assert {(row[0], row[1]): float(row[4]) for row in rows if row[4] != "-"} == pytest.approx(initial, abs=1e-4)
    assert sjfa("info --history saved").stdout == Path("history").read_text()
    assert history_in(sjfa("info --history svms").stdout)[0] == [[*row[:2], row[3]] for row in rows if row[4] == "-"]
    assert facts("history") == {"kind": "history", "rows": 48}
    assert facts("saved").items() >= {"kind": "speakers", "count": 4, "tests_met": 43, "their_weight": 7}.items()


def test_saved_models_serve_as_those_enrolled_on_the_same_recordings():
    for models in "speakers", "svms":
        sjfa(f"score {models} stats trials - --progressive oracle --save saved-{models}")
    sjfa("svm-train saved-speakers impostors retrained")
    assert sjfa("info --history retrained").stdout == sjfa("info --history saved-svms").stdout
    write_rows("corpus/dev/enrol", [(model, *(f"{model}-{take}" for take in range(3))) for model in ENROLMENT])
    make("speakers")
    make("svms")
    rows = [row for row in rows_in("trials") if row[2] == "nontarget"]
    for saved, enrolled, options, tests in [
        ("saved-speakers", "speakers", f"--norm tz {COHORT}", "stats"),
        ("saved-speakers", "speakers", "--method frames", "feats"),
        ("saved-svms", "svms", "", "stats"),
        ("retrained", "svms", "", "stats"),
    ]:
        np.testing.assert_allclose(*(scored(each, options, rows, tests) for each in (saved, enrolled)), atol=2e-3)
    np.testing.assert_allclose(converted("saved-speakers")["means"], converted("speakers")["means"], atol=1e-5)
    assert "score --save" in refused("score retrained stats trials out.txt --progressive oracle")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"--norm tza {COHORT}", "add --progressive"),
        ("--save saved", "needs --progressive"),
        ("--history history", "needs --progressive"),
        (f"--progressive oracle --norm zt {COHORT}", "none, tz or tza"),
        ("--progressive oracle --method frames", "not --method frames"),
        ("--progressive oracle --norm tza", "--cohort"),
        ("--progressive oracle --wmap wmap-speakers", "--wmap needs --progressive unsupervised"),
        (f"--progressive unsupervised {COHORT}", "needs --wmap"),
        ("--progressive unsupervised --wmap wmap-speakers", "needs --cohort"),
        ("--progressive threshold", "needs --cohort"),
        ("--progressive oracle --history out.txt", "a name of their own"),
        ("--progressive oracle --history same --save same", "a name of their own"),
    ],
)
def test_options_that_do_not_go_together_are_bad_usage(options, message):
    assert message in refused(f"{SCORE} {options}", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"--progressive unsupervised --wmap ubm {COHORT}", "expected a WMAP"),
        (unsupervised("svms"), "another system's scores"),
        (f"{unsupervised('svms')} --trust-wmap", "another system's scores"),
        (f"{unsupervised('speakers')} --cohort-per-speaker 2", "another system's scores"),
        (f"{unsupervised('speakers')} {GENDERS}", "another system's scores"),
        ("--progressive oracle --save speakers", "is an input too"),
        ("--progressive oracle --save stats", "is an input too"),
        ("--progressive oracle --save stats-bg", "stats-bg"),
        ("--progressive oracle --history trials", "trials"),
        ("--progressive oracle --history tz-svms.txt", "tz-svms.txt"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    assert message in refused(f"{SCORE} {options}")


def test_svms_are_not_saved_over_their_impostors():
    assert "is an input too" in refused("score svms stats trials out.txt --progressive oracle --save impostors")


def test_a_wmap_of_another_model_is_refused():
    sjfa("adapt ubm stats speakers --enrol corpus/dev/enrol")
    assert "another system's scores" in refused(f"{SCORE} {unsupervised('speakers')} --save saved --history history")


def test_a_wmap_without_a_record_needs_trust():
    expected = scored("speakers", unsupervised("speakers"))
    write_rows("bare.txt", rows_in("tz-speakers.txt")[::-1])
    sjfa("train-wmap trials bare.txt wmap-speakers --prior 0.3")
    assert "--trust-wmap" in refused(f"{SCORE} {unsupervised('speakers')}")
    assert list(scored("speakers", f"{unsupervised('speakers')} --trust-wmap")) == list(expected)


@pytest.mark.parametrize("options", ["", f"--norm zt {COHORT}", f"--norm tz {COHORT} --progressive oracle"])
def test_a_wmap_is_trained_only_on_unadapted_tz_scores(options):
    sjfa(f"{SCORE} {options}")
    assert "with --norm tz alone" in refused("train-wmap trials out.txt wmap")


@both_back_ends
def test_a_test_that_a_model_holds_is_refused(models):
    line = "stats some out.txt --progressive oracle"
    write_rows("some", [("d001", "d000-0", "nontarget"), ("d003", "d003-1", "target")])
    assert f"the model 'd003' of {models} already holds 'd003-1'" in refused(f"score {models} {line}")
    write_rows("some", [("d000", "d000-1", "target")] * 2)
    assert "d000-1" in refused(f"score {models} {line}")
    rows = [("d000", "d001-1", "nontarget"), ("d000", "d000-1", "target")]
    scored(models, "--progressive oracle --save saved", rows)
    message = refused(f"score saved {line}")
    assert "the model 'd000' of saved already holds 'd000-1', so it is no test of that model;" in message
    scored("saved", "--progressive oracle", rows[:1])  # it weighed nothing


def test_a_test_without_weight_is_not_learned_before_it_is_tried_again():
    line = f"{unsupervised('speakers')} --least-change 0 --prior 0.001"
    scored("speakers", f"{line} --save first --history history", [("d000", "d000-1")])
    assert rows_in("history")[2][1:3] == ["d000-1", "0"]
    scored("first", f"{line} --prior 0.9 --history history", [("d000", "d000-2"), ("d000", "d000-1")])
    assert [float(row[2]) > 0 for row in rows_in("history")[2:5]] == [False, True, True]


def test_the_oracle_needs_labels():
    write_rows("trials", [row[:2] for row in rows_in("trials")])
    assert "oracle learns from the labels" in refused(f"{SCORE} --progressive oracle --save saved")


def test_models_need_their_sums_and_tests_their_statistics():
    write_rows("some", [("d000-0", "d000-1", "target"), ("d000-0", "d000-2", "target")])
    line = "stats some - --progressive oracle"
    sjfa("adapt jfa stats each")
    sjfa("svm-train each impostors each-svm")
    assert "with --enrol or --sums\n" in refused(f"score each {line}")
    assert "and then svm-train" in refused(f"score each-svm {line}")
    assert "needs statistics or features" in refused("score svms each trials out.txt --progressive oracle")
    sjfa("adapt jfa stats each --sums")
    enrolled = scored("speakers", "--progressive oracle", [("d000", *row[1:]) for row in rows_in("some")])
    found = scored("each", "--progressive oracle", [("d000-0", *row[1:]) for row in rows_in("some")])
    np.testing.assert_allclose(found, enrolled, atol=1e-5)
    make("speakers", "--estimate jointly")
    assert "--estimate in-turn" in refused(f"{SCORE} --progressive oracle")


def test_a_rerun_does_only_what_is_missing_or_stale():
    line = f"{SCORE} {unsupervised('speakers')} --save saved"
    sjfa(line)
    before, first, means = file_states("."), rows_in("out.txt"), converted("saved")["means"]
    sjfa(line)
    assert file_states(".") == before
    shutil.rmtree("saved")
    sjfa(line)
    np.testing.assert_array_equal(converted("saved")["means"], means)
    sjfa(f"{line} --history history")
    assert (len(rows_in("history")), rows_in("out.txt")) == (49, first)
    sjfa("train-wmap trials tz-speakers.txt wmap-speakers --gaussians 1")
    line += " --prior 0.5"
    sjfa(line)
    assert rows_in("out.txt") != first
    assert not np.allclose(converted("saved")["means"], means)


def test_the_oracle_runs_again_when_a_label_changes():
    sjfa(f"{SCORE} --progressive oracle")
    write_rows("trials", [(*row[:2], "nontarget") for row in rows_in("trials")])
    sjfa(f"{SCORE} --progressive oracle")
    np.testing.assert_allclose([float(row[2]) for row in rows_in("out.txt")], scored("speakers", ""), atol=1e-5)


def test_the_shift_plot_follows_each_class_by_its_models_earlier_trials(random):
    models, labels = random.choice(list("abc"), 300).tolist(), random.random(300) < 0.3
    earlier = np.array([models[:row].count(model) for row, model in enumerate(models)])
    (panel,) = shift_figure({"system": np.where(labels, 5 + 2 * earlier, -earlier)}, labels, models).axes
    (x, targets), (other_x, impostors) = (line.get_data() for line in panel.lines)
    assert [line.get_label() for line in panel.lines] == ["targets", "impostors"]
    assert len(x) == len(other_x) == 10
    np.testing.assert_allclose([targets, impostors], [5 + 2 * x, -other_x])


def test_eval_draws_the_shift_and_prints_the_same_table():
    line = "eval trials tz-speakers.txt tz-svms.txt"
    assert sjfa(f"{line} --shift-plot shift.png").stdout == sjfa(line).stdout
    assert Path("shift.png").read_bytes().startswith(b"\x89PNG")
    assert "trials" in refused(f"{line} --shift-plot trials")


def test_eval_shows_published_rates_beside_the_systems_that_have_them():
    Path("paper.toml").write_text("tz-svms = { eer = 0.0424, min-dcf = 0.0199 }\nother = { eer = 0.5 }\n")
    line = "eval trials tz-speakers.txt tz-svms.txt"
    plain, beside = (
        [row.split() for row in sjfa(line + more).stdout.splitlines()] for more in ("", " --beside paper.toml")
    )
    assert beside[1:-1] == [plain[1], [*plain[2][:4], "4.24%", "0.0199", *plain[2][4:]]]
    without, published = map(json.loads, sjfa(f"{line} --beside paper.toml --json").stdout.splitlines())
    assert {name: published[name] for name in published.keys() - without.keys()} == {
        "published_eer": 0.0424,
        "published_min_dcf": 0.0199,
    }
    for entry in "{ eer = 4.24 }", "{ err = 0.04 }", "0.04":
        Path("paper.toml").write_text(f"tz-svms = {entry}\n")
        assert "expected fractions" in refused(f"{line} --beside paper.toml")


def test_a_subset_keeps_what_was_extracted(chain):
    shutil.copytree(chain / "corpus/dev", "dev")
    write_rows("dev/wav.scp", [row for row in rows_in("dev/wav.scp") if row[0] not in ("d000-0", "d001-1")])
    sjfa("extract-plp dev few")
    line = "prepare subset", chain / "corpus/dev", "out", "--extracted", "few"
    assert "has no features for 6 trials" in refused(*line)
    assert "6 trials" in sjfa(*line, "--allow-missing").stderr
    assert [row[0] for row in rows_in("out/utt2spk")] == [row[0] for row in rows_in("dev/wav.scp")]
    assert [row[0] for row in rows_in("out/enrol")] == ["d001", "d002", "d003"]
    assert rows_in("out/trials") == [row for row in rows_in("dev/trials") if row[0] != "d000" and row[1] != "d001-1"]


def test_saved_models_are_neither_tested_on_what_they_learned_nor_taken_for_initial_ones():
    rows = rows_in("trials")
    write_rows("first", rows[: len(rows) // 2])
    write_rows("second", rows[len(rows) // 2 :])
    sjfa("score speakers stats first out.txt --progressive oracle --save saved")
    assert "already holds" in refused("score saved stats first again.txt")
    assert "have learned from their trials" in refused("adapt jfa stats saved")
    sjfa(f"score saved stats second again.txt --norm tz {COHORT}")
    assert "the initial models" in refused("train-wmap second again.txt wmap")


def test_a_trial_above_the_z_weight_is_learned_at_once():
    write_rows("some", [["d000", "d000-2"], ["d000", "d002-1"]])
    line = f"score speakers stats some - {unsupervised('speakers')} --norm tza --z-above 0.3 --least-change"
    assert sjfa(line, 1).stdout == sjfa(line, 0).stdout
