"""The system `pretrained`: the default network, a plain cosine, and the calibration in configs/pretrained.toml."""

from pathlib import Path

import numpy as np

from sjfa_tools.encoders.network import Network, NetworkEncoder, NetworkSettings
from sjfa_tools.formats.digests import digest
from sjfa_tools.scoring.backends.plda import Lda
from sjfa_tools.scoring.backends.vectors import CosineBackend
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.normalisation import Normaliser
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.verifier import Subsystem, Verifier
from sjfa_tools.store.names import CAMPPLUS, PRETRAINED, is_word
from sjfa_tools.store.networks import pretrained_config, read_network
from sjfa_tools.store.record import Record
from sjfa_tools.store.system import SystemFile


class Pretrained:
    """It stands in for a system's file. The network is read only when a verifier is asked for."""

    path = Path(PRETRAINED)
    encoder_fingerprint = cohort_fingerprint = CAMPPLUS

    def __init__(self) -> None:
        config = pretrained_config()
        self._fitted, self._learning = config["fitted"], LearningSettings.from_table(config["learning"])
        self.record = Record("system", config["learning"], {}, "", self._fitted, f"{PRETRAINED}-{digest(config)}")

    def verifier(self) -> Verifier:
        calibrator = Calibrator(np.array(self._fitted["weights"]), self._fitted["offset"], takes_quality=True)
        subsystem = plain_subsystem(read_network(CAMPPLUS)[0], NetworkSettings.from_table(pretrained_config()["embed"]))
        return Verifier([subsystem], calibrator, self._learning, calibrator)


def plain_subsystem(network: Network, settings: NetworkSettings) -> Subsystem:
    backend = CosineBackend(Lda(np.zeros(network.columns), np.eye(network.columns)))
    return Subsystem(NetworkEncoder(network, settings), backend, Normaliser())


def open_system(path: Path) -> SystemFile | Pretrained:
    return Pretrained() if is_word(path, PRETRAINED) else SystemFile(path)
