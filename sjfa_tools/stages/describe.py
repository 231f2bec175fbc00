"""What a file is, what it holds, and what made it."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.audio import audio_summary, list_recordings
from sjfa_tools.formats.feature_folder import Features
from sjfa_tools.formats.htk import read_header, read_htk
from sjfa_tools.formats.lists import read_scores, read_trials
from sjfa_tools.formats.plots import plot_format
from sjfa_tools.formats.record import Record
from sjfa_tools.formats.scores import is_score_file, score_record
from sjfa_tools.formats.shards import Shards, is_shard_folder
from sjfa_tools.formats.table import read_table, read_text
from sjfa_tools.formats.tensors import Arrays, TensorFile, is_tensor_file
from sjfa_tools.formats.writing import head
from sjfa_tools.gmm.tree import Tree

Facts = dict[str, Any]


def describe(path: Path) -> Facts:
    """Facts that JSON can hold, starting with the `kind`. Checksums of single files and of shards are verified."""
    if is_shard_folder(path):
        return _shards(Shards(path))
    if (path / "wav.scp").is_file():
        lists = [name for name in ("wav.scp", "utt2spk", "spk2gender", "enrol", "trials") if (path / name).exists()]
        return {"kind": "data folder", "recordings": len(list_recordings(path)), "lists": lists}
    if path.is_dir():
        return _folder(path)
    if is_tensor_file(path):
        file = TensorFile(path)
        return _with_record({"kind": file.record.kind} | _model(file.arrays()), file.record)
    if zipfile.is_zipfile(path) and head(path, 2) == b"PK":
        with zipfile.ZipFile(path) as archive:
            return {"kind": "npz", "arrays": [name.removesuffix(".npy") for name in archive.namelist()]}
    if picture := plot_format(path):
        return {"kind": "plot", "picture_format": picture}
    if (audio := audio_summary(path)) and audio["container"] != "HTK":
        return audio
    return _feature_file(path) if b"\0" in head(path, 12) else _text(path)


def _with_record(facts: Facts, record: Record | None) -> Facts:
    if not record:
        return facts
    made = {"command": record.command, "program": record.program, "format": record.format, "settings": record.settings}
    return facts | made | {name.lower().replace(" ", "_"): part for name, part in record.lineage.items()}


def _model(arrays: Arrays) -> Facts:
    facts: Facts = dict(zip(["gaussians", "columns"], arrays["means"].shape, strict=True)) if "means" in arrays else {}
    if "speaker_loadings" in arrays:
        facts |= {f"{term}_rank": arrays[f"{term}_loadings"].shape[2] for term in ("speaker", "session")}
        facts["speaker_weight"] = float(arrays["speaker_weight"][0])
    if "ancestors" in arrays:
        tree = Tree(arrays["ancestors"])
        facts |= {"gaussians": tree.ancestors.shape[1], "inner_nodes": sum(tree.sizes), "nodes_by_level": tree.sizes}
    return facts


def _shards(shards: Shards) -> Facts:
    shards.verify()
    facts = {"kind": shards.record.kind, "count": len(shards)} | _model(shards.model_file().arrays())
    if shards.record.kind == "statistics":
        rows = np.arange(len(shards))
        frames = round(shards.take("n", rows).sum(dtype=np.float64))
        facts |= {"frames": frames, "log_likelihood": shards.take("log_likelihood", rows).sum() / frames}
    return _with_record(facts, shards.record)


def _folder(path: Path) -> Facts:
    with suppress(SjfaError):
        return {"kind": "audio folder", "recordings": len(list_recordings(path))}
    features = Features(path)
    facts = {"kind": "features", "recordings": len(features), "frames": sum(features.lengths)}
    return _with_record(facts | {"columns": features.lineage["front end"]["columns"]}, features.record)


def _feature_file(path: Path) -> Facts:
    read_htk(path)
    header, features = read_header(path), Features(path)
    kind = header.kind + "_C" * header.compressed + "_K" * header.checksummed
    facts = {"frames": header.frames, "columns": header.columns, "shift_ms": header.period / 1e4, "htk_kind": kind}
    return _with_record({"kind": "features"} | facts, features.record)


def _text(path: Path) -> Facts:
    if not read_text(path).strip():
        raise FileError(path, "is empty")
    if is_score_file(path):
        scores = read_scores(path).scores()
        facts = {"kind": "scores", "trials": len(scores), "lowest": scores.min(), "highest": scores.max()}
        return _with_record(facts, score_record(path))
    with suppress(SjfaError):
        labels = read_trials(path).labels()
        return {"kind": "key", "trials": len(labels), "targets": int(labels.sum()), "nontargets": int((~labels).sum())}
    return {"kind": "text", "rows": len(read_table(path, "id...").rows)}
