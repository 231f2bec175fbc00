"""I-vectors with PLDA, NAP, and symmetric normalisation, as arrays and as commands."""

import shutil
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from conftest import contents, converted, refused, relative_error, rows_in, sjfa, write_rows
from scipy.linalg import eigh, subspace_angles
from scipy.stats import multivariate_normal

from sjfa_tools.errors import SjfaError
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.ivectors import ExtractorSettings, train_extractor
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.backends.nap import nuisance_basis
from sjfa_tools.scoring.backends.plda import Lda, Plda
from sjfa_tools.scoring.backends.svm_training import SvmTrainer
from sjfa_tools.store.models import read_backend, read_total
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.tensors import TensorFile

TRAIN = "train-ivectors ubm stats-bg corpus/background/utt2spk {} --rank 6 --lda-rank 4 --iterations 2 --folds 3"
TRIALS = "stats corpus/dev/trials"
NAMED = "adapt jfa stats-bg named --only corpus/background/utt2spk"


def planted_speakers(random, sizes, size):
    """Vectors in order of speaker, with their covariances between and within speakers."""
    speaker, session = random.normal(size=(2, size, size)) + 2 * np.eye(size)
    means = np.repeat(random.normal(size=(len(sizes), size)) @ speaker, sizes, axis=0)
    return 3 + means + random.normal(size=means.shape) @ session, speaker.T @ speaker, session.T @ session


def covariances(plda):
    back = np.linalg.inv(plda.transform)
    return back.T * plda.between @ back, back.T @ back


def joint_ratio(plda, enrolment, test):
    """The log-likelihood ratio of one speaker against two, from the joint Gaussian of all the vectors."""
    between, within = covariances(plda)

    def together(vectors):
        count = len(vectors)
        covariance = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
        return multivariate_normal.logpdf(np.ravel(vectors - plda.mean), cov=covariance)

    return together(np.vstack([enrolment, test])) - together(enrolment) - together(test[None])


def scores_of(line):
    return np.array([float(row.split()[2]) for row in sjfa(line).stdout.splitlines()])


@pytest.fixture
def ivectors(work):
    sjfa(TRAIN.format("extractor"))
    sjfa("adapt extractor stats ivectors --enrol corpus/dev/enrol")


def test_plda_finds_planted_covariances(random):
    sizes = random.integers(1, 6, 6000)
    vectors, between, within = planted_speakers(random, sizes, 4)
    found = covariances(Plda.of(vectors, sizes, 0))
    assert relative_error(found[0], between) < 0.06
    assert relative_error(found[1], within) < 0.03


def test_lda_solves_the_generalised_eigenproblem(random):
    sizes = np.full(500, 4)
    vectors = planted_speakers(random, sizes, 5)[0]
    means = vectors.reshape(500, 4, 5).mean(axis=1)
    expected = eigh(np.cov(means.T), np.cov((vectors - means.repeat(4, axis=0)).T))[1][:, -2:]
    lda = Lda.of(vectors, sizes, 2, 0)
    assert subspace_angles(lda.projection, expected).max() < 0.01
    np.testing.assert_allclose(np.linalg.norm(lda(vectors), axis=1), 1, 1e-6)


def test_identical_recordings_are_refused(random):
    with pytest.raises(SjfaError, match="all alike"):
        Lda.of(random.normal(size=(5, 3)).repeat(2, axis=0), np.full(5, 2), 2, 0.5)


def planted_statistics(random, loadings, factors):
    n = random.uniform(5, 40, (len(factors), len(loadings))).astype(np.float32)
    noise = random.normal(size=(*n.shape, loadings.shape[1])) * np.sqrt(n)[..., None]
    return Statistics(n, (n[..., None] * np.einsum("gdr,br->bgd", loadings, factors) + noise).astype(np.float32))


@pytest.mark.parametrize("folds", [1, 4, 1000])
def test_planted_ivectors_are_found_in_the_order_of_the_recordings(random, folds):
    sizes, loadings = random.integers(1, 9, 60), random.normal(0, 0.5, (12, 5, 3))
    statistics = planted_statistics(random, loadings, factors := random.normal(size=(sizes.sum(), 3)))
    statistics.n[1:, 0] = statistics.f[1:, 0] = 0  # a Gaussian that only one fold has seen
    matrix, vectors = train_extractor(Corpus.of(statistics, sizes), ExtractorSettings(rank=3, folds=folds))
    assert relative_error(matrix.offsets(vectors)[:, 1:], np.einsum("gdr,br->bgd", loadings, factors)[:, 1:]) < 0.1


def test_folds_remove_most_of_the_excess_length_of_training_ivectors(random):
    noise = planted_statistics(random, np.zeros((30, 20, 1)), np.zeros((200, 1)))
    corpus, lengths = Corpus.of(noise.rows(np.s_[:100]), np.full(50, 2)), {}
    for folds in 1, 10:
        matrix, vectors = train_extractor(corpus, ExtractorSettings(rank=10, folds=folds))
        lengths[folds] = np.linalg.norm(vectors) / np.linalg.norm(matrix.factors(noise.rows(np.s_[100:])))
    assert lengths[1] > 2
    assert abs(lengths[10] - 1) < (lengths[1] - 1) / 4


def test_scores_of_several_recordings_are_the_joint_gaussian_ratio(ivectors):
    statistics, model = Shards(Path("stats")), read_backend(file := TensorFile(Path("extractor")))
    n, f = (part.astype(np.float64) for part in statistics.statistics(np.arange(len(statistics))))
    loadings = read_total(file).loadings.astype(np.float64)
    precisions = np.eye(6) + np.einsum("bg,gdr,gds->brs", n, loadings, loadings)
    plain = np.linalg.solve(precisions, np.einsum("gdr,bgd->br", loadings, f)[..., None])[..., 0]
    vectors, ids, groups = model.lda(plain), statistics.ids, {"one": [4], "three": [0, 1, 2], "two": [7, 3]}
    write_rows("enrol", [[name, *(ids[row] for row in rows)] for name, rows in groups.items()])
    write_rows("trials", [[name, test] for name in groups for test in ids[8:]])
    sjfa("adapt extractor stats several --enrol enrol")
    expected = [joint_ratio(model.plda, vectors[rows], test) for rows in groups.values() for test in vectors[8:]]
    for tests in "stats", "feats":
        np.testing.assert_allclose(scores_of(f"score several {tests} trials -"), expected, 1e-3, 1e-3)

    means, exported = np.array([plain[rows].mean(axis=0) for rows in groups.values()]), converted("several")
    assert relative_error(exported["vectors"], means) < 1e-4
    assert (exported["ids"].tolist(), exported["counts"].tolist()) == (list(groups), [1, 3, 2])
    for form in "kaldi", "kaldi-text", "kaldi":
        sjfa(f"convert several out.ark --to {form}")
        archive = dict(kaldiio.load_ark("out.ark"))
        assert relative_error(np.array([archive[name] for name in groups]), means) < 1e-4
        sjfa(f"convert several listed.scp --to {form}")
        assert Path("listed.ark").read_bytes() == Path("out.ark").read_bytes()
        listed = kaldiio.load_scp("listed.scp")
        assert [(name, listed[name].tolist()) for name in listed] == [(name, archive[name].tolist()) for name in groups]


def test_jobs_train_the_same_extractor(ivectors):
    for _ in range(3):
        for job in "1/2", "2/2":
            sjfa(f"{TRAIN.format('shared')} --job {job}")
        state = sjfa(f"{TRAIN.format('shared')} --update").stdout
    assert state == "finished\n"
    assert TensorFile(Path("shared")).record.checksum == TensorFile(Path("extractor")).record.checksum


def test_what_ivectors_cannot_do_is_refused(ivectors):
    for line, message in {
        "svm-train ivectors impostors out": "holds i-vectors, and svm-train needs",
        "svm-train speakers ivectors out": "holds i-vectors, and svm-train needs",
        "score ivectors feats corpus/dev/trials out --method frames": "holds i-vectors, and --method frames needs",
        f"score speakers {TRIALS} out --method plda": "--method plda cannot score",
        f"score ivectors {TRIALS} out --norm s --cohort ivectors": "needs statistics or features",
        "convert ivectors out --to libsvm": "holds i-vectors; --to can be npz, kaldi",
    }.items():
        assert message in refused(line)
    for option in "--relevance 14", "--estimate jointly", "--sums":
        assert refused(f"adapt extractor stats out {option}", status=2).startswith(f"{option.split()[0]} needs")


def test_little_data_lowers_the_ranks_or_says_what_is_needed(work):
    rows, line = rows_in("corpus/background/utt2spk"), "train-ivectors ubm stats-bg few extractor"
    for few in rows[:6], rows[::3]:
        write_rows("few", few)
        assert "at least 3 speakers, and 2 more recordings" in refused(line)
    write_rows("few", rows[:9])
    assert "using rank 6 and LDA rank 2" in sjfa(f"{line} --lda-rank 5").stderr
    sjfa("adapt extractor stats ivectors --enrol corpus/dev/enrol")
    assert np.ptp(scores_of(f"score ivectors {TRIALS} -")) > 0
    write_rows("few", [[name, row // 12] for row, (name, _) in enumerate(rows)])
    assert "too few to hold any out at rank 33" in sjfa(line).stderr


@pytest.mark.parametrize(
    ("models", "tests", "cohort"),
    [
        ("speakers", "stats", "stats-bg"),
        ("speakers", "feats", "feats-bg"),
        ("svms", "stats", "impostors"),
        ("ivectors", "stats", "stats-bg"),
    ],
)
def test_s_norm_is_the_mean_of_z_and_t_for_every_kind_of_score(ivectors, models, tests, cohort):
    line = f"score {models} {tests} corpus/dev/trials {{}} --cohort {cohort} --norm"
    z, t, s, whole = (scores_of(f"{line.format('-')} {norm}") for norm in ("z", "t", "s", "as"))
    np.testing.assert_allclose([s, whole], [(z + t) / 2] * 2, 1e-4, 1e-4)
    sjfa(f"{line.format('alone.txt')} as --cohort-top 30 -j 1")
    for job in "2/2", "1/2":
        sjfa(f"{line.format('shared.txt')} as --cohort-top 30 --job {job}")
    assert contents("shared.txt") == contents("alone.txt")
    assert not np.allclose([float(row[2]) for row in rows_in("alone.txt")], s, atol=0.1)


def test_support_vectors_are_no_cohort_for_as_norm(work):
    """They all score -1, so their deviation is the solver's rounding error."""
    assert "all alike" in refused(f"score svms {TRIALS} out --norm as --cohort impostors --cohort-top 5")


def test_a_cohort_of_one_is_refused(work):
    write_rows("one", rows_in("corpus/background/utt2spk")[:1])
    for norm in "z", "t", "zt", "tz", "s", "as":
        line = f"score speakers {TRIALS} out --norm {norm} --cohort stats-bg --cohort-list one"
        assert "at least two cohort recordings" in refused(line)


def test_nap_finds_the_principal_components_within_speakers(random):
    speakers, directions = random.integers(200, size=700), random.normal(size=(3, 50))
    vectors = 5 * random.normal(size=(200, 50))[speakers] + random.normal(size=(700, 3)) @ directions
    vectors = (1e-3 * (vectors + random.normal(size=vectors.shape))).astype(np.float32)
    sessions = np.vstack([vectors[speakers == one] - vectors[speakers == one].mean(0) for one in np.unique(speakers)])
    basis = nuisance_basis(vectors, speakers, 3)
    assert subspace_angles(basis.T, np.linalg.svd(sessions, full_matrices=False)[2][:3].T).max() < 1e-3
    np.testing.assert_allclose(basis @ basis.T, np.eye(3), atol=1e-5)
    assert len(nuisance_basis(vectors[[0, 0, 1, 2, 3]], np.array([0, 0, 1, 1, 2]), 30)) == 1


def test_nap_weights_score_plain_tests_as_an_svm_scores_projected_ones(random):
    basis = np.linalg.qr(random.normal(size=(20, 4)))[0].T.astype(np.float32)
    vectors = random.normal(0, 0.3, (3, 40, 20)).astype(np.float32)
    projected, left_out = vectors @ (np.eye(20, dtype=np.float32) - basis.T @ basis), [[]] * 40
    weights, biases = SvmTrainer(vectors[0], 1.0, basis).train(vectors[1], left_out)
    plain, plain_biases = SvmTrainer(projected[0], 1.0).train(projected[1], left_out)
    np.testing.assert_allclose(vectors[2] @ weights.T + biases, projected[2] @ plain.T + plain_biases, atol=5e-3)


def test_cohort_svms_and_progressive_svms_honour_nap(work):
    sjfa(NAMED)
    sjfa("svm-train speakers named nap --nap 3")
    assert relative_error(converted("nap")["weights"], converted("svms")["weights"]) > 0.05

    sjfa("svm-train named named cohort --nap 3")
    members, trials = rows_in("corpus/background/utt2spk"), rows_in("corpus/dev/trials")
    write_rows("against", [[member, trial[1]] for trial in trials[:1] for member, _ in members])
    against, raw = scores_of("score cohort stats against -"), scores_of(f"score nap {TRIALS} -")[0]
    found = scores_of(f"score nap {TRIALS} - --norm t --cohort named")[0]
    assert found == pytest.approx((raw - against.mean()) / against.std(), abs=0.01)

    sjfa(f"score nap {TRIALS} out.txt --progressive oracle --save saved")
    learned = [
        [*row, *(test for model, test, label in trials if (model, label) == (row[0], "target"))]
        for row in rows_in("corpus/dev/enrol")
    ]
    write_rows("learned", learned)
    shutil.rmtree("speakers")
    sjfa("adapt jfa stats speakers --enrol learned")
    sjfa("svm-train speakers named direct --nap 3")
    assert relative_error(converted("saved")["weights"], converted("direct")["weights"]) < 0.01


def test_nap_needs_the_impostors_speakers(work):
    assert "adapt --only UTT2SPK" in refused("svm-train speakers impostors out --nap 3")
    sjfa(f"{NAMED} --per-speaker 1")
    assert "speakers with several recordings" in refused("svm-train speakers named out --nap 3")
