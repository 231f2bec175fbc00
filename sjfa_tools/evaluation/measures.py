"""All the measures of one system's scores, under the names that `eval --json` gives them."""

from typing import Any

import numpy as np

from sjfa_tools.evaluation.llr import actual_dcf, cllr, min_cllr
from sjfa_tools.evaluation.rates import Costs, Ranking

_NAMES = "eer", "min_dcf", "min_dcf_norm", "min_dcf_threshold", "act_dcf", "act_dcf_norm", "cllr", "min_cllr"


def measures(
    targets: np.ndarray, nontargets: np.ndarray, costs: Costs, ranking: Ranking | None = None
) -> dict[str, Any]:
    """They are None if a class has no scores. A `ranking` of these scores saves time."""
    counts = {"targets": len(targets), "nontargets": len(nontargets)}
    if not all(counts.values()):
        return dict.fromkeys(_NAMES) | counts
    ranking = ranking or Ranking(targets, nontargets)
    roc, unit = ranking.plain_roc(), min(costs.weights)
    least, actual = float(roc.dcf(costs).min()), actual_dcf(targets, nontargets, costs)
    ranked = roc.eer(), least, least / unit, ranking.best_threshold(costs)
    as_ratios = actual, actual / unit, cllr(targets, nontargets), min_cllr(roc)
    return dict(zip(_NAMES, ranked + as_ratios, strict=True)) | counts
