"""Prints bob.learn.em's seconds for statistics, scaled from every STEP-th recording. Arguments: UBM.npz FEATS STEP."""

import sys
import time

import numpy as np
from bob.learn.em import GMMMachine
from htk_frames import read_all

arrays, step = np.load(sys.argv[1]), int(sys.argv[3])
recordings = read_all(sys.argv[2], step)
ubm = GMMMachine(len(arrays["weights"]))
ubm.means, ubm.variances, ubm.weights = arrays["means"], arrays["variances"], arrays["weights"]
start = time.perf_counter()
for frames in recordings:
    ubm.acc_stats(frames)
print((time.perf_counter() - start) * step)
