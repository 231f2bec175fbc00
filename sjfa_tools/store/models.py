"""JFA, Structural JFA and i-vector models in our binary files. The variants' code is loaded only for their files."""

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError
from sjfa_tools.factors.diagonal import Diagonal
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.subspace import Subspace
from sjfa_tools.scoring.backends.ivectors import IvectorModel
from sjfa_tools.scoring.backends.plda import Lda, Plda
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import gmm_arrays, read_gmm, read_tree

IVECTOR_ESTIMATE = "i-vector"  # in the lineage of speakers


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


def model_of(speakers: Shards) -> Jfa:
    """The model that a folder of speakers or SVMs was adapted with."""
    require_supervectors(speakers, "this")
    return read_jfa(speakers.model_file(), speakers.lineage["adaptation"]["relevance"])


def ivector_arrays(model: IvectorModel) -> Arrays:
    steps = {"lda": model.lda, "plda": model.plda}
    arrays = {f"{prefix}_{name}": array for prefix, step in steps.items() for name, array in vars(step).items()}
    return gmm_arrays(model.ubm) | {"total_loadings": model.total.loadings} | arrays


def read_ivector_model(file: TensorFile) -> IvectorModel:
    arrays = file.arrays()
    lda = Lda(arrays["lda_mean"], arrays["lda_projection"])
    plda = Plda(arrays["plda_mean"], arrays["plda_transform"], arrays["plda_between"])
    return IvectorModel(read_gmm(file), Subspace(arrays["total_loadings"]), lda, plda)


def holds_ivectors(speakers: Shards) -> bool:
    return speakers.lineage.get("adaptation", {}).get("estimate") == IVECTOR_ESTIMATE


def require_supervectors(speakers: Shards, purpose: str) -> None:
    if holds_ivectors(speakers):
        cause = f"holds i-vectors, and {purpose} needs supervectors"
        raise FileError(speakers.path, f"{cause}; run adapt with a UBM, or a model from train-jfa or train-sjfa")


def _terms(arrays: Arrays, prefix: str) -> tuple[Subspace, Diagonal, Subspace]:
    speaker, session = (Subspace(arrays[f"{prefix}{term}_loadings"]) for term in ("speaker", "session"))
    return speaker, Diagonal(arrays[f"{prefix}residual_variances"]), session
