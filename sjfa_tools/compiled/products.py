"""Products with matrices of bytes, of bits, or of few entries, which BLAS would first need in full."""

import numpy as np

from sjfa_tools.compiled.kernels import kernel

_CACHED_COLUMNS = 256


@kernel
def with_bytes(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Float32 (V, N) and int8 (K, N) to (V, K)."""
    products = np.empty((len(vectors), len(rows)), np.float32)
    for k in range(len(rows)):
        for v in range(len(vectors)):
            total = np.float32(0)
            for i in range(rows.shape[1]):
                total += vectors[v, i] * np.float32(rows[k, i])
            products[v, k] = total
    return products


@kernel
def with_signs(vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A vector (8, N) against rows (K, N) of bytes, whose bit b is 1 for plus and 0 for minus the vector's row b."""
    products, whole = np.empty(len(rows), np.float32), vector.sum()
    for k in range(len(rows)):
        row, total = np.ascontiguousarray(rows[k]), np.float32(0)
        for i in range(len(row)):
            byte, part = np.int32(row[i]), np.float32(0)
            for bit in range(8):
                part += vector[bit, i] if byte & np.int32(1 << bit) else np.float32(0)
            total += part
        products[k] = 2 * total - whole
    return products


@kernel
def add_few_rows(
    sums: np.ndarray, starts: np.ndarray, chosen: np.ndarray, factors: np.ndarray, rows: np.ndarray
) -> None:
    """To each of the sums add some rows times their factors. Its entries begin at its start, and end at the next."""
    for first in range(0, rows.shape[1], _CACHED_COLUMNS):
        for s in range(len(sums)):
            total = sums[s, first : first + _CACHED_COLUMNS]
            for entry in range(starts[s], starts[s + 1]):
                factor, row = factors[entry], rows[chosen[entry], first : first + _CACHED_COLUMNS]
                for i in range(len(total)):
                    total[i] += factor * row[i]
