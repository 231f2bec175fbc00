"""A tree of Gaussians as rows of boxes, each node above its children and as wide as its Gaussians."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from sjfa_tools.gmm.tree import Tree


def tree_figure(tree: Tree, counts: np.ndarray, meaning: str, least: float) -> Figure:
    """Nodes are coloured by the sum of `counts` (G,) over their Gaussians; sums under `least` look alike."""
    order = np.lexsort([counts, *tree.ancestors[::-1]])
    colours = ScalarMappable(LogNorm(least, max(counts.sum(), 10 * least), clip=True), "viridis")
    figure = Figure(figsize=(11, 1.2 + 0.6 * (tree.depth + 1)), layout="constrained")
    axes = figure.subplots()
    names = ["root", *(f"{size:,} nodes" for size in tree.sizes[1:]), f"{len(order):,} Gaussians"]
    for level, nodes in enumerate([*tree.ancestors[:, order], order]):
        starts = np.flatnonzero(np.diff(nodes, prepend=-1))
        widths, sums = np.diff(starts, append=len(nodes)), np.add.reduceat(counts[order], starts)
        fill, line = colours.to_rgba(np.maximum(sums, least)), min(20 / len(starts), 1)
        fill[nodes[starts] < 0] = 0  # these Gaussians hang from a higher node
        axes.barh(level, widths, 0.85, starts, color=fill, edgecolor="white", linewidth=line)
    axes.set(xlim=(0, len(order)), ylim=(tree.depth + 0.5, -0.5), xticks=[], frame_on=False)
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0)
    figure.colorbar(colours, ax=axes, extend="min", pad=0.01).set_label(meaning, parse_math=False)
    return figure
