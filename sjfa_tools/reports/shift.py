"""Score shift: how target and impostor scores move as a model's trials arrive."""

import numpy as np
from matplotlib.figure import Figure

_BINS = 10
_MAX_COLUMNS = 3


def shift_figure(systems: dict[str, np.ndarray], labels: np.ndarray, models: list[str]) -> Figure:
    """A panel for each system's scores, with each class's mean and deviation. The trials are in order of arrival."""
    owners = np.unique(models, return_inverse=True)[1]
    order, sizes, earlier = np.argsort(owners, kind="stable"), np.bincount(owners), np.empty(len(owners), int)
    earlier[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    bins = np.searchsorted(np.quantile(earlier, np.arange(1, _BINS) / _BINS), earlier)

    columns = min(len(systems), _MAX_COLUMNS)
    rows = -(-len(systems) // columns)
    figure = Figure(figsize=(1.2 + 3.2 * columns, 0.8 + 2.8 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey="row", squeeze=False).ravel()
    for axes, (name, scores) in zip(panels, systems.items(), strict=False):
        for title, chosen in ("targets", labels), ("impostors", ~labels):
            groups = [chosen & (bins == each) for each in np.unique(bins[chosen])]
            x, mean, deviation = np.transpose([[earlier[g].mean(), scores[g].mean(), scores[g].std()] for g in groups])
            axes.plot(x, mean, marker=".", label=title)
            axes.fill_between(x, mean - deviation, mean + deviation, alpha=0.2)
        axes.set_title(name, fontsize="medium", parse_math=False)
        axes.grid(color="0.92")
    for axes in panels[len(systems) :]:
        axes.remove()
    panels[0].legend(loc="upper left", fontsize="small")
    figure.supxlabel("Earlier trials of the model", fontsize="medium")
    figure.supylabel("Score: mean \N{PLUS-MINUS SIGN} deviation", fontsize="medium")
    return figure
