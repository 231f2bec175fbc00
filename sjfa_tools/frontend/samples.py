"""Samples as the front end takes them."""

import numpy as np

from sjfa_tools.errors import SjfaError

_LOUDEST_SAMPLE = 1e5  # admits float audio on the 16-bit scale; far beyond it, float32 spectra overflow


def as_floats(samples: np.ndarray) -> np.ndarray:
    """Float32 between -1 and 1, from int16 or from such floats."""
    if samples.dtype == np.int16:
        return np.multiply(samples, np.float32(2**-15))
    return np.ascontiguousarray(samples, np.float32)


def checked_samples(samples: np.ndarray) -> np.ndarray:
    samples = np.ascontiguousarray(samples, np.float32)
    if len(samples) and not -_LOUDEST_SAMPLE <= samples.min() <= samples.max() <= _LOUDEST_SAMPLE:
        raise SjfaError("the audio has samples that are NaN, infinite or far beyond full scale")
    return samples
