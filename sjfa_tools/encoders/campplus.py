"""CAM++ (Wang and others, 2023) in 16-bit integers, from the convolutions of its ONNX graph.

It does what the graph does with less work: the layers of a dense block write side by side into one array, each batch
normalisation is part of the rounding that follows it, and the context-aware mask is computed once for each segment.
Activations are rows of channels, in order of time and then of frequency.
"""

from collections import deque
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.compiled.integers import LONGEST, PAIRED, IntegerMatrix, longest_row, multiply, pack_rows
from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, load, maximum, splat, store

_SEGMENT = 100  # frames that share a mask
_CHUNK = 75
_NO_RELU = -np.inf
_HEAD = 12  # convolutions over time and frequency

type _Two = tuple[int, int]  # in time and in frequency


class Convolution(NamedTuple):
    """Weights (outputs, channels, frequencies, times). With `gains`, it takes relu(gains x input + offsets)."""

    weights: np.ndarray
    biases: np.ndarray
    strides: tuple[int, int]  # in frequency and in time
    dilation: int  # in time
    gains: np.ndarray | None = None
    offsets: np.ndarray | None = None


def campplus_arrays(convolutions: Sequence[Convolution]) -> Arrays:
    """What `CamPlusPlus` takes. Raises ValueError or IndexError for most other networks; a probe must tell the rest."""
    layers = list(convolutions)
    channels, flattened = len(layers[_HEAD - 1].weights), layers[_HEAD].weights
    layers[_HEAD] = layers[_HEAD]._replace(weights=flattened.reshape(len(flattened), channels, -1, flattened.shape[3]))
    if layers[0].weights.shape != (2 * LANES, 1, 3, 3):
        raise ValueError
    arrays: Arrays = {}
    for number, (weights, biases, strides, dilation, gains, offsets) in enumerate(layers):
        count, channels, frequencies, times = weights.shape
        matrix = weights.transpose(0, 3, 2, 1).reshape(count, -1)
        is_mask = number > _HEAD and gains is None and times == 1  # the last layer is as small
        own = {"shape": np.array([count, channels, frequencies, times, *strides, dilation])}
        if is_mask or not number:
            own |= {"weights": np.ascontiguousarray(matrix.T), "biases": biases}
        elif count % PAIRED or channels % PAIRED:
            raise ValueError
        else:
            own |= IntegerMatrix.of(matrix, biases)._asdict()
            own["gains"] = np.ones(channels, np.float32) if gains is None else gains
            own["offsets"] = np.zeros(channels, np.float32) if offsets is None else offsets
        arrays |= {f"{number}/{name}": array for name, array in own.items()}
    return arrays


class _Packed(NamedTuple):
    """Activations in integers, with borders of zeros."""

    pairs: np.ndarray
    unit: float
    shape: tuple[int, int]  # times and frequencies, without the borders
    borders: tuple[int, int]


class _Layer:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.outputs, self.channels, self.frequencies, self.times, *self.strides, self.dilation = arrays[
            "shape"
        ].tolist()
        self.borders = self.dilation * (self.times // 2), self.frequencies // 2 if self.frequencies % 2 else 0
        self.is_small = "weights" in arrays

    @cached_property
    def _matrix(self) -> IntegerMatrix:
        return IntegerMatrix(*(self.arrays[name] for name in IntegerMatrix._fields))

    def small(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.arrays["weights"] + self.arrays["biases"]

    def pack(self, values: np.ndarray, frequencies: int = 1) -> _Packed:
        """Of activations (times x frequencies, channels or more). Its window's length then stays within the limit."""
        gains, offsets, shape = self.arrays["gains"], self.arrays["offsets"], (len(values) // frequencies, frequencies)
        if len(values) % frequencies or not values.shape[1] >= len(gains) == len(offsets) == self.channels:
            raise ValueError
        spread = max((self.times * self.frequencies) ** 0.5 / 2, 1)
        unit = max(longest_row(values, gains, offsets, 0.0), 1e-20) * spread / LONGEST
        grid = np.empty(
            (shape[0] + 2 * self.borders[0], shape[1] + 2 * self.borders[1], self.channels // 2), np.float32
        )
        for axis, border in enumerate(self.borders):
            if border:
                grid.swapaxes(0, axis)[:border] = grid.swapaxes(0, axis)[grid.shape[axis] - border :] = 0
        places = _places(grid.shape[1], self.channels // 2, self.borders, shape, (1, 1))
        pack_rows(values, gains / np.float32(unit), offsets / np.float32(unit), 0.0, places, grid.ravel())
        return _Packed(grid.ravel(), unit, shape, self.borders)

    def __call__(
        self, packed: _Packed, floor: float = 0.0, out: np.ndarray | None = None, adds: bool = False
    ) -> np.ndarray:
        """The outputs, after ReLU unless the `floor` is lower. They may fill, or add to, the first columns of `out`."""
        (times, frequencies), borders = packed.shape, packed.borders
        outputs = (
            -(-times // self.strides[1]),
            (frequencies + 2 * self.borders[1] - self.frequencies) // self.strides[0] + 1,
        )
        corner = borders[0] - self.borders[0], borders[1] - self.borders[1]
        starts = _places(
            frequencies + 2 * borders[1], self.channels // 2, corner, outputs, (self.strides[1], self.strides[0])
        )
        taps = np.arange(self.times) * self.dilation * (frequencies + 2 * borders[1]) * (self.channels // 2)
        out = np.empty((len(starts), self.outputs), np.float32) if out is None else out
        end = starts[-1] + taps[-1] + self.frequencies * self.channels // 2
        if min(corner) < 0 or end > len(packed.pairs) or len(out) != len(starts) or out.shape[1] < self.outputs:
            raise ValueError  # the compiled loops check no bounds
        multiply(packed.pairs, starts, taps, packed.unit, self._matrix, floor, adds, out)
        return out


@lru_cache(maxsize=32)  # the layers of a block ask for the same
def _places(width: int, pairs: int, corner: _Two, counts: _Two, steps: _Two) -> np.ndarray:
    """Where the cells of a lattice start, in a grid of this width whose cells have that many pairs."""
    times, frequencies = (
        first + step * np.arange(count) for first, count, step in zip(corner, counts, steps, strict=True)
    )
    return ((times[:, None] * width + frequencies) * pairs).ravel()


class CamPlusPlus:
    def __init__(self, arrays: Arrays) -> None:
        layers: dict[int, Arrays] = {}
        for name, array in arrays.items():
            number, _, part = name.partition("/")
            layers.setdefault(int(number), {})[part] = array
        self._layers = [_Layer(layers[number]) for number in sorted(layers)]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The embedding of features (T, 80)."""
        return self.with_chunks(features)[0]

    def with_chunks(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also what the last layer makes of each second and a half. That costs little, but each has heard the rest."""
        layers = deque(self._layers)
        packed = _head(layers, features)
        times, floor = -(-packed.shape[0] // layers[0].strides[1]), 0.0
        segments = np.arange(times) // _SEGMENT
        while len(layers) > 2:
            entry, block = layers.popleft(), []
            while len(layers) > 3 and layers[2].is_small:
                block.append([layers.popleft() for _ in range(4)])
            values = entry(packed, floor, np.empty((times, layers[0].channels), np.float32))
            for bottleneck, local, squeeze, expand in block:
                hidden = bottleneck(bottleneck.pack(values))
                mask = (1 + np.tanh(expand.small(np.maximum(squeeze.small(_contexts(hidden)), 0)) / 2)) / 2
                grown = values[:, bottleneck.channels : bottleneck.channels + local.outputs]
                np.multiply(local(local.pack(hidden), _NO_RELU), mask[segments], out=grown)
            packed, floor = layers[0].pack(values), _NO_RELU
        values = layers[0](packed)
        chunks = values[: times // _CHUNK * _CHUNK].reshape(-1, _CHUNK, values.shape[1])
        pooled = (np.concatenate([own.mean(axis=-2), own.std(axis=-2, ddof=1)], axis=-1) for own in (values, chunks))
        return layers[1].small(next(pooled)), layers[1].small(next(pooled))


def _head(layers: deque[_Layer], features: np.ndarray) -> _Packed:
    """Four residual blocks between two convolutions. The result is ready for the layer after them."""
    first, (times, frequencies) = layers.popleft().arrays, features.shape
    values = np.empty((times * frequencies, 2 * LANES), np.float32)
    _first_layer(np.pad(features.astype(np.float32), 1), first["weights"], first["biases"], values)
    for _ in range(4):
        inner, outer = layers.popleft(), layers.popleft()
        packed = inner.pack(values, len(values) // times)
        if inner.strides[0] > 1:
            values = layers.popleft()(packed, _NO_RELU)
        packed = outer.pack(inner(packed), len(values) // times)
        outer(packed, out=values, adds=True)
    last = layers.popleft()
    values = last(last.pack(values, len(values) // times))
    return layers[0].pack(values, len(values) // times)


@kernel
def _contexts(values: np.ndarray) -> np.ndarray:
    """Each segment's mean row plus the mean of all rows. BLAS's sums would vary with its threads."""
    times, channels = values.shape
    means = np.empty((-(-times // _SEGMENT), channels), np.float32)
    for column in range(0, channels, LANES):
        whole = splat(0)
        for segment in range(len(means)):
            sums, count = splat(0), min(_SEGMENT, times - segment * _SEGMENT)
            for row in range(segment * _SEGMENT, segment * _SEGMENT + count):
                sums = sums + load(values, (row, column))
            store(means, (segment, column), sums * splat(1 / count))
            whole = whole + sums * splat(1 / times)
        for segment in range(len(means)):
            store(means, (segment, column), load(means, (segment, column)) + whole)
    return means


@kernel
def _first_layer(features: np.ndarray, weights: np.ndarray, biases: np.ndarray, out: np.ndarray) -> None:
    frequencies = features.shape[1] - 2
    for time in range(len(features) - 2):
        for frequency in range(frequencies):
            for column in range(0, 2 * LANES, LANES):
                sums = load(biases, column)
                for tap in range(9):
                    sums = sums + splat(features[time + tap // 3, frequency + tap % 3]) * load(weights, (tap, column))
                store(out, (time * frequencies + frequency, column), maximum(sums, splat(0)))
