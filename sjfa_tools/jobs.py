"""One of several jobs that share a command's work."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_JOBS = 10_000


class Job(NamedTuple):
    """Job `number` of `total`, counted from 1."""

    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def share[T](self, pieces: Sequence[T]) -> Sequence[T]:
        """This job's pieces of the work. They are cut as for a single run, so the results are the same."""
        return pieces[self.number - 1 :: self.total]


ALONE = Job(1, 1)
