"""The results of `eval` as a table, for the terminal and for the report."""

from collections.abc import Sequence
from typing import Any

from sjfa_tools.formats.names import printable

type Result = dict[str, Any]
INDENT = "  "  # of a condition's name, below its system's
RAW = "raw"
_COSTS = "DCF with C_miss = {c_miss:.10g}, C_fa = {c_fa:.10g}, P_target = {p_target:.10g}"
_USELESS = 0.9  # as a minimum Cllr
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
    "declined": ("declined", "{:.1%}"),
    "targets": ("targets", "{:,}"),
    "nontargets": ("non-targets", "{:,}"),
}
_DER_COLUMNS = {
    "der": ("DER", "{:.2%}"),
    "missed": ("missed", "{:.2%}"),
    "false_alarm": ("false alarm", "{:.2%}"),
    "confusion": ("confusion", "{:.2%}"),
    "speech_seconds": ("speech, s", "{:,.1f}"),
}


def rate_rows(results: Sequence[Result]) -> list[list[str]]:
    """The heading, and a row for each system and each of its conditions.

    Actual DCF and Cllr are shown only for scores that are known to be calibrated.
    """
    are_raw = [not result["calibrated"] for result in results]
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
    return [*aligned(rate_rows(results)), _COSTS.format_map(results[0])]


def validation_rows(result: Result) -> list[list[str]]:
    shown = "eer", "min_dcf", "act_dcf", "cllr", "min_cllr", "declined", "targets", "nontargets"
    parts = {"all": result} | {INDENT + title: rates for title, rates in result["by_duration"].items()}
    rows = ([title, *(_cell(rates, name) for name in shown)] for title, rates in parts.items())
    return [["speech", *(_COLUMNS[name][0] for name in shown)], *rows]


def validation_advice(result: Result) -> str:
    if result["min_cllr"] > _USELESS and result["declined"] < 0.5:
        return "The system hardly tells these speakers apart. Check the labels, or try another system."
    if result["cllr"] >= 1:
        return "These ratios are no better than no evidence. Run 'sjfa recalibrate' before you use them."
    if result["cllr"] > 1.3 * result["min_cllr"] + 0.05:
        return "Part of the cost comes from the calibration. 'sjfa recalibrate' on such recordings may lower it."
    return "The ratios are well calibrated for these recordings."


def validation_lines(result: Result) -> list[str]:
    errors = "strangers called the same: {false_alarms:.2%}; true pairs missed: {misses:.1%}".format_map(result)
    return [*aligned(validation_rows(result)), errors, validation_advice(result)]


def der_lines(results: Sequence[Result]) -> list[str]:
    """A row for each file of turns, and below it for each recording."""
    rows = [["system", *(title for title, _ in _DER_COLUMNS.values())]]
    for result in results:
        parts = [(INDENT + name, rates) for name, rates in result["recordings"].items()]
        for title, rates in [(result["system"], result), *parts]:
            rows.append([printable(title), *(form.format(rates[name]) for name, (_, form) in _DER_COLUMNS.items())])
    return [*aligned(rows), f"with a collar of {results[0]['collar']:g} s on each side, and overlap counted"]


def aligned(rows: Sequence[Sequence[str]], names: int = 1) -> list[str]:
    """The first columns are `names`, which stand to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "   ".join(
            [
                *map(str.ljust, row[:names], widths, strict=False),
                *map(str.rjust, row[names:], widths[names:], strict=True),
            ]
        )
        for row in rows
    ]


def _cell(rates: Result, name: str) -> str:
    if rates.get(name) is None:
        return "-" if name in rates else ""
    shown = _COLUMNS[name][1].format
    bounds = ", ".join(shown(bound).rstrip("%") for bound in rates.get(f"{name}_interval", []))
    return shown(rates[name]) + (f" [{bounds}]" if bounds else "")
