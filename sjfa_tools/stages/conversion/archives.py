"""Matrices or vectors to a Kaldi archive, and to the scp that lists it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.toolkits.kaldi import write_entry
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.writing import prepare_output, replacing, write_text
from sjfa_tools.stages.conversion.request import Request


def write_archive(
    request: Request, ids: Sequence[str], arrays: Iterable[np.ndarray], files_read: Iterable[Path] = ()
) -> None:
    """An output that ends in .scp lists an archive of the same name beside it."""
    listed = request.target.suffix.lower() == ".scp"
    archive = request.target.with_suffix(".ark") if listed else request.target
    inputs, absolute = [*request.inputs, *files_read], archive.resolve()
    if listed:
        prepare_output(request.target, f"a list of {archive}", lambda path: bytes(absolute) in head(path, 8192), inputs)
        if archive.exists() and not request.target.exists():
            raise FileError(archive, f"exists, and {request.target} would replace it; remove it or choose another name")
    prepare_output(archive, "a Kaldi archive", lambda path: format_of(path) == "Kaldi archive", inputs)
    with replacing(archive) as temporary, temporary.open("wb") as file, located(request.source):
        lines = [
            f"{name} {absolute}:{write_entry(file, name, array, request.to == 'kaldi-text')}\n"
            for name, array in zip(ids, arrays, strict=True)
        ]
    if listed:
        write_text(request.target, "".join(lines))
