"""The corpus recipe on real speech."""

import json
import shutil

import pytest
from conftest import run_program, sjfa

# EER in percent, on dev and eval, of the prototype that the corpus's README gives; ours may be 0.3 points worse.
PROTOTYPE = {
    "map-llr": (8.71, 15.92),
    "map-svm": (8.26, 15.48),
    "isv-llr": (7.10, 12.33),
    "isv-svm": (7.33, 13.11),
    "jfa-llr": (6.34, 12.48),
    "jfa-svm": (8.50, 15.00),
}


@pytest.fixture(scope="module")
def rates(shared, tmp_path_factory):
    """What eval prints, by set and system."""
    corpus, work, systems = shared / "libriphone", tmp_path_factory.mktemp("work"), [*PROTOTYPE, "sjfa-llr", "sjfa-svm"]
    result = run_program("recipe", "corpus", corpus, work, "--systems", ",".join(systems))
    assert result.returncode == 0, result.stderr

    def of(name, system):
        return json.loads(sjfa("eval --json", corpus / name / "trials", work / f"scores/{name}/{system}.txt").stdout)

    found = {name: {system: of(name, system) for system in systems} for name in ("dev", "eval")}
    shutil.rmtree(work)
    return found


@pytest.mark.parametrize("system", PROTOTYPE)
def test_a_system_is_as_accurate_as_the_prototype(rates, system):
    for name, prototype in zip(rates, PROTOTYPE[system], strict=True):
        assert 100 * rates[name][system]["eer"] <= prototype + 0.3, name


def test_the_structural_svm_reaches_its_error_rates(rates):
    assert rates["eval"]["sjfa-svm"]["eer"] <= 0.125
    assert rates["eval"]["sjfa-svm"]["min_dcf"] <= 0.05


@pytest.mark.parametrize("name", ["dev", "eval"])
def test_the_best_structural_system_beats_every_other(rates, name):
    assert min(rates[name], key=lambda system: rates[name][system]["eer"]).startswith("sjfa")
