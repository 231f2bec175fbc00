"""Every use of libsvm's C structures. tests/test_library_internals.py checks them after an upgrade.

Its Python interface would copy the Gram matrix for each speaker, which takes far longer than the training.
"""

import ctypes
from functools import cache
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from libsvm.svm import libsvm, svm_node, svm_parameter, svm_problem, toPyModel


class Solution(NamedTuple):
    own: float  # the speaker's coefficient
    support: np.ndarray  # the impostors that are support vectors
    coefficients: np.ndarray  # theirs
    bias: float


class Solver:
    """The impostors' Gram matrix in the form that libsvm reads, shared by a number of threads."""

    def __init__(self, gram: np.ndarray, cost: float, threads: int) -> None:
        self._cost = cost
        # A row is its serial number, its kernel with every row, and an end mark. Each thread borrows one of the last
        # rows, and the matching column, for its speaker.
        count, size = len(gram), len(gram) + threads
        self._nodes = np.zeros((size, size + 2), np.dtype(svm_node))
        self._nodes["index"] = [*range(size + 1), -1]
        self._nodes["value"][:, 0] = np.arange(1, size + 1)
        self._kernel = self._nodes["value"][:, 1:-1]
        self._kernel[:count, :count] = gram
        self._spare_rows: SimpleQueue[int] = SimpleQueue()
        for row in range(count, size):
            self._spare_rows.put(row)

    def solve(self, own_kernel: float, kernels: np.ndarray, chosen: np.ndarray, tolerance: float) -> Solution:
        """Separate a speaker from the chosen impostors, given its kernel with itself and with every impostor."""
        row = self._spare_rows.get()
        try:
            self._kernel[row, row] = own_kernel
            self._kernel[row, chosen] = self._kernel[chosen, row] = kernels[chosen]
            labels = np.full(1 + len(chosen), -1.0)
            labels[0] = 1
            addresses = self._nodes.ctypes.data + self._nodes.strides[0] * np.concatenate([[row], chosen])
            problem = svm_problem.__new__(svm_problem)  # its constructor would copy the rows
            problem.l, problem.y = len(labels), labels.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
            problem.x = addresses.ctypes.data_as(ctypes.POINTER(ctypes.POINTER(svm_node)))
            model = toPyModel(libsvm.svm_train(problem, _parameters(self._cost, tolerance)))
        finally:
            self._spare_rows.put(row)
        # With labels 1 and -1, libsvm lists class 1 first and gives it the positive side. Its indices start at 1.
        coefficients = np.array(model.sv_coef[0][: model.l], np.float32)
        support = chosen[np.array(model.sv_indices[1 : model.l]) - 2]
        return Solution(coefficients[0], support, coefficients[1:], -model.rho[0])


@cache
def _parameters(cost: float, tolerance: float) -> svm_parameter:
    return svm_parameter(f"-s 0 -t 4 -h 0 -q -c {cost!r} -e {tolerance}")
