"""Prints SIDEKIT's seconds for statistics and for one EM iteration, on features in memory. Arguments: UBM.npz FEATS."""

import copy
import importlib
import sys
import time
from unittest.mock import MagicMock

import numpy as np
from htk_frames import read_all

# SIDEKIT imports torch without needing it here, and uses names that NumPy has dropped.
for module in "torch", "sidekit.nnet":
    sys.modules[module] = MagicMock(Tensor=type("Tensor", (), {}))
np.lib.pad, np.int = np.pad, int
sidekit = importlib.import_module("sidekit")

arrays, recordings = np.load(sys.argv[1]), read_all(sys.argv[2])
ubm = sidekit.Mixture()
ubm.w, ubm.mu, ubm.invcov = arrays["weights"], arrays["means"], 1 / arrays["variances"]
ubm.cov_var_ctl = arrays["variances"]
ubm._compute_all()
ubm.mu, ubm.invcov, ubm.A = (part.astype(np.float32) for part in (ubm.mu, ubm.invcov, ubm.A))


class InMemory(sidekit.FeaturesServer):
    def load(self, show, *args, **kwargs):
        frames = recordings[int(show)]
        return frames, np.ones(len(frames), bool)


names = sidekit.IdMap()
names.leftids = names.rightids = np.array([str(index) for index in range(len(recordings))])
names.start, names.stop = np.full((2, len(recordings)), None)
server = sidekit.StatServer(names, *ubm.mu.shape)
start = time.perf_counter()
server.accumulate_stat(ubm=ubm, feature_server=InMemory(), seg_indices=range(len(recordings)))
print(time.perf_counter() - start)
assert np.isclose(server.stat0.sum(dtype=float), sum(map(len, recordings)), rtol=1e-3)

start = time.perf_counter()
sums = copy.deepcopy(ubm)
sums._reset()
for frames in recordings:
    ubm._expectation(sums, frames)
ubm._maximization(sums)
print(time.perf_counter() - start)
