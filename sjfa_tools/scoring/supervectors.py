"""The space in which the GMM supervector kernel, a bound on the KL divergence, is a dot product."""

import numpy as np

from sjfa_tools.gmm.mixture import Gmm


def supervectors(ubm: Gmm, offsets: np.ndarray, unit_length: bool, out: np.ndarray | None = None) -> np.ndarray:
    """Equation 16, (B, G, D) to (B, G x D), with the UBM as the origin: an SVM's bias absorbs the difference."""
    scale = np.repeat(np.sqrt(ubm.weights), ubm.shape[1]).astype(np.float32)
    vectors = np.empty((len(offsets), len(scale)), np.float32) if out is None else out
    for vector, offset in zip(vectors, offsets, strict=True):
        np.multiply(offset.ravel(), scale, out=vector)
        if unit_length:
            vector *= 1 / max(float(np.linalg.norm(vector)), 1e-12)
    return vectors
