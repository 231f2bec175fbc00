"""A calibration in our binary files. Its record's `details["systems"]` describes the systems, in order."""

from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile


def calibration_arrays(calibration: Calibrator) -> Arrays:
    return {"weights": calibration.weights, "offset": np.array([calibration.offset])}


def read_calibration(file: TensorFile) -> Calibrator:
    arrays = file.arrays()
    return Calibrator(np.array(arrays["weights"]), float(arrays["offset"][0]))


def system_entry(scores: Path, made: Record | None) -> dict[str, Any]:
    """What a calibration keeps of one system. Scores without a record have an empty lineage and no settings."""
    return {"name": scores.name, "lineage": made.lineage if made else {}, "settings": made.settings if made else {}}
