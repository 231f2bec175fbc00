"""Mixtures and their trees in our binary files."""

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.store.record import Lineage
from sjfa_tools.store.tensors import TensorFile, checksum


def gmm_arrays(gmm: Gmm) -> Arrays:
    return {"weights": gmm.weights, "means": gmm.means, "variances": gmm.variances}


def read_gmm(file: TensorFile) -> Gmm:
    """The mixture of a UBM file, or the UBM inside a model."""
    arrays = file.arrays()
    return Gmm(arrays["weights"], arrays["means"], arrays["variances"])


def tree_arrays(tree: Tree) -> Arrays:
    return {"ancestors": tree.ancestors}


def read_tree(file: TensorFile) -> Tree:
    """The tree of a tree file, or the one inside a structural model."""
    if "ancestors" not in (arrays := file.arrays()):
        raise FileError(file.path, "holds no tree; give one from build-tree, or a model from train-sjfa")
    return Tree(arrays["ancestors"])


def gmm_lineage(gmm: Gmm) -> Lineage:
    return {"UBM": {"gaussians": gmm.shape[0], "columns": gmm.shape[1], "fingerprint": checksum(gmm_arrays(gmm))}}
