"""The frame-dropping voice detector of ETSI ES 202 050, as its reference program (version 1.1.3) decides.

It watches the gains of a Wiener filter, which rise with speech. Steps are 10 ms apart, and t counts them from 1.
"""

import numpy as np

from sjfa_tools.compiled.kernels import kernel
from sjfa_tools.compiled.simd import padded_zeros
from sjfa_tools.frontend.etsi_spectra import BINS, BLOCK, power_spectra
from sjfa_tools.frontend.spectrum import SAMPLE_SCALE

RATE = 8000
_LATENCY = 2  # blocks that must follow one before it is analysed
_BUFFER = 7  # steps that a decision looks at
_FIRST_DECISION = 11
_MIN_NOISE = np.float32(np.exp(-10))
_MIN_RATIO = np.float32(0.079432823)
_CENTRES = 0, 1, 2, 3, 4, 5, 7, 8, 10, 12, 14, 16, 18, 20, 23, 26, 29, 32, 36, 39, 44, 48, 53, 58, 64


def _band_weights() -> tuple[np.ndarray, np.ndarray]:
    """Weights on the bins that give the sum of all 25 mel bands, and the mean of three low ones."""
    triangles = np.array([np.interp(np.arange(BINS), _CENTRES, peak) for peak in np.eye(len(_CENTRES))], np.float32)
    triangles /= triangles.sum(axis=1, keepdims=True)
    return triangles.sum(axis=0), triangles[1:4].mean(axis=0)


_ALL_BANDS, _LOW_BANDS = _band_weights()


def etsi_decisions(samples: np.ndarray) -> np.ndarray:
    """True for each frame of speech in float32 samples at 8 kHz. Frame k is centred on block k + 1, of 80 samples."""
    blocks = samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK)
    energies = np.einsum("ti,ti->t", blocks, blocks).astype(np.float64) * SAMPLE_SCALE**2
    silent = int(np.argmax(energies > 0)) if energies.any() else len(energies)  # leading zeros advance nothing
    steps = len(energies) - silent - _LATENCY
    if steps < _FIRST_DECISION:
        return np.zeros(len(energies), bool)
    is_noise, flags = _energy_flags(0.5 + 16 * np.log2(1 + energies[silent : silent + steps] / 64))

    measures, state, done = np.empty((steps, 3)), padded_zeros(4, BINS), 0
    state[0] = _MIN_NOISE
    for spectra in power_spectra(samples[silent * BLOCK :], steps):
        _measure_gains(spectra, done, is_noise, state, measures)
        done += len(spectra)
    _flag_rises(measures, flags)
    # At the end, the program turns its ring of flags without adding any.
    return np.append(np.zeros(silent, bool), _with_hangover(np.append(flags, flags[-_BUFFER:-1])))


@kernel
def _energy_flags(energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps that may update the noise spectrum, and those that end a long run of loud ones."""
    is_noise, is_sustained = np.ones(len(energies), np.bool_), np.zeros(len(energies), np.bool_)
    level, run, hangover = 0.0, 0, 0
    for t, energy in enumerate(energies, 1):
        if t < 10 or energy - level < 20:
            level = max(level + (1 / t if t < 10 else 0.03 if energy < level else 0.01) * (energy - level), 80)
        if t < 5:
            continue
        if energy - level > 15:
            run += 1
            is_noise[t - 1], is_sustained[t - 1] = False, run > 4
        else:
            hangover, run = 15 if run > 4 else hangover, 0
            is_noise[t - 1], hangover = hangover == 0, max(hangover - 1, 0)
    return is_noise, is_sustained


@kernel
def _measure_gains(spectra: np.ndarray, done: int, is_noise: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
    """Three measures of the filter's gains at each step: over all bands, over the low ones, and their variance."""
    noise, previous, denoised, gains = state[0], state[1], state[2], state[3]
    zero = np.float32(0)
    for row in range(len(spectra)):
        t, power = done + row + 1, spectra[row]
        renewal = np.float32((1 / t if t < 100 else 0.01) if is_noise[t - 1] else 0)
        for i in range(len(power)):
            smooth = np.sqrt((power[i] + previous[i]) * np.float32(0.5))
            level = max(noise[i] + renewal * (smooth - noise[i]), _MIN_NOISE)
            # The two signal-to-noise ratios are kept multiplied by the noise, which saves divisions.
            first = np.float32(0.98) * denoised[i] + np.float32(0.02) * max(smooth - level, zero)
            second = max(smooth * (first / (first + level)), _MIN_RATIO * level)
            gains[i] = second / (second + level)
            noise[i], previous[i], denoised[i] = level, power[i], gains[i] * np.sqrt(power[i])
        whole, low, mean, square = gains[BINS - 1] * _ALL_BANDS[BINS - 1], zero, zero, zero
        for i in range(BINS - 1):
            whole += gains[i] * _ALL_BANDS[i]
            low += gains[i] * _LOW_BANDS[i]
            mean += gains[i] / np.float32(BINS - 1)
        for i in range(BINS - 1):
            square += (gains[i] - mean) * (gains[i] - mean) / np.float32(BINS - 1)
        # In digital silence all gains are at their floor, and rounding must not pass for a variance.
        out[t - 1, 0], out[t - 1, 1], out[t - 1, 2] = whole * whole - 3, low, square if square > 1e-12 else zero


@kernel
def _flag_rises(measures: np.ndarray, flags: np.ndarray) -> None:
    """Also flag the steps at which any measure stands well above its level in noise."""
    whole_level, low_level, variance_level = measures[0, 0], 0.0, 0.0
    last_low, average, has_jumped = 0.0, 0.0, False
    for t in range(1, len(measures) + 1):
        whole, low, variance = measures[t - 1, 0], 0.75 * measures[t - 1, 1] + 0.25 * last_low, measures[t - 1, 2]
        last_low = measures[t - 1, 1]
        if t < 15:
            average = 1.1 * (average * (t - 1) + whole) / t
            has_jumped |= whole / average > 2.5
            whole_level = whole_level if has_jumped else max(whole_level, whole)
            low_level, variance_level = max(low_level, low), max(variance_level, variance)
        whole_level, low_level = _tracked(whole_level, whole, 0.75, 0.5), _tracked(low_level, low, 0.75, 0.5)
        variance_level = _tracked(variance_level, variance, 0.85, 0.25)
        flags[t - 1] |= whole > 1.65 * whole_level or low > 3.25 * low_level or variance > 1.65 * variance_level


@kernel
def _tracked(level: float, value: float, near: float, far_below: float) -> float:
    if near * level < value < 1.5 * level:
        level = 0.8 * level + 0.2 * value
    return 0.97 * level + 0.03 * value if value <= far_below * level else level


@kernel
def _with_hangover(flags: np.ndarray) -> np.ndarray:
    """Three flags in a row start a short timer, and four a long one. Speech lasts while either runs."""
    speech = np.empty(len(flags) - _FIRST_DECISION + 1, np.bool_)
    short_timer, long_timer, long_length = 0, 0, 23
    for t in range(_FIRST_DECISION, len(flags) + 1):
        run = longest = 0
        for flag in flags[t - _BUFFER : t]:
            run = (run + 1) * flag
            longest = max(longest, run)
        if longest >= 4:
            long_timer, long_length = long_length, 50 if t <= 35 else long_length
        if longest >= 3:
            short_timer = 5
        else:
            short_timer, long_timer = max(short_timer - 1, 0), max(long_timer - 1, 0)
        speech[t - _FIRST_DECISION] = short_timer > 0 or long_timer > 0
    return speech
