"""Fit the calibration of the system `pretrained`, and write it to configs/pretrained.calibration.

It is fitted as `recalibrate` does it, on several data folders that each get the same weight.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from sjfa_tools.encoders.network import NetworkSettings, probe_features
from sjfa_tools.parallel import use_cores
from sjfa_tools.scoring.calibration import Calibrator
from sjfa_tools.scoring.evidence import LlrFunction
from sjfa_tools.scoring.evidence_training import train_llr_function
from sjfa_tools.scoring.progressive import LearningSettings
from sjfa_tools.scoring.verifier import Verifier
from sjfa_tools.stages.development import development, encode_versions, joined_development
from sjfa_tools.stages.labelled import read_labelled
from sjfa_tools.store.llr_function import llr_function_arrays, validation_facts
from sjfa_tools.store.networks import pretrained_config, probe_cosines, read_network
from sjfa_tools.store.pretrained import CALIBRATION, plain_subsystem
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import write_tensors

VERSIONS = 1100  # of each folder


def developed(network, folders):
    """The trials of each folder, and its population."""
    subsystem = plain_subsystem(network, NetworkSettings.from_table(pretrained_config()["embed"]))
    verifier = Verifier([subsystem], LlrFunction(Calibrator(np.ones(1), 0.0), (0.0, 0.0)), LearningSettings())
    for data in map(read_labelled, folders):
        encoded = encode_versions(verifier, data, VERSIONS)
        yield development(verifier, data, encoded), data.population(encoded.rows[encoded.versions == 0])


def write_calibration(parts, populations):
    function, *validation = train_llr_function(joined_development(parts), np.ones(1))
    record = Record.of("calibration", {}, {}, systems=[], populations=populations, **validation_facts(*validation))
    write_tensors(
        CALIBRATION, replace(record, command="scripts/calibrate-pretrained"), llr_function_arrays(function, *validation)
    )
    print(f"Cllr in cross-validation: {record.details['cllr']:.3f}; bounds: {np.round(function.bounds, 2)}")


@click.command(help=__doc__)
@click.argument("network", type=click.Path(exists=True, dir_okay=False))
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(network, folders):
    network = read_network(network)[0]
    with use_cores():
        write_calibration(*zip(*developed(network, folders), strict=True))
    print("probe:", np.round(probe_cosines(np.array([*map(network.embed, probe_features())])), 4).tolist())


if __name__ == "__main__":
    main()
