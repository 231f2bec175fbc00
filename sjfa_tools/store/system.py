"""A trained system as one file: for each front end a model and a cohort, and the calibration that fuses them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.encoders.domain import DomainCheck
from sjfa_tools.scoring.calibration import Calibration
from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.store.calibration import calibration_arrays
from sjfa_tools.store.models import read_jfa
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, TensorsInMemory


def subsystem_entry(model: TensorFile, statistics: Record, relevance: float) -> dict[str, Any]:
    """What the record's `details["subsystems"]` keeps of one: all that is needed to go from audio to a score."""
    described = {"kind": model.record.kind, "settings": model.record.settings, "relevance": relevance}
    return described | {"front end": statistics.lineage["front end"], "alignment": statistics.settings}


def system_arrays(models: Sequence[TensorFile], subsystems: Sequence[Subsystem], calibration: Calibration) -> Arrays:
    arrays = calibration_arrays(calibration)
    for number, (model, part) in enumerate(zip(models, subsystems, strict=True)):
        cohort = {"cohort_models": part.cohort_models, "cohort_tests": part.cohort_tests}
        own = model.arrays() | cohort | {"cohort_spread": np.array(part.members), "familiar": np.array(part.familiar)}
        arrays |= {f"{number}/{name}": array for name, array in own.items()}
    return arrays


def subsystem_arrays(arrays: Arrays, number: int) -> Arrays:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{number}/")}


def read_subsystems(file: TensorFile) -> list[Subsystem]:
    arrays, subsystems = file.arrays(), []
    for number, entry in enumerate(file.record.details["subsystems"]):
        own = subsystem_arrays(arrays, number)
        model = TensorsInMemory(file.path, Record(entry["kind"], entry["settings"], {}, ""), own)
        cohort = own["cohort_models"], own["cohort_tests"], CohortStatistics(*own["cohort_spread"])
        subsystems.append(
            Subsystem(read_jfa(model, entry["relevance"]), *cohort, DomainCheck(*own["familiar"].tolist()))
        )
    return subsystems
