"""Speakers who are enrolled on recordings, and not yet written to a folder."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.factors.jfa import AdaptSettings, Jfa
from sjfa_tools.formats.lists.ids import Catalogue
from sjfa_tools.formats.lists.speakers import read_enrolment, read_selection
from sjfa_tools.gmm.mixture import Statistics, group_sums
from sjfa_tools.parallel import stacked
from sjfa_tools.progress import log
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.store.models import read_jfa
from sjfa_tools.store.record import Record, require_together
from sjfa_tools.store.recordings import encoded
from sjfa_tools.store.shards import SHARD_ROWS, Shards
from sjfa_tools.store.speakers import VECTOR_ESTIMATES, Speakers
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.vectors import Vectors


class Enrolment(Speakers):
    """The arguments are those of `adapt`. Speakers of a back end can be scored as they are, like a folder."""

    def __init__(
        self,
        model: TensorFile,
        source: Shards | Vectors,
        settings: AdaptSettings,
        enrol: Path | None = None,
        only: Path | None = None,
        per_speaker: int = 0,
        sums: bool = False,
    ) -> None:
        require_together(model.path, model.record.lineage, source.path, source.lineage)
        self._file, self._source, self._numbers = model, source, []
        if enrol:
            listed = read_enrolment(enrol, source.catalogue)
            self.ids, self._groups = list(listed), list(listed.values())
        else:
            rows: Any = range(len(source))
            if only:
                rows, speaker_of = read_selection(only, source.catalogue, per_speaker)
                self._numbers = np.unique([speaker_of[row] for row in rows], return_inverse=True)[1].tolist()
            self.ids, self._groups = [source.ids[row] for row in rows], [[row] for row in rows]
        self.path, self.histories = enrol or source.path, []
        self.recordings = (
            [[source.ids[row] for row in rows] for rows in self._groups] if enrol or only else source.recordings
        )

        used = _settings_in_force(model, settings)
        lineage = source.lineage | {"adaptation": {"model": model.record.checksum} | used}
        inputs = source.fingerprint, (enrol or only) and [self.ids, self._groups], self._numbers
        sums = used["estimate"] == "in-turn" and (sums or bool(enrol))
        self.record = Record.of("speakers", used, lineage, *inputs, sums=sums, numbered=bool(only))
        self.fingerprint = self.record.stamp

    def model_file(self) -> TensorFile:
        return self._file

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.path, self.ids, self.audio_files)

    def audio_files(self) -> dict[str, str]:
        others = {name: "" for name, own in zip(self.ids, self.recordings, strict=True) if own != [name]}
        return self._source.audio_files() | others

    def has(self, name: str) -> bool:
        return False

    def sums(self, rows: np.ndarray) -> Statistics:
        return self._backend.pooled(self._source.statistics, [self._groups[row] for row in rows])

    def positions_among(self, rows: np.ndarray, recordings: np.ndarray) -> np.ndarray:
        """For each of some speakers, the position among rows of the source of their one recording, or else -1."""
        positions = np.full(len(self._source) + 1, -1)
        positions[recordings] = np.arange(len(recordings))
        return positions[np.array([-1 if group[1:] else group[0] for group in self._groups])[rows]]

    def shard_arrays(self) -> Callable[[np.ndarray], Arrays]:
        """A function from rows to the arrays of their shard."""
        read = encoded(self._source, self._file, "linear").read
        if self.are_vectors:
            estimate = partial(_mean_vectors, self._backend)
        else:
            estimate = partial(self._supervectors, read_jfa(self._file, self.record.settings["relevance"]))

        def arrays(rows: np.ndarray) -> Arrays:
            groups = [self._groups[row] for row in rows]
            sizes, members = np.array(list(map(len, groups))), np.concatenate(groups)
            runs = whole_groups(sizes, SHARD_ROWS)
            whole = stacked((estimate(read(members[own]), sizes[run]) for run, own in runs), len(rows))
            return whole | ({"speaker_numbers": np.array(self._numbers, np.int32)[rows]} if self._numbers else {})

        return arrays

    @cached_property
    def _backend(self) -> Backend:
        return self.backend()

    def _supervectors(self, jfa: Jfa, recordings: Statistics, sizes: np.ndarray) -> Arrays:
        if not self.has_sums:
            return {"offsets": jfa.adapt(recordings, sizes, self.estimate == "jointly")}
        pooled = jfa.evidence(recordings).pooled(sizes)
        return {"offsets": jfa.offsets_from(pooled)} | pooled._asdict()


def _mean_vectors(backend: Backend, recordings: Statistics, sizes: np.ndarray) -> Arrays:
    """Each speaker's mean vector, for export, and the mean of its normalised ones, for scores."""
    both = {"ivectors": recordings, "normalised": backend.evidence(recordings)}
    return {name: group_sums(rows.f[:, 0], sizes) / np.float32(sizes[:, None]) for name, rows in both.items()}


def _settings_in_force(model: TensorFile, settings: AdaptSettings) -> dict[str, Any]:
    if model.record.kind in VECTOR_ESTIMATES:
        return {"estimate": VECTOR_ESTIMATES[model.record.kind]}
    relevance = model.record.settings.get("relevance", settings.relevance)
    if settings.relevance not in (relevance, AdaptSettings.relevance):
        log.warning(
            "%s: has its own relevance factor, %g, which is used in place of the one given", model.path, relevance
        )
    return settings.table() | {"relevance": relevance}
