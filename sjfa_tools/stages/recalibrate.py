"""A system and labelled recordings to the same system with a new calibration and larger cohorts."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import located
from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.formats.digests import digest
from sjfa_tools.formats.writing import require_no_input
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.progress import done, log
from sjfa_tools.scoring.evidence_training import train_llr_function
from sjfa_tools.scoring.normalisation import Cohort, Normaliser
from sjfa_tools.scoring.scorers import Models
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.settings import Settings, setting
from sjfa_tools.stages.development import development, encode_versions
from sjfa_tools.stages.labelled import Labelled, read_labelled
from sjfa_tools.store.kept_systems import keep_system
from sjfa_tools.store.llr_function import llr_function_arrays, validation_facts
from sjfa_tools.store.pretrained import Pretrained, open_system
from sjfa_tools.store.record import Record
from sjfa_tools.store.system import cohort_arrays, under
from sjfa_tools.store.tensors import tensors_are_current, write_tensors

_ADVISED_SPEAKERS = 15
_MOST_MEMBERS, _MEMBERS_A_SPEAKER = 300, 6  # that a cohort gains


@dataclass(frozen=True, kw_only=True)
class RecalibrationSettings(Settings):
    cohort: str = setting(
        "add",
        "'add' adds the recordings to the cohorts that the system uses for score normalisation. 'keep' leaves the "
        "cohorts as they are.",
        choices=("add", "keep"),
    )
    versions: int = setting(
        1200,
        "Maximum total number of shortened or damaged copies of the recordings to calibrate on.",
        low=20,
        high=5000,
    )
    skip_failed: bool = setting(False, "Go on without the recordings that cannot be read.")


def recalibrate(
    system: Path, data: Path, output: Path, settings: RecalibrationSettings, run_pipes: bool = False
) -> None:
    """Write the system with a new calibration. Its models stay as they are, so rosters go on working."""
    require_no_input(output, [system, data])
    file, labelled = open_system(system), read_labelled(data, run_pipes, settings.skip_failed)
    labels = [labelled.speakers.tolist(), labelled.sessions.tolist(), labelled.genders.tolist()]
    inputs = file.record.checksum, labelled.audio.fingerprint(range(len(labelled.speakers))), labels, settings.table()
    record = Record.of("system", file.record.settings, {}, inputs)
    if tensors_are_current(output, record):
        return
    verifier = file.verifier()
    encoded = encode_versions(verifier, labelled, settings.versions)
    if isinstance(file, Pretrained):
        entry, own = file.as_file()
        entries, arrays = [entry], under(0, own)
    else:
        entries, arrays = (
            list(file.entries),
            {name: array for name, array in file.arrays().items() if name[0].isdecimal()},
        )

    whole, numbers = np.flatnonzero(encoded.versions == 0), None
    if settings.cohort == "add":
        chosen = labelled.chosen(_MOST_MEMBERS, _MEMBERS_A_SPEAKER)
        members, numbers = whole[np.isin(encoded.rows[whole], chosen)], -1 - np.arange(len(labelled.names))
        speakers = numbers[labelled.speakers[encoded.rows[members]]]
        parts = [
            _with_members(part, own.rows(members), speakers)
            for part, own in zip(verifier.subsystems, encoded.parts, strict=True)
        ]
        verifier = replace(verifier, subsystems=parts)
    for number, (part, statistics) in enumerate(zip(verifier.subsystems, encoded.parts, strict=True)):
        familiar: Arrays = {"familiar": part.encoder.familiar_limits(statistics)}
        arrays |= under(number, cohort_arrays(part.backend, part.normaliser) | familiar)
    with located(data):
        function, *validation = train_llr_function(
            development(verifier, labelled, encoded, numbers), verifier.llr_function.calibrator.weights
        )

    facts = validation_facts(*validation)
    _check(labelled, facts, population := labelled.population(encoded.rows[whole]))
    record.details.update(facts, subsystems=entries, encoders=file.encoder_fingerprint, populations=[population])
    record.details["ancestors"] = [file.record.checksum, *file.record.details.get("ancestors", [])]  # for old rosters
    record.details["cohorts"] = digest(
        file.cohort_fingerprint, "conditions and signs", settings.cohort == "add" and inputs
    )
    write_tensors(output, record, arrays | llr_function_arrays(function, *validation), partial(keep_system, output))
    trials = "{targets:,} target and {nontargets:,} non-target pairs of {speakers:,} speakers".format(
        **facts, **population
    )
    lower, upper = function.bounds
    if upper < bayes_threshold(Costs()):
        log.warning(
            "%s: supports too little evidence for 'same' at the default costs, because its highest ratio is below "
            "the threshold; add speakers",
            data,
        )
    done(
        output,
        f"calibrated on {trials}; Cllr {facts['cllr']:.3f} in cross-validation; ratios from {lower:.1f} to {upper:.1f}",
    )


def _with_members(part: Subsystem, encoded: Statistics, speakers: np.ndarray) -> Subsystem:
    """A few speakers make a poor cohort alone, so the earlier members stay."""
    if not (cohort := part.normaliser.cohort):
        return part
    sums, models = part.backend.evidence(encoded), cohort.models
    models = models and Models(*map(np.concatenate, zip(models, part.backend.models(sums), strict=True)))
    larger = Cohort(
        models, np.concatenate([cohort.tests, part.backend.pooled_tests(sums)]), np.append(cohort.speakers, speakers)
    )
    return replace(part, normaliser=Normaliser(part.normaliser.norm, larger, part.normaliser.top))


def _check(data: Labelled, facts: dict[str, Any], population: dict[str, Any]) -> None:
    if facts["cllr"] >= 1:
        log.warning("%s: the system does not tell its speakers apart; check the labels, or add speakers", data.path)
    if population["speakers"] < _ADVISED_SPEAKERS:
        log.warning(
            "%s: has only %d speakers, so the ratios will be rough; use at least %d",
            data.path,
            population["speakers"],
            _ADVISED_SPEAKERS,
        )
