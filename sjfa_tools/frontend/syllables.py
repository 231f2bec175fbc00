"""Where a recording rises and falls as syllables do. Noise, hum and tones do not, however loud they are.

A syllable is 120 ms in which some band stands well above a dip in the second before and one in the second after.
A click is too short for that, and a step or a fade has a dip on one side only.
"""

from functools import lru_cache

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import LANES, at_least, load, maximum, splat, store
from sjfa_tools.frontend.plp import Plp, PlpSettings
from sjfa_tools.frontend.spectrum import Analysis

_EDGES = 500, 1000, 1500, 2200, 3000, 4000  # Hz; the power of noise in a narrower band is itself unsteady
_BLOCK_MS = 40
_REACH, _MARGIN, _FEWEST = 25, 5, 20  # blocks: to the dips, around a syllable, and in audio that can be judged
_CLEAR_RISE = 3.5  # in power
_SECONDS, _RISES = (2, 10, 60), (2, 2.5, 3)  # longer noise has more chances to rise
_LEAKAGE = 1e-3  # what a band may hold of the others' power
_FAINT = 3  # how far the log energy of dither may lie under that of one 16-bit step


def near_clear_syllables(samples: np.ndarray, bands: np.ndarray, audible: np.ndarray, analysis: Analysis) -> np.ndarray:
    """A quick look, at a front end's own filter outputs (filters, T). True for the frames near a syllable."""
    if not analysis.settings.remove_dc:
        thinned = samples[:: analysis.rate // 20 + 1]
        if 2 * (thinned[1:] @ thinned[:-1]) > thinned @ thinned:  # mostly an offset, whose drift moves every band
            return np.zeros_like(audible)
    return _near(bands, audible, *_layout(analysis), _CLEAR_RISE)


def near_syllables(samples: np.ndarray, analysis: Analysis, count: int) -> np.ndarray:
    """A close look, with spectra of its own: in some front ends hum and drift leak into every band."""
    own = _own_analysis(analysis.rate)
    if len(samples) < own.length:
        return np.ones(count, bool)
    bands, log_energy = own.spectra(samples)
    rise = float(np.interp(len(samples) / own.rate, _SECONDS, _RISES))
    near = _near(bands, log_energy >= own.silence - _FAINT, *_layout(own), rise) & (log_energy >= own.silence)
    starts = np.arange(count) * analysis.shift + (analysis.length - own.length) // 2
    return near.take(starts // own.shift, mode="clip")


@lru_cache(maxsize=8)
def _own_analysis(rate: int) -> Analysis:
    return Plp(PlpSettings(sample_rate=0, low_freq=0, high_freq=min(_EDGES[-1], rate / 2)), rate)


@lru_cache(maxsize=8)
def _layout(analysis: Analysis) -> tuple[np.ndarray, int, bool]:
    """The first filter of each band and the end of the last; the frames in a block; whether filters give power."""
    centres = np.maximum.accumulate(analysis.filters.argmax(axis=0)) * analysis.rate / analysis.fft_size
    starts = np.unique([0, *np.searchsorted(centres, _EDGES), len(centres)])
    return starts, max(round(_BLOCK_MS / analysis.settings.shift_ms), 1), analysis.settings.power


@kernel
def _near(
    bands: np.ndarray, audible: np.ndarray, starts: np.ndarray, size: int, power: bool, rise: float
) -> np.ndarray:
    levels, firsts = _levels(bands, audible, starts, size, power)
    count, near = len(firsts), np.zeros(len(audible), np.bool_)
    if count < _FEWEST:
        return audible & (count >= 3 or len(audible) < _FEWEST * size)  # but a click in silence is no word
    dips = np.empty_like(levels)
    for block in range(count - 1):
        store(dips, (block, 0), maximum(load(levels, (block, 0)), load(levels, (block + 1, 0))) * splat(rise))
    marked = 0
    for block in range(1, count - 1):
        if firsts[block] + (_MARGIN - 2) * size < marked:  # still the last syllable
            continue
        before, peak, after = load(levels, (block - 1, 0)), load(levels, (block, 0)), load(levels, (block + 1, 0))
        peak = splat(0) - maximum(maximum(splat(0) - before, splat(0) - after), splat(0) - peak)  # the least of them
        rises = falls = 0  # a bit for each band
        for other in range(max(block - _REACH, 0), block):
            rises |= at_least(peak, load(dips, (other, 0)))
        for other in range(block, min(block + _REACH, count - 1)):
            falls |= at_least(peak, load(dips, (other, 0)))
        # Near either end, the other dip may have been cut off.
        if rises & falls or (falls and block < _REACH) or (rises and block >= count - _REACH):
            start, marked = max(firsts[block] - _MARGIN * size, marked), firsts[block] + (_MARGIN + 1) * size
            near[start:marked] = True
    return near


@kernel
def _levels(
    bands: np.ndarray, audible: np.ndarray, starts: np.ndarray, size: int, power: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The power (blocks, LANES) of each band in each block without digital silence, and the block's first frame."""
    frames, count, used = len(audible), 0, len(starts) - 1
    levels, firsts = np.ones((frames // size, LANES), np.float32), np.empty(frames // size, np.int64)
    sums = np.zeros((used, frames), np.float32)
    for band in range(used):
        for i in range(starts[band], starts[band + 1]):
            for t in range(frames):
                sums[band, t] += bands[np.uint64(i), t]
    for first in range(0, frames - size + 1, size):
        is_whole, whole = True, np.float32(0)
        for t in range(size):
            is_whole &= audible[np.uint64(first + t)]
        if not is_whole:
            continue
        for band in range(used):
            level = np.float32(0)
            for t in range(size):
                level += sums[band, np.uint64(first + t)]
            levels[count, band] = level = level if power else level * level
            whole += level
        for band in range(used):
            levels[count, band] += _LEAKAGE * whole + 1e-9
        firsts[count], count = first, count + 1
    return levels[:count], firsts[:count]
