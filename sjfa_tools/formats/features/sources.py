"""Where each recording's features lie, whether in a file of their own, a part of one, or an archive."""

from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.names import as_text
from sjfa_tools.formats.reading import finite_float32
from sjfa_tools.formats.toolkits.htk import read_header, read_htk
from sjfa_tools.formats.toolkits.kaldi import Stored, archive_entries, read_stored
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.toolkits.spro import read_spro, read_spro_header

# A folder is read by the first of these that it holds. ALIZE's recipes leave raw features beside the normalised ones.
ENDINGS = ".htk", ".plp", ".mfc", ".mfcc", ".fea", ".feat", ".norm.prm", ".prm"


class Voiced(NamedTuple):
    """Which frames of a recording are voiced, as a bit each, and the archive that says so."""

    bits: bytes
    all_frames: int
    frames: int
    path: Path

    @classmethod
    def of(cls, mask: np.ndarray, path: Path) -> Voiced:
        return cls(np.packbits(mask).tobytes(), len(mask), int(mask.sum()), path)

    def mask(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.bits, np.uint8), count=self.all_frames).view(bool)


class Source(NamedTuple):
    name: str
    path: Path
    form: str
    frames: int
    layout: dict[str, Any]  # what even a file without a record says about its front end
    stored: Stored | None = None
    rows: slice | None = None
    columns: slice | None = None
    voiced: Voiced | None = None  # among the rows; `frames` then counts only these

    def read(self) -> np.ndarray:
        """The features (T, D), in float32."""
        return self._all_frames()[self.voiced.mask()] if self.voiced else self._all_frames()

    def _all_frames(self) -> np.ndarray:
        if self.form == "HTK features":
            return read_htk(self.path, self.rows)
        if not self.stored:
            return read_spro(self.path)[self.rows or slice(None)]
        with located(place := f"{self.path}, '{self.name}'"):
            part = read_stored(self.path, self.stored)[self.rows or slice(None), self.columns or slice(None)]
        return finite_float32(part, place)


def id_of(file: str, ending: str = "") -> str:
    """The id that a file's name stands for."""
    ending = ending or (".norm.prm" if file.lower().endswith(".norm.prm") else "")
    return unquote(as_text(file[: -len(ending)] if ending else file.rpartition(".")[0] or file))


def sources_in(path: Path, name: str, form: str = "") -> list[Source]:
    """The recording of a feature file, or those of an archive. A file of no known format is taken for HTK's."""
    form = form or ("HTK features" if path.name.endswith(".htk") else format_of(path))
    if form == "Kaldi archive":
        return [stored_source(key or name, path, stored) for key, stored in archive_entries(path)]
    if form == "SPro features":
        spro = read_spro_header(path)
        period = {"period": spro.period} if spro.version > 3 else {}
        return [Source(name, path, form, spro.frames, {"columns": spro.columns} | period)]
    header = read_header(path)
    kind = {} if header.kind == "USER" else {"kind": header.kind}
    layout = kind | {"columns": header.columns, "period": header.period}
    return [Source(name, path, "HTK features", header.frames, layout)]


def stored_source(name: str, path: Path, stored: Stored) -> Source:
    if len(stored.shape) != 2:
        raise FileError(f"{path}, '{name}'", "holds a vector, and features are matrices")
    frames, columns = stored.shape
    return Source(name, path, "Kaldi archive", frames if columns else 0, {"columns": columns}, stored)
