"""Whether two channels hold one sound, or two sides of a call."""

import numpy as np

from sjfa_tools.parallel import blocks

# The energy of the difference, as a share of both channels' energy. It is 1 for unrelated sounds, and wherever only
# one channel sounds. Lossy stereo coding of one voice gives up to 0.06 over a recording, and 0.11 in a window.
_MAX_SHARE, _MAX_WINDOW_SHARE = 0.1, 0.25
_FRAME_SECONDS, _WINDOW_FRAMES, _BLOCK_FRAMES = 0.05, 10, 100
_DITHER = 2**-13  # in a recording that holds nothing else
_STEADY = 3  # a difference up to this many times that of the quiet windows is steady noise, as all dither is


def are_alike(first: np.ndarray, second: np.ndarray, rate: int) -> bool:
    """Whether two channels differ only by dither or coding noise, in every half second as well as on the whole."""
    size = max(round(_FRAME_SECONDS * rate), 2)
    dither = (_DITHER * (2**15 if first.dtype == np.int16 else 1)) ** 2
    cuts = blocks(len(first) // size * size, _BLOCK_FRAMES * size)
    parts = [_powers(first[cut].reshape(-1, size), second[cut].reshape(-1, size)) for cut in cuts]
    if not parts or not np.isfinite(powers := np.hstack(parts)).all():
        return np.array_equal(first, second, equal_nan=True)
    difference, both = powers
    if len(audible := both[both > dither]):  # hum that two sides share is no sign of one voice
        both = np.maximum(both - np.percentile(audible, 5), 0)
    window = np.full(_WINDOW_FRAMES, 1 / _WINDOW_FRAMES)
    recent_difference, recent_both = np.convolve(difference, window), np.convolve(both, window)
    floor = dither + _STEADY * np.percentile(recent_difference, 20)
    in_every_window = (recent_difference <= _MAX_WINDOW_SHARE * recent_both + floor).all()
    return bool(in_every_window and difference.mean() <= _MAX_SHARE * both.mean() + dither)


def _powers(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(2, T) for frames (T, size): the variance of their difference, and the sum of their own variances."""
    with np.errstate(all="ignore"):  # samples that are not finite are refused later
        first, second = first.astype(np.float32), second.astype(np.float32)
        return np.array([(first - second).var(axis=1), first.var(axis=1) + second.var(axis=1)], np.float64)
