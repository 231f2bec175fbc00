"""Statistics and a tree to a Structural JFA model."""

from pathlib import Path

from sjfa_tools.checkpoints import Checkpoints
from sjfa_tools.factors import structural
from sjfa_tools.factors.corpus import Corpus
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.structural import SjfaSettings
from sjfa_tools.formats.mixtures import open_ubm
from sjfa_tools.formats.record import require_together
from sjfa_tools.formats.tensors import TensorFile
from sjfa_tools.formats.ubm import read_tree, tree_arrays
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.stages.jfa import train_model
from sjfa_tools.stages.training import ALL_TURNS, Turn


def train_sjfa(
    ubm: Path, tree: Path, stats: Path, utt2spk: Path, model: Path, settings: SjfaSettings, turn: Turn = ALL_TURNS
) -> bool:
    tree_file = TensorFile(tree, "tree")
    require_together(ubm, open_ubm(ubm).record.lineage, tree, tree_file.record.lineage)
    nodes = read_tree(tree_file)

    def train(gmm: Gmm, corpus: Corpus, checkpoints: Checkpoints) -> Jfa:
        return structural.train_sjfa(gmm, nodes, corpus, settings, checkpoints)

    return train_model(ubm, stats, utt2spk, model, settings, train, tree_arrays(nodes), turn)
