"""Seconds that python_speech_features takes for normalised MFCC and its differences, on the WAV files named."""

import sys
import time

import numpy as np
import soundfile
from python_speech_features import delta, mfcc

sounds = [soundfile.read(path, dtype="int16") for path in sys.argv[1:]]
start = time.perf_counter()
for samples, rate in sounds:
    statics = mfcc(samples, rate)
    deltas = delta(statics, 2)
    features = np.hstack([statics, deltas, delta(deltas, 2)])
    features = (features - features.mean(axis=0)) / features.std(axis=0)
print(time.perf_counter() - start)
