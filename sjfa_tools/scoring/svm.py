"""One linear SVM a speaker, against a shared set of impostors, solved by libsvm."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from queue import SimpleQueue

import numpy as np
from libsvm.svm import libsvm, svm_node, svm_parameter, svm_problem, toPyModel

from sjfa_tools.errors import SjfaError
from sjfa_tools.parallel import available_cores, blocks, for_each
from sjfa_tools.scoring.supervectors import KernelSettings
from sjfa_tools.settings import setting

MOST_IMPOSTORS = 20_000  # libsvm's copy of their Gram matrix takes 16 bytes an entry
_FIRST_CANDIDATES = 384
_TOLERANCE = 1e-3  # libsvm's own, on the optimality conditions
_FINE_TOLERANCE = 1e-5  # at which a solution no longer shows where it started from
_GRAM_ROWS = 1024


@dataclass(frozen=True, kw_only=True)
class SvmSettings(KernelSettings):
    cost: float = setting(1.0, "Cost of a margin error, libsvm's C.", low=1e-6, high=1e6)
    nap: int = setting(0, "Session directions that nuisance attribute projection removes; try 32.", high=1000)


@dataclass
class Start:
    """What a solution tells the next about which impostors matter. By default, those nearest to the speaker do."""

    candidates: int = _FIRST_CANDIDATES
    push: np.ndarray | float = 0  # what the support vectors add to each impostor's score, in units of the speaker's
    tolerance: float = _FINE_TOLERANCE


class SvmTrainer:
    """The impostors' supervectors (K, N), with their Gram matrix in the form that libsvm reads.

    The orthonormal rows of `nuisance` (R, N) are projected out of the impostors, in place, and out of every speaker.
    The weights are sums of these, so tests need no projection.
    """

    def __init__(self, impostors: np.ndarray, cost: float, nuisance: np.ndarray | None = None) -> None:
        self.impostors, self.cost, self._nuisance = impostors, cost, nuisance
        if nuisance is not None:
            for block in blocks(len(impostors), _GRAM_ROWS):
                impostors[block] = self._projected(impostors[block])
        self.gram = _gram(impostors)
        self._parameters = {
            tolerance: svm_parameter(f"-s 0 -t 4 -h 0 -q -c {cost!r} -e {tolerance}")
            for tolerance in (_TOLERANCE, _FINE_TOLERANCE)
        }

        # A row is its serial number, its kernel with every row, and an end mark. Each thread borrows one of the last
        # rows, and the matching column, for its speaker.
        count, size = len(impostors), len(impostors) + available_cores()
        self._nodes = np.zeros((size, size + 2), np.dtype(svm_node))
        self._nodes["index"] = [*range(size + 1), -1]
        self._nodes["value"][:, 0] = np.arange(1, size + 1)
        self._kernel = self._nodes["value"][:, 1:-1]
        self._kernel[:count, :count] = self.gram
        self._spare_rows: SimpleQueue[int] = SimpleQueue()
        for row in range(count, size):
            self._spare_rows.put(row)

    def train(
        self, speakers: np.ndarray, left_out: Sequence[Sequence[int]], starts: Sequence[Start] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weights (B, N) and biases (B,) for supervectors (B, N). Each speaker leaves out the impostors given.

        Rows that are successive states of one speaker should share one of the `starts`, which each solution updates.
        """
        speakers = self._projected(speakers)
        kernels = speakers @ self.impostors.T
        coefficients, own, biases = np.zeros_like(kernels), *np.zeros((2, len(speakers)), np.float32)
        candidates = _FIRST_CANDIDATES
        for i, speaker in enumerate(speakers):
            allowed = np.ones(len(self.impostors), bool)
            allowed[list(left_out[i])] = False
            if not allowed.any():
                raise SjfaError("a speaker has no impostors but its own recordings; use other speakers' as impostors")
            start = starts[i] if starts else Start(candidates, tolerance=_TOLERANCE)
            own[i], support, values, biases[i] = self._solve(speaker @ speaker, kernels[i], allowed, start)
            coefficients[i, support] = values
            candidates = max(_FIRST_CANDIDATES, 3 * len(support))
        weights = coefficients @ self.impostors
        for row, speaker, coefficient in zip(weights, speakers, own, strict=True):
            row += coefficient * speaker
        return weights, biases

    def _projected(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self._nuisance is None else vectors - vectors @ self._nuisance.T @ self._nuisance

    def _solve(
        self, own_kernel: float, kernels: np.ndarray, allowed: np.ndarray, start: Start
    ) -> tuple[float, np.ndarray, np.ndarray, float]:
        """The speaker's coefficient, the supporting impostors, their coefficients, and the bias.

        Few impostors become support vectors. So solve with the nearest, and add any that break the margin until
        none does: the result is that of the whole problem.
        """

        def highest(values: np.ndarray, count: int) -> np.ndarray:
            return allowed & (values >= np.sort(values[allowed])[-min(count, allowed.sum())])

        chosen, pruned = highest(kernels + start.push, start.candidates), False
        while True:
            own, support, values, bias = self._run_libsvm(own_kernel, kernels, np.flatnonzero(chosen), start.tolerance)
            if chosen.sum() == allowed.sum():
                return own, support, values, bias
            push = values @ self.gram[support]
            intrusion = own * kernels + push + (bias + 1)
            if not (breaking := allowed & ~chosen & (intrusion > start.tolerance)).any():
                start.candidates, start.push = len(support) * 3 // 2 + 16, push / own
                return own, support, values, bias
            # The first set is cut down to the likeliest; later ones only grow, so the loop ends.
            chosen = highest(intrusion, 2 * len(support) + 16) | breaking | chosen & pruned
            pruned = True

    def _run_libsvm(
        self, own_kernel: float, kernels: np.ndarray, chosen: np.ndarray, tolerance: float
    ) -> tuple[float, np.ndarray, np.ndarray, float]:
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
            model = toPyModel(libsvm.svm_train(problem, self._parameters[tolerance]))
        finally:
            self._spare_rows.put(row)
        # With labels 1 and -1, libsvm lists class 1 first and gives it the positive side. Its indices start at 1.
        coefficients = np.array(model.sv_coef[0][: model.l], np.float32)
        support = chosen[np.array(model.sv_indices[1 : model.l]) - 2]
        return coefficients[0], support, coefficients[1:], -model.rho[0]


def _gram(vectors: np.ndarray) -> np.ndarray:
    gram = np.empty((len(vectors), len(vectors)), np.float32)
    cuts = blocks(len(vectors), _GRAM_ROWS)

    def fill(tile: tuple[slice, slice]) -> None:
        gram[tile] = vectors[tile[0]] @ vectors[tile[1]].T
        gram[tile[::-1]] = gram[tile].T

    for_each(fill, [(rows, columns) for i, rows in enumerate(cuts) for columns in cuts[i::-1]], "Gram matrix")
    return gram
