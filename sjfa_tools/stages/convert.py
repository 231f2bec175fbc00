"""Our files to other formats."""

import zipfile
from pathlib import Path

import numpy as np

from sjfa_tools.formats.feature_folder import Features
from sjfa_tools.formats.shards import Shards, is_shard_folder
from sjfa_tools.formats.tensors import Arrays, TensorFile, is_tensor_file
from sjfa_tools.formats.ubm import read_gmm
from sjfa_tools.formats.writing import prepare_output, replacing
from sjfa_tools.parallel import blocks, scratch


def convert_to_npz(source: Path, target: Path) -> None:
    arrays = arrays_of(source)
    prepare_output(target, "an npz file", zipfile.is_zipfile, [source])
    with replacing(target) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def arrays_of(path: Path) -> Arrays:
    """The contents of a file or folder. Means, and sums of frames, are in the units of the features."""
    if is_tensor_file(path):
        return TensorFile(path).arrays()
    if is_shard_folder(path):
        return _rows(Shards(path))
    features = Features(path)
    if path.is_file():
        return {"features": features.read(0)}
    stacked = scratch(sum(features.lengths), features.lineage["front end"]["columns"])
    for row, part in enumerate(np.split(stacked, np.cumsum(features.lengths)[:-1])):
        part[:] = features.read(row)
    return {"ids": np.array(features.ids), "lengths": np.array(features.lengths), "features": stacked}


def _rows(shards: Shards) -> Arrays:
    ubm, everything, kind = read_gmm(shards.model_file()), np.arange(len(shards)), shards.record.kind
    small = {"statistics": ["n"], "speakers": [], "svms": ["biases"]}[kind]
    arrays = {"ids": np.array(shards.ids)} | {name: shards.take(name, everything) for name in small}
    large = scratch(len(shards), *ubm.shape)
    for block in blocks(len(shards), 64):
        rows = everything[block]
        if kind == "statistics":
            large[block] = shards.take("f", rows) * ubm.deviations + arrays["n"][block, :, None] * ubm.means
        elif kind == "speakers":
            large[block] = shards.take("offsets", rows) * ubm.deviations + ubm.means
        else:
            large[block] = shards.take("weights", rows).reshape(-1, *ubm.shape)
    return arrays | {{"statistics": "f", "speakers": "means", "svms": "weights"}[kind]: large}
