"""JFA models in our binary files."""

import numpy as np

from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.formats.tensors import Arrays, TensorFile
from sjfa_tools.formats.ubm import gmm_arrays, read_gmm


def jfa_arrays(model: Jfa) -> Arrays:
    return gmm_arrays(model.ubm) | {
        "speaker_loadings": model.speaker.loadings,
        "speaker_weight": np.array([model.speaker_weight]),
        "residual_variances": model.residual.variances,
        "session_loadings": model.session.loadings,
    }


def read_jfa(file: TensorFile, relevance: float) -> Jfa:
    """The model in a file. A UBM becomes relevance MAP."""
    if file.record.kind == "ubm":
        return Jfa.relevance_map(read_gmm(file), relevance)
    arrays = file.arrays()
    return Jfa(
        read_gmm(file),
        Subspace(arrays["speaker_loadings"]),
        Diagonal(arrays["residual_variances"]),
        Subspace(arrays["session_loadings"]),
        float(arrays["speaker_weight"][0]),
    )
