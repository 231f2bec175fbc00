"""Regression differences along time."""

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, load, padded_zeros, splat, store


def with_differences(statics: np.ndarray, windows: list[int], kept: np.ndarray) -> np.ndarray:
    """The `kept` rows of statics (T, D), with one order of differences appended for each half-width in `windows`.

    Differences are taken before frames are dropped, and edge frames repeat, as in HTK.
    """
    frames, columns = statics.shape
    orders = padded_zeros(1 + len(windows), frames, columns)
    orders[0, :, :columns] = statics
    for order, window in enumerate(windows):
        _difference(orders[order], window, orders[order + 1])
    return _side_by_side(orders, columns, kept)


@kernel
def _difference(source: np.ndarray, window: int, target: np.ndarray) -> None:
    last = len(source) - 1
    scale = splat(3 / (window * (window + 1) * (2 * window + 1)))
    for t in range(last + 1):
        for column in range(0, source.shape[1], LANES):
            slope = splat(0)
            for step in range(1, window + 1):
                later, earlier = load(source, (min(t + step, last), column)), load(source, (max(t - step, 0), column))
                slope = slope + splat(step) * (later - earlier)
            store(target, (t, column), slope * scale)


@kernel
def _side_by_side(orders: np.ndarray, columns: int, kept: np.ndarray) -> np.ndarray:
    size = len(kept) * len(orders) * columns
    joined = np.empty(size + LANES, np.float32)  # each part's padding is overwritten by the next part
    for row, t in enumerate(kept):
        for order in range(len(orders)):
            for column in range(0, columns, LANES):
                store(joined, (row * len(orders) + order) * columns + column, load(orders, (order, t, column)))
    return joined[:size].reshape(len(kept), len(orders) * columns)
