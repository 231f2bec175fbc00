"""The results of `eval` as a table, for the terminal and for the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sjfa_tools.formats.names import printable
from sjfa_tools.store.scores import is_calibrated

type Result = dict[str, Any]
INDENT = "  "  # of a condition's name, below its system's
RAW = "raw"
_COSTS = "DCF with C_miss = {c_miss:.10g}, C_fa = {c_fa:.10g}, P_target = {p_target:.10g}"
_NEED_CALIBRATION = "act_dcf", "cllr"
_COLUMNS = {
    "eer": ("EER", "{:.2%}"),
    "eer_change": ("change", "{:+.1%}"),
    "min_dcf": ("min DCF", "{:.4f}"),
    "min_dcf_change": ("change", "{:+.1%}"),
    "min_dcf_norm": ("normalised", "{:.3f}"),
    "published_eer": ("published EER", "{:.2%}"),
    "published_min_dcf": ("min DCF", "{:.4f}"),
    "act_dcf": ("actual DCF", "{:.4f}"),
    "cllr": ("Cllr", "{:.3f}"),
    "min_cllr": ("min Cllr", "{:.3f}"),
    "targets": ("targets", "{:,}"),
    "nontargets": ("non-targets", "{:,}"),
}


def rate_rows(results: Sequence[Result]) -> list[list[str]]:
    """The heading, and a row for each system and each of its conditions.

    Actual DCF and Cllr are not shown for scores that their record shows to be uncalibrated.
    """
    are_raw = [is_calibrated(Path(result["file"])) is False for result in results]
    shown = [name for name in _COLUMNS if any(name in result for result in results)]
    shown = [name for name in shown if name not in _NEED_CALIBRATION or not all(are_raw)]
    rows = [["system", *(_COLUMNS[name][0] for name in shown)]]
    for result, is_raw in zip(results, are_raw, strict=True):
        parts = [(INDENT + condition, rates) for condition, rates in result.get("conditions", {}).items()]
        for title, rates in [(result["system"], result), *parts]:
            cells = [RAW if is_raw and name in _NEED_CALIBRATION else _cell(rates, name) for name in shown]
            rows.append([printable(title), *cells])
    return rows


def rate_lines(results: Sequence[Result]) -> list[str]:
    rows = rate_rows(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)]) for name, *cells in rows
    ]
    return [*lines, _COSTS.format_map(results[0])]


def _cell(rates: Result, name: str) -> str:
    if rates.get(name) is None:
        return "-" if name in rates else ""
    shown = _COLUMNS[name][1].format
    bounds = ", ".join(shown(bound).rstrip("%") for bound in rates.get(f"{name}_interval", []))
    return shown(rates[name]) + (f" [{bounds}]" if bounds else "")
