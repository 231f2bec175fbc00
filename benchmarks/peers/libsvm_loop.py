"""Prints the seconds of a loop over libsvm, on supervectors in memory. Arguments: UBM.npz TARGETS.npz IMPOSTORS.npz.

The impostors' float32 Gram matrix and libsvm's problem are made once, and each model overwrites the problem's first row
and column. The first figure takes one model at a time. The second computes all kernels, and all weight vectors, in
one matrix product each.
"""

import sys
import time

import numpy as np
from libsvm.svm import libsvm, svm_parameter, svm_problem, toPyModel
from scipy.sparse import csr_matrix


def supervectors(path: str) -> np.ndarray:
    ubm = np.load(sys.argv[1])
    scaled = (np.load(path)["means"] - ubm["means"]) * np.sqrt(ubm["weights"][:, None] / ubm["variances"])
    vectors = scaled.reshape(len(scaled), -1).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def train(targets: np.ndarray, impostors: np.ndarray, batched: bool) -> np.ndarray:
    size = 1 + len(impostors)
    table = np.ones((size, 1 + size))
    table[:, 0], table[1:, 2:] = np.arange(1, size + 1), impostors @ impostors.T
    entries = table.ravel(), np.tile(np.arange(1 + size), size), np.arange(size + 1) * (1 + size)
    problem = svm_problem(np.r_[1, -np.ones(size - 1)], csr_matrix(entries), isKernel=True)
    kernel, parameter = problem.x_space["value"].reshape(size, -1)[:, 1:-1], svm_parameter("-t 4 -q")
    kernels = targets @ impostors.T if batched else None
    weights, coefficients = np.empty_like(targets), np.zeros((len(targets), size), np.float32)
    for i, target in enumerate(targets):
        kernel[0, 1:] = kernel[1:, 0] = kernels[i] if batched else impostors @ target
        model = toPyModel(libsvm.svm_train(problem, parameter))
        support = np.array(model.sv_indices[: model.l]) - 1
        coefficients[i, support] = model.sv_coef[0][: model.l]
        if not batched:
            weights[i] = coefficients[i, 0] * target + coefficients[i, support[1:]] @ impostors[support[1:] - 1]
    return coefficients[:, :1] * targets + coefficients[:, 1:] @ impostors if batched else weights


targets, impostors = supervectors(sys.argv[2]), supervectors(sys.argv[3])
train(targets[:1], impostors[:10], batched=False)  # libsvm's wrapper compiles on first use
for batched in False, True:
    start = time.perf_counter()
    train(targets, impostors, batched)
    print(time.perf_counter() - start)
