"""Fixtures, and the helpers and plain float64 equations that several test files use."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings
from scipy.special import logsumexp

from sjfa_tools.cli import program
from sjfa_tools.gmm.mixture import Gmm

ENVIRONMENT = dict(os.environ)  # before any fixture changes it
REPOSITORY = Path(__file__).resolve().parents[1]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import onnxruntime themselves

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("repeatable")

# Each output of the `chain` fixture, and the command that makes it.
CHAIN = {
    "corpus": "prepare synthetic {} --speakers 12 --trial-speakers 4 --recordings 3 --seconds 2",
    "feats-bg": "extract-plp corpus/background {} --cepstra 15 --energy --no-c0 --deltas 2",
    "feats": "extract-plp corpus/dev {} --cepstra 15 --energy --no-c0 --deltas 2",
    "ubm": "train-ubm feats-bg {} --gaussians 8 --iterations 2 --split-iterations 2",
    "stats-bg": "accumulate-stats ubm feats-bg {}",
    "stats": "accumulate-stats ubm feats {}",
    "jfa": "train-jfa ubm stats-bg corpus/background/utt2spk {} --speaker-rank 4 --session-rank 2 --iterations 3",
    "impostors": "adapt jfa stats-bg {}",
    "speakers": "adapt jfa stats {} --enrol corpus/dev/enrol",
    "svms": "svm-train speakers impostors {}",
    "scores.txt": "score speakers stats corpus/dev/trials {}",
}


@pytest.fixture(scope="session")
def shared():
    """The folder of samples and corpora beside the repository."""
    folder = REPOSITORY.parent / "shared"
    if not folder.is_dir():
        reason = "needs the folder 'shared' beside the repository"
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(scope="session", autouse=True)
def no_hub(tmp_path_factory):
    """No test asks a real hub or meets the user's caches, but through `segmenter`."""
    with pytest.MonkeyPatch.context() as patch:
        for name in "XDG_CACHE_HOME", "HF_HUB_CACHE", "SJFA_MODELS":
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture(scope="session")
def network(shared, no_hub):
    """The path of the local export of the default network, which SJFA_MODELS then finds."""
    if not find_spec("onnxruntime"):
        pytest.skip("needs the extra 'neural', and onnxruntime has no build for this Python")
    os.environ["SJFA_MODELS"] = str(shared / "models")
    (path,) = (shared / "models").glob("*.onnx")
    return path


@pytest.fixture(scope="session")
def segmenter(network, tmp_path_factory):
    """The one file that the tests take from the hub, or from its cache. Gives a folder for SJFA_MODELS."""
    code = "from sjfa_tools.store import hub, networks; file = hub.HubFile(**networks.pretrained_config()['segmenter'])"
    code += "; print(hub.read_model(file, 1 << 30)[0])"
    result = subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT, capture_output=True, text=True)
    if result.returncode and os.environ.get("CI") != "true":
        pytest.skip("needs the segmentation network, which cannot be downloaded")
    assert result.returncode == 0, result.stderr
    (models := tmp_path_factory.mktemp("models")).joinpath("onnx").mkdir()
    (models / network.name).symlink_to(network)
    (models / "onnx/model.onnx").symlink_to(result.stdout.strip())
    return models


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    """A folder with every output of CHAIN. Tests change only its copy, `work`."""
    folder = tmp_path_factory.mktemp("chain")
    with contextlib.chdir(folder):
        for output in CHAIN:
            make(output)
    return folder


@pytest.fixture
def work(chain, empty):
    """A working folder with every output of CHAIN."""
    return shutil.copytree(chain, empty, dirs_exist_ok=True)


def invoke(line, *more):
    """Run a command in this process. An exception that would be a traceback fails the test."""
    return CliRunner().invoke(program, [*shlex.split(line), *map(str, more)], catch_exceptions=False)


def sjfa(line, *more):
    """Run a command that must succeed."""
    result = invoke(line, *more)
    assert result.exit_code == 0, result.stderr
    return result


def make(output, options="", to=None):
    """Run a step of CHAIN, perhaps with more options or another output."""
    return sjfa(f"{CHAIN[output].format(to or output)} {options}")


def refused(line, *more, status=1):
    """The one message of a command that must fail, and leave the working folder as it was."""
    before = file_states(Path())
    result = invoke(line, *more)
    assert result.exit_code == status, result.stderr
    assert result.stdout == ""
    assert result.stderr.count("Error: ") == 1
    after = file_states(Path())
    assert not {name for name in before | after if before.get(name) != after.get(name)}, result.stderr
    return result.stderr.partition("Error: ")[2]


def run_program(*arguments, **options):
    """Run the program in a process of its own."""
    command = [sys.executable, "-m", "sjfa_tools", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def file_states(path):
    """What changes when a file at or under the path is written, or a folder is made or removed."""
    paths = Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]
    return {str(file): file.is_dir() or (file.stat().st_ino, file.stat().st_mtime_ns) for file in paths}


def converted(path):
    """The arrays that `convert --to npz` gives."""
    with tempfile.TemporaryDirectory() as folder:
        sjfa("convert --to npz", path, Path(folder) / "out.npz")
        with np.load(Path(folder) / "out.npz") as arrays:
            return dict(arrays)


def contents(path):
    """What an output holds, apart from its record, in a form that == compares exactly."""
    if str(path).endswith(".txt"):
        return Path(path).read_text()
    return {name: (array.shape, array.tobytes()) for name, array in converted(path).items()}


def rows_in(path):
    return [line.split() for line in Path(path).read_text().splitlines()]


def write_rows(path, rows):
    Path(path).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def flip_byte(path, position):
    data = bytearray(Path(path).read_bytes())
    data[position] ^= 1
    Path(path).write_bytes(data)


def relative_error(found, expected):
    """In the Frobenius norm."""
    assert np.shape(found) == np.shape(expected)
    return np.linalg.norm(np.ravel(found - expected)) / np.linalg.norm(np.ravel(expected))


def random_gmm(random, gaussians, columns, spread=1.0):
    shape = gaussians, columns
    return Gmm(random.dirichlet(np.full(gaussians, 5)), random.normal(0, spread, shape), random.uniform(0.5, 2, shape))


def draw_frames(random, gmm, count):
    chosen = random.choice(len(gmm.weights), count, p=gmm.weights)
    return random.normal(gmm.means[chosen], np.sqrt(gmm.variances[chosen])).astype(np.float32)


def log_densities(gmm, frames):
    """The weighted log density (T, G) of each frame under each Gaussian."""
    frames = frames.astype(np.float64)
    squares = [
        ((frames - mean) ** 2 / variance).sum(1) for mean, variance in zip(gmm.means, gmm.variances, strict=True)
    ]
    return np.log(gmm.weights) - (np.log(2 * np.pi * gmm.variances).sum(1) + np.transpose(squares)) / 2


def plain_statistics(gmm, frames):
    """Counts (G,), sums of frames (G, D) that are not centred, and the log-likelihood."""
    densities = log_densities(gmm, frames)
    totals = logsumexp(densities, axis=1, keepdims=True)
    posteriors = np.exp(densities - totals)
    return posteriors.sum(0), posteriors.T @ frames, totals.sum()


def plain_ratio(ubm, speaker, frames, top):
    """The mean log-likelihood ratio of two mixtures, over the UBM's best Gaussians on each frame."""
    background = log_densities(ubm, frames)
    best = np.argsort(-background, axis=1)[:, :top]
    ours, theirs = (np.take_along_axis(each, best, 1) for each in (log_densities(speaker, frames), background))
    return np.mean(logsumexp(ours, axis=1) - logsumexp(theirs, axis=1))


def plain_normalised(norm, score, model, test, cohort, speaker_of):
    """One trial's score(model, test) after the steps of `norm`, against the cohort's other speakers."""
    if norm in ("", "none"):
        return score(model, test)
    earlier, step = norm[:-1], norm[-1]
    others = [other for other in cohort if speaker_of(other) != speaker_of(model if step == "z" else test)]
    pairs = [(model, test), *((model, other) if step == "z" else (other, test) for other in others)]
    own, *impostors = [plain_normalised(earlier, score, *pair, cohort, speaker_of) for pair in pairs]
    return (own - np.mean(impostors)) / np.std(impostors)


@pytest.fixture
def one_direction(monkeypatch):
    """A system takes only the model's score of the test, as the steps of the pipeline do."""
    monkeypatch.setattr("sjfa_tools.scoring.verifier.Verifier._joined", lambda _, forward, *rest: forward)
