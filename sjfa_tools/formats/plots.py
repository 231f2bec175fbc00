"""Figures as picture files."""

from pathlib import Path
from typing import TYPE_CHECKING

from sjfa_tools.errors import FileError
from sjfa_tools.formats.writing import head, prepare_output, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIGNATURES = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml", "eps": b"%!PS", "jpg": b"\xff\xd8"}


def plot_format(path: Path) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if head(path).startswith(signature)), None)


def prepare_plot(path: Path) -> None:
    if (kind := path.suffix.lower()[1:]) not in _SIGNATURES:
        raise FileError(path, f"the name of a plot must end in one of .{', .'.join(_SIGNATURES)}")
    prepare_output(path, "a plot", lambda existing: plot_format(existing) == kind)


def write_plot(path: Path, figure: "Figure") -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lower()[1:], dpi=130)
