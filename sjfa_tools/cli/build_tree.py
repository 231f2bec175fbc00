from pathlib import Path

from sjfa_tools.cli.common import command, paths
from sjfa_tools.gmm.tree import TreeSettings
from sjfa_tools.stages.tree import build_tree


@command("build-tree", TreeSettings, example="ubm tree --shape 8/4/4/4")
@paths("ubm", "tree")
def run(ubm: Path, tree: Path, settings: TreeSettings) -> None:
    """The Gaussians of UBM are split from the top down by k-means, and the tree is written to the file TREE for
    train-sjfa. A node with few Gaussians gets fewer children, or none. UBM may also be a model from train-jfa, and must
    be one for --by movement.
    """
    build_tree(ubm, tree, settings)
