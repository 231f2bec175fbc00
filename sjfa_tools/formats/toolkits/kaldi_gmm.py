"""Kaldi's diagonal mixtures, binary and text."""

import re

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.kaldi import BINARY, array_at, array_bytes
from sjfa_tools.gmm.mixture import Gmm

_NEEDED = "WEIGHTS", "MEANS_INVVARS", "INV_VARS"
_TOKEN = re.compile(rb"\s*<(/?\w+)> ?")


def is_kaldi_gmm(start: bytes) -> bool:
    return bool(re.match(rb"(\0B|\s*)<(Diag|Full)GMM", start))


def parse_kaldi_gmm(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means and variances. The stored constants are not needed."""
    binary, parts = data.startswith(BINARY), {}
    position = len(BINARY) * binary
    while token := _TOKEN.match(data, position):
        name, position = token[1].decode(), token.end()
        if name.startswith("FullGMM"):
            raise SjfaError("has full covariances; make it diagonal with fgmm-global-to-gmm")
        if name in ("/DiagGMM", "DiagGMMEnd"):
            break
        if name.startswith("DiagGMM"):
            continue
        parts[name], position = array_at(data, position, binary)
    else:
        raise SjfaError(f"is truncated or damaged at byte {position:,}, before </DiagGMM>; copy it again")
    if missing := [name for name in _NEEDED if name not in parts]:
        raise SjfaError(f"has no <{missing[0]}>; copy it again")
    weights, scaled_means, inverses = (parts[name] for name in _NEEDED)
    if scaled_means.shape != inverses.shape:
        raise SjfaError("its <MEANS_INVVARS> and <INV_VARS> differ in shape")
    return weights.ravel(), scaled_means / inverses, 1 / inverses


def kaldi_gmm_bytes(gmm: Gmm, text: bool) -> bytes:
    constants = np.log(gmm.weights) - (np.log(2 * np.pi * gmm.variances) + gmm.means**2 / gmm.variances).sum(1) / 2
    arrays = constants, gmm.weights, gmm.means / gmm.variances, 1 / gmm.variances
    parts = [
        f"<{name}> ".encode() + array_bytes(array, text)
        for name, array in zip(("GCONSTS", *_NEEDED), arrays, strict=True)
    ]
    return b"".join([b"<DiagGMM> \n", *parts, b"</DiagGMM> \n"] if text else [b"\0B<DiagGMM> ", *parts, b"</DiagGMM> "])
