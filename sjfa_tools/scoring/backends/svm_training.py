"""One linear SVM a speaker, against a shared set of impostors."""

from collections.abc import Sequence

import numpy as np

from sjfa_tools.compiled.kernels import read_only
from sjfa_tools.compiled.products import add_few_rows
from sjfa_tools.compiled.simd import padded_zeros
from sjfa_tools.errors import SjfaError
from sjfa_tools.parallel import blocks, for_each
from sjfa_tools.scoring.backends.svm_solver import EXCLUDED, solve
from sjfa_tools.scoring.scorers import Models

_GRAM_ROWS = 1024


class SvmTrainer:
    """The impostors' supervectors (K, N), with their Gram matrix.

    The orthonormal rows of `nuisance` (R, N) are projected out of the impostors, in place, and out of every speaker.
    The weights are sums of these, so tests need no projection. Impostors that come with their `gram` are projected.
    """

    def __init__(
        self, impostors: np.ndarray, cost: float, nuisance: np.ndarray | None = None, gram: np.ndarray | None = None
    ) -> None:
        self.impostors, self.nuisance = impostors, nuisance
        if nuisance is not None and gram is None:
            for block in blocks(len(impostors), _GRAM_ROWS):
                impostors[block] = self._projected(impostors[block])
        self._cost, self._padded_gram = cost, padded_zeros(count := len(impostors), count)
        self.gram = self._padded_gram[:, :count]
        if gram is None:
            _fill_gram(self.gram, impostors)
        else:
            self.gram[:] = gram

    def train(self, speakers: np.ndarray, left_out: Sequence[Sequence[int]]) -> Models:
        """For supervectors (B, N). Each speaker leaves out the impostors given."""
        speakers, work = self._projected(speakers), padded_zeros(2, len(self.impostors))
        coefficients, (own, biases) = np.asarray(speakers @ self.impostors.T, np.float32), np.zeros((2, len(speakers)))
        for i, (speaker, kernels) in enumerate(zip(speakers, coefficients, strict=True)):
            if len(set(left_out[i])) == len(kernels):
                raise SjfaError("a speaker has no impostors but its own recordings; use other speakers' as impostors")
            kernels[list(left_out[i])] = -EXCLUDED
            own[i], biases[i] = solve(self._padded_gram, float(speaker @ speaker), kernels, float(self._cost), work)
        weights, (rows, support) = np.multiply(speakers, own[:, None], dtype=np.float32), np.nonzero(coefficients)
        starts = rows.searchsorted(np.arange(len(speakers) + 1))
        add_few_rows(weights, starts, support.copy(), coefficients[rows, support], read_only(self.impostors))
        return Models(weights, biases.astype(np.float32))

    def _projected(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.nuisance is None else vectors - vectors @ self.nuisance.T @ self.nuisance


def _fill_gram(gram: np.ndarray, vectors: np.ndarray) -> None:
    cuts = blocks(len(vectors), _GRAM_ROWS)

    def fill(tile: tuple[slice, slice]) -> None:
        gram[tile] = vectors[tile[0]] @ vectors[tile[1]].T
        gram[tile[::-1]] = gram[tile].T

    for_each(fill, [(rows, columns) for i, rows in enumerate(cuts) for columns in cuts[i::-1]], "Gram matrix")
