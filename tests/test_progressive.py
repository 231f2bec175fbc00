"""The scores of progressive adaptation, against the direct method in float64 and against ordinary enrolment."""

import contextlib
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from conftest import contents, converted, make, relative_error, rows_in, sjfa, write_rows
from libsvm.svmutil import svm_train
from test_commands import scores_of, speaker_of, two_cores
from test_structural_commands import VARIANTS, train
from test_wmap import facts, wmap_of
from threadpoolctl import threadpool_limits

from sjfa_tools.scoring.supervectors import KernelSettings, Supervectors
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.speakers import Speakers

ENROLMENT = {"d000": ["d000-0"], "d001": ["d001-0"], "d002": ["d002-0"], "d003": ["d003-0", "d003-1"]}
COHORT = "--cohort stats-bg --cohort-list corpus/background/utt2spk"
TOLERANCE = {"speakers": 1e-4, "svms": 0.02}  # svm-train stops at libsvm's usual tolerance
both_back_ends = pytest.mark.parametrize("models", ["speakers", "svms"])


def set_scene(chain, folder):
    """The chain with ENROLMENT, a shuffled list `trials`, and for each back end its TZ scores and its WMAP."""
    with contextlib.chdir(shutil.copytree(chain, folder, dirs_exist_ok=True)):
        write_rows("corpus/dev/enrol", [(model, *names) for model, names in ENROLMENT.items()])
        trials = [
            (model, test, "target" if speaker_of(test) == model else "nontarget")
            for model, own in ENROLMENT.items()
            for test, _ in rows_in("corpus/dev/utt2spk")
            if test not in own
        ]
        write_rows("trials", np.random.default_rng(0).permutation(trials))
        make("speakers")
        make("svms")
        for models in "speakers", "svms":
            sjfa(f"score {models} stats trials tz-{models}.txt --norm tz {COHORT}")
            sjfa(f"train-wmap trials tz-{models}.txt wmap-{models} --prior 0.3")
    return folder


def unsupervised(models):
    return f"--progressive unsupervised --wmap wmap-{models} {COHORT}"


def scored(models, options, rows=None, tests="stats"):
    """Scores in the order of the trials, which are `trials` unless rows are given."""
    rows = rows_in("trials") if rows is None else rows
    write_rows("some", rows)
    found = scores_of(f"score {models} {tests} some - {options}")
    assert list(found) == [tuple(row[:2]) for row in rows]
    return np.array(list(found.values()))


def wmap_in(path):
    shown = facts(path)
    classes = (np.transpose(list(shown[f"{name}_mixture"].values())) for name in ("target", "impostor"))
    return wmap_of(*classes, shown["prior"])


class Direct:
    """Estimates a model again from all its recordings, a tuple of (id, weight), and scores the cohort again."""

    def __init__(self, folder, are_svms):
        self.jfa, self.are_svms, self.statistics = Speakers(folder / "speakers").jfa(), are_svms, {}
        for stored in Shards(folder / "stats"), Shards(folder / "stats-bg"):
            n, f = (part.astype(float) for part in stored.statistics(np.arange(len(stored))))
            self.statistics |= {name: (np.repeat(n[i], f.shape[2]), f[i].ravel()) for i, name in enumerate(stored.ids)}
        self.cohort, self.kernel = stored.ids, Supervectors(self.jfa, KernelSettings())
        self.model, self.test, self.t_spread = cache(self.model), cache(self.test), cache(self.t_spread)

    def low_rank(self, subspace, n, f):
        loadings = subspace.loadings.reshape(len(f), -1).astype(float)
        return loadings @ np.linalg.solve(np.eye(subspace.rank) + loadings.T * n @ loadings, loadings.T @ f)

    def sums(self, recordings):
        """Equations 5 and 6, after each recording has lost its own session offset."""
        parts = [(weight, *self.statistics[name]) for name, weight in recordings]
        return sum(w * np.array([n, f - n * self.low_rank(self.jfa.session, n, f)]) for w, n, f in parts)

    def offsets(self, n, f):
        vy = self.jfa.speaker_weight * self.low_rank(self.jfa.speaker, n, f)
        variances = np.broadcast_to(self.jfa.residual.variances, self.jfa.ubm.shape).ravel()
        return vy + (f - n * vy) * variances / (1 + n * variances)

    def supervector(self, n, f):
        return self.kernel(self.offsets(n, f).reshape(1, *self.jfa.ubm.shape))[0]

    def vector(self, n, f):
        if self.are_svms:
            return self.supervector(n, f)
        worth = 1 / (1 + n / self.jfa.saturation)
        return ((worth * f).reshape(self.jfa.ubm.shape) @ self.jfa.metric).ravel() / (worth @ n) * self.jfa.ubm.shape[1]

    def test(self, name):
        return self.vector(*self.sums([(name, 1)]))

    def others(self, name):
        return [other for other in self.cohort if speaker_of(other) != speaker_of(name)]

    def model(self, recordings):
        if not self.are_svms:
            return self.offsets(*self.sums(recordings)), 0
        vectors = np.array([self.supervector(*self.sums(recordings)), *map(self.test, self.others(recordings[0][0]))])
        gram = np.c_[np.arange(1, len(vectors) + 1), vectors @ vectors.T]
        rows = [dict(enumerate(row)) for row in gram.tolist()]
        svm = svm_train([1] + [-1] * (len(rows) - 1), rows, "-t 4 -c 1 -e 1e-7 -q")
        return np.ravel(svm.get_sv_coef()) @ vectors[np.array(svm.get_sv_indices()) - 1], -svm.rho[0]

    def raw(self, recordings, vector):
        weights, bias = self.model(recordings)
        return weights @ vector + bias

    def t_spread(self, test):
        scores = [self.raw(((other, 1),), self.test(test)) for other in self.others(test)]
        return np.mean(scores), np.std(scores)

    def t_score(self, recordings, test):
        mean, deviation = self.t_spread(test)
        return (self.raw(recordings, self.test(test)) - mean) / deviation

    def z_normalised(self, score, recordings):
        scores = [self.t_score(recordings, other) for other in self.cohort]
        return (score - np.mean(scores)) / np.std(scores)

    def own_score(self, recordings):
        """The TZ score of a model's pooled recordings against itself."""
        n, f = self.sums(recordings)
        vector = self.vector(n, f if self.are_svms else f - n * self.low_rank(self.jfa.session, n, f))
        scores = [self.raw(((other, 1),), vector) for other in self.cohort]
        return self.z_normalised((self.raw(recordings, vector) - np.mean(scores)) / np.std(scores), recordings)

    @threadpool_limits.wrap(limits=1)  # libsvm's threads only slow such small problems
    def scores(self, trials, weights, norm, least_change=0.25, z_above=0, shift=-1):
        found = np.empty(len(trials))
        for model, names in ENROLMENT.items():
            held = in_force = for_z = initial = tuple((name, 1) for name in names)
            for row in (row for row, trial in enumerate(trials) if trial[0] == model):
                test, weight, learned = trials[row][1], weights[row], sum(w for _, w in held) - len(names)
                if norm == "none":
                    found[row] = self.raw(in_force, self.test(test))
                else:
                    found[row] = self.z_normalised(self.t_score(in_force, test), for_z)
                if norm == "tza" and shift < 0:
                    first, now = self.model(initial)[0], self.model(in_force)[0]
                    found[row] *= (first @ now / np.linalg.norm(first) / np.linalg.norm(now)) ** 0.8
                elif norm == "tza":
                    found[row] -= min(shift, self.own_score(initial) / 16) * learned / (len(names) + learned)
                held += ((test, weight),) * bool(weight)
                if weight and sum(w for _, w in held[len(in_force) :]) >= least_change:
                    in_force, for_z = held, held if norm == "tza" and weight > z_above else for_z
        return found


@pytest.fixture(scope="module")
def scene(chain, tmp_path_factory):
    return set_scene(chain, tmp_path_factory.mktemp("scene"))


@pytest.fixture(autouse=True)
def staged(scene, empty):
    shutil.copytree(scene, empty, dirs_exist_ok=True, ignore=shutil.ignore_patterns("audio", "feats*"))


@pytest.fixture(scope="module")
def direct(scene):
    return {models: Direct(scene, models == "svms") for models in ("speakers", "svms")}


@both_back_ends
@pytest.mark.parametrize(
    ("mode", "norm", "settings"),
    [
        *((mode, norm, {}) for mode in ("unsupervised", "oracle", "threshold") for norm in ("none", "tz", "tza")),
        ("unsupervised", "tza", {"least_change": 0, "shift": 0}),
        ("unsupervised", "tza", {"least_change": 0, "z_above": 0.3, "shift": 0.1}),
        ("unsupervised", "tza", {"z_above": 0.3, "shift": 3}),
        ("unsupervised", "none", {"least_change": 0.9}),
    ],
    ids=str,
)
def test_scores_and_weights_are_those_of_the_direct_method(direct, models, mode, norm, settings):
    trials, initial = rows_in("trials"), np.array([float(row[2]) for row in rows_in(f"tz-{models}.txt")])
    options, weights = {
        "unsupervised": (f"{unsupervised(models)} --protocol paper", wmap_in(f"wmap-{models}")(initial)),
        "oracle": (f"--progressive oracle {COHORT * (norm != 'none')}", [row[2] == "target" for row in trials]),
        "threshold": (f"--progressive threshold --threshold 1 {COHORT}", initial >= 1),
    }[mode]
    options += "".join(f" --{name.replace('_', '-')} {value}" for name, value in settings.items())
    found = scored(models, f"{options} --norm {norm} --history history")
    used = {(model, test): float(weight) for model, test, weight, *_ in rows_in("history")[1:]}
    np.testing.assert_allclose([used[model, test] for model, test, _ in trials], weights, atol=1e-4)
    expected = direct[models].scores(trials, np.array(weights, float), norm, **settings)
    np.testing.assert_allclose(found, expected, atol=TOLERANCE[models] * expected.std())
    unadapted = direct[models].scores(trials, np.zeros(len(trials)), norm)
    assert np.abs(unadapted - expected).max() > 10 * TOLERANCE[models] * expected.std()


@both_back_ends
@pytest.mark.parametrize("norm", ["none", "tz", "tza"])
def test_weight_0_leaves_a_model_unchanged(models, norm):
    found = scored(models, f"--progressive threshold --threshold 1000 --norm {norm} {COHORT} --save saved")
    np.testing.assert_allclose(found, scored(models, "" if norm == "none" else f"--norm tz {COHORT}"), atol=1e-4)
    assert contents("saved") == contents(models)


@pytest.mark.parametrize("kind", ["map", "isv", "jfa", *VARIANTS])
def test_weight_1_equals_enrolling_on_both_recordings(kind):
    model = {"map": "ubm", "jfa": "jfa"}.get(kind, "model")
    if kind == "isv":
        make("jfa", "--speaker-rank 0", to="model")
    elif kind in VARIANTS:
        sjfa("build-tree ubm tree --shape 2/2 --by divergence")
        train(kind)
    sjfa(f"adapt {model} stats-bg others")
    for name, recordings in ("one", ["d000-0"]), ("two", ["d000-0", "d000-1"]):
        write_rows("enrol", [("m", *recordings)])
        sjfa(f"adapt {model} stats {name} --enrol enrol")
        sjfa(f"svm-train {name} others {name}-svm")
    rows = [("m", "d000-1", "target"), *(("m", f"d00{speaker}-2", "nontarget") for speaker in range(4))]
    for ending, tolerance in ("", 1e-5), ("-svm", 0.005):
        found = scored(f"one{ending}", f"--progressive oracle --save saved{ending}", rows)
        before, after = (scored(f"{name}{ending}", "", rows) for name in ("one", "two"))
        assert relative_error(found, np.r_[before[0], after[1:]]) < tolerance < relative_error(found, before) / 2
    np.testing.assert_allclose(converted("saved")["means"], converted("two")["means"], atol=1e-5)


@both_back_ends
def test_no_score_depends_on_a_later_trial(models):
    rows, options = rows_in("trials"), f"{unsupervised(models)} --norm tza"
    whole = scored(models, options)
    for count in 9, 20, 33:
        np.testing.assert_allclose(scored(models, options, rows[:count]), whole[:count], atol=1e-4)
    assert np.abs(scored(models, f"{options} --protocol independent") - whole).max() > 0.01


def test_revised_weights_give_the_model_that_their_final_values_would(direct):
    models = "speakers"
    sjfa(f"score {models} stats trials out.txt {unsupervised(models)} --least-change 0 --save saved --history history")
    write_rows("first", rows_in("trials")[:20])
    sjfa(f"score {models} stats first out.txt {unsupervised(models)} --history early")
    final, early = ({(row[0], row[1]): float(row[2]) for row in rows_in(name)[1:]} for name in ("history", "early"))
    assert max(abs(final[trial] - weight) for trial, weight in early.items()) > 0.01
    for model, weights in zip(ENROLMENT, Speakers(Path("saved")).sums(np.arange(4)).f, strict=True):
        expected = direct[models].sums([(test, weight) for (own, test), weight in final.items() if own == model])[1]
        assert relative_error(weights.ravel(), expected) < 1e-4


@both_back_ends
@pytest.mark.parametrize("protocol", ["independent", "paper"])
def test_a_score_depends_only_on_its_models_earlier_trials(models, protocol):
    rows, options = rows_in("trials"), f"{unsupervised(models)} --norm tza --protocol {protocol}"
    whole, own = scored(models, options), [row for row, trial in enumerate(rows) if trial[0] == "d002"]
    np.testing.assert_allclose(scored(models, options, rows[:20]), whole[:20], atol=1e-4)
    np.testing.assert_allclose(scored(models, options, [rows[row] for row in own]), whole[own], atol=1e-4)
    turned = scored(models, options, rows[:20] + rows[:19:-1])
    np.testing.assert_allclose(turned[:20], whole[:20], atol=1e-4)
    assert np.abs(turned[:19:-1] - whole[20:]).max() > 0.1


@both_back_ends
@pytest.mark.parametrize("mode", ["unsupervised", "threshold"])
def test_only_the_oracle_reads_the_labels(models, mode):
    options = unsupervised(models) if mode == "unsupervised" else f"--progressive threshold --threshold 1 {COHORT}"
    assert list(scored(models, options, [row[:2] for row in rows_in("trials")])) == list(scored(models, options))


@two_cores
@both_back_ends
def test_many_models_score_alike_on_any_number_of_cores(models):
    """There are enough trials for several pieces of parallel work, and several batches of estimates in each."""
    rows, options = rows_in("trials"), f"{unsupervised(models)} --norm tza --protocol independent"
    alone, copies = scored(models, options), range(22)
    write_rows("enrol", [(f"{model}.{copy}", *names) for copy in copies for model, names in ENROLMENT.items()])
    sjfa("adapt jfa stats speakers --enrol enrol")
    make("svms")
    many = [(f"{model}.{copy}", test) for model, test, _ in rows for copy in copies]
    one, two = (scored(models, f"{options} -j {jobs} --save on-{jobs}", many) for jobs in (1, 2))
    assert list(one) == list(two)
    assert contents("on-1") == contents("on-2")
    np.testing.assert_allclose(one, np.repeat(alone, len(copies)), atol=TOLERANCE[models])
