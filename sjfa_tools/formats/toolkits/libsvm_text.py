"""LIBSVM's text files: a line a vector, as a numeric label and 'index:value' pairs, counted from 1."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.reading import finite_float32
from sjfa_tools.formats.writing import replacing

_MAX_VALUES = 1 << 24


def is_libsvm(start: bytes) -> bool:
    return bool(re.match(rb"(\s*(#.*|[-+.\deE]+[ \t\r]*)\n)*\s*[-+.\deE]+[ \t]+\d+:[-+.\d]", start))


def libsvm_rows(path: Path) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Each line's label, its columns counted from 0, and their values."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not (line := line.partition("#")[0].strip()):
                continue
            place = f"{path}, line {number}"
            try:
                numbers = np.loadtxt([line.replace(":", " ")], ndmin=1)
            except ValueError as error:
                raise FileError(place, f"has a faulty number: {str(error).partition(' to float')[0]}") from None
            indices = numbers[1::2]
            if len(numbers) != 1 + 2 * line.count(":") or len(line.split()) != 1 + len(indices):
                raise FileError(place, "expected 'label index:value ...'; it may be cut short")
            finite_float32(numbers, place, "correct or remove the line")
            if (np.diff(indices, prepend=0) < 1).any() or (indices % 1).any() or (indices > _MAX_VALUES).any():
                raise FileError(place, f"its indices must be whole numbers that rise, from 1 to {_MAX_VALUES:,}")
            yield float(numbers[0]), indices.astype(np.intp) - 1, numbers[2::2]


def libsvm_shape(path: Path) -> tuple[int, int]:
    widths = [int(columns.max(initial=-1)) + 1 for _, columns, _ in libsvm_rows(path)]
    return len(widths), max(widths)


def read_libsvm(path: Path, vectors: np.ndarray) -> np.ndarray:
    """Fill the rows of `vectors`, and return the labels."""
    labels = []
    for vector, (label, columns, values) in zip(vectors, libsvm_rows(path), strict=True):
        vector[:] = 0
        vector[columns] = values
        labels.append(label)
    return np.array(labels)


def write_libsvm(path: Path, labels: Iterable[float], vectors: Iterable[np.ndarray], size: int) -> None:
    line = "%.17g" + "".join(f" {index}:%.9g" for index in range(1, size + 1)) + "\n"
    with replacing(path) as temporary, temporary.open("w") as file:
        file.writelines(line % (label, *vector.tolist()) for label, vector in zip(labels, vectors, strict=True))
