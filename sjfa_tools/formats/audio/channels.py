"""Whether two channels hold one sound, or two sides of a call."""

import numpy as np

# The energy of the difference, as a share of both channels' energy. It is 1 for unrelated sounds, and wherever only
# one channel sounds. Lossy stereo coding of one voice gives up to 0.06 over a recording, and 0.11 in a window.
_MAX_SHARE, _MAX_WINDOW_SHARE = 0.1, 0.25
_WINDOW_SECONDS = 0.5
_DITHER = 2**-13  # in a recording that holds nothing else
_STEADY = 3  # a difference up to this many times its median is steady noise, as all dither is


def are_alike(first: np.ndarray, second: np.ndarray, rate: int) -> bool:
    """Whether two channels differ only by dither or coding noise, in every half second as well as on the whole."""
    size = max(round(_WINDOW_SECONDS * rate), 1)
    dither = (_DITHER * (2**15 if first.dtype == np.int16 else 1)) ** 2
    powers = []
    for start in range(0, len(first), size):
        ours, theirs = (channel[start : start + size].astype(np.float64) for channel in (first, second))
        with np.errstate(all="ignore"):  # samples that are not finite are refused later
            powers.append(np.array([(ours - theirs) @ (ours - theirs), ours @ ours + theirs @ theirs]) / size)
    if not powers or not np.isfinite(powers).all():
        return np.array_equal(first, second, equal_nan=True)
    difference, both = np.transpose(powers)
    floor = dither + _STEADY * np.median(difference)
    in_every_window = (difference <= _MAX_WINDOW_SHARE * both + floor).all()
    return bool(in_every_window and difference.mean() <= _MAX_SHARE * both.mean() + dither)
