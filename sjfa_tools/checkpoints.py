"""The points at which training can stop, go on, or be shared among jobs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from sjfa_tools.parallel import ordered_map

type Arrays = dict[str, np.ndarray]


class Checkpoints:
    """Save no checkpoints, and run every E step locally. `store.checkpoints` has a subclass that uses files.

    Training is repeatable. So a later run takes the same path, and finds under each name what an earlier run left.
    """

    def load(self, name: str) -> Arrays | None:
        """The state that was last saved."""
        return None

    def save(self, name: str, state: Arrays) -> None:
        """Keep the state after an iteration."""

    def kept(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Work between the iterations, which jobs should not all repeat."""
        return compute()

    def summed[T](
        self, name: str, expect: Callable[[T], Sequence[Any]], pieces: Sequence[T], ahead: int = 1
    ) -> list[Any]:
        """An E step: the sums of what each piece of the data gives."""
        return total(ordered_map(expect, pieces, name, ahead))


def total(parts: Iterable[Sequence[Any]]) -> list[Any]:
    """Add lists of numbers or arrays, in order. The first list's arrays are overwritten."""
    sums: list[Any] = []
    for part in parts:
        for index, value in enumerate(part if sums else ()):
            sums[index] += value
        sums = sums or list(part)
    return sums


NO_CHECKPOINTS = Checkpoints()
