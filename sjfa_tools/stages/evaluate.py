"""A key and score files to error rates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import located
from sjfa_tools.evaluation.rates import Costs, Roc
from sjfa_tools.formats.lists import Trials, read_scores, read_trials
from sjfa_tools.formats.plots import prepare_plot, write_plot
from sjfa_tools.progress import log


def evaluate(key: Path, scores: Sequence[Path], costs: Costs, det: Path | None = None) -> list[dict[str, Any]]:
    """The error rates of each score file, and a DET plot of them all if one is named."""
    trials = read_trials(key)
    labels = trials.labels()
    results, curves = [], {}
    for name, path in zip(_system_names(scores), scores, strict=True):
        values = _in_key_order(trials, read_scores(path))
        with located(key):
            curves[name] = roc = Roc.of(values[labels], values[~labels])
        min_dcf = float(roc.dcf(costs).min())
        rates = {"eer": roc.eer(), "min_dcf": min_dcf, "min_dcf_norm": min_dcf / min(costs.weights)}
        counts = {"targets": int(labels.sum()), "nontargets": int((~labels).sum())}
        results.append({"system": name, "file": str(path)} | rates | counts)
    if det:
        from sjfa_tools.evaluation.det import det_figure

        prepare_plot(det)
        write_plot(det, det_figure(curves, costs))
    return results


def _system_names(paths: Sequence[Path]) -> list[str]:
    stems = [path.stem for path in paths]
    return stems if len(set(stems)) == len(stems) else [str(path) for path in paths]


def _in_key_order(key: Trials, scored: Trials) -> np.ndarray:
    scores, path = scored.scores(), scored.table.path
    if scored.names == key.names:
        return scores
    position = {name: row for row, name in enumerate(scored.names)}
    rows = np.array([position.get(name, -1) for name in key.names])
    if len(missing := np.flatnonzero(rows < 0)):
        cause = f"the trial '{key.names[missing[0]]}' has no score in {path}"
        raise key.table.error(missing[0], f"{cause} ({len(missing):,} of {len(rows):,} have none); score the whole key")
    if extra := len(scores) - len(rows):
        log.info("%s: %s scores are not in the key, and are not counted", path, f"{extra:,}")
    return scores[rows]
