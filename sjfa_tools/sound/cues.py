"""What tells speech from tones, music and noise: its harmonics glide, and its level and timbre change by the syllable.

No cue depends on the recording's gain. A step is two frames of the spectrogram.
"""

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.sound.spectrogram import BINS, CONTEXT, FRAME_RATE

STEP_RATE = FRAME_RATE / 2
BAND_EDGES = np.array([0, 12, 20, 36, 64, 104, 152, 216, BINS])  # in bins of 15.6 Hz
BANDS = len(BAND_EDGES) - 1
_CUES = 15
_WINDOWS = np.array([(0, 1), (-2, 3), (-8, 0), (1, 9), (-24, 0), (1, 25), (-72, 0), (1, 73)])  # in steps
REACH = 128  # steps on each side that the inputs of a step depend on
INPUTS = len(_WINDOWS) * (_CUES + 2)
_LOUDEST_WITHIN, _DEPTH = 48, 11.5  # levels count from the loudest of so many steps on each side, down to 50 dB
_TINY = np.float32(1e-20)


@kernel
def step_cues(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cues (S, _CUES) of a block's own steps, and the power (S, BANDS) in their bands."""
    steps, margin = len(power) // 2, CONTEXT // 2
    ripples, norms = np.zeros((steps, BINS), np.float32), np.empty(steps, np.float32)
    bands, cues = np.empty((steps, BANDS), np.float32), np.zeros((steps, _CUES), np.float32)
    roots, levels = np.empty(BINS, np.float32), np.empty((steps, BANDS + 1), np.float32)
    for step in range(steps):
        row, ripple, own = power[2 * step], ripples[step], cues[step]
        total, amplitude, root, moment, norm = _TINY, _TINY, _TINY, np.float32(0), _TINY
        for i in range(BINS):
            roots[i] = np.sqrt(np.sqrt(row[i]))
            total, amplitude, root = total + row[i], amplitude + roots[i] * roots[i], root + roots[i]
            moment += roots[i] * roots[i] * np.float32(i)
        for i in range(BINS - 8):  # what is left of the spectrum without its envelope
            around = np.float32(0)
            for offset in range(9):
                around += roots[i + offset]
            ripple[i + 4] = roots[i + 4] - around * np.float32(1 / 9)
        for i in range(BINS):
            norm += ripple[i] * ripple[i]
        norms[step] = np.sqrt(norm)
        for band in range(BANDS):
            own_power = np.float32(0)
            for i in range(BAND_EDGES[band], BAND_EDGES[band + 1]):
                own_power += row[np.uint64(i)]
            bands[step, band] = own_power
            levels[step, band] = np.log(bands[step, band] / total + np.float32(1e-3))
        levels[step, BANDS] = np.log(total)
        for i in range(BINS):
            roots[i] = row[i]
        rest = total - _take_peak(roots)
        own[0], own[1] = np.log(max(rest / total, 1e-4)), np.log(max((rest - _take_peak(roots)) / total, 1e-4))
        own[2], own[3], own[4] = norm / amplitude, root / amplitude * root / BINS, moment / amplitude / BINS
        own[5] = levels[step, 0]
    for step in range(margin, steps - margin):
        own = cues[step]
        for column, (before, after) in enumerate(((0, 1), (1, 2), (3, 3), (6, 6))):
            own[6 + column] = _likeness(ripples, norms, step - before, step + after, 0)
        glide = np.float32(-1)
        for bins in (-2, -1, 1, 2):
            glide = max(glide, _likeness(ripples, norms, step - 1, step + 1, bins))
        change = min(max(levels[step + 1, BANDS] - levels[step - 1, BANDS], -5), 5)
        own[10], own[11], own[12] = (
            glide - _likeness(ripples, norms, step - 1, step + 1, 0),
            max(change, 0),
            min(change, 0),
        )
        for band in range(BANDS):
            own[13] += abs(levels[step + 1, band] - levels[step, band]) / BANDS
            own[14] += abs(levels[step + 2, band] - levels[step - 2, band]) / BANDS
    return cues[margin : steps - margin], bands[margin : steps - margin]


@inlined
def _take_peak(row: np.ndarray) -> np.float32:
    """The power of the highest peak, which is then erased."""
    top, highest, taken = 0, np.float32(0), np.float32(0)
    for i in range(BINS):
        if row[i] > highest:
            top, highest = i, row[i]
    for i in range(max(top - 2, 0), min(top + 3, BINS)):
        taken += row[i]
        row[i] = 0
    return taken


@inlined
def _likeness(ripples: np.ndarray, norms: np.ndarray, first: int, second: int, bins: int) -> float:
    """The correlation of two steps' harmonics, with the second moved by some bins."""
    product, ours, theirs = np.float32(0), ripples[first, 2:], ripples[second, 2 + bins :]
    for i in range(BINS - 4):
        product += ours[i] * theirs[i]
    return product / (norms[first] * norms[second])


def detector_inputs(cues: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """(S, INPUTS): for each of several windows, the cues' means by loudness, and two means of the level."""
    return _pooled(cues, np.log(bands.sum(axis=1) + _TINY)).reshape(len(cues), INPUTS)


@kernel
def _pooled(cues: np.ndarray, levels: np.ndarray) -> np.ndarray:
    steps = len(cues)
    sums = np.zeros((steps + 1, _CUES + 2))
    for step in range(steps):
        loudest = levels[step]
        for other in range(max(step - _LOUDEST_WITHIN, 0), min(step + _LOUDEST_WITHIN + 1, steps)):
            loudest = max(loudest, levels[other])
        level = max(levels[step] - loudest, -_DEPTH)
        weight = np.exp(level / 3)
        for cue in range(_CUES):
            sums[step + 1, cue] = sums[step, cue] + weight * cues[step, cue]
        sums[step + 1, _CUES], sums[step + 1, _CUES + 1] = sums[step, _CUES] + weight, sums[step, _CUES + 1] + level
    inputs = np.empty((steps, len(_WINDOWS), _CUES + 2), np.float32)
    for step in range(steps):
        for window in range(len(_WINDOWS)):
            first = min(max(step + _WINDOWS[window, 0], 0), step)
            last = max(min(step + _WINDOWS[window, 1], steps), step + 1)
            scale = 1 / (sums[last, _CUES] - sums[first, _CUES])
            for cue in range(_CUES):
                inputs[step, window, cue] = (sums[last, cue] - sums[first, cue]) * scale
            for cue in range(_CUES, _CUES + 2):
                inputs[step, window, cue] = (sums[last, cue] - sums[first, cue]) / (last - first)
    return inputs
