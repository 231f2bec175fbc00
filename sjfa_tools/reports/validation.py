"""The result of `validate` as one HTML page."""

from pathlib import Path

import numpy as np

from sjfa_tools.reports.page import write_page
from sjfa_tools.reports.rate_table import Result, validation_advice, validation_rows
from sjfa_tools.reports.score_plots import calibration_figure, distribution_figure, tippett_figure


def write_validation(
    path: Path,
    result: Result,
    targets: np.ndarray,
    nontargets: np.ndarray,
    threshold: float,
    bounds: tuple[float, float],
) -> None:
    write_page(
        path,
        "validation.html",
        result=result,
        rates=validation_rows(result),
        advice=validation_advice(result),
        threshold=threshold,
        bounds=bounds,
        distributions=distribution_figure(targets, nontargets, "Log-likelihood ratio (ln)"),
        tippett=tippett_figure(targets, nontargets, are_ratios=True),
        calibration=calibration_figure(targets, nontargets, threshold),
    )
