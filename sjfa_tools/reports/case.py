"""One comparison as a page that an examiner can sign, after the consensus of Morrison and others (2021)."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from sjfa_tools.reports.page import write_page
from sjfa_tools.reports.score_plots import tippett_figure
from sjfa_tools.sound.spans import Span
from sjfa_tools.store.llr_function import Validation
from sjfa_tools.store.record import Record

KINDS = {
    "used": "used",
    "other_sounds": "not speech",
    "shared": "held by both sides",
    "unused": "not chosen, or not used",
}


class Exhibit(NamedTuple):
    role: str
    source: str
    identity: str  # such as its hash
    seconds: float = 0.0
    spans: Mapping[str, Sequence[Span]] = {}  # by one of KINDS


def write_case(
    path: Path,
    verdict: Mapping[str, Any],
    exhibits: Sequence[Exhibit],
    system: Path,
    record: Record,
    bounds: tuple[float, float],
    validation: Validation | None,
    command: str,
) -> None:
    llr = verdict["llr"]
    write_page(
        path,
        "case.html",
        verdict=verdict,
        ratio=f"{float(f'{math.exp(abs(llr or 0)):.2g}'):,.10g}",
        ln10=math.log(10),
        recordings=[exhibit._asdict() | _timeline(exhibit) for exhibit in exhibits],
        kinds=KINDS,
        system=system,
        fingerprint=record.checksum,
        facts=record.details,
        populations=record.details.get("populations", []),
        bounds=bounds,
        tippett=validation and tippett_figure(*validation, True, llr),
        command=command,
    )


def _timeline(exhibit: Exhibit) -> dict[str, Any]:
    """Places and widths are in percent."""
    if not exhibit.seconds:
        return {"bars": []}
    scale, times = (
        100 / exhibit.seconds,
        np.asarray(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, exhibit.seconds)),
    )
    bars = [
        (kind, round(start * scale, 3), round((end - start) * scale, 3))
        for kind, spans in exhibit.spans.items()
        for start, end in spans
    ]
    return {
        "bars": bars or [("unused", 0, 100)],
        "ticks": [(round(time * scale, 3), f"{time:g}") for time in times.tolist() if time <= exhibit.seconds],
    }
