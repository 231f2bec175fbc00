"""What a file is, what it holds, and what made it."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, located, some
from sjfa_tools.formats.audio.decoding import audio_summary
from sjfa_tools.formats.audio.listing import list_recordings, with_channel
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.streams import buffered, is_stream
from sjfa_tools.formats.lists.history import history_lines, is_history
from sjfa_tools.formats.lists.ids import is_ndx
from sjfa_tools.formats.lists.results import Results, toolkit_of
from sjfa_tools.formats.lists.trials import LABELS, is_nist_index, read_trials
from sjfa_tools.formats.places import place_named_by
from sjfa_tools.formats.reading import is_tensor_file
from sjfa_tools.formats.text.table import content_lines, first_rows, read_text
from sjfa_tools.formats.toolkits.alize_matrix import read_matrix
from sjfa_tools.formats.toolkits.htk import read_header
from sjfa_tools.formats.toolkits.libsvm_text import libsvm_shape
from sjfa_tools.formats.toolkits.npz import npz_names
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.toolkits.spro import read_spro_header
from sjfa_tools.formats.vectors import kaldi_vectors, read_vectors
from sjfa_tools.reports.page import is_page
from sjfa_tools.reports.plots import plot_format
from sjfa_tools.stages.describe.stored import (
    Facts,
    model_facts,
    pretrained_facts,
    roster_facts,
    shard_facts,
    tensor_facts,
    with_record,
)
from sjfa_tools.store.contents import contents_of
from sjfa_tools.store.features.folder import Features
from sjfa_tools.store.kaldi_backends import is_kaldi_backend, open_kaldi_backend
from sjfa_tools.store.mixtures import mixture_files, open_ubm
from sjfa_tools.store.names import PRETRAINED, is_word
from sjfa_tools.store.roster import is_roster
from sjfa_tools.store.scores import is_score_file, score_record
from sjfa_tools.store.shards import Shards, is_shard_folder
from sjfa_tools.store.tensors import TensorFile

_LISTS = "wav.scp", "feats.scp", "segments", "utt2spk", "spk2gender", "enrol", "trials"


def describe(path: Path) -> Facts:
    """Facts that JSON can hold, starting with the `kind`. Checksums of single files and of shards are verified."""
    if is_word(path, PRETRAINED):
        return pretrained_facts()
    if is_stream(path):
        return _audio(path)
    if place_named_by(path):
        if contents_of(path) == "features":
            return _feature_set(path)
        with located(path):
            return audio_summary(with_channel(str(path)))
    if is_shard_folder(path):
        return shard_facts(Shards(path))
    if path.is_dir() and not is_kaldi_backend(path):
        return _folder(path)
    if is_tensor_file(path):
        return tensor_facts(TensorFile(path))
    if is_roster(path):
        return roster_facts(path)
    if is_kaldi_backend(path):
        return _backend(path)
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
    return with_record(facts, features.record)


def _features(path: Path) -> Facts:
    form = format_of(path)
    if form not in ("HTK features", "SPro features"):
        return _feature_set(path)
    features = Features(path)
    frames, width = features.read(0).shape
    facts: Facts = {"kind": "features", "frames": frames, "columns": width, "file_format": form}
    if period := features.sources[0].layout.get("period"):
        facts["shift_ms"] = period / 1e4
    if form == "SPro features":
        spro = read_spro_header(path)
        return facts | {"spro_version": spro.version, "flags": spro.flags}
    header = read_header(path)
    facts["htk_kind"] = header.kind + "_C" * header.compressed + "_K" * header.checksummed
    return with_record(facts, features.record)


def _mixture(path: Path) -> Facts:
    file = open_ubm(path)
    facts = {"kind": "ubm"} | model_facts(file.arrays()) | {"file_format": format_of(path)}
    return facts | {"front_end": file.record.lineage["front end"], "ubm": file.record.lineage["UBM"]}


def _matrix(path: Path) -> Facts:
    rows, columns = read_matrix(path).shape
    return {"kind": "matrix", "rows": rows, "columns": columns, "file_format": format_of(path)}


def _backend(path: Path) -> Facts:
    return {"kind": "backend"} | model_facts(open_kaldi_backend(path).arrays()) | {"file_format": "Kaldi PLDA"}


def _vectors(path: Path) -> Facts:
    lengths = [values.size for _, values in kaldi_vectors(path)]
    columns = {"columns": lengths[0]} if len(set(lengths)) == 1 else {}
    return {"kind": "vectors", "count": len(lengths), **columns, "file_format": "Kaldi archive"}


def _npz(path: Path) -> Facts:
    facts: Facts = {"kind": "npz", "arrays": npz_names(path)}
    if {"ids", "vectors"} <= {*facts["arrays"]}:
        facts |= dict(zip(["count", "columns"], read_vectors(path)[1].shape, strict=True))
    return facts


def _libsvm(path: Path) -> Facts:
    count, columns = libsvm_shape(path)
    return {"kind": "vectors", "count": count, "columns": columns, "file_format": "LIBSVM"}


def _audio(path: Path) -> Facts:
    with located(path):
        return audio_summary(buffered(Recording(path)))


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
    return with_record(facts | {"layout": results.layout}, score_record(path))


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


_FILES = {
    "audio": _audio,
    "features": _features,
    "ubm": _mixture,
    "matrix": _matrix,
    "vectors": _vectors,
    "libsvm": _libsvm,
    "npz": _npz,
    "scores": _scores,
    "text": _text,
}
