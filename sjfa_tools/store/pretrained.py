"""The system `pretrained`: the default network, a plain cosine, and a calibration that ships in configs/."""

from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.encoders.network import NOT_SPEECH, Network, NetworkEncoder, NetworkSettings
from sjfa_tools.formats.digests import digest
from sjfa_tools.scoring.backends.plda import Lda
from sjfa_tools.scoring.backends.vectors import CosineBackend
from sjfa_tools.scoring.normalisation import Normaliser
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.scoring.verifier import Verifier
from sjfa_tools.shipped import CONFIGS
from sjfa_tools.store.llr_function import read_llr_function
from sjfa_tools.store.models import backend_arrays
from sjfa_tools.store.names import CAMPPLUS, PRETRAINED, is_word
from sjfa_tools.store.networks import pretrained_config, read_network
from sjfa_tools.store.record import Record
from sjfa_tools.store.system import Entry, SystemFile, network_arrays, subsystem_entry
from sjfa_tools.store.tensors import TensorFile, TensorsInMemory

CALIBRATION = CONFIGS / "pretrained.calibration"  # from scripts/calibrate-pretrained
_SCORING = {"method": "cosine", "norm": "none", "cohort-top": 0}


class Pretrained:
    """It stands in for a system's file. The network is read only when a verifier is asked for."""

    path = Path(PRETRAINED)
    encoder_fingerprint, cohort_fingerprint = CAMPPLUS, f"{CAMPPLUS} with conditions"

    def __init__(self) -> None:
        self._config, self._calibration = pretrained_config(), TensorFile(CALIBRATION, "calibration")
        fingerprint = f"{PRETRAINED}-{digest(self._config, self._calibration.record.checksum)}"
        self.record = Record("system", self._config["learning"], {}, "", self._calibration.record.details, fingerprint)

    def arrays(self) -> Arrays:
        return self._calibration.arrays()

    def verifier(self) -> Verifier:
        function = read_llr_function(self.arrays(), self.record.details)
        subsystem = plain_subsystem(read_network(CAMPPLUS)[0], NetworkSettings.from_table(self._config["embed"]))
        return Verifier([subsystem], function, LearningSettings.from_table(self.record.settings))

    def as_file(self) -> tuple[Entry, Arrays]:
        """The entry and the arrays of its subsystem in a system's file."""
        network, data = read_network(CAMPPLUS)
        front_end = {"fingerprint": network.identity} | NetworkSettings.from_table(self._config["embed"]).table()
        model = TensorsInMemory(self.path, Record("backend", {}, {}, ""), backend_arrays(_plain_cosine(network)))
        entry = subsystem_entry(model, Record("vectors", {}, {"encoder": front_end}, ""), 0.0, _SCORING)
        return entry, model.arrays() | network_arrays(data, 0.0, NOT_SPEECH)


def plain_subsystem(network: Network, settings: NetworkSettings) -> Subsystem:
    return Subsystem(NetworkEncoder(network, settings), _plain_cosine(network), Normaliser())


def _plain_cosine(network: Network) -> CosineBackend:
    return CosineBackend(Lda(np.zeros(network.columns), np.eye(network.columns)))


def open_system(path: Path) -> SystemFile | Pretrained:
    return Pretrained() if is_word(path, PRETRAINED) else SystemFile(path)
