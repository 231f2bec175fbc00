"""The detection error trade-off plot."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from sjfa_tools.evaluation.rates import Costs, Roc

_TICKS = np.array([0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95])  # in percent
_MAX_INSIDE = 10  # a longer legend would cover the curves
_ROWS_AN_INCH = 4.5
_LINE_STYLES = "-", "--", ":", "-."


def det_figure(systems: dict[str, Roc], costs: Costs) -> Figure:
    figure, lines = det_curves(list(systems.values()), costs, 6.4)
    labels = [f"{name}  {roc.eer():.2%}" for name, roc in systems.items()]
    add_legend(figure.axes[0], lines, labels, "EER; circles mark minimum DCF")
    return figure


def det_curves(systems: Sequence[Roc], costs: Costs, inches: float) -> tuple[Figure, list[Line2D]]:
    """Each system's curve on normal-deviate axes, with a circle at its minimum DCF."""
    figure = Figure(figsize=(inches, inches), layout="constrained")
    axes, lines = figure.subplots(), []
    for index, roc in enumerate(systems):
        curve, best = (_deviates(roc.false_alarms), _deviates(roc.misses)), int(np.argmin(roc.dcf(costs)))
        lines += axes.plot(*curve, markevery=[best], **line_style(index))

    eers = [roc.eer() for roc in systems]
    ticks = _TICKS[(0.01 if min(eers) < 0.01 else 0.1) <= _TICKS]
    ticks = ticks[ticks <= (95 if max(eers) > 0.3 else 80 if max(eers) > 0.12 else 60)]
    ticks = ticks[(ticks != 0.2) | (inches > 6)]  # in a small plot its label would touch that of 0.1
    limits = _deviates(ticks[[0, -1]] / 100)
    axes.plot(limits, limits, color="0.7", linewidth=0.8, zorder=0)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(_deviates(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, aspect="equal", xlabel="False alarms (%)", ylabel="Misses (%)")
    axes.grid(color="0.92")
    return figure, lines


def line_style(index: int) -> dict[str, Any]:
    colour = matplotlib.color_sequences["tab10"][index % 10]
    return {"color": colour, "linestyle": _LINE_STYLES[index // 10 % 4], "marker": "o", "markerfacecolor": "white"}


def add_legend(axes: Axes, lines: list[Line2D], labels: list[str], title: str | None = None) -> None:
    """The labels hold users' file names, which must not be read as mathematics."""
    figure, style = axes.figure, dict[str, Any](title=title, fontsize="small", handlelength=3.5)
    assert isinstance(figure, Figure)
    blanks = [" "] * len(labels)  # matplotlib 3.9 drops a label that starts with '_'
    if len(labels) <= _MAX_INSIDE:
        legend = axes.legend(lines, blanks, loc="lower left", **style)
    else:
        columns = -(-len(labels) // int(_ROWS_AN_INCH * figure.get_figheight()))
        legend = figure.legend(lines, blanks, loc="outside right upper", ncols=columns, **style)
        figure.set_figwidth(figure.get_figwidth() + columns * (0.9 + 0.065 * max(map(len, labels))))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def _deviates(rates: np.ndarray) -> np.ndarray:
    return ndtri(np.clip(rates, 1e-7, 1 - 1e-7))
