"""The corpus recipe on real speech."""

import json
import shutil

import numpy as np
import pytest
from conftest import rows_in, run_program, sjfa, write_rows

pytestmark = pytest.mark.corpus

# EER in percent, on dev and eval, of the prototype that the corpus's README gives; ours may be 0.3 points worse.
PROTOTYPE = {
    "map-llr": (8.71, 15.92),
    "map-svm": (8.26, 15.48),
    "isv-llr": (7.10, 12.33),
    "isv-svm": (7.33, 13.11),
    "jfa-llr": (6.34, 12.48),
    "jfa-svm": (8.50, 15.00),
}
UNADAPTED = [*PROTOTYPE, "sjfa-llr", "sjfa-svm", "ivector-plda"]
SYSTEMS = [*UNADAPTED, "progressive-llr", "progressive-svm"]


@pytest.fixture(scope="module")
def corpus(shared):
    return shared / "libriphone"


@pytest.fixture(scope="module")
def finished(corpus, tmp_path_factory):
    """The recipe's folder."""
    work = tmp_path_factory.mktemp("work")
    result = run_program("recipe", "corpus", corpus, work, "--systems", ",".join(SYSTEMS))
    assert result.returncode == 0, result.stderr
    yield work
    shutil.rmtree(work)


@pytest.fixture(scope="module")
def rates(corpus, finished):
    """What eval prints, by set and system."""

    def of(name, system):
        scores = finished / f"scores/{name}/{system}.txt"
        return json.loads(sjfa("eval --json", corpus / name / "trials", scores).stdout)

    return {name: {system: of(name, system) for system in SYSTEMS} for name in ("dev", "eval")}


@pytest.mark.parametrize("system", PROTOTYPE)
def test_a_system_is_as_accurate_as_the_prototype(rates, system):
    for name, prototype in zip(rates, PROTOTYPE[system], strict=True):
        assert 100 * rates[name][system]["eer"] <= prototype + 0.3, name


def test_the_ivectors_are_no_worse_than_kaldis(rates):
    assert rates["eval"]["ivector-plda"]["eer"] <= 0.1293


def test_the_structural_svm_reaches_its_error_rates(rates):
    assert rates["eval"]["sjfa-svm"]["eer"] <= 0.125
    assert rates["eval"]["sjfa-svm"]["min_dcf"] <= 0.05


@pytest.mark.parametrize("name", ["dev", "eval"])
def test_the_best_structural_system_beats_every_other(rates, name):
    assert min(UNADAPTED, key=lambda system: rates[name][system]["eer"]).startswith("sjfa")


@pytest.mark.parametrize("backend", ["llr", "svm"])
@pytest.mark.parametrize(("rate", "most"), [("eer", 0.083), ("min_dcf", 0.033)])
def test_adaptation_cuts_the_error_rates(rates, backend, rate, most):
    assert rates["eval"][f"progressive-{backend}"][rate] <= min(
        most, {"llr": 0.6, "svm": 0.7}[backend] * rates["eval"][f"sjfa-{backend}"][rate]
    )


@pytest.mark.parametrize(("backend", "models"), [("llr", "speakers"), ("svm", "svms")])
def test_models_that_meet_only_impostors_do_not_drift_to_them(corpus, finished, empty, backend, models):
    """False alarms are counted at the threshold of dev's EER, that of the unadapted system with TZ-norm."""
    dev = np.array([float(row[2]) for row in rows_in(finished / f"scores/dev/sjfa-{backend}-base-tz.txt")])
    order, labels = np.argsort(dev), np.array([row[2] == "target" for row in rows_in(corpus / "dev/trials")])
    misses, false_alarms = labels[order].cumsum() / labels.sum(), 1 - (~labels[order]).cumsum() / (~labels).sum()
    threshold = dev[order][np.argmax(misses >= false_alarms)]

    write_rows("impostors", [row[:2] for row in rows_in(corpus / "eval/trials") if row[2] == "nontarget"])
    files = finished / f"sjfa/{models}/eval", finished / "stats/eval", "impostors", "-"
    cohort = "--cohort", finished / "stats/background", "--cohort-list", corpus / "background/utt2spk"

    def accepted(*options):
        result = sjfa("score --cohort-per-speaker 3", *files, *cohort, *options)
        return np.mean([float(line.split()[2]) > threshold for line in result.stdout.splitlines()])

    adapting = "--progressive", "unsupervised", "--wmap", finished / f"sjfa/wmap-{backend}"
    adapted = accepted(*adapting, "--norm", "tza")
    assert adapted <= accepted("--norm", "tz")
