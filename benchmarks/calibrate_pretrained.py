"""Fit the calibration of the system `pretrained`, and write it to configs/pretrained.toml.

Each data folder gives all pairs of its recordings, within a gender where it has genders. Every recording is also cut
to a short length, and a wide-band one is also taken through the telephone band, so that the fit meets those conditions.
"""

from itertools import product
from pathlib import Path

import click
import numpy as np
import soxr

from sjfa_tools.encoders.network import NetworkEncoder, NetworkSettings, probe_features
from sjfa_tools.errors import NoSpeech
from sjfa_tools.evaluation.llr import cllr
from sjfa_tools.formats.audio.decoding import read_audio
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.lists.speakers import read_genders, read_utt2spk
from sjfa_tools.parallel import process_map, use_cores
from sjfa_tools.scoring.backends.plda import unit_length
from sjfa_tools.scoring.calibration import fit_calibration, with_quality
from sjfa_tools.shipped import CONFIGS
from sjfa_tools.store.networks import pretrained_config, probe_cosines, read_network

CUT_SECONDS = 2.5, 10  # a cut's length is drawn between these, evenly in its logarithm
TELEPHONE_RATE = 8000
MIN_SECONDS = 1.5  # of speech


def versions(encoder, recording, seed):
    """Rows of the embedding and the quality, or of NaN: whole and cut, each as it is and narrow-band."""
    (samples, rate), random = read_audio(recording, 16_000), np.random.default_rng(seed)
    rows = np.full((4, encoder.network.columns + 2), np.nan)
    for row, (is_narrowed, is_cut) in enumerate(product([False, True], repeat=2)):
        if is_narrowed and rows[0, -1]:
            break
        length = (
            min(round(rate * np.exp(random.uniform(*np.log(CUT_SECONDS)))), len(samples)) if is_cut else len(samples)
        )
        part = samples[(start := random.integers(len(samples) - length + 1)) : start + length]
        try:
            encoded = encoder.encode(
                *((soxr.resample(part, rate, TELEPHONE_RATE), TELEPHONE_RATE) if is_narrowed else (part, rate))
            )
        except NoSpeech:
            continue
        if encoded.seconds >= MIN_SECONDS:
            rows[row] = *encoded.statistics.f.ravel(), encoded.seconds, encoded.seconds * encoded.is_narrow_band
    return rows


def trials_of(encoder, folder):
    """The inputs of the calibration (terms, trials), the labels, and the numbers of target and non-target pairs."""
    recordings, speaker_of = list_recordings(folder), dict(read_utt2spk(folder / "utt2spk").rows)
    gender_of = read_genders(folder) if (folder / "spk2gender").exists() else {}
    found = np.array(
        list(
            process_map(
                lambda pair: versions(encoder, *pair), [*zip(recordings.values(), range(len(recordings)), strict=True)]
            )
        )
    )
    speakers, genders = (np.array([of.get(name, "") for name in recordings]) for of in (speaker_of, gender_of))
    first, second = np.nonzero(np.triu(genders[:, None] == genders, 1))
    same, inputs, labels = speakers[first] == speakers[second], [], []
    for one, other in product(found.swapaxes(0, 1), repeat=2):
        cosines = (unit_length(one[:, :-2]) @ unit_length(other[:, :-2]).T)[first, second]
        exists = np.isfinite(cosines)
        inputs.append(with_quality(cosines[None], one[first, -2:], other[second, -2:])[:, exists])
        labels.append(same[exists])
    return np.hstack(inputs), np.concatenate(labels), (int(same.sum()), int((~same).sum()))


def balanced(inputs, labels, count, random):
    """As many trials of each class from every folder, so that none outweighs the others."""
    rows = np.concatenate([random.choice(np.flatnonzero(labels == label), count) for label in (True, False)])
    return inputs[:, rows], labels[rows]


@click.command(help=__doc__)
@click.argument("network", type=click.Path(exists=True, dir_okay=False))
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(network, folders):
    settings = NetworkSettings.from_table(pretrained_config()["embed"])
    encoder, random = NetworkEncoder(read_network(network)[0], settings), np.random.default_rng(0)
    with use_cores():
        sets = [trials_of(encoder, folder) for folder in folders]
    inputs, labels = map(np.hstack, zip(*(balanced(*each[:2], 200_000, random) for each in sets), strict=True))
    calibrator = fit_calibration(inputs, labels)
    for folder, (inputs, labels, _) in zip(folders, sets, strict=True):
        llrs = calibrator(inputs)
        print(f"{folder}: Cllr {cllr(llrs[labels], llrs[~labels]):.3f}")
    probe = probe_cosines(np.array([encoder.network.embed(features) for features in probe_features()]))
    targets, nontargets = np.sum([counts for *_, counts in sets], axis=0).tolist()
    fitted = {"probe": np.round(probe, 4).tolist(), "weights": calibrator.weights.round(3).tolist()}
    fitted |= {"offset": round(calibrator.offset, 3), "targets": targets, "nontargets": nontargets}
    head, mark, _ = (path := CONFIGS / "pretrained.toml").read_text().partition("[fitted]\n")
    path.write_text(head + mark + "".join(f"{name} = {value}\n" for name, value in fitted.items()))


if __name__ == "__main__":
    main()
