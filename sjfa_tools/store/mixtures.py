"""Other toolkits' mixtures, opened as our own UBM file would be."""

from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import SjfaError, located
from sjfa_tools.formats.toolkits.alize_gmm import parse_raw_gmm, parse_xml_gmm, raw_gmm_bytes, xml_gmm_bytes
from sjfa_tools.formats.toolkits.kaldi_gmm import kaldi_gmm_bytes, parse_kaldi_gmm
from sjfa_tools.formats.toolkits.mmf import mmf_bytes, mmf_kind, parse_mmf
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, TensorsInMemory, sealed
from sjfa_tools.store.ubm import gmm_arrays, gmm_lineage

_PARSERS = {
    "HTK MMF": parse_mmf,
    "ALIZE RAW mixture": parse_raw_gmm,
    "ALIZE XML mixture": parse_xml_gmm,
    "Kaldi mixture": parse_kaldi_gmm,
}
_MIN_WEIGHT = 1e-30  # stands for 0, so that every Gaussian keeps its number
_LARGEST = float(np.finfo(np.float32).max)  # densities are computed in float32
_WEIGHT_TOLERANCE = 0.05  # HTK leaves out weights below 1e-5, of which there can be thousands


@np.errstate(all="ignore")
def foreign_ubm(path: Path, parts: tuple[np.ndarray, ...], kind: str = "USER") -> TensorFile:
    """Weights, means and variances, with the record that they would have in a file of ours."""
    weights, means, variances = (np.ascontiguousarray(part, np.float64) for part in parts)
    gmm = Gmm(np.where(weights == 0, _MIN_WEIGHT, weights), means, variances)
    if abs(weights.sum() - 1) > _WEIGHT_TOLERANCE:
        raise SjfaError(f"its weights sum to {weights.sum():.4g} and not to 1, so it is damaged or incomplete")
    if not all((abs(part) < _LARGEST).all() for part in (means, variances, (1 + means**2) / variances)):
        raise SjfaError("has a mean or variance that is out of all proportion, so it is damaged; train it again")
    front_end: dict[str, Any] = {"columns": gmm.shape[1]} | ({} if kind == "USER" else {"kind": kind})
    record = Record.of("ubm", {}, {"front end": front_end} | gmm_lineage(gmm))
    arrays = gmm_arrays(gmm)
    return TensorsInMemory(path, sealed(record, arrays), arrays)


def open_ubm(path: Path, *other_kinds: str) -> TensorFile:
    """A UBM in any format that we read, or a file of ours of one of the other kinds."""
    if (found := format_of(path)) not in _PARSERS:
        return TensorFile(path, "ubm", *other_kinds)
    data = path.read_bytes().removeprefix(BOM_UTF8)
    with located(path), np.errstate(all="ignore"):
        return foreign_ubm(path, _PARSERS[found](data), mmf_kind(data) if found == "HTK MMF" else "USER")


def mixture_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if path.is_file() and format_of(path) in _PARSERS]


def mixture_bytes(gmm: Gmm, form: str, name: str, kind: str, text: bool) -> bytes:
    """A file's contents in one of the formats. HTK needs the kind of features, and Kaldi has a form in text."""
    if form == "HTK MMF":
        return mmf_bytes(gmm, name, kind)
    if form == "Kaldi mixture":
        return kaldi_gmm_bytes(gmm, text)
    return xml_gmm_bytes(gmm, name) if form == "ALIZE XML mixture" else raw_gmm_bytes(gmm)
