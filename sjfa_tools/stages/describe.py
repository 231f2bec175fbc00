"""What a file is, what it holds, and what made it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.audio.decoding import audio_summary
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.contents import contents_of
from sjfa_tools.formats.features.folder import Features
from sjfa_tools.formats.lists.history import history_lines, is_history
from sjfa_tools.formats.lists.ids import is_ndx
from sjfa_tools.formats.lists.results import Results, toolkit_of
from sjfa_tools.formats.lists.scores import is_score_file, score_record
from sjfa_tools.formats.lists.trials import LABELS, is_nist_index, read_trials
from sjfa_tools.formats.reports.page import is_page
from sjfa_tools.formats.reports.plots import plot_format
from sjfa_tools.formats.stored.calibration import read_calibration
from sjfa_tools.formats.stored.record import Record
from sjfa_tools.formats.stored.roster import is_roster, opened_roster
from sjfa_tools.formats.stored.shards import Shards, is_shard_folder
from sjfa_tools.formats.stored.tensors import Arrays, TensorFile, is_tensor_file
from sjfa_tools.formats.stored.wmap import read_wmap
from sjfa_tools.formats.text.table import content_lines, first_rows, read_text
from sjfa_tools.formats.toolkits.alize_matrix import read_matrix
from sjfa_tools.formats.toolkits.htk import read_header
from sjfa_tools.formats.toolkits.libsvm_text import libsvm_shape
from sjfa_tools.formats.toolkits.mixtures import mixture_files, open_ubm
from sjfa_tools.formats.toolkits.npz import npz_names
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.toolkits.spro import read_spro_header
from sjfa_tools.gmm.tree import Tree

Facts = dict[str, Any]
_LISTS = "wav.scp", "feats.scp", "segments", "utt2spk", "spk2gender", "enrol", "trials"


def describe(path: Path) -> Facts:
    """Facts that JSON can hold, starting with the `kind`. Checksums of single files and of shards are verified."""
    if is_shard_folder(path):
        return _shards(Shards(path))
    if path.is_dir():
        return _folder(path)
    if is_tensor_file(path):
        file = TensorFile(path)
        facts = _FUNCTIONS[file.record.kind](file) if file.record.kind in _FUNCTIONS else _model(file.arrays())
        return _with_record({"kind": file.record.kind} | facts, file.record)
    if is_roster(path):
        return _roster(path)
    if is_history(path):
        return {"kind": "history", "rows": len(content_lines(path)[1]) - 1}
    if is_page(path):
        return {"kind": "report"}
    if picture := plot_format(path):
        return {"kind": "plot", "picture_format": picture}
    if (contents := contents_of(path)) not in _FILES:
        cause = "is of no format that sjfa reads, or its header is damaged" if path.stat().st_size else "is empty"
        raise FileError(path, cause)
    return _FILES[contents](path)


def history_of(path: Path) -> str:
    models = Shards(path, "speakers", "svms")
    models.verify()
    return "".join(history_lines(models.ids, models.recordings, models.histories))


def _with_record(facts: Facts, record: Record | None) -> Facts:
    if not record:
        return facts
    made = {"command": record.command, "program": record.program, "format": record.format, "settings": record.settings}
    return facts | made | {_key(name): part for name, part in record.lineage.items()}


def _key(name: str) -> str:
    return name.lower().replace(" ", "_")


def _model(arrays: Arrays) -> Facts:
    facts: Facts = dict(zip(["gaussians", "columns"], arrays["means"].shape, strict=True)) if "means" in arrays else {}
    if "speaker_loadings" in arrays:
        facts |= {f"{term}_rank": arrays[f"{term}_loadings"].shape[2] for term in ("speaker", "session")}
        facts["speaker_weight"] = float(arrays["speaker_weight"][0])
    if "total_loadings" in arrays:
        facts |= {"rank": arrays["total_loadings"].shape[2], "lda_dimensions": len(arrays["plda_mean"])}
    if "ancestors" in arrays:
        tree = Tree(arrays["ancestors"])
        facts |= {"gaussians": tree.ancestors.shape[1], "inner_nodes": sum(tree.sizes), "nodes_by_level": tree.sizes}
    return facts


def _wmap(file: TensorFile) -> Facts:
    """The weights of scores from the impostors' mean to the targets'."""
    wmap = read_wmap(file)
    scores = np.linspace(wmap.impostors.merged()[0][0], wmap.targets.merged()[0][0], 7)
    classes = {
        name: {
            "weights": gmm.weights.tolist(),
            "means": gmm.means[:, 0].tolist(),
            "deviations": gmm.deviations[:, 0].tolist(),
        }
        for name, gmm in [("target_mixture", wmap.targets), ("impostor_mixture", wmap.impostors)]
    }
    return classes | {
        "prior": wmap.prior,
        "scores": scores.round(2).tolist(),
        "weights": wmap(scores.round(2)).round(4).tolist(),
    }


def _calibration(file: TensorFile) -> Facts:
    calibration, details = read_calibration(file), file.record.details
    facts = {"weights": calibration.weights.tolist(), "offset": calibration.offset}
    facts |= {name: details[name] for name in ("targets", "nontargets")}
    for number, system in enumerate(details["systems"], 1):
        parts = {"file": system["name"], "settings": system["settings"]} | system["lineage"]
        facts |= {f"system_{number}_{_key(name)}": part for name, part in parts.items() if part}
    return facts


def _system(file: TensorFile) -> Facts:
    from sjfa_tools.formats.features.front_end import front_end_settings  # these two load numba
    from sjfa_tools.formats.stored.system import subsystem_arrays

    arrays, facts = file.arrays(), {"fingerprint": file.record.checksum, "offset": read_calibration(file).offset}
    for number, entry in enumerate(file.record.details["subsystems"]):
        own, front_end = subsystem_arrays(arrays, number), front_end_settings(entry["front end"])
        described = {"front_end": front_end.name, "rate": front_end.sample_rate, "cohort": len(own["cohort_tests"])}
        facts[f"subsystem_{number + 1}"] = described | _model(own) | {"weight": float(arrays["weights"][number])}
    return facts | {f"calibration_{name}": file.record.details[name] for name in ("targets", "nontargets")}


def _roster(path: Path) -> Facts:
    with opened_roster(path) as file:
        names = list(file.recordings())
        for name in names:
            file.speaker(name)
        if sum(map(len, file.sketches())) != len(names):
            raise FileError(path, "its tables disagree, so it is damaged; enrol the speakers again")
        return _with_record({"kind": "roster", "speakers": len(names)}, file.record)


def _shards(shards: Shards) -> Facts:
    shards.verify()
    facts = {"kind": shards.record.kind, "count": len(shards)} | _model(shards.model_file().arrays())
    if shards.record.kind == "statistics":
        rows = np.arange(len(shards))
        frames = round(shards.take("n", rows).sum(dtype=np.float64))
        facts |= {"frames": frames, "log_likelihood": shards.take("log_likelihood", rows).sum() / frames}
    if shards.histories:
        weights = [weight for tests in shards.histories for _, weight, *_ in tests]
        facts |= {"tests_met": len(weights), "their_weight": sum(weights)}
    return _with_record(facts, shards.record)


def _folder(path: Path) -> Facts:
    lists = [name for name in _LISTS if (path / name).exists()]
    if "feats.scp" in lists:
        return _feature_set(path) | {"kind": "data folder", "lists": lists}
    if "wav.scp" in lists:
        return {"kind": "data folder", "recordings": len(list_recordings(path)), "lists": lists}
    with suppress(SjfaError):
        return {"kind": "audio folder", "recordings": len(list_recordings(path))}
    if contents_of(path) == "mixtures":
        matrices = [file.name for file in sorted(path.glob("*.mat"))]
        return {"kind": "mixtures", "count": len(mixture_files(path))} | ({"matrices": matrices} if matrices else {})
    if matrices := [file.name for file in sorted(path.glob("*.mat"))]:
        return {"kind": "matrices", "matrices": matrices}
    return _feature_set(path)


def _feature_set(path: Path) -> Facts:
    features = Features(path)
    facts = {"kind": "features", "recordings": len(features), "frames": sum(features.lengths)}
    facts |= {"columns": features.lineage["front end"]["columns"]}
    facts |= {"file_format": ", ".join(sorted({source.form for source in features.sources}))}
    if codings := sorted({source.stored.coding for source in features.sources if source.stored}):
        facts["coding"] = ", ".join(codings)
    return _with_record(facts, features.record)


def _features(path: Path) -> Facts:
    if (form := format_of(path)) not in ("HTK features", "SPro features"):
        return _feature_set(path)
    features = Features(path)
    frames, columns = features.read(0).shape
    facts: Facts = {"kind": "features", "frames": frames, "columns": columns, "file_format": form}
    if period := features.sources[0].layout.get("period"):
        facts["shift_ms"] = period / 1e4
    if form == "SPro features":
        spro = read_spro_header(path)
        return facts | {"spro_version": spro.version, "flags": spro.flags}
    header = read_header(path)
    facts["htk_kind"] = header.kind + "_C" * header.compressed + "_K" * header.checksummed
    return _with_record(facts, features.record)


def _mixture(path: Path) -> Facts:
    file = open_ubm(path)
    facts = {"kind": "ubm"} | _model(file.arrays()) | {"file_format": format_of(path)}
    return facts | {"front_end": file.record.lineage["front end"], "ubm": file.record.lineage["UBM"]}


def _matrix(path: Path) -> Facts:
    rows, columns = read_matrix(path).shape
    return {"kind": "matrix", "rows": rows, "columns": columns, "file_format": format_of(path)}


def _vectors(path: Path) -> Facts:
    count, columns = libsvm_shape(path)
    return {"kind": "vectors", "count": count, "columns": columns, "file_format": "LIBSVM"}


def _audio(path: Path) -> Facts:
    if not (summary := audio_summary(path)):
        raise FileError(path, "cannot be read as audio")
    return summary


def _scores(path: Path) -> Facts:
    results = Results(path)
    scores = results.unchecked_scores()
    finite = np.isfinite(scores)
    trials = len(results.trials()) if "model" in results.fields else len(scores)
    facts: Facts = {"kind": "scores", "trials": trials} | (
        {"segments": len(scores)} if "start" in results.fields else {}
    )
    if finite.any():
        facts |= {"lowest": scores[finite].min(), "highest": scores[finite].max()}
    if "label" in results.fields:
        facts |= _label_counts(results.labels()[finite])
    if lines := [str(results.table.lines[row]) for row in np.flatnonzero(~finite)]:
        facts |= {"not_finite": len(lines), "not_finite_lines": some(lines, 100)}
    if toolkit := toolkit_of(results.layout):
        facts["file_format"] = f"{toolkit} results"
    return _with_record(facts | {"layout": results.layout}, score_record(path))


def _label_counts(labels: np.ndarray) -> Facts:
    return {"targets": int(labels.sum()), "nontargets": int((~labels).sum())}


def _text(path: Path) -> Facts:
    if not read_text(path).strip():
        raise FileError(path, "is empty")
    if is_score_file(path):
        return _scores(path)
    top = first_rows(path)
    if is_nist_index(top):
        trials = read_trials(path).table
        counts = {"trials": len(trials.rows), "models": len(set(trials.column(0))), "tests": len(set(trials.column(1)))}
        return {"kind": "trials"} | counts | {"file_format": "NIST index"}
    if 2 * sum(any(cell.lower() in LABELS for cell in row) for row in top) > len(top):
        with suppress(SjfaError):
            labels = read_trials(path).labels()
            return {"kind": "key", "trials": len(labels)} | _label_counts(labels)
    rows = [line.split() for line in content_lines(path)[1]]
    if is_ndx(path):  # whether a line starts with a test or a model is up to the command that reads it
        return {
            "kind": "list",
            "rows": len(rows),
            "pairs": sum(map(len, rows)) - len(rows),
            "file_format": "ALIZE index",
        }
    return {"kind": "text", "rows": len(rows)}


_FUNCTIONS = {"wmap": _wmap, "calibration": _calibration, "system": _system}
_FILES = {
    "audio": _audio,
    "features": _features,
    "ubm": _mixture,
    "matrix": _matrix,
    "vectors": _vectors,
    "npz": lambda path: {"kind": "npz", "arrays": npz_names(path)},
    "scores": _scores,
    "text": _text,
}
