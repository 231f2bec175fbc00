"""A set of vectors, one for each recording: a folder from embed, a Kaldi archive or its scp, or an npz file."""

from collections import Counter
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.lists.ids import Catalogue
from sjfa_tools.formats.reading import is_tensor_file
from sjfa_tools.formats.vectors import read_vectors
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.parallel import in_blocks, rows_at
from sjfa_tools.store.record import KINDS, Lineage, wrong_kind
from sjfa_tools.store.shards import Shards, is_shard_folder
from sjfa_tools.store.tensors import TensorFile, checksum

VECTOR_ROWS = 4096  # in a shard or a block


class Vectors:
    """`values` (recordings, columns) are in float32. Only our own folders say which encoder made them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if is_shard_folder(path):
            shards = Shards(path, "vectors")
            self.ids, self.lineage, self.audio_files = shards.ids, shards.lineage, shards.audio_files
            if not self.ids:
                raise FileError(path, "holds no vectors, since no recording gave one")
            self.values = in_blocks(lambda rows: shards.take("vectors", rows), len(shards), VECTOR_ROWS)
        elif is_tensor_file(path):
            raise wrong_kind(path, KINDS[TensorFile(path).record.kind], "vectors")
        else:
            (self.ids, self.values), self.audio_files = read_vectors(path), dict
            self.lineage = encoder_lineage(self.values.shape[1])
            self._check()
        self.recordings = [[name] for name in self.ids]
        self.fingerprint = checksum({"vectors": self.values}, self.ids)
        self.catalogue = Catalogue(path, self.ids, self.audio_files)

    def __len__(self) -> int:
        return len(self.ids)

    def statistics(self, rows: np.ndarray) -> Statistics:
        return Statistics.of_vectors(rows_at(self.values, rows))

    def _check(self) -> None:
        if len(set(self.ids)) < len(self.ids):
            repeated = [f"'{name}'" for name, count in Counter(self.ids).items() if count > 1]
            raise FileError(self.path, f"has more than one vector for {some(repeated)}; keep one of each")
        with np.errstate(all="ignore"):
            energies = np.vecdot(self.values, self.values)
        faults = {"has values that are NaN, infinite or huge": ~np.isfinite(energies), "is all zeros": energies == 0}
        for fault, rows in faults.items():
            if names := [f"'{self.ids[row]}'" for row in np.flatnonzero(rows)]:
                raise FileError(self.path, f"the vector of {some(names)} {fault}; compute it again, or leave it out")


def encoder_lineage(columns: int, **described: object) -> Lineage:
    return {"encoder": {"columns": columns} | described}
