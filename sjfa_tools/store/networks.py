"""ONNX networks as encoders, and the one that `campplus` and `pretrained` stand for.

A CAM++ is turned into integers once, checked against onnxruntime, and kept in the user's cache folder.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.diarisation.segmentation import CLASSES, WINDOW_FRAMES, Segmenter
from sjfa_tools.encoders.campplus import CamPlusPlus, campplus_arrays
from sjfa_tools.encoders.network import Network, front_end_of, noise_features, probe_features
from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.formats.text.config import read_toml
from sjfa_tools.scoring.backends.plda import unit_length
from sjfa_tools.shipped import CONFIGS
from sjfa_tools.store.hub import HubFile, read_model, read_within
from sjfa_tools.store.names import CAMPPLUS
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, write_tensors

MAX_NETWORK_BYTES = 1 << 30
_PACKAGES = "onnxruntime", "onnx", "huggingface_hub"
_METADATA = "framework", "sample_rate", "output_dim", "normalize_samples", "feature_normalize_type"
_PROBE_TOLERANCE = 0.01  # in a cosine; it allows for another exporter's rounding
_INTEGER_TOLERANCE = 0.01  # in an embedding, as a share of its length; 16 bits are ten times as good


@cache
def pretrained_config() -> dict[str, Any]:
    return read_toml(CONFIGS / "pretrained.toml")


def read_network(source: str) -> tuple[Network, bytes]:
    """`source` is the word campplus or the path of an ONNX file. Also gives the file's contents."""
    _require_packages()
    if source == CAMPPLUS:
        path, data = read_model(HubFile(**pretrained_config()["file"]), MAX_NETWORK_BYTES)
    else:
        data = read_within(path := Path(source), MAX_NETWORK_BYTES)
    with located(path):
        network = load_network(data)
    if source == CAMPPLUS and network.identity != CAMPPLUS:
        remedy = "replace it with the hub's file or, to use it as it is, give its path to embed"
        raise FileError(
            path,
            "is not the network that this name stands for, since it gives another embedding for a test input; "
            f"{remedy}",
        )
    return network, data


def load_network(data: bytes) -> Network:
    _require_packages()
    sha256 = hashlib.sha256(data).hexdigest()
    record, path = Record.of("network", {}, {}, sha256), _cache_folder() / f"{sha256}.network"
    with suppress(SjfaError, OSError):
        if (file := TensorFile(path, "network")).record.stamp == record.stamp:
            return _network(CamPlusPlus(file.arrays()), file.record.details, sha256)

    from sjfa_tools.encoders.onnx_graph import OnnxGraph  # loads onnx and onnxruntime

    graph = OnnxGraph(data)
    record.details["metadata"] = {name: graph.metadata[name] for name in _METADATA if name in graph.metadata}
    (front_end, columns), run = front_end_of(record.details["metadata"]), graph.runner()

    def embed(features: np.ndarray) -> np.ndarray:
        return run(features[None]).ravel()

    probes = [embed(features) for features in probe_features()]
    if any(probe.shape != (columns,) or probe.dtype.kind != "f" or not np.isfinite(probe).all() for probe in probes):
        raise SjfaError(f"does not give the embedding of {columns} numbers that it promises; export it again")
    record.details["probe"] = probe_cosines(np.array(probes))
    record.details["noise"] = unit_length(np.array([*map(embed, noise_features(front_end))])).sum(axis=0).tolist()
    with suppress(ValueError, LookupError, TypeError), np.errstate(all="ignore"):  # it is no CAM++ that we know
        in_integers = CamPlusPlus(arrays := campplus_arrays(graph.convolutions()))
        errors = np.array([in_integers(features) for features in probe_features()]) - probes
        if (np.linalg.norm(errors, axis=1) < _INTEGER_TOLERANCE * np.linalg.norm(probes, axis=1)).all():
            with suppress(SjfaError, OSError):  # without a cache, it only starts more slowly
                path.parent.mkdir(parents=True, exist_ok=True)
                write_tensors(path, record, arrays)
            return _network(in_integers, record.details, sha256)
    return _network(embed, record.details, sha256)


def read_segmenter() -> Segmenter:
    _require_packages()
    path, data = read_model(HubFile(**pretrained_config()["segmenter"]), MAX_NETWORK_BYTES)

    from sjfa_tools.encoders.onnx_graph import OnnxGraph  # loads onnx and onnxruntime

    with located(path):
        run = OnnxGraph(data).runner()

    def segment(windows: np.ndarray) -> np.ndarray:
        with located(path):
            if (found := run(windows)).shape != (len(windows), WINDOW_FRAMES, len(CLASSES)):
                raise SjfaError("is not pyannote's segmentation-3.0; replace it with the hub's file")
        return found

    return segment


def probe_cosines(embeddings: np.ndarray) -> list[float]:
    """Those among the embeddings of the probe's features."""
    units = unit_length(embeddings)
    return (units @ units.T)[np.triu_indices(len(units), 1)].tolist()


def _network(embed: Callable[[np.ndarray], np.ndarray], details: dict[str, Any], sha256: str) -> Network:
    front_end, columns = front_end_of(details["metadata"])
    config = pretrained_config()
    responds_alike = np.allclose(details["probe"], config["probe"]["cosines"], 0, _PROBE_TOLERANCE)
    is_default = sha256 == config["file"]["sha256"] or (responds_alike and front_end == type(front_end)())
    if not is_default:  # the thresholds on chunks and on noise are those of the default network
        return Network(embed, front_end, columns, sha256[:16])
    with_chunks = embed.with_chunks if isinstance(embed, CamPlusPlus) else None
    return Network(embed, front_end, columns, CAMPPLUS, with_chunks, unit_length(np.array([details["noise"]]))[0])


def _require_packages() -> None:
    if not all(map(find_spec, _PACKAGES)):
        command = 'pip install ".[neural]"'
        raise SjfaError(
            f"a pretrained network needs the extra 'neural'; install it with {command} in a clone of sjfa-tools, or "
            f"with pip install {' '.join(_PACKAGES)}. onnxruntime has no build for Python 3.15 yet, so use 3.14"
        )


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sjfa-tools"
