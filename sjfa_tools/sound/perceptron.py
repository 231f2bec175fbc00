"""The two small networks in configs/, whose weights come from scripts/train-detectors."""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from sjfa_tools.shipped import CONFIGS

SPEECH_DETECTOR, DAMAGE_METER = CONFIGS / "speech-detector.safetensors", CONFIGS / "damage-meter.safetensors"


def outputs(network: Path, inputs: np.ndarray) -> np.ndarray:
    for number, (weights, biases) in enumerate(_layers(network)):
        inputs = (np.maximum(inputs, 0) if number else inputs) @ weights + biases
    return inputs


@cache
def _layers(network: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    arrays = safetensors.numpy.load_file(network)
    return [(arrays[f"weights{layer}"], arrays[f"biases{layer}"]) for layer in range(len(arrays) // 2)]
