"""Kaldi's PLDA model, and the lone vectors and matrices that its recipes keep beside it."""

import re
from collections.abc import Sequence

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.kaldi import BINARY, array_at, array_bytes

_START = re.compile(rb"(\0B|\s*)<Plda> ")


def is_kaldi_plda(start: bytes) -> bool:
    return bool(_START.match(start))


def parse_kaldi_arrays(data: bytes, count: int) -> list[np.ndarray]:
    """In float64. A PLDA has three: its mean (K,), its transform (K, K), and the speakers' variances after it (K,)."""
    is_binary, arrays = data.startswith(BINARY), []
    position = start.end() if (start := _START.match(data)) else len(BINARY) * is_binary
    for _ in range(count):
        array, position = array_at(data, position, is_binary)
        arrays.append(array)
    if not all(array.size and np.isfinite(array).all() for array in arrays):
        raise SjfaError("has an empty array, or values that are NaN or infinite; train it again")
    return arrays


def kaldi_bytes(arrays: Sequence[np.ndarray], text: bool) -> bytes:
    """A lone array, or the three of a PLDA."""
    body = b"".join(array_bytes(array, text) for array in arrays)
    return (b"" if text else BINARY) + (b"<Plda> " + body + b"</Plda> " if arrays[1:] else body)
