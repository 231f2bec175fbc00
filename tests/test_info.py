"""info and convert, on every kind of file."""

import json

import kaldiio
import numpy as np
import pytest
from conftest import converted, flip_byte, refused, sjfa

from sjfa_tools.formats.toolkits.htk import read_htk

FACTS = {
    "corpus/dev": {"kind": "data folder", "recordings": 12},
    "corpus/dev/audio": {"kind": "audio folder", "recordings": 12},
    "corpus/dev/audio/d000-0.wav": {"kind": "audio", "rate": 8000, "channels": 1},
    "corpus/dev/trials": {"kind": "key", "trials": 16, "targets": 8, "nontargets": 8},
    "corpus/dev/utt2spk": {"rows": 12},
    "feats": {"kind": "features", "recordings": 12, "columns": 48},
    "feats/d000-0.htk": {"kind": "features", "columns": 48},
    "ubm": {"kind": "ubm", "gaussians": 8, "columns": 48},
    "stats": {"kind": "statistics", "count": 12, "gaussians": 8},
    "jfa": {"kind": "model", "speaker_rank": 4, "session_rank": 2},
    "speakers": {"kind": "speakers", "count": 4},
    "svms": {"kind": "svms", "count": 4},
    "scores.txt": {"kind": "scores", "trials": 16},
}
SHAPES = {
    "ubm": {"weights": (8,), "means": (8, 48), "variances": (8, 48)},
    "stats": {"ids": (12,), "n": (12, 8), "f": (12, 8, 48)},
    "jfa": {"means": (8, 48), "speaker_loadings": (8, 48, 4), "session_loadings": (8, 48, 2)},
    "speakers": {"ids": (4,), "means": (4, 8, 48)},
    "svms": {"ids": (4,), "weights": (4, 8, 48), "biases": (4,)},
}


def facts_of(path):
    return json.loads(sjfa("info --json", path).stdout)


@pytest.mark.parametrize("name", FACTS)
def test_info_says_what_a_file_holds(chain, name):
    facts = facts_of(chain / name)
    assert {key: facts.get(key) for key in FACTS[name]} == FACTS[name]
    assert sjfa("info", chain / name).stdout.splitlines()[0].split(None, 1) == ["kind", facts["kind"]]


@pytest.mark.parametrize("name", ["feats", "feats/d000-0.htk", *SHAPES, "scores.txt"])
def test_info_says_what_made_a_file(chain, name):
    facts = facts_of(chain / name)
    assert facts["program"].startswith("sjfa-tools")
    assert facts["command"]
    assert facts["settings"]


@pytest.mark.parametrize("line", ["convert ubm out.npz", "eval corpus/dev/trials scores.txt --det det.png"])
def test_info_knows_what_convert_and_eval_write(work, line):
    sjfa(line)
    assert facts_of(line.split()[-1])["kind"] not in ("features", "text")


def test_statistics_count_every_frame(chain):
    assert facts_of(chain / "stats")["frames"] == len(converted(chain / "feats")["features"])


@pytest.mark.parametrize("file", ["ubm", "feats/d000-0.htk", "stats/shard-00003.safetensors"])
def test_info_verifies_checksums(work, file):
    flip_byte(file, -9)
    assert "checksum" in refused("info", "stats" if file.startswith("stats") else file)


@pytest.mark.parametrize("name", SHAPES)
def test_convert_writes_the_named_arrays(chain, name):
    arrays = converted(chain / name)
    assert {key: arrays[key].shape for key in SHAPES[name]} == SHAPES[name]


def test_convert_keeps_features_as_they_are(chain):
    folder = converted(chain / "feats")
    assert len(folder["ids"]) == 12
    for name, part in zip(folder["ids"], np.split(folder["features"], np.cumsum(folder["lengths"])[:-1]), strict=True):
        path = chain / f"feats/{name}.htk"
        np.testing.assert_array_equal(part, read_htk(path))
        np.testing.assert_array_equal(converted(path)["features"], part)


@pytest.mark.parametrize("text", [False, True])
def test_an_archive_of_vectors_is_described_but_is_no_features(empty, text):
    kaldiio.save_ark("a.ark", {"a": np.ones(3), "b": np.ones(3)}, scp="a.scp", text=text)
    assert facts_of("a.ark") == {"kind": "vectors", "count": 2, "columns": 3, "file_format": "Kaldi archive"}
    for name in "a.ark", "a.scp":
        assert "a.ark, 'a': holds a vector" in refused(f"train-ubm {name} ubm")
    kaldiio.save_ark("a.ark", {"a": np.ones(3), "b": np.ones(4)}, text=text)
    assert facts_of("a.ark") == {"kind": "vectors", "count": 2, "file_format": "Kaldi archive"}


def test_info_gives_the_bounds_of_pretrained_without_its_network(empty):
    low, high = json.loads(sjfa("info pretrained --json").stdout)["bounds"]
    assert low < -2.29 < 2.29 < high
