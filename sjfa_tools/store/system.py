"""A verifier as one file: for each subsystem a model and a cohort, and the calibration that fuses them.

The record's `details["subsystems"]` describes each.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.encoders import Encoder
from sjfa_tools.encoders.domain import DomainCheck
from sjfa_tools.encoders.gmm import GmmEncoder, IvectorEncoder
from sjfa_tools.encoders.network import NetworkEncoder, NetworkSettings
from sjfa_tools.errors import located
from sjfa_tools.gmm.alignment import Aligner, AlignmentSettings
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.svm import SvmBackend, SvmSettings
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.normalisation import Cohort, CohortStatistics, Normaliser
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.rounding import Rounded
from sjfa_tools.scoring.scorers import Models
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.scoring.verifier import Verifier
from sjfa_tools.scoring.wmap import Wmap
from sjfa_tools.store.calibration import read_calibration
from sjfa_tools.store.features.front_end import front_end_settings
from sjfa_tools.store.llr_function import read_llr_function
from sjfa_tools.store.models import read_backend, read_jfa, read_total
from sjfa_tools.store.networks import load_network
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import TensorFile, TensorsInMemory, as_words, bytes_in, checksum
from sjfa_tools.store.ubm import read_gmm
from sjfa_tools.store.wmap import read_wmap

_OF_VOICEPRINTS = "kind", "settings", "relevance", "front end", "alignment"
_BESIDE_THE_MODEL = "cohort_", "svm_", "familiar"
_MOST_EXACT_VALUES, _MOST_EXACT_LOADINGS = 1 << 22, 1 << 19
_FORMAT_1 = {"method": "linear", "norm": "tza", "cohort-top": 0}

type Entry = dict[str, Any]


def subsystem_entry(model: TensorFile, source: Record, relevance: float, scoring: Entry) -> Entry:
    """All that is needed to go from audio to a score, given the record of the model's statistics or vectors.

    `scoring` has the method, the norm and their settings.
    """
    if source.kind == "vectors":
        front_end, alignment = source.lineage["encoder"], {}
    else:
        front_end, alignment = source.lineage["front end"], source.settings
        with located(model.path):
            front_end_settings(front_end)
    values = model.record.kind, model.record.settings, relevance, front_end, alignment
    return dict(zip(_OF_VOICEPRINTS, values, strict=True)) | scoring


def network_arrays(data: bytes, usual_seconds: float, most_noisiness: float) -> Arrays:
    return {"network": as_words(data), "familiar": np.array([usual_seconds, most_noisiness])}


def cohort_arrays(backend: Backend, normaliser: Normaliser) -> Arrays:
    """A large cohort of supervectors is rounded."""
    arrays = {}
    if cohort := normaliser.cohort:
        rows = {"cohort_tests": cohort.tests} | ({"cohort_models": cohort.models.weights} if cohort.models else {})
        for name, values in rows.items():
            if backend.takes_vectors or math.prod(values.shape) <= _MOST_EXACT_VALUES:
                arrays[name] = values
            else:
                arrays |= _rounded_arrays(name, values)
        arrays |= {"cohort_biases": cohort.models.biases} if cohort.models else {}
    if normaliser.members:
        arrays["cohort_spread"] = np.array(normaliser.members)
    return arrays


def subsystem_arrays(model: TensorFile, backend: Backend, normaliser: Normaliser) -> Arrays:
    arrays = model.arrays() | cohort_arrays(backend, normaliser)
    if isinstance(backend, SvmBackend):
        trainer = backend.trainer
        arrays |= {"svm_impostors": trainer.impostors, "svm_gram": trainer.gram}
        arrays |= {} if trainer.nuisance is None else {"svm_nuisance": trainer.nuisance}
    return arrays


def with_small_loadings(arrays: Arrays) -> Arrays:
    """With the large V, U and T in a byte a value."""
    small = dict(arrays)
    for name, array in arrays.items():
        if name.endswith("_loadings") and array.size > _MOST_EXACT_LOADINGS:
            small |= _rounded_arrays(name, array)
    return small


def _rounded_arrays(name: str, values: np.ndarray | Rounded) -> Arrays:
    rounded = Rounded.of(values)
    return {name: rounded.codes, f"{name}_steps": rounded.steps}


def encoder_fingerprint(arrays: Arrays, entries: Sequence[Entry]) -> str:
    """Of all that the evidence of a recording depends on, which is neither the cohorts nor the calibration."""
    own = {
        name: array
        for name, array in arrays.items()
        if name[0].isdecimal() and not name.partition("/")[2].startswith(_BESIDE_THE_MODEL)
    }
    return checksum(own, [[entry[name] for name in _OF_VOICEPRINTS] for entry in entries])


def under(prefix: object, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


class SystemFile(TensorFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "system")
        self.entries: Sequence[Entry] = [_FORMAT_1 | entry for entry in self.record.details["subsystems"]]

    def part(self, prefix: object, kind: str, settings: dict[str, Any]) -> TensorFile:
        """The arrays under a prefix, as the file that they came from."""
        start = f"{prefix}/"
        arrays = {name.removeprefix(start): array for name, array in self.arrays().items() if name.startswith(start)}
        for name in [name for name in arrays if name.endswith("_loadings") and f"{name}_steps" in arrays]:
            arrays[name] = Rounded(arrays[name], arrays.pop(f"{name}_steps"))[:]
        return TensorsInMemory(self.path, Record(kind, settings, {}, ""), arrays)

    @cached_property
    def models(self) -> list[TensorFile]:
        return [self.part(number, entry["kind"], entry["settings"]) for number, entry in enumerate(self.entries)]

    @cached_property
    def encoder_fingerprint(self) -> str:
        return self.record.details.get("encoders") or encoder_fingerprint(self.arrays(), self.entries)

    @property
    def cohort_fingerprint(self) -> str:
        """Of all that the normalised scores depend on."""
        return self.record.details.get("cohorts", self.record.checksum)

    def subsystems(self) -> list[Subsystem]:
        return list(map(_subsystem, self.models, self.entries, strict=True))

    def verifier(self) -> Verifier:
        function = read_llr_function(self.arrays(), self.record.details)
        weigher: Calibrator | Wmap | None = None
        if described := self.record.details.get("weigher"):
            file = self.part("weigher", described["kind"], described["settings"])
            weigher = read_wmap(file) if file.record.kind == "wmap" else read_calibration(file)
        return Verifier(self.subsystems(), function, LearningSettings.from_table(self.record.settings), weigher)


def open_subsystems(path: Path) -> tuple[Sequence[Subsystem], str]:
    """Those of a system, or the one that a model makes, with the fingerprint of their encoders."""
    if (model := TensorFile(path, "system", "extractor", "model")).record.kind == "system":
        system = SystemFile(path)
        return system.subsystems(), system.encoder_fingerprint
    alignment = Record("statistics", AlignmentSettings().table(), model.record.lineage, "")
    entry = subsystem_entry(model, alignment, 0.0, _FORMAT_1)
    return [_subsystem(model, entry)], model.record.checksum


def _subsystem(model: TensorFile, entry: Entry) -> Subsystem:
    arrays, encoder = model.arrays(), _encoder(model, entry)
    scoring = _normaliser(arrays, entry), entry.get("may-shrink", True)
    if entry["method"] != "svm":
        return Subsystem(encoder, read_backend(model, entry["relevance"]), *scoring)

    from sjfa_tools.scoring.backends.svm_training import SvmTrainer  # loads numba

    backend = SvmBackend(read_jfa(model, entry["relevance"]), settings := SvmSettings.from_table(entry["svm"]))
    backend.trainer = SvmTrainer(arrays["svm_impostors"], settings.cost, arrays.get("svm_nuisance"), arrays["svm_gram"])
    return Subsystem(encoder, backend, *scoring)


def _encoder(model: TensorFile, entry: Entry) -> Encoder:
    arrays = model.arrays()
    if (words := arrays.get("network")) is not None:
        with located(model.path):
            network = load_network(bytes_in(words))
        return NetworkEncoder(network, NetworkSettings.from_table(entry["front end"]), *arrays["familiar"].tolist())
    aligner = Aligner(read_gmm(model), AlignmentSettings.from_table(entry["alignment"]).beam)
    domain = DomainCheck(*arrays["familiar"].tolist()) if "familiar" in arrays else None
    parts = front_end_settings(entry["front end"]), aligner, domain
    return IvectorEncoder(*parts, read_total(model)) if entry["kind"] == "extractor" else GmmEncoder(*parts)


def _normaliser(arrays: Arrays, entry: Entry) -> Normaliser:
    def rows(name: str) -> Any:
        return Rounded(arrays[name], arrays[f"{name}_steps"]) if f"{name}_steps" in arrays else arrays[name]

    if "cohort_tests" not in arrays:
        return Normaliser()
    tests = rows("cohort_tests")
    biases = arrays.get("cohort_biases", np.zeros(len(tests), np.float32))
    models = Models(rows("cohort_models"), biases) if "cohort_models" in arrays else None
    members = CohortStatistics(*arrays["cohort_spread"]) if "cohort_spread" in arrays else None
    cohort = Cohort(models, tests, np.arange(len(tests)))
    return Normaliser(entry["norm"], cohort, entry["cohort-top"], members=members)
