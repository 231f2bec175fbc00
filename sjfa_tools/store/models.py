"""JFA, Structural JFA, i-vector models and back ends in our files. A variant's code is loaded only if needed."""

from dataclasses import replace
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.levels import Multiresolution
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.gmm.coarse import CoarseMixtures
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.backends.plda import Lda, Plda
from sjfa_tools.scoring.backends.vectors import CosineBackend, PldaBackend
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import gmm_arrays, read_gmm, read_tree

_ARRAYS = {"lda": ("mean", "projection"), "plda": ("mean", "transform", "between")}


def jfa_arrays(model: Jfa) -> Arrays:
    """A structural model also needs its tree's arrays, and its settings in the file's record."""
    arrays = gmm_arrays(model.ubm) | _plain_arrays(model, "")
    if nodes := getattr(model, "nodes", None):
        arrays |= _term_arrays(nodes, "node_")
    if isinstance(model, Multiresolution):
        arrays |= {"levels": np.array([0, *model.mixtures.numbers]), "level_weights": model.weights}
        arrays["level_shares"] = model.shares
        for number, level in zip(model.mixtures.numbers, model.levels, strict=True):
            arrays |= _plain_arrays(level, f"level{number}_")
    return arrays


def read_jfa(file: TensorFile, relevance: float) -> Jfa:
    """The model in a file. A UBM becomes relevance MAP."""
    ubm, settings = read_gmm(file), file.record.settings
    if file.record.kind == "ubm":
        return Jfa.relevance_map(ubm, relevance)
    leaves = _plain(ubm, arrays := file.arrays(), "")
    match settings.get("variant"):
        case None:
            return leaves
        case "levels":
            mixtures = CoarseMixtures(ubm, read_tree(file), arrays["levels"][1:].tolist())
            levels = [_plain(gmm, arrays, f"level{n}_") for gmm, n in zip(mixtures.gmms, mixtures.numbers, strict=True)]
            return Multiresolution.of(leaves, mixtures, levels, arrays["level_weights"], arrays["level_shares"])
        case "tree-prior":
            from sjfa_tools.factors.tree_prior import TreePrior

            return replace(leaves, residual=TreePrior(read_tree(file), leaves.residual.variances))
    return _with_nodes(leaves, file)


def _with_nodes(leaves: Jfa, file: TensorFile) -> Jfa:
    from sjfa_tools.factors.back_off import BackOff, PrintedBackOff
    from sjfa_tools.factors.nodes import Nodes
    from sjfa_tools.factors.speaker_priors import SpeakerPriors
    from sjfa_tools.gmm.hierarchy import Hierarchy

    settings = file.record.settings
    parts = leaves.terms()
    parts["nodes"] = Nodes(Hierarchy(leaves.ubm, read_tree(file)), *_terms(file.arrays(), "node_"))
    if settings["variant"] == "speaker-priors":
        return SpeakerPriors(**parts)
    if settings["back-off"] == "residual":
        return BackOff(**parts, min_count=settings["min-count"], node_weight=settings["back-off-weight"])
    return PrintedBackOff(**parts, min_count=settings["min-count"], is_scaled=settings["back-off"] == "scaled")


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


def _plain_arrays(model: Jfa, prefix: str) -> Arrays:
    arrays = {"speaker_weight": np.array([model.speaker_weight])}
    arrays |= {} if model.metric is None else {"metric": model.metric}
    arrays |= {"saturation": np.array([model.saturation])} if model.saturation else {}
    return _term_arrays(model, prefix) | {prefix + name: array for name, array in arrays.items()}


def _plain(ubm: Gmm, arrays: Arrays, prefix: str) -> Jfa:
    weight, saturation = (arrays.get(prefix + name, np.zeros(1)).item() for name in ("speaker_weight", "saturation"))
    return Jfa(ubm, *_terms(arrays, prefix), weight, arrays.get(f"{prefix}metric"), saturation)


def _term_arrays(terms: Any, prefix: str) -> Arrays:
    """Of a model, or of the nodes of a tree."""
    arrays = {f"{prefix}{name}_loadings": getattr(terms, name).loadings for name in ("speaker", "session")}
    return arrays | {f"{prefix}residual_variances": terms.residual.variances}


def _terms(arrays: Arrays, prefix: str) -> tuple[Subspace, Diagonal, Subspace]:
    speaker, session = (Subspace(arrays[f"{prefix}{term}_loadings"]) for term in ("speaker", "session"))
    return speaker, Diagonal(arrays[f"{prefix}residual_variances"]), session
