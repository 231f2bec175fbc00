"""The corpus recipe on real speech."""

import json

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


def test_every_system_is_as_accurate_as_the_prototype(shared, tmp_path):
    corpus = shared / "libriphone"
    result = run_program("recipe", "corpus", corpus, tmp_path, "--systems", ",".join(PROTOTYPE))
    assert result.returncode == 0, result.stderr
    for column, name in enumerate(["dev", "eval"]):
        scores = [tmp_path / f"scores/{name}/{system}.txt" for system in PROTOTYPE]
        for row in map(json.loads, sjfa("eval --json", corpus / name / "trials", *scores).stdout.splitlines()):
            assert 100 * row["eer"] <= PROTOTYPE[row["system"]][column] + 0.3, (name, row)
