"""A WMAP function in our binary files."""

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.scoring.wmap import Wmap
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import gmm_arrays


def wmap_arrays(wmap: Wmap) -> Arrays:
    """The prior is a setting in the file's record."""
    classes = {"target": wmap.targets, "impostor": wmap.impostors}
    return {f"{label}_{name}": array for label, gmm in classes.items() for name, array in gmm_arrays(gmm).items()}


def read_wmap(file: TensorFile) -> Wmap:
    arrays = file.arrays()
    targets, impostors = (
        Gmm(*(arrays[f"{label}_{name}"] for name in ("weights", "means", "variances")))
        for label in ("target", "impostor")
    )
    return Wmap(targets, impostors, file.record.settings["prior"])
