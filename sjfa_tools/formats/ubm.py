"""Mixtures in our binary files."""

from sjfa_tools.formats.record import Lineage
from sjfa_tools.formats.tensors import Arrays, TensorFile, checksum
from sjfa_tools.gmm.mixture import Gmm


def gmm_arrays(gmm: Gmm) -> Arrays:
    return {"weights": gmm.weights, "means": gmm.means, "variances": gmm.variances}


def read_gmm(file: TensorFile) -> Gmm:
    """The mixture of a UBM file, or the UBM inside a model."""
    arrays = file.arrays()
    return Gmm(arrays["weights"], arrays["means"], arrays["variances"])


def gmm_lineage(gmm: Gmm) -> Lineage:
    return {"UBM": {"gaussians": gmm.shape[0], "columns": gmm.shape[1], "fingerprint": checksum(gmm_arrays(gmm))}}
