"""Large arrays in a byte a value. Over thousands of values, the rounding errors of a score nearly cancel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sjfa_tools.parallel import blocks

_LARGEST = 127
_FEW_VECTORS = 4  # for more, it pays to turn the rows into floats
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Rounded:
    """Rows (..., N) as int8 `codes` times a step for each. It stands in for the array in products and slices."""

    codes: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray | Rounded, step_type: type = np.float32) -> Rounded:
        if isinstance(rows, Rounded):
            return rows
        steps = (np.maximum(rows.max(axis=-1), -rows.min(axis=-1)) / _LARGEST).astype(step_type)
        codes = np.empty(rows.shape, np.int8)
        for some in blocks(len(rows), _ROWS_AT_ONCE):
            scaled = rows[some] / np.where(steps[some] > 0, steps[some], 1)[..., None]
            codes[some] = np.rint(scaled, out=scaled).clip(-_LARGEST, _LARGEST, out=scaled)
        return cls(codes, steps)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.multiply(self.codes[rows], self.steps[rows, ..., None], dtype=np.float32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self[:]


def products(vectors: np.ndarray | Rounded, rows: np.ndarray | Rounded, some: slice, out: np.ndarray) -> None:
    """Fill (vectors, some rows) with their dot products."""
    if isinstance(rows, Rounded) and len(vectors) <= _FEW_VECTORS:
        from sjfa_tools.compiled.products import with_bytes  # loads numba

        out[:] = with_bytes(np.array(vectors, np.float32), rows.codes[some]) * rows.steps[some]
    else:
        np.matmul(np.asarray(vectors), rows[some].T, out=out)
