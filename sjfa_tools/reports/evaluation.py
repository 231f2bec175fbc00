"""The results of `eval`, and the scores behind them, to one HTML page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs, Roc
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.progress import track
from sjfa_tools.reports.det import det_curves, line_style
from sjfa_tools.reports.page import write_page
from sjfa_tools.reports.rate_table import RAW, Result, rate_rows
from sjfa_tools.reports.score_plots import calibration_figure, distribution_figure, tippett_figure

_WORST = 10
_MAX_OPEN = 3  # systems; the sections of more start closed
_MAX_CURVES = 10  # conditions in a DET plot
_DASHES = {"-": "none", "--": "7 3", ":": "2 3", "-.": "10 3 2 3"}


@dataclass(frozen=True)
class Report:
    key: Path
    trials: Trials | None  # None for scores that name no trials
    labels: np.ndarray
    conditions: dict[str, np.ndarray]  # the rows of each
    costs: Costs
    confidence: float  # of any intervals in the results

    def write(self, path: Path, results: Sequence[Result], scores: Sequence[np.ndarray], curves: Sequence[Roc]) -> None:
        """Each system has a result, scores (trials,) and a curve."""
        rates, systems = rate_rows(results), enumerate(track(zip(results, scores, strict=True), "report", len(results)))
        write_page(
            path,
            "evaluation.html",
            **vars(self),
            results=results,
            rates=rates,
            threshold=bayes_threshold(self.costs),
            has_raw_scores="Cllr" not in rates[0] or any(RAW in row[1:] for row in rates),
            all_curves=self._det([result["system"] for result in results], curves),
            systems=(
                self._section(*system) | {"is_open": not at or len(results) <= _MAX_OPEN} for at, system in systems
            ),
        )

    def _det(self, names: Sequence[str], curves: Sequence[Roc]) -> dict[str, Any]:
        key = []
        for index, (name, roc) in enumerate(zip(names, curves, strict=True)):
            colour, line = (line_style(index)[part] for part in ("color", "linestyle"))
            key.append({"name": name, "eer": roc.eer(), "colour": to_hex(colour), "dashes": _DASHES[line]})
        return {"figure": det_curves(curves, self.costs, 5)[0], "curves": key}

    def _section(self, result: Result, scores: np.ndarray) -> dict[str, Any]:
        calibrated, classes = result["calibrated"], (scores[self.labels], scores[~self.labels])
        return {
            "result": result,
            "calibrated": calibrated,
            "distributions": distribution_figure(*classes, "Log-likelihood ratio (ln)" if calibrated else "Score"),
            "tippett": tippett_figure(*classes, bool(calibrated)),
            "calibration": calibrated and calibration_figure(*classes, bayes_threshold(self.costs)),
            "by_condition": self._det_by_condition(result, scores),
            "worst": dict(self._worst(self.trials, scores)) if self.trials else {},
        }

    def _det_by_condition(self, result: Result, scores: np.ndarray) -> dict[str, Any]:
        names = [name for name in self.conditions if result["conditions"][name]["eer"] is not None]
        if not 1 < len(names) <= _MAX_CURVES:
            return {}
        parts = [(scores[rows], self.labels[rows]) for rows in map(self.conditions.__getitem__, names)]
        return self._det(names, [Roc.of(part[same], part[~same]) for part, same in parts])

    def _worst(self, trials: Trials, scores: np.ndarray) -> Iterator[tuple[str, list[list[str]]]]:
        for title, chosen, sign in ("lowest targets", self.labels, 1), ("highest non-targets", ~self.labels, -1):
            rows = np.flatnonzero(chosen)
            rows = rows[np.argpartition(sign * scores[rows], range(min(_WORST, len(rows))))[:_WORST]].tolist()
            yield title, [[trials.models[row], trials.tests[row], f"{scores[row]:#.4g}"] for row in rows]
