"""Embeddings with sherpa-onnx on one thread.

Usage: sherpa_embed.py NETWORK WAV...

It prints the seconds that they took, without loading the network or reading the audio.
"""

import sys
import time

import sherpa_onnx
import soundfile

network, *paths = sys.argv[1:]
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(network, num_threads=1))
recordings, start = [soundfile.read(path, dtype="float32") for path in paths], time.perf_counter()
for samples, rate in recordings:
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    extractor.compute(stream)
print(time.perf_counter() - start)
