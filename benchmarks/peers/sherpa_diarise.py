"""Diarisation with sherpa-onnx on one thread.

Usage: sherpa_diarise.py SEGMENTER NETWORK RTTM WAV...

It prints the seconds that they took, without loading the networks or reading the audio.
"""

import sys
import time
from pathlib import Path

import sherpa_onnx as sherpa
import soundfile

segmenter, network, rttm, *paths = sys.argv[1:]
pyannote = sherpa.OfflineSpeakerSegmentationPyannoteModelConfig(segmenter)
diariser = sherpa.OfflineSpeakerDiarization(
    sherpa.OfflineSpeakerDiarizationConfig(
        segmentation=sherpa.OfflineSpeakerSegmentationModelConfig(pyannote=pyannote, num_threads=1),
        embedding=sherpa.SpeakerEmbeddingExtractorConfig(network, num_threads=1),
        clustering=sherpa.FastClusteringConfig(threshold=0.6),  # the better of two on the dev talks
    )
)
seconds = 0.0
with Path(rttm).open("w") as output:
    for path in paths:
        samples, start = soundfile.read(path, dtype="float32")[0], time.perf_counter()
        turns = diariser.process(samples).sort_by_start_time()
        seconds += time.perf_counter() - start
        for turn in turns:
            times = f"{turn.start:.3f} {turn.end - turn.start:.3f}"
            print(f"SPEAKER {Path(path).stem} 1 {times} <NA> <NA> s{turn.speaker} <NA> <NA>", file=output)
print(seconds)
