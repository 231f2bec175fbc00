"""Development scores to a calibration, and other scores of the same systems to log-likelihood ratios."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.lists.results import Results, in_key_order, read_key, score_files
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.writing import prepare_output
from sjfa_tools.progress import done, log
from sjfa_tools.scoring.calibration import fit_calibration
from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.calibration import calibration_arrays, read_calibration, system_entry
from sjfa_tools.store.record import Lineage, Record, require_together
from sjfa_tools.store.scores import is_calibrated, score_record, write_scores
from sjfa_tools.store.tensors import TensorFile, tensors_are_current, write_tensors
from sjfa_tools.store.texts import text_is_current

_FEW_TRIALS = 30
_PROGRESSIVE_ONLY = "threshold", "least-change", "z-above", "shift", "prior"


@dataclass(frozen=True, kw_only=True)
class CalibrationSettings(Settings):
    prior: float = setting(
        0.5,
        "Fraction of the training weight that the target trials get. The calibration is most accurate at this prior.",
        low=1e-6,
        high=1 - 1e-6,
    )


def train_calibration(key: Path, scores: Sequence[Path], calibration: Path, settings: CalibrationSettings) -> None:
    """Fit a weight for each score file, and an offset. The file remembers the systems that made the scores."""
    trials, scores = read_key(key), score_files(key, scores)
    labels, values = trials.labels(), np.array([in_key_order(trials, Results(path)) for path in scores])
    counts = {"targets": int(labels.sum()), "nontargets": int((~labels).sum())}
    systems = [system_entry(path, score_record(path)) for path in scores]
    inputs = list(map(file_digest, scores)), trials.fingerprint, labels.tolist()
    record = Record.of("calibration", settings.table(), {}, inputs, systems=systems, **counts)
    if tensors_are_current(calibration, record, [key, *scores]):
        return
    with located(key):
        function = fit_calibration(values, labels, settings.prior)
    if min(counts.values()) < _FEW_TRIALS:
        found = f"has only {counts['targets']:,} targets and {counts['nontargets']:,} non-targets"
        log.warning("%s: %s, so the ratios will be rough; add trials", key, found)
    for path, system in zip(scores, values, strict=True):
        if not np.ptp(system):
            log.warning("%s: all its scores are the same, so it gets no weight", path)
        elif system[labels].mean() <= system[~labels].mean():
            log.warning("%s: its targets score no higher than the others; check the labels in %s", path, key)
    write_tensors(calibration, record, calibration_arrays(function))
    terms = (f"{weight:+.4g} * {path.name}" for weight, path in zip(function.weights, scores, strict=True))
    done(calibration, f"log-likelihood ratio = {function.offset:.4g} {' '.join(terms)}")


def calibrate(calibration: Path, scores: Sequence[Path], output: Path, trust_scores: bool = False) -> None:
    """Write log-likelihood ratios in the order of the first score file. The output '-' is standard output."""
    file = TensorFile(calibration, "calibration")
    function, digests = read_calibration(file), list(map(file_digest, scores))
    require_systems(file, scores, [score_record(path) for path in scores], trust_scores)
    settings = {"method": "calibration", "norm": "none", "calibrated": True}
    record = Record.of("scores", settings, {"calibration": {"fingerprint": file.record.checksum}}, digests)
    if output != Path("-"):
        prepare_output(output, "a score file from calibrate", lambda path: bool(is_calibrated(path)), scores)
        if text_is_current(output, record):
            return
    trials = Results(scores[0]).trials()
    values = np.array([trials.scores(), *(_of_same_trials(trials, path) for path in scores[1:])])
    with np.errstate(over="ignore", invalid="ignore"):
        ratios = function(values)
    if not np.isfinite(ratios).all():
        raise trials.table.error(
            int(np.argmin(np.isfinite(ratios))), "this trial's score is too large to calibrate; check the score files"
        )
    if output != Path("-"):
        output.unlink(missing_ok=True)  # if it outlived its record, a rerun would not dare to replace it
    write_scores(output, record, trials, ratios)
    done(output, f"{len(ratios):,} log-likelihood ratios")


def require_systems(
    calibration: TensorFile, scores: Sequence[Path], records: Sequence[Record | None], trust_scores: bool = False
) -> None:
    """Refuse the scores of any systems but those that the calibration was trained on, in that order."""
    trained = calibration.record.details["systems"]
    given = [system_entry(path, made) for path, made in zip(scores, records, strict=True)]
    names, given_names = ([system["name"] for system in systems] for systems in (trained, given))
    sides = f"\n  trained on: {', '.join(names)}\n  given: {', '.join(map(str, scores))}"
    if len(given) != len(trained):
        cause = f"takes {len(trained)} score file{'s' * (len(trained) > 1)} and then the output, not {len(given)}"
        raise FileError(calibration.path, cause + sides)
    unrecorded = [path for path, *pair in zip(scores, trained, given, strict=True) if not all(map(_has_record, pair))]
    if unrecorded and not trust_scores and names != given_names and sorted(names) == sorted(given_names):
        cause = "was trained on files of these names in another order; keep that order, or use --trust-scores"
        raise FileError(calibration.path, cause + sides)
    for number, (path, ours, theirs) in enumerate(zip(scores, trained, given, strict=True), 1):
        place = f"system {number} of {calibration.path} ({ours['name']})"
        if _has_record(ours) != _has_record(theirs) and not trust_scores:
            has, lacks = (place, "this file") if _has_record(ours) else ("this file", place)
            cause = f"{has} has a record of what made it, and {lacks} has none, so they may be different systems"
            raise FileError(path, f"{cause}; check the order, score again, or use --trust-scores{sides}")
        try:
            require_together(Path(place), _identity(ours), path, _identity(theirs))
        except SjfaError as error:
            differences = str(error).partition("\n")[2]
            remedy = "give the same systems in the same order, or run train-calibration on these"
            raise FileError(path, f"holds the scores of another system; {remedy}\n{differences}") from None
    if len(unrecorded) > 1 and names != given_names and not trust_scores:
        log.warning("these scores have no record of their systems, so check their order%s", sides)


def _has_record(system: dict[str, Any]) -> bool:
    return bool(system["settings"])


def _identity(system: dict[str, Any]) -> Lineage:
    """The lineage, and those of the settings that had an effect on the scores."""
    settings = system["settings"]
    idle = [*_PROGRESSIVE_ONLY] if settings.get("progressive") == "none" else []
    idle += ["cohort-speakers", "weigher"]  # only export-system needs these to be the same
    idle += ["top"] if settings.get("method") != "frames" else []
    idle += ["cohort-top"] if settings.get("norm") != "as" else []
    return system["lineage"] | {"settings": {name: value for name, value in settings.items() if name not in idle}}


def _of_same_trials(first: Trials, path: Path) -> np.ndarray:
    other = Results(path).trials()
    rows = first.rows_by_path_in(other)
    for one, found, lacking in (first, rows, other), (other, other.rows_by_path_in(first), first):
        if len(missing := np.flatnonzero(found < 0)):
            cause = f"the trial '{one.names[missing[0]]}' has no score in {lacking.table.path}"
            count = f"({len(missing):,} of {len(one):,} have none)"
            raise one.table.error(missing[0], f"{cause} {count}; score the same trials with each system")
    return other.scores()[rows]
