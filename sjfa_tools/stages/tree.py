"""A UBM to a tree, and a tree to a picture."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located, suggestion
from sjfa_tools.gmm import tree as trees
from sjfa_tools.gmm.tree import TreeSettings
from sjfa_tools.progress import log
from sjfa_tools.reports.plots import prepare_plot, write_plot
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.tensors import TensorFile, tensors_are_current, write_tensors
from sjfa_tools.store.ubm import read_gmm, read_tree, tree_arrays


def build_tree(ubm: Path, tree: Path, settings: TreeSettings) -> None:
    file = open_ubm(ubm, "model")
    record = Record.of("tree", settings.table(), file.record.lineage, file.record.checksum)
    if tensors_are_current(tree, record):
        return
    mixture = read_gmm(file)
    with located(ubm):
        built = trees.tree_of(mixture, settings, file.arrays().get("speaker_loadings"))
    write_tensors(tree, record, tree_arrays(built) | {"weights": mixture.weights})
    log.info("%s: %s nodes by level, over %d Gaussians", tree, ", ".join(map(str, built.sizes)), len(mixture.weights))


def draw_tree(tree: Path, plot: Path, stats: Path | None = None, recording: str | None = None) -> None:
    """Draw the tree of a tree file or a structural model, with a recording's counts or else the UBM's weights."""
    from sjfa_tools.reports.tree_plot import tree_figure

    file = TensorFile(tree, "tree", "model")
    nodes, counts, meaning, least = read_tree(file), 100 * file.arrays()["weights"], "Share of the UBM (%)", 0.01
    if stats:
        statistics = Shards(stats, "statistics")
        require_together(tree, file.record.lineage, stats, statistics.lineage)
        recording = recording or statistics.ids[0]
        if recording not in statistics.ids:
            raise FileError(stats, f"has no recording '{recording}'{suggestion(recording, statistics.ids)}")
        counts = statistics.take("n", np.array([statistics.ids.index(recording)]))[0]
        meaning, least = f"Frames of {recording}", 0.5
    prepare_plot(plot)
    write_plot(plot, tree_figure(nodes, counts, meaning, least))
