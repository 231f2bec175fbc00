"""Figures as picture files."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from sjfa_tools.errors import FileError
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import prepare_output, replacing
from sjfa_tools.progress import log

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIGNATURES = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml", "eps": b"%!PS", "jpg": b"\xff\xd8"}


def plot_format(path: Path) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if head(path).startswith(signature)), None)


def prepare_plot(path: Path) -> None:
    if (kind := path.suffix.lower()[1:]) not in _SIGNATURES:
        raise FileError(path, f"the name of a plot must end in one of .{', .'.join(_SIGNATURES)}")
    prepare_output(path, "a plot", lambda existing: plot_format(existing) == kind)


def write_plot(path: Path, figure: Figure) -> None:
    with replacing(path) as temporary, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(temporary, format=path.suffix.lower()[1:], dpi=130)
    lacking = "its font lacks some letters of the names, which show as boxes"
    for cause in dict.fromkeys(lacking if "Glyph" in str(each.message) else str(each.message) for each in caught):
        log.warning("%s: %s", path, cause)


def svg_of(figure: Figure) -> bytes:
    """The same bytes on every run, with text left to the reader's fonts."""
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sjfa"}):
        figure.savefig(stream := BytesIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return stream.getvalue()
