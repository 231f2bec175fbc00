"""Plots of one system's scores. Their size does not depend on the number of trials."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sjfa_tools.evaluation.llr import bayes_costs, rates_at

_POINTS = 300
_TAIL = 0.001  # of each class, which may lie outside a plot
_LARGEST = 1e100
_CLASSES = ("targets", "tab:blue"), ("non-targets", "tab:orange")


def distribution_figure(targets: np.ndarray, nontargets: np.ndarray, label: str) -> Figure:
    """A histogram of each class. Scores beyond the ends are counted in the end bins."""
    figure, axes = _panel(label, "Density")
    low, high = _span(targets, nontargets)
    for scores, (name, colour) in zip([targets, nontargets], _CLASSES, strict=True):
        bins = int(np.clip(np.sqrt(len(scores)) * 2, 15, 80))
        density, edges = np.histogram(scores.clip(low, high), bins, (low, high), density=True)
        axes.stairs(density, edges, fill=True, alpha=0.55, color=colour, label=name)
    return _with_legend(figure)


def tippett_figure(
    targets: np.ndarray, nontargets: np.ndarray, are_ratios: bool, marked: float | None = None
) -> Figure:
    """The share of each class at or above each score. Ratios are shown in powers of ten, as is usual in forensics."""
    figure, axes = _panel("Likelihood ratio (log10)" if are_ratios else "Score", "Trials at or above it (%)")
    thresholds = np.linspace(*_span(targets, nontargets), _POINTS)
    rates, unit = rates_at(targets, nontargets, thresholds), np.log(10) if are_ratios else 1
    for shares, (name, colour) in zip([1 - rates.misses, rates.false_alarms], _CLASSES, strict=True):
        axes.plot(thresholds / unit, 100 * shares, color=colour, label=name)
    if are_ratios:
        axes.axvline(0, color="0.4", linewidth=0.8)
    if marked is not None:
        axes.axvline(marked / unit, color="tab:red", linestyle="--")
    return _with_legend(figure)


def calibration_figure(targets: np.ndarray, nontargets: np.ndarray, threshold: float) -> Figure:
    """Actual and minimum normalised DCF against the Bayes threshold of the costs, with a line at `threshold`."""
    figure, axes = _panel("Bayes threshold (ln LR)", "Normalised DCF")
    reach = max(6, abs(threshold) + 1)
    thresholds = np.linspace(-reach, reach, _POINTS)
    actual, least = bayes_costs(targets, nontargets, thresholds)
    axes.plot(thresholds, actual.clip(max=10), color="tab:red", label="actual")
    axes.plot(thresholds, least, color="0.15", linestyle="--", label="minimum")
    axes.axvline(threshold, color="0.4", linewidth=0.8)
    axes.set_ylim(-0.02, 1.3)
    return _with_legend(figure)


def _span(*classes: np.ndarray) -> tuple[float, float]:
    ends = [np.quantile(scores.clip(-_LARGEST, _LARGEST), [_TAIL, 1 - _TAIL], method="nearest") for scores in classes]
    low, high = np.min(ends), np.max(ends)
    margin = max(0.04 * (high - low), 1e-9 * abs(high), 1e-100) if high > low else max(1, abs(high) / 10)
    return low - margin, high + margin


def _panel(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.grid(color="0.92")
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside upper right", ncols=2, fontsize="small", frameon=False)
    return figure
