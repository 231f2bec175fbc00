"""The results of `eval`, and the scores behind them, to one HTML page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from matplotlib.colors import to_hex

from sjfa_tools import __version__
from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs, Roc
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.progress import track
from sjfa_tools.reports.det import det_curves, line_style
from sjfa_tools.reports.page import picture, table, tag, write_page
from sjfa_tools.reports.rate_table import RAW, Result, rate_rows
from sjfa_tools.reports.score_plots import calibration_figure, distribution_figure, tippett_figure
from sjfa_tools.store.scores import is_calibrated

_WORST = 10
_MAX_OPEN = 3  # systems; the sections of more start closed
_MAX_CURVES = 10  # conditions in a DET plot
_DASHES = {"-": "none", "--": "7 3", ":": "2 3", "-.": "10 3 2 3"}
_MEASURES = (
    "Lower is better. EER is the error rate at which misses equal false alarms. Minimum DCF is the cost at the best "
    "threshold, and actual DCF that at the Bayes threshold. Cllr is the cost of the ratios in bits, where 1 is no "
    "information; its distance from minimum Cllr is lost to calibration."
)
_INTERVALS = " Brackets hold {:g}% intervals from a bootstrap over speakers. A change is from the first system."
_CALIBRATION_NOTES = {
    True: "Calibrated log-likelihood ratios.",
    False: "Raw scores, which are not likelihood ratios: run sjfa train-calibration and sjfa calibrate first.",
    None: "No record says whether these scores are calibrated. They are read as natural-log likelihood ratios.",
}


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
        costs, rows = self.costs, rate_rows(results)
        counts = f"{results[0]['targets']:,} target and {results[0]['nontargets']:,} non-target trials"
        prices = f"A miss costs {costs.c_miss:g}, a false alarm {costs.c_fa:g}, and a target's prior is "
        prices += f"{costs.p_target:g}, so the Bayes threshold is {bayes_threshold(costs):.2f}."
        notes = _MEASURES + _INTERVALS.format(100 * self.confidence) * ("eer_interval" in results[0])
        notes += " Indented rows are conditions." * bool(self.conditions)
        if "Cllr" not in rows[0] or any(RAW in row[1:] for row in rows):
            notes += " Raw scores have no actual DCF or Cllr."
        systems = track(zip(results, scores, strict=True), "report", len(results))
        contents = [
            tag("h1", "Speaker verification report"),
            tag("p", f"{self.key}: {counts}. {prices}"),
            tag("h2", "Error rates"),
            table(rows, 1),
            tag("p", notes, class_="note"),
            tag("h2", "Detection error trade-off"),
            self._det([result["system"] for result in results], curves, "DET curves"),
            tag("h2", "Scores of each system"),
            *(self._section(*system, not at or len(results) <= _MAX_OPEN) for at, system in enumerate(systems)),
            tag("p", f"Made by sjfa-tools {__version__}.", class_="note"),
        ]
        write_page(path, f"Report on {self.key}", contents)

    def _det(self, names: Sequence[str], curves: Sequence[Roc], title: str) -> Element:
        """The names stand beside the picture, where they can wrap and are in the reader's fonts."""
        figure = det_curves(curves, self.costs, 5)[0]
        entries = []
        for index, (name, roc) in enumerate(zip(names, curves, strict=True)):
            style = line_style(index)
            pen = {"stroke": to_hex(style["color"]), "stroke_dasharray": _DASHES[style["linestyle"]]}
            sample = tag("svg", tag("path", d="M0 4H34", stroke_width="2.5", **pen), width="34", height="10")
            entries.append(tag("li", sample, name, tag("span", f" EER {roc.eer():.2%}", class_="note")))
        caption = "Circles mark minimum DCF." + " An EER of 0 has no curve." * any(not roc.eer() for roc in curves)
        return tag("div", picture(figure, title, caption), tag("ul", *entries), class_="keyed")

    def _section(self, result: Result, scores: np.ndarray, is_open: bool) -> Element:
        calibrated, classes = is_calibrated(Path(result["file"])), (scores[self.labels], scores[~self.labels])
        are_ratios = calibrated is not False
        plots = [
            picture(
                distribution_figure(*classes, "Log-likelihood ratio (ln)" if calibrated else "Score"),
                "Score distributions",
                "The less they overlap, the better.",
            ),
            picture(
                tippett_figure(*classes, are_ratios),
                "Tippett plot",
                "Targets left of 0, and non-targets right of it, mislead." if are_ratios else "Of raw scores.",
            ),
            picture(
                calibration_figure(*classes, bayes_threshold(self.costs)),
                "Calibration",
                "The curves meet where scores are true ratios. Above 1, they are worse than no evidence. "
                "The line marks the costs in use.",
            ),
        ]
        return tag(
            "details",
            tag("summary", result["system"]),
            tag("p", f"{result['file']}. {_CALIBRATION_NOTES[calibrated]}", class_="note"),
            tag("div", *plots, class_="grid"),
            *self._det_by_condition(result, scores),
            *([tag("div", *self._worst(self.trials, scores), class_="grid pair")] if self.trials else []),
            **({"open": ""} if is_open else {}),
        )

    def _det_by_condition(self, result: Result, scores: np.ndarray) -> Iterator[Element]:
        names = [name for name in self.conditions if result["conditions"][name]["eer"] is not None]
        if 1 < len(names) <= _MAX_CURVES:
            parts = [(scores[rows], self.labels[rows]) for rows in map(self.conditions.__getitem__, names)]
            yield self._det(names, [Roc.of(part[same], part[~same]) for part, same in parts], "DET by condition")

    def _worst(self, trials: Trials, scores: np.ndarray) -> Iterator[Element]:
        for title, chosen, sign in ("lowest targets", self.labels, 1), ("highest non-targets", ~self.labels, -1):
            rows = np.flatnonzero(chosen)
            rows = rows[np.argpartition(sign * scores[rows], range(min(_WORST, len(rows))))[:_WORST]].tolist()
            lines = [[trials.models[row], trials.tests[row], f"{scores[row]:#.4g}"] for row in rows]
            yield table([["model", "test", "score"], *lines], 2, f"Worst trials: the {title}")
