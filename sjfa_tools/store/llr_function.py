"""An LlrFunction in a system's file, with the cross-validation that it came from."""

import math
from typing import Any, NamedTuple

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.evaluation.measures import measures
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.evidence import ConditionTerms, LlrFunction
from sjfa_tools.scoring.familiarity import Reference
from sjfa_tools.store.calibration import calibration_arrays

_QUANTILES = (np.arange(2000) + 0.5) / 2000


class Validation(NamedTuple):
    """Quantiles of the ratios of whole recordings, each from a fit without its speakers."""

    targets: np.ndarray
    nontargets: np.ndarray


def llr_function_arrays(function: LlrFunction, targets: np.ndarray, nontargets: np.ndarray) -> Arrays:
    assert function.terms and function.reference
    validation = Validation(*(np.quantile(llrs, _QUANTILES).astype(np.float32) for llrs in (targets, nontargets)))
    parts: dict[str, Any] = {"terms": function.terms, "reference": function.reference, "validation": validation}
    arrays = {f"{prefix}/{name}": array for prefix, part in parts.items() for name, array in part._asdict().items()}
    return (
        arrays
        | calibration_arrays(function.calibrator)
        | {"bounds": np.array(function.bounds), "reach": np.array([function.reach])}
    )


def validation_facts(targets: np.ndarray, nontargets: np.ndarray) -> dict[str, Any]:
    """As a system's record has them."""
    found = measures(targets, nontargets, Costs())
    return {name: found[name] for name in ("targets", "nontargets", "eer", "cllr", "min_cllr")}


def read_llr_function(arrays: Arrays, details: dict[str, Any]) -> LlrFunction:
    """A plain calibration has no ratios to take bounds from, so it gets the widest that its trials could support."""
    calibrator = Calibrator(np.array(arrays["weights"]), arrays["offset"].item())
    if "bounds" not in arrays:
        return LlrFunction(calibrator, (-math.log(details["targets"] + 1), math.log(details["nontargets"] + 1)))
    terms = ConditionTerms(*(arrays[f"terms/{name}"] for name in ConditionTerms._fields))
    reference = Reference(*(arrays[f"reference/{name}"] for name in Reference._fields))
    return LlrFunction(calibrator, tuple(arrays["bounds"].tolist()), terms, reference, arrays["reach"].item())


def read_validation(arrays: Arrays) -> Validation | None:
    return (
        Validation(*(arrays[f"validation/{name}"].astype(float) for name in Validation._fields))
        if "bounds" in arrays
        else None
    )
