"""Models, their cohorts and a calibration to one file that verifies speakers from audio."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.encoders.domain import DomainCheck
from sjfa_tools.encoders.network import NetworkEncoder
from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.digests import digest
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.progress import done, log
from sjfa_tools.scoring.normalisation import Normaliser
from sjfa_tools.scoring.progressive import AdaptationSettings, LearningSettings
from sjfa_tools.stages.score import ScoreSettings, scoring_facts
from sjfa_tools.store.cohort import CohortSettings, Members
from sjfa_tools.store.kaldi_backends import open_model
from sjfa_tools.store.kept_systems import keep_system
from sjfa_tools.store.models import read_backend
from sjfa_tools.store.networks import read_network
from sjfa_tools.store.record import Lineage, Record, require_together
from sjfa_tools.store.shards import Shards, is_shard_folder
from sjfa_tools.store.speakers import Speakers
from sjfa_tools.store.system import (
    Entry,
    encoder_fingerprint,
    network_arrays,
    subsystem_arrays,
    subsystem_entry,
    under,
    with_small_loadings,
)
from sjfa_tools.store.tensors import TensorFile, tensors_are_current, write_tensors
from sjfa_tools.store.ubm import read_gmm
from sjfa_tools.store.vectors import Vectors


@dataclass(frozen=True, kw_only=True)
class ExportSettings(CohortSettings, AdaptationSettings):
    pass


class _Part(NamedTuple):
    model: TensorFile
    svms: Speakers | None
    statistics: Shards
    members: Members
    scored: ScoreSettings


def export_system(
    calibration: Path,
    parts: Sequence[tuple[Path, Path]],
    system: Path,
    settings: ExportSettings,
    cohort_list: Path | None = None,
    wmap: Path | None = None,
    weigh_by: Path | None = None,
) -> None:
    """`parts` has a model and its cohort's statistics for each score file that the calibration was trained on.

    Tests will be weighed by the `wmap`, or by the calibration `weigh_by`, or else by this one.
    """
    file = TensorFile(calibration, "calibration")
    trained = file.record.details["systems"]
    if len(parts) != len(trained):
        names = ", ".join(entry["name"] for entry in trained)
        raise FileError(calibration, f"fuses {names}; give a MODEL and a COHORT for each of them, and then the output")
    weigher = TensorFile(wmap, "wmap") if wmap else TensorFile(weigh_by, "calibration") if weigh_by else None
    opened, entries = [], []
    for scored, (model, cohort) in zip(trained, parts, strict=True):
        place = Path(f"{calibration} ({scored['name']})")
        _require_exportable(place, scored, bool(weigher))
        opened.append(_opened(model, cohort, cohort_list, settings, scored))
        entries.append(_entry(place, scored, opened[-1]))
    details: dict[str, Any] = {name: file.record.details[name] for name in ("targets", "nontargets")}
    if weigher:
        _require_same_systems(weigher, file)
        details["weigher"] = {"kind": weigher.record.kind, "settings": weigher.record.settings}
    cohorts = [(part.statistics.fingerprint, part.members.speakers, part.members.rows) for part in opened]
    learning = _learning(settings, [part.scored for part in opened])
    details["cohorts"] = digest(entries, [scored["lineage"] for scored in trained], cohorts, learning.shift)
    inputs = file.record.checksum, weigher and weigher.record.checksum
    record = Record.of("system", settings.table() | learning.table(), {}, inputs, subsystems=entries, **details)
    if tensors_are_current(system, record):
        return
    arrays = file.arrays() | under("weigher", weigher.arrays() if weigher else {})
    for number, (part, entry) in enumerate(zip(opened, entries, strict=True)):
        arrays |= under(number, _arrays(part, entry))
    record.details["encoders"] = encoder_fingerprint(arrays, entries)
    write_tensors(system, record, with_small_loadings(arrays), before_replacing=partial(keep_system, system))
    done(system, f"a system of {len(parts)} front end{'s' * (len(parts) > 1)}, {system.stat().st_size / 1e6:,.1f} MB")


def _require_exportable(place: Path, scored: dict[str, Any], has_weigher: bool) -> None:
    """Refuse scores that could not be reproduced from audio alone."""
    lineage = scored["lineage"]
    if "scoring" not in lineage:
        raise FileError(
            place,
            "these scores have no record of their models; train the calibration on score files exactly as 'score' "
            "wrote them",
        )
    made = ScoreSettings.from_table(scored["settings"])
    learns, estimate = made.progressive != "none", lineage["adaptation"]["estimate"]
    is_foreign = estimate == "vector" and "vad" not in lineage["encoder"]
    faults = [
        (made.method == "frames", "--method frames needs each test's frames; score with statistics as TESTS"),
        (lineage["scoring"].get("by-gender"), "--by-gender needs each speaker's gender; score without it"),
        (
            estimate == "jointly",
            "--estimate jointly keeps no sums to add recordings to; run adapt with --estimate in-turn",
        ),
        (
            is_foreign,
            "only embed with a network can make its vectors from audio, and these came from elsewhere; use score and "
            "calibrate in place of a system",
        ),
        (
            scored["settings"].get("adapted") and not learns,
            "the models had learned earlier, from other trials; score the initial ones from adapt",
        ),
        (made.progressive in ("oracle", "threshold"), "only --progressive unsupervised works without a trial list"),
        (learns and made.z_above, "--z-above needs a trial list; score without it"),
        (
            learns and not has_weigher,
            "its models learn from their trials; give their --wmap, or as --weigh-by the calibration they used",
        ),
    ]
    if fault := next((message for applies, message in faults if applies), None):
        raise FileError(place, f"cannot be exported: {fault}")


def _learning(settings: ExportSettings, scored: Sequence[ScoreSettings]) -> LearningSettings:
    """Return the system's adaptation settings. If the scores were made with adaptation, their settings are used."""
    if not (learned := {LearningSettings.from_table(made.table()) for made in scored if made.progressive != "none"}):
        least_change = min(made.least_change for made in scored)
        return LearningSettings.from_table(settings.table() | {"least-change": least_change})
    if len(learned) > 1 or any(made.progressive == "none" for made in scored):
        raise SjfaError("the calibrated systems did not all learn with the same settings; score them alike")
    made = learned.pop()
    given, used = (AdaptationSettings.from_table(each.table()) for each in (settings, made))
    if given not in (used, AdaptationSettings()):
        log.warning(
            "the scores were made with --protocol %s, --prior %g and --shift %g, which are used in place of the "
            "values given",
            *astuple(used),
        )
    return made


def _require_same_systems(weigher: TensorFile, calibration: TensorFile) -> None:
    """The weights come from the initial models' scores, under the same norm."""
    of_wmap: dict[str, Any] = {"lineage": weigher.record.lineage, "settings": {"norm": "tz"}}
    ours, theirs = calibration.record.details["systems"], weigher.record.details.get("systems", [of_wmap])

    def identity(system: dict[str, Any]) -> tuple[Lineage, str]:
        return system["lineage"], system["settings"].get("norm", "").replace("tza", "tz")

    if weigher.record.kind == "wmap" and identity(ours[0])[1] != "tz":
        raise FileError(weigher.path, "weighs TZ scores, which this system lacks; score with --norm tz or tza")
    if any(each["settings"].get("weigher", weigher.record.checksum) != weigher.record.checksum for each in ours):
        raise FileError(
            weigher.path, "did not give the weights with which these scores were made; give the file that did"
        )
    if [*map(identity, ours)] != [*map(identity, theirs)] or any(each["settings"].get("adapted") for each in theirs):
        cause = f"was not trained on the scores that the systems of {calibration.path} give before they learn"
        raise FileError(weigher.path, f"{cause}; train it on those, with the same cohort and norm")


def _opened(model: Path, cohort: Path, listing: Path | None, settings: ExportSettings, scored: dict[str, Any]) -> _Part:
    speakers, made = Speakers(model) if is_shard_folder(model) else None, ScoreSettings.from_table(scored["settings"])
    file = speakers.model_file() if speakers else open_model(model, "model", "extractor")
    if made.method == "svm" and not (speakers and speakers.record.kind == "svms"):
        raise FileError(
            model, f"{scored['name']} holds the scores of SVMs; give the folder from svm-train as its MODEL"
        )
    statistics = Shards(cohort, "vectors" if file.record.kind == "backend" else "statistics")
    require_together(model, file.record.lineage, cohort, statistics.lineage)
    require_together(
        Path(scored["name"]), {"encoder": scored["lineage"].get("encoder", {})}, cohort, statistics.lineage
    )
    if file.record.kind == "backend" and "network" not in statistics.record.details:
        raise FileError(cohort, "does not name its network; give a folder as embed wrote it")
    if file.record.kind == "backend" and made.norm == "none":  # the list may be that of the other parts' cohorts
        listing = None
    source = Vectors(cohort) if file.record.kind == "backend" else statistics
    members = Members.listed(source, listing, settings.cohort_per_speaker)
    return _Part(file, speakers if made.method == "svm" else None, statistics, members, made)


def _entry(place: Path, scored: dict[str, Any], part: _Part) -> Entry:
    """Describe a subsystem, after checking that it gives the very scores that were calibrated."""
    made, lineage = part.scored, scored["lineage"]
    require_together(place, lineage, part.model.path, {"adaptation": {"model": part.model.record.checksum}})
    chosen = "cohort, which --cohort-list and --cohort-per-speaker choose"
    ours = part.members.described() | {"cohort-speakers": part.members.grouping()}
    require_together(place, {chosen: lineage["scoring"] | scored["settings"]}, part.statistics.path, {chosen: ours})
    norm = "tza" if (made.norm, made.progressive) == ("tz", "none") else made.norm
    scoring: Entry = {"method": made.method, "norm": norm, "cohort-top": made.cohort_top}
    scoring["may-shrink"] = made.progressive == "none" or norm == "tza"
    if part.svms:
        require_together(place, lineage, part.svms.path, {"scoring": scoring_facts(part.svms, "svm")})
        scoring["svm"] = part.svms.record.settings
    return subsystem_entry(part.model, part.statistics.record, lineage["adaptation"].get("relevance", 0.0), scoring)


def _arrays(part: _Part, entry: Entry) -> Arrays:
    backend = part.svms.backend(trains=True) if part.svms else read_backend(part.model, entry["relevance"])
    norm = entry["norm"]
    with located(part.statistics.path):
        normaliser = Normaliser(norm, None if norm == "none" else part.members.cohort(backend, part.model, norm != "z"))
    arrays, cohort, rows = (
        subsystem_arrays(part.model, backend, normaliser),
        part.statistics,
        np.array(part.members.rows),
    )
    if cohort.record.kind == "statistics":
        return arrays | {"familiar": np.array(DomainCheck.of(read_gmm(part.model), cohort.take("n", rows)))}
    network, data = read_network(source := cohort.record.details["network"])
    if network.identity != cohort.lineage["encoder"]["fingerprint"]:
        raise FileError(source, f"is no longer the network that made {cohort.path}; put that one back, or embed again")
    encoder = NetworkEncoder(network, typical_seconds=float(np.median(cohort.take("seconds", rows))))
    return arrays | network_arrays(data, *encoder.familiar_limits(Statistics.of_vectors(cohort.take("vectors", rows))))
