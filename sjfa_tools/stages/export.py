"""Models, their cohorts and a calibration to one file that verifies speakers from audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.encoders.domain import DomainCheck
from sjfa_tools.errors import FileError, located
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.parallel import blocks, for_each, scratch
from sjfa_tools.progress import done
from sjfa_tools.scoring.backends.linear import linear_vectors
from sjfa_tools.scoring.normalisation import CohortStatistics
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.stages.cohort import CohortSettings, Members
from sjfa_tools.store.calibration import read_calibration
from sjfa_tools.store.features.front_end import front_end_settings
from sjfa_tools.store.kept_systems import keep_system
from sjfa_tools.store.mixtures import open_ubm
from sjfa_tools.store.models import read_jfa
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.shards import SHARD_ROWS, Shards
from sjfa_tools.store.system import subsystem_entry, system_arrays
from sjfa_tools.store.tensors import TensorFile, tensors_are_current, write_tensors


@dataclass(frozen=True, kw_only=True)
class ExportSettings(CohortSettings, LearningSettings):
    pass


def export_system(
    calibration: Path,
    parts: Sequence[tuple[Path, Path]],
    system: Path,
    settings: ExportSettings,
    cohort_list: Path | None = None,
) -> None:
    """`parts` has a model and its cohort's statistics for each score file that the calibration was trained on."""
    file = TensorFile(calibration, "calibration")
    trained = file.record.details["systems"]
    if len(parts) != len(trained):
        names = ", ".join(entry["name"] for entry in trained)
        raise FileError(calibration, f"fuses {names}; give a MODEL and a COHORT for each of them, and then the output")
    models = [open_ubm(model, "model") for model, _ in parts]
    cohorts = [
        Members.listed(Shards(path, "statistics"), cohort_list, settings.cohort_per_speaker) for _, path in parts
    ]
    entries = [_entry(calibration, *part) for part in zip(trained, models, cohorts, strict=True)]
    inputs = file.record.checksum, [(members.source.fingerprint, members.speakers) for members in cohorts]
    counts = {name: file.record.details[name] for name in ("targets", "nontargets")}
    record = Record.of("system", settings.table(), {}, inputs, subsystems=entries, **counts)
    if tensors_are_current(system, record):
        return
    subsystems = [
        _subsystem(read_jfa(model, entry["relevance"]), members)
        for model, entry, members in zip(models, entries, cohorts, strict=True)
    ]
    arrays = system_arrays(models, subsystems, read_calibration(file))
    write_tensors(system, record, arrays, before_replacing=partial(keep_system, system))
    done(system, f"a system of {len(parts)} front end{'s' * (len(parts) > 1)}, {system.stat().st_size / 1e6:,.1f} MB")


def _entry(calibration: Path, scored: dict[str, Any], model: TensorFile, members: Members) -> dict[str, Any]:
    """Describe a subsystem, after checking that it gives the very scores that were calibrated."""
    place, lineage = Path(f"{calibration} ({scored['name']})"), scored["lineage"]
    made = {"by-gender": False, "adapted": False} | scored["settings"] | lineage.get("scoring", {})
    made |= lineage.get("adaptation", {})
    needed = {"method": "linear", "norm": "tz", "estimate": "in-turn", "by-gender": False, "adapted": False}
    if any(made.get(name) != value for name, value in needed.items()):
        remedy = "score speakers from adapt with --method linear --norm tz, without --by-gender or --progressive"
        raise FileError(place, f"only plain linear scores under TZ-norm can be exported; {remedy}")
    source = members.source
    require_together(model.path, model.record.lineage, source.path, source.lineage)
    require_together(place, lineage, model.path, {"adaptation": {"model": model.record.checksum}})
    chosen = "cohort, which --cohort-list and --cohort-per-speaker choose"
    require_together(place, {chosen: lineage["scoring"]}, source.path, {chosen: members.described()})
    assert isinstance(source, Shards)
    with located(model.path):
        front_end_settings(source.lineage["front end"])
    return subsystem_entry(model, source.record, made["relevance"])


def _subsystem(jfa: Jfa, members: Members) -> Subsystem:
    source, rows = members.source, np.array(members.rows)
    assert isinstance(source, Shards)
    models, tests = (scratch(len(rows), jfa.ubm.means.size) for _ in range(2))

    def fill(block: slice) -> None:
        statistics = source.statistics(rows[block])
        models[block] = jfa.adapt(statistics).reshape(len(statistics.n), -1)
        tests[block] = linear_vectors(jfa, statistics)

    for_each(fill, blocks(len(rows), SHARD_ROWS), "cohort")
    speakers = np.array([members.speakers[row] for row in members.rows])
    with located(source.path):
        spread = CohortStatistics.of(tests @ models.T, speakers[:, None] != speakers)
    return Subsystem(jfa, models, tests, spread, DomainCheck.of(jfa.ubm, source.take("n", rows)))
