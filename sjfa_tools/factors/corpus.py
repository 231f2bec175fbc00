"""The statistics of a training set, read in blocks when they are needed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.factors.em import Block
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import blocks, in_blocks, ordered_map, rows_at, stacked

BLOCK_ROWS = 512
_BLOCK_VALUES = 1 << 24


def whole_groups(sizes: np.ndarray, rows: int) -> list[tuple[slice, np.ndarray]]:
    """Cut consecutive groups into runs of about `rows` rows. Gives each run's groups, and its rows."""
    ends = np.cumsum(sizes)
    firsts = np.flatnonzero(np.diff((ends - sizes) // rows, prepend=-1)).tolist()
    runs = [slice(first, last) for first, last in zip(firsts, [*firsts[1:], len(sizes)], strict=True)]
    return [(run, np.arange(ends[run.start] - sizes[run.start], ends[run.stop - 1])) for run in runs]


@dataclass(frozen=True)
class Corpus:
    """Rows of statistics in order of speaker: the first `sizes[0]` are one speaker's, and so on."""

    sizes: np.ndarray
    read: Callable[[np.ndarray], Statistics]
    log_likelihood: float = 0.0  # of all frames under the UBM, if known; the stopping rule is relative to it

    @classmethod
    def of(cls, statistics: Statistics, sizes: np.ndarray, log_likelihood: float = 0.0) -> Corpus:
        """Statistics that are already in memory."""

        def read(rows: np.ndarray) -> Statistics:
            return Statistics(rows_at(statistics.n, rows), rows_at(statistics.f, rows))

        return cls(np.asarray(sizes), read, log_likelihood)

    def __len__(self) -> int:
        return len(self.speaker_of)

    @cached_property
    def speaker_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.read(np.arange(1)).f.shape[1:]

    def blocks(self, rank: int = BLOCK_ROWS) -> list[Block]:
        """Wide rows come in smaller blocks, unless the sums for a subspace of this rank would then outweigh them."""
        size = min(BLOCK_ROWS, max(_BLOCK_VALUES // math.prod(self.shape), 2 * rank, 1))
        return [partial(self.read, np.arange(cut.start, cut.stop)) for cut in blocks(len(self), size)]

    def mapped(self, change: Callable[[Statistics], Statistics]) -> Corpus:
        """The same rows, changed each time that they are read."""
        return Corpus(self.sizes, lambda rows: change(self.read(rows)), self.log_likelihood)

    def without(self, speaker_offsets: np.ndarray) -> Corpus:
        """Each row centred on its speaker's offsets (speakers, G, D): equation 6."""

        def read(rows: np.ndarray) -> Statistics:
            return self.read(rows).without(speaker_offsets[self.speaker_of[rows]], overwrite=True)

        return Corpus(self.sizes, read, self.log_likelihood)

    def only(self, speakers: np.ndarray) -> Corpus:
        """The speakers for which a mask is true."""
        kept = np.flatnonzero(speakers[self.speaker_of])
        return Corpus(self.sizes[speakers], lambda rows: self.read(kept[rows]), self.log_likelihood * speakers.mean())

    def by_speaker(self, checkpoints: Checkpoints = NO_CHECKPOINTS, name: str = "") -> Corpus:
        """One row for each speaker, summed once and kept."""
        if len(self) == len(self.sizes):
            return self
        pooled = Statistics(**checkpoints.kept(name, lambda: self._pooled()._asdict()))
        return Corpus.of(pooled, np.ones_like(self.sizes), self.log_likelihood)

    def _pooled(self) -> Statistics:
        def pool(run: tuple[slice, np.ndarray]) -> Statistics:
            speakers, rows = run
            return self.read(rows).pooled(self.sizes[speakers])

        runs = whole_groups(self.sizes, BLOCK_ROWS // 4)
        return stacked(ordered_map(pool, runs, "summing speakers"), len(self.sizes))

    def offsets(self, estimate: Callable[[Statistics], np.ndarray]) -> np.ndarray:
        """An estimate (G, D) from every row, kept."""
        return in_blocks(lambda rows: estimate(self.read(rows)), len(self), BLOCK_ROWS // 4)
