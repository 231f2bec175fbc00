"""One linear SVM a speaker, against a shared set of impostors, solved by libsvm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.parallel import available_cores, blocks, for_each
from sjfa_tools.scoring.backends.libsvm_internals import Solution, Solver
from sjfa_tools.scoring.scorers import Models

_FIRST_CANDIDATES = 384
_TOLERANCE = 1e-6  # at libsvm's own, 1e-3, a solution shows where it started from
_GRAM_ROWS = 1024


@dataclass
class Start:
    """What a solution tells the next about which impostors matter. By default, those nearest to the speaker do."""

    candidates: int = _FIRST_CANDIDATES
    push: np.ndarray | float = 0  # what the support vectors add to each impostor's score, in units of the speaker's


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
        self.gram = _gram(impostors) if gram is None else gram
        self._solver = Solver(self.gram, cost, available_cores())

    def train(self, speakers: np.ndarray, left_out: Sequence[Sequence[int]], starts: Sequence[Start] = ()) -> Models:
        """For supervectors (B, N). Each speaker leaves out the impostors given.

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
            start = starts[i] if starts else Start(candidates)
            own[i], support, values, biases[i] = self._solve(speaker @ speaker, kernels[i], allowed, start)
            coefficients[i, support] = values
            candidates = max(_FIRST_CANDIDATES, 3 * len(support))
        weights = coefficients @ self.impostors
        for row, speaker, coefficient in zip(weights, speakers, own, strict=True):
            row += coefficient * speaker
        return Models(weights, biases)

    def _projected(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.nuisance is None else vectors - vectors @ self.nuisance.T @ self.nuisance

    def _solve(self, own_kernel: float, kernels: np.ndarray, allowed: np.ndarray, start: Start) -> Solution:
        """Few impostors become support vectors. So solve with the nearest, and add any that break the margin until
        none does: the result is that of the whole problem.
        """

        def highest(values: np.ndarray, count: int) -> np.ndarray:
            return allowed & (values >= np.sort(values[allowed])[-min(count, allowed.sum())])

        chosen, pruned = highest(kernels + start.push, start.candidates), False
        while True:
            solution = self._solver.solve(own_kernel, kernels, np.flatnonzero(chosen), _TOLERANCE)
            if chosen.sum() == allowed.sum():
                return solution
            own, support, values, bias = solution
            push = values @ self.gram[support]
            intrusion = own * kernels + push + (bias + 1)
            if not (breaking := allowed & ~chosen & (intrusion > _TOLERANCE)).any():
                start.candidates, start.push = len(support) * 3 // 2 + 16, push / own
                return solution
            # The first set is cut down to the likeliest; later ones only grow, so the loop ends.
            chosen = highest(intrusion, 2 * len(support) + 16) | breaking | chosen & pruned
            pruned = True


def _gram(vectors: np.ndarray) -> np.ndarray:
    gram = np.empty((len(vectors), len(vectors)), np.float32)
    cuts = blocks(len(vectors), _GRAM_ROWS)

    def fill(tile: tuple[slice, slice]) -> None:
        gram[tile] = vectors[tile[0]] @ vectors[tile[1]].T
        gram[tile[::-1]] = gram[tile].T

    for_each(fill, [(rows, columns) for i, rows in enumerate(cuts) for columns in cuts[i::-1]], "Gram matrix")
    return gram
