"""Statistics and a tree to a Structural JFA model."""

from pathlib import Path

from sjfa_tools.checkpoints import Checkpoints
from sjfa_tools.errors import FileError
from sjfa_tools.factors import structural
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.structural import SjfaSettings
from sjfa_tools.progress import log
from sjfa_tools.stages.jfa import TrainingData
from sjfa_tools.store.checkpoints import ALL_TURNS, Turn
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.models import read_jfa
from sjfa_tools.store.record import require_together
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.ubm import read_tree, tree_arrays


def train_sjfa(
    ubm: Path,
    tree: Path,
    stats: Path,
    utt2spk: Path,
    model: Path,
    settings: SjfaSettings,
    turn: Turn = ALL_TURNS,
    reuse: Path | None = None,
) -> bool:
    """Returns whether the training is finished. The JFA model `reuse` saves time if it fits, and changes nothing."""
    tree_file, jfa_file = TensorFile(tree, "tree"), TensorFile(reuse, "model") if reuse else None
    require_together(ubm, open_ubm(ubm).record.lineage, tree, tree_file.record.lineage)
    if reuse and model.exists() and model.samefile(reuse):
        raise FileError(model, "is both an input and the output; choose another name")
    nodes, data = read_tree(tree_file), TrainingData(ubm, stats, utt2spk)

    def train(checkpoints: Checkpoints) -> Jfa:
        leaves, plain = None, structural.leaf_settings(settings)
        if jfa_file and plain and jfa_file.record.stamp == data.record(plain, {}).stamp:
            leaves = read_jfa(jfa_file, plain.relevance)
        elif jfa_file and plain:
            log.info("%s: has other data or settings, so V and U are trained anew", reuse)
        return structural.train_sjfa(data.ubm, nodes, data.corpus, settings, checkpoints, leaves)

    return data.train(model, settings, tree_arrays(nodes), turn, train)
