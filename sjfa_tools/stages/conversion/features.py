"""Features to other formats, with a choice of columns and frames."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.audio.labels import LabelSource
from sjfa_tools.formats.features.sources import Voiced
from sjfa_tools.formats.names import as_text
from sjfa_tools.formats.places import place_named_by
from sjfa_tools.formats.reading import finite_float32
from sjfa_tools.formats.toolkits.htk import MAX_COLUMNS, write_htk
from sjfa_tools.formats.toolkits.npz import read_npz
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.toolkits.spro import read_spro_header, write_spro
from sjfa_tools.frontend.mask import mask_columns
from sjfa_tools.parallel import for_each, ordered_map, scratch
from sjfa_tools.stages.conversion.archives import write_archive
from sjfa_tools.stages.conversion.request import Request, Writers
from sjfa_tools.store.features.folder import Features, file_name

_USUAL_PERIOD = 100_000  # for formats that store none
_LABEL_OVERRUN = 10  # frames; labels may run to the end of the audio, and frames stop a window before it
_LONE_MATRIX = 2  # a matrix without a key starts within this many bytes


class _Chosen:
    """The input's recordings, as they are to be written. `single` tells a feature file from a set."""

    def __init__(self, request: Request) -> None:
        path, self._label = request.source, request.settings.label
        self._read: Callable[[int], np.ndarray]
        layout: dict[str, Any]
        self._voiced: dict[str, Voiced] = {}
        if not (place := place_named_by(path)) and format_of(path) == "npz":
            self.ids, parts, self.single = _from_npz(path)
            self._read, self._lengths, self.files = parts.__getitem__, list(map(len, parts)), {path}
            layout, self.qualifiers = {"columns": parts[0].shape[1]}, ""
        else:
            features = Features(path, request.folder, request.ending or "")
            first, layout = features.sources[0], features.lineage["front end"]
            self.ids, self._read, self._lengths = features.ids, features.read, features.lengths
            self._voiced = {source.name: source.voiced for source in features.sources if source.voiced}
            self.files = {source.path for source in features.sources} | {each.path for each in self._voiced.values()}
            is_whole_file = first.path == path and (not first.stored or first.stored.start <= _LONE_MATRIX)
            self.single = is_whole_file or place is not None
            self.qualifiers = layout.get("kind", "").partition("_")[2]
            if first.form == "SPro features":
                self.qualifiers = read_spro_header(first.path).qualifiers
        with located(path):
            self.columns = mask_columns(request.settings.mask, layout["columns"])
        self._masked = self.columns != list(range(layout["columns"]))
        self.kind = "USER" if self._masked else layout.get("kind", "USER")
        self.period = layout.get("period", _USUAL_PERIOD)
        if self._masked or "T" in self.qualifiers:  # SPro has no third differences
            self.qualifiers = ""
        self._labels = LabelSource(request.labels, len(self.ids), self.period / 1e7) if request.labels else None

    @cached_property
    def lengths(self) -> list[int]:
        return [len(self._frames(row)) for row in range(len(self.ids))] if self._labels else self._lengths

    def read(self, row: int) -> np.ndarray:
        features = self._read(row)[self._frames(row)] if self._labels else self._read(row)
        return features[:, self.columns] if self._masked else features

    def _frames(self, row: int) -> np.ndarray:
        """The numbers of a recording's labelled frames, among its voiced ones. The labels' times count all frames."""
        assert self._labels
        name = self.ids[row]
        voiced = self._voiced.get(name)
        kept = np.zeros(voiced.all_frames if voiced else self._lengths[row], bool)
        for region in self._labels.regions(name, self._label):
            first, end = (round(time * 1e7 / self.period) for time in region)
            if end > len(kept) + _LABEL_OVERRUN:
                cause = f"labels frame {end - 1:,} of '{name}', which has {len(kept):,} frames"
                raise FileError(self._labels.path, f"{cause}; give features from which no frames were dropped")
            kept[first:end] = True
        if voiced:
            kept = kept[voiced.mask()]
        if not kept.any():
            raise FileError(self._labels.path, f"leaves no frames of '{name}'; correct the labels or remove it")
        return np.flatnonzero(kept)


def _from_npz(path: Path) -> tuple[list[str], list[np.ndarray], bool]:
    arrays = read_npz(path)
    features = finite_float32(arrays["features"], path)
    ids, lengths = (
        arrays.get("ids", np.array([as_text(path.stem)])),
        arrays.get("lengths", np.array(features.shape[:1])),
    )
    names = [name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name) for name in ids.flat]
    fit = features.ndim == 2 and ids.ndim == 1 and ids.shape == lengths.shape and len(set(names)) == len(names)
    if not fit or sum(lengths.tolist()) != len(features) or lengths.min() < 1 or (lengths % 1).any():
        raise FileError(
            path, "needs 'features' with a row for each frame and, for a set, distinct 'ids' and their 'lengths'"
        )
    if faulty := [name for name in names if not (name.strip() and name.isprintable())]:
        raise FileError(path, f"the id {faulty[0]!r} is empty or has a character that a list cannot hold; rename it")
    return names, np.split(features, np.cumsum(lengths, dtype=int)[:-1]), "ids" not in arrays


def _to_npz(request: Request) -> None:
    chosen = _Chosen(request)
    if chosen.single:
        request.write_npz({"features": chosen.read(0)})
        return
    request.prepare("npz")
    stacked = scratch(sum(chosen.lengths), len(chosen.columns))
    for row, part in enumerate(np.split(stacked, np.cumsum(chosen.lengths)[:-1])):
        part[:] = chosen.read(row)
    request.write_npz({"ids": np.array(chosen.ids), "lengths": np.array(chosen.lengths), "features": stacked})


def _to_files(request: Request) -> None:
    chosen, spro = _Chosen(request), request.to in ("spro", "alize")
    form, ending = ("SPro features", ".prm") if spro else ("HTK features", ".htk")

    def write(path: Path, row: int) -> None:
        if spro:
            write_spro(path, chosen.read(row), chosen.period, chosen.qualifiers)
        else:
            write_htk(path, chosen.read(row), chosen.period, chosen.kind, checksummed=False)

    if not spro and len(chosen.columns) > MAX_COLUMNS:
        raise FileError(request.source, f"has {len(chosen.columns):,} columns, and HTK's limit is {MAX_COLUMNS:,}")
    if chosen.single:
        request.prepare(form)
        write(request.target, 0)
        return
    files = [file_name(name, ending) for name in chosen.ids]
    with request.filling(files, [form], chosen.files) as folder:
        for_each(lambda row: write(folder / files[row], row), range(len(files)), "recordings")


def _to_archive(request: Request) -> None:
    chosen = _Chosen(request)
    matrices = ordered_map(chosen.read, range(len(chosen.ids)), "recordings", ahead=8)
    write_archive(request, chosen.ids, matrices, chosen.files)


FEATURES: Writers = (
    {"npz": _to_npz}
    | dict.fromkeys(["sjfa", "htk", "spro", "alize"], _to_files)
    | dict.fromkeys(["kaldi", "kaldi-text"], _to_archive)
)
