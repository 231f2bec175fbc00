"""ALIZE's mixtures, RAW and XML."""

import re
import struct
from html import escape

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.mixture import Gmm

_MAX_GAUSSIANS, _MAX_COLUMNS = 1 << 15, 1 << 12
_MIN_DETERMINANT = 1e-200
_FULL = "has full covariances, and only diagonal mixtures (distribType GD) are read"


def is_raw_gmm(start: bytes) -> bool:
    """Whether these bytes begin with two sizes and some weights."""
    if not (header := _raw_header(start)):
        return False
    order, gaussians, _ = header
    weights = np.frombuffer(start, order + "f8", min(gaussians, len(start) // 8 - 1), 8)
    return bool(((weights >= 0) & (weights <= 1)).all() and weights.sum() > 1e-9)


def parse_raw_gmm(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means and variances. The stored constants and determinants are not needed."""
    header = _raw_header(data)
    assert header
    order, gaussians, columns = header
    position, flags, starts = 8 + 8 * gaussians, [], []
    for _ in range(gaussians):
        flags.append(data[position + 16 : position + 17] == b"\1")
        starts.append(position + 17 + 8 * columns * flags[-1])
        position = starts[-1] + 16 * columns
    if position != len(data):
        if len(data) in {8 + gaussians * (25 + 8 * columns * (1 + copies * columns)) for copies in (1, 2)}:
            raise SjfaError(_FULL)
        promise = f"an ALIZE RAW mixture of {gaussians} x {columns} has {position:,}"
        cause = "truncated" if len(data) < position else "damaged"
        raise SjfaError(f"has {len(data):,} bytes where {promise}, so it is {cause}; copy it again")
    values = np.array([np.frombuffer(data, order + "f8", 2 * columns, start) for start in starts], np.float64)
    weights = np.frombuffer(data, order + "f8", gaussians, 8).astype(np.float64)
    return weights, values[:, columns:], 1 / values[:, :columns]


def raw_gmm_bytes(gmm: Gmm) -> bytes:
    gaussians, columns = gmm.shape
    rows = np.zeros(gaussians, [("constants", "<f8", 2), ("flag", "u1"), ("values", "<f8", 2 * columns)])
    rows["constants"], rows["values"] = _constants(gmm), np.hstack([1 / gmm.variances, gmm.means])
    return struct.pack("<2I", *gmm.shape) + gmm.weights.astype("<f8").tobytes() + rows.tobytes()


def is_xml_gmm(start: bytes) -> bool:
    return bool(re.match(rb"\s*(<[?!].*)?<Mixture(GD|GF|Server)\b", start, re.DOTALL))


def parse_xml_gmm(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means and variances."""
    from xml.etree import ElementTree

    # ALIZE writes the id as it is, without escapes and in any encoding.
    data = re.sub(rb' id="[^"]*"', b"", data, count=1)
    if b"<!DOCTYPE" in data:
        raise SjfaError("has a DOCTYPE, which ALIZE never writes and which could define entities; remove it")
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise SjfaError(f"is truncated or is not well-formed XML ({error}); copy it again") from None
    if root.tag != "MixtureGD":
        raise SjfaError(_FULL if root.tag == "MixtureGF" else "is a mixture server; save each mixture on its own")
    try:
        gaussians, columns = int(root.attrib["distribCount"]), int(root.attrib["vectSize"])
        found = sorted(root, key=lambda element: int(element.attrib["i"]))
        if len(found) != gaussians or [int(element.attrib["i"]) for element in found] != list(range(gaussians)):
            raise SjfaError(f"promises Gaussians 0 to {gaussians - 1}, and has {len(found)} or numbers them otherwise")
        means, variances = [], []
        for index, element in enumerate(found):
            values: dict[str, dict[int, float]] = {"mean": {}, "covInv": {}, "cov": {}}
            for child in element:
                values[child.tag][int(child.attrib["i"])] = float(child.text or "")
            spread = values["covInv"] or values["cov"]
            if not len(values["mean"]) == len(spread) == columns:
                counts = f"{len(values['mean'])} means and {len(spread)} variances"
                raise SjfaError(f"its Gaussian {index} has {counts}, where vectSize is {columns}")
            means.append([values["mean"][column] for column in range(columns)])
            row = np.array([spread[column] for column in range(columns)])
            variances.append(1 / row if values["covInv"] else row)
        return np.array([float(element.attrib["weight"]) for element in found]), np.array(means), np.array(variances)
    except KeyError as error:
        raise SjfaError(f"is not laid out as an ALIZE mixture: {error} is missing or out of place") from None
    except ValueError as error:
        raise SjfaError(f"has a faulty number: {error}") from None


def xml_gmm_bytes(gmm: Gmm, name: str) -> bytes:
    gaussians, columns = gmm.shape
    body = "".join(f'\t\t<{tag} i="{i}">%r</{tag}>\n' for tag in ("covInv", "mean") for i in range(columns))
    rows = np.column_stack([gmm.weights, _constants(gmm), 1 / gmm.variances, gmm.means]).tolist()
    element = f'\t<DistribGD i="%d" weight="%r" cst="%r" det="%r">\n{body}\t</DistribGD>\n'
    first = f'<MixtureGD version="1" id="{escape(name)}" distribCount="{gaussians}" vectSize="{columns}">\n'
    return "".join([first, *(element % (i, *row) for i, row in enumerate(rows)), "</MixtureGD>"]).encode()


def _raw_header(start: bytes) -> tuple[str, int, int] | None:
    for order in "<>" if len(start) >= 8 else "":
        gaussians, columns = struct.unpack_from(order + "2I", start)
        if 0 < gaussians <= _MAX_GAUSSIANS and 0 < columns <= _MAX_COLUMNS:
            return order, gaussians, columns
    return None


def _constants(gmm: Gmm) -> np.ndarray:
    """Each Gaussian's `cst` and `det`, which ALIZE trusts."""
    determinants = gmm.variances.prod(axis=1)
    logs = np.log(np.maximum(determinants, _MIN_DETERMINANT)) + gmm.shape[1] * np.log(2 * np.pi)
    return np.column_stack([np.exp(-logs / 2), determinants])
