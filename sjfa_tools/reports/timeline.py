"""Who speaks when, as a picture."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.formats.names import printable
from sjfa_tools.reports.det import line_style

_INCHES_A_ROW, _ROWS_AROUND = 0.28, 3
_MAX_LETTERS = 40
_SECONDS_UP_TO = 600


def timeline_figure(recordings: Mapping[str, Diarisation]) -> Figure:
    """A panel for each recording, with a row for each speaker. Overlap is shaded."""
    rows = [max(len(found.speakers), 1) for found in recordings.values()]
    figure = Figure(figsize=(10, _INCHES_A_ROW * (sum(rows) + _ROWS_AROUND * len(rows) + 0.5)), layout="constrained")
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=rows)[:, 0]
    for axes, (name, found) in zip(panels, recordings.items(), strict=True):
        _draw(axes, found)
        title = [printable(name), "no speech" * (not found.turns), "overlap is shaded" * bool(found.overlaps)]
        axes.set_title("; ".join(filter(None, title)), loc="left", fontsize="medium", parse_math=False)
    return figure


def _draw(axes: Axes, found: Diarisation) -> None:
    unit, unit_name = (1, "Seconds") if found.seconds <= _SECONDS_UP_TO else (60, "Minutes")
    speakers, labels = found.speakers, []
    overlaps = [(start / unit, (end - start) / unit) for start, end in found.overlaps]
    axes.broken_barh(overlaps, (-0.5, len(speakers)), facecolors="0.8")
    for row, speaker in enumerate(speakers):
        bars = [(turn.start / unit, (turn.end - turn.start) / unit) for turn in found.turns if turn.speaker == speaker]
        axes.broken_barh(bars, (row - 0.35, 0.7), facecolors=line_style(row)["color"])
        evidence = f" (LLR {found.llrs[speaker]:.1f})" if speaker in found.llrs else ""
        labels.append(printable(speaker)[:_MAX_LETTERS] + evidence)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlim=(0, found.seconds / unit or 1), ylim=(max(len(labels), 1) - 0.5, -0.5), xlabel=unit_name)
    axes.tick_params(axis="y", length=0)
