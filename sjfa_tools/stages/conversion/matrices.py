"""ALIZE's matrices, and our statistics as such."""

from collections.abc import Iterator

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.toolkits.alize_matrix import read_matrix, write_matrix
from sjfa_tools.formats.toolkits.npz import read_npz
from sjfa_tools.formats.toolkits.recognition import MATRIX_FORMATS, format_of
from sjfa_tools.formats.writing import write_text
from sjfa_tools.parallel import blocks, scratch
from sjfa_tools.stages.conversion.request import Request, Writers
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.ubm import read_gmm

BLOCK_ROWS = 64
_ALIZE = "alize", "alize-db", "alize-dt"


def _matrix(request: Request) -> np.ndarray:
    if format_of(request.source) != "npz":
        return read_matrix(request.source)
    if (matrix := read_npz(request.source)["matrix"]).ndim != 2:
        raise FileError(request.source, "its 'matrix' must have rows and columns")
    return matrix


def _matrix_to_alize(request: Request) -> None:
    matrix, text = _matrix(request), request.to == "alize-dt"
    request.prepare("ALIZE DT matrix" if text else "ALIZE DB matrix")
    write_matrix(request.target, matrix.shape, (matrix[block] for block in blocks(len(matrix), BLOCK_ROWS)), text)


def _sums(statistics: Shards) -> Iterator[np.ndarray]:
    """Blocks (B, G, D) of sums of frames, not centred."""
    ubm = read_gmm(statistics.model_file())
    for block in blocks(len(statistics), BLOCK_ROWS):
        n, f = statistics.statistics(np.arange(block.start, block.stop))
        yield f * ubm.deviations + n[..., None] * ubm.means


def _statistics_to_npz(request: Request) -> None:
    statistics = Shards(request.source)
    sums = scratch(len(statistics), *read_gmm(statistics.model_file()).shape)
    for block, part in zip(blocks(len(statistics), BLOCK_ROWS), _sums(statistics), strict=True):
        sums[block] = part
    counts = statistics.take("n", np.arange(len(statistics)))
    request.write_npz({"ids": np.array(statistics.ids), "n": counts, "f": sums})


def _statistics_to_alize(request: Request) -> None:
    statistics, text = Shards(request.source), request.to == "alize-dt"
    counts, size = statistics.take("n", np.arange(len(statistics))), read_gmm(statistics.model_file()).means.size
    with request.filling(["N.mat", "F.mat", "ids.lst"], [*MATRIX_FORMATS, "text"]) as folder:
        write_matrix(folder / "N.mat", counts.shape, [counts], text)
        write_matrix(
            folder / "F.mat", (len(counts), size), (part.reshape(-1, size) for part in _sums(statistics)), text
        )
        write_text(folder / "ids.lst", "".join(f"{name}\n" for name in statistics.ids))


MATRICES: Writers = {"npz": lambda request: request.write_npz({"matrix": _matrix(request)})}
MATRICES |= dict.fromkeys(_ALIZE, _matrix_to_alize)
STATISTICS: Writers = {"npz": _statistics_to_npz} | dict.fromkeys(_ALIZE, _statistics_to_alize)
