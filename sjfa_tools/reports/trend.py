"""The equal error rate against a condition, such as the length of the tests."""

from matplotlib.figure import Figure

from sjfa_tools.reports.det import add_legend, line_style


def trend_figure(systems: dict[str, dict[float, float]], label: str) -> Figure:
    """A line for each system, through its EER at each value of the condition."""
    figure = Figure(figsize=(7.2, 4.8), layout="constrained")
    axes, lines = figure.subplots(), []
    for index, eers in enumerate(systems.values()):
        values = sorted(eers)
        lines += axes.plot(values, [100 * eers[value] for value in values], **line_style(index))
    axes.set_xticks(sorted({value for eers in systems.values() for value in eers}))
    axes.set_xlabel(label, parse_math=False)
    axes.set_ylabel("EER (%)")
    axes.set_ylim(bottom=0)
    axes.grid(color="0.92")
    add_legend(axes, lines, list(systems))
    return figure
