"""JFA, Structural JFA, i-vector models and back ends in our files. A variant's code is loaded only if needed."""

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.backends.plda import Lda, Plda
from sjfa_tools.scoring.backends.vectors import CosineBackend, PldaBackend
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import gmm_arrays, read_gmm, read_tree

_ARRAYS = {"lda": ("mean", "projection"), "plda": ("mean", "transform", "between")}


def jfa_arrays(model: Jfa) -> Arrays:
    """A structural model also needs its tree's arrays, and its settings in the file's record."""
    arrays = gmm_arrays(model.ubm) | {"speaker_weight": np.array([model.speaker_weight])}
    for prefix, terms in ("", model), ("node_", getattr(model, "nodes", None)):
        if terms:
            arrays[f"{prefix}speaker_loadings"] = terms.speaker.loadings
            arrays[f"{prefix}residual_variances"] = terms.residual.variances
            arrays[f"{prefix}session_loadings"] = terms.session.loadings
    return arrays if model.metric is None else arrays | {"metric": model.metric}


def read_jfa(file: TensorFile, relevance: float) -> Jfa:
    """The model in a file. A UBM becomes relevance MAP."""
    ubm, settings = read_gmm(file), file.record.settings
    if file.record.kind == "ubm":
        return Jfa.relevance_map(ubm, relevance)
    arrays = file.arrays()
    (speaker, residual, session), weight = _terms(arrays, ""), float(arrays["speaker_weight"][0])
    if "variant" not in settings:
        return Jfa(ubm, speaker, residual, session, weight)
    if settings["variant"] == "tree-prior":
        from sjfa_tools.factors.tree_prior import TreePrior

        return Jfa(ubm, speaker, TreePrior(read_tree(file), residual.variances), session, weight, arrays.get("metric"))

    from sjfa_tools.factors.nodes import Nodes
    from sjfa_tools.factors.structural import SjfaSettings, with_nodes
    from sjfa_tools.gmm.hierarchy import Hierarchy

    nodes = Nodes(Hierarchy(ubm, read_tree(file)), *_terms(arrays, "node_"))
    return with_nodes(Jfa(ubm, speaker, residual, session, weight), nodes, SjfaSettings.from_table(settings))


def backend_arrays(backend: CosineBackend) -> Arrays:
    steps = {"lda": backend.lda} | ({"plda": backend.plda} if isinstance(backend, PldaBackend) else {})
    values = {f"{prefix}_{name}": getattr(step, name) for prefix, step in steps.items() for name in _ARRAYS[prefix]}
    return {name: np.asarray(value, np.float64) for name, value in values.items()}


def read_backend(file: TensorFile, relevance: float = 0.0, jointly: bool = False) -> Backend:
    """That of a back end or an i-vector model. Any other model is scored linearly."""
    if file.record.kind in ("ubm", "model"):
        return LinearBackend(read_jfa(file, relevance), jointly)
    arrays, settings = file.arrays(), file.record.settings
    lda = Lda(arrays["lda_mean"], arrays["lda_projection"], settings.get("keep-length", False))
    if "plda_mean" not in arrays:
        return CosineBackend(lda)
    mean, transform, between = (arrays[f"plda_{name}"] for name in _ARRAYS["plda"])
    return PldaBackend(lda, Plda(mean, transform, between, settings.get("rescale", False)))


def read_total(file: TensorFile) -> Subspace:
    """T of an i-vector model."""
    return Subspace(file.arrays()["total_loadings"])


def _terms(arrays: Arrays, prefix: str) -> tuple[Subspace, Diagonal, Subspace]:
    speaker, session = (Subspace(arrays[f"{prefix}{term}_loadings"]) for term in ("speaker", "session"))
    return speaker, Diagonal(arrays[f"{prefix}residual_variances"]), session
