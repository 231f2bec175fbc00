"""Train the detector of speech and the meter of damage, and write their weights to configs/.

SOUNDS is a folder of music and sound effects, and each of SPEECH is a folder of recordings. The detector's scenes are
joined from pieces of both and from synthetic tones and noise, so that it learns where a sound ends. Damaged speech, and
speech over a quieter sound, count as speech. So do the demo's synthetic voices. The meter learns how much damage was
added to a piece of speech.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
import safetensors.numpy
import soundfile
import soxr
from sklearn.neural_network import MLPClassifier, MLPRegressor

from sjfa_tools.corpora.synthetic import SyntheticSettings, synthetic_calls
from sjfa_tools.parallel import process_map, use_cores
from sjfa_tools.sound import damage
from sjfa_tools.sound.cues import STEP_RATE, detector_inputs, step_cues
from sjfa_tools.sound.perceptron import DAMAGE_METER, SPEECH_DETECTOR
from sjfa_tools.sound.quality import METERED, meter_inputs
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spectrogram import RATE, spectrogram
from sjfa_tools.sound.survey import Survey

SCENES, STEPS_TAKEN, PIECES = 9000, 110, 24_000
MOST_FILES, MOST_SECONDS = 400, 100  # of a folder; of a file
SPEECH, OTHER, EITHER = 0, 1, 2


def read_folder(folder, most):
    def read(path):
        samples, rate = soundfile.read(
            path, MOST_SECONDS * soundfile.info(path).samplerate, dtype="float32", always_2d=True
        )
        return soxr.resample(samples.mean(axis=1), rate, RATE)

    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".ogg", ".oga", ".opus"))
    return [each for each in process_map(read, paths[:: len(paths) // most + 1]) if len(each) > RATE / 4 and each.std()]


def piece_of(recordings, seconds, random):
    samples = recordings[random.integers(len(recordings))]
    start = random.integers(max(len(samples) - round(seconds * RATE), 0) + 1)
    return samples[start : start + round(seconds * RATE)]


def beep(seconds, random):
    """One or two tones, pure or harsh, steady, gliding or pulsed."""
    times = np.arange(round(seconds * RATE)) / RATE
    timbre = np.ones(1) if random.random() < 0.6 else random.random(12) / np.arange(1, 13)
    glide = 1 + (random.random() < 0.2) * random.uniform(0, 0.3) * np.sin(times * random.uniform(1, 12))
    pitches = np.exp(
        random.uniform(np.log(300), np.log(3000 if len(timbre) > 1 or np.ptp(glide) else 3800), random.integers(1, 3))
    )
    sound = sum(damage.tone(len(times), RATE, pitch * glide, timbre) for pitch in pitches)
    if seconds > 0.6 and random.random() < 0.3:
        sound = sound * (times * random.uniform(1, 6) % 1 < 0.6)
    return sound * np.exp(-times * random.choice([0, 0, 0, 5]))


def other_sound(sounds, seconds, random):
    kind, length = random.random(), round(seconds * RATE)
    if kind < 0.62:
        return piece_of(sounds[0], seconds, random)
    if kind < 0.7:
        return piece_of(sounds[1], seconds, random)
    if kind < 0.78:
        return damage.tune(length, RATE, random)
    if kind < 0.9:
        return beep(min(seconds, np.exp(random.uniform(-2.3, 1.5))), random)
    swell = 1 + random.uniform(-1, 1) * np.sin(np.arange(length) / RATE * random.uniform(0, 12))
    return damage.noise(length, RATE, damage.noise_colour(random), random) * swell


def speaker(speech, sounds, seconds, random):
    samples = piece_of(speech[random.integers(len(speech))], seconds, random)
    if random.random() < 0.3:
        samples = soxr.resample(samples, RATE, RATE * random.uniform(0.8, 1.25))
    if random.random() < 0.25:
        samples = damage.in_room(samples, RATE, random.uniform(0.2, 0.9), random.uniform(-4, 12), random)
    kind = random.random()
    if kind < 0.2:
        noise = damage.noise(len(samples), RATE, damage.noise_colour(random), random)
        return damage.mixed(samples, noise, random.uniform(0, 20))
    if kind < 0.32:
        return damage.mixed(samples, piece_of(sounds[0], seconds, random), random.uniform(6, 25))
    if kind < 0.37:
        hum = damage.tone(len(samples), RATE, random.choice([50, 60, 100, 120, 440, 1000]), random.random(12) ** 3)
        return damage.mixed(samples, hum, random.uniform(8, 30))
    if kind < 0.42:
        return damage.mixed(samples, piece_of(speech[0], seconds, random), random.uniform(0, 15))
    return samples


def scene(speech, sounds, seed):
    """The inputs and the labels of some of its steps."""
    random, pieces, labels = np.random.default_rng(seed), [], []
    for _ in range(count := random.integers(1, 6)):
        label, seconds = OTHER if random.random() < 0.42 else SPEECH, random.uniform(1.2, 6 + 10 / count)
        piece = other_sound(sounds, seconds, random) if label == OTHER else speaker(speech, sounds, seconds, random)
        piece = piece / (piece.std() + 1e-6) * 10 ** (random.normal(0, 3 + 5 * label) / 20)
        own = np.full(len(piece), label)
        if label == SPEECH and random.random() < 0.15:
            sound = beep(random.uniform(0.12, 0.6), random)[: len(piece) // 2]
            span = slice(start := random.integers(len(piece) - len(sound)), start + len(sound))
            piece[span] += sound / sound.std() * piece.std() * 10 ** (random.uniform(0, 15) / 20)
            own[span] = OTHER
        gap = round(RATE * random.choice([0, random.uniform(0, 0.8)]))
        pieces += [piece, np.zeros(gap)]
        labels += [own, np.full(gap, EITHER)]
    samples = np.concatenate(pieces, dtype=np.float32)
    if random.random() < 0.5:
        samples = damage.coloured(samples, RATE, random.normal(0, 5, 9))
    if random.random() < 0.3:
        samples = damage.band_limited(samples, RATE, random.uniform(100, 400), random.uniform(2500, 3900))
    if random.random() < 0.4:
        samples = damage.mixed(samples, random.standard_normal(len(samples), np.float32), random.uniform(15, 60))
    if random.random() < 0.12:
        samples = damage.clipped(samples, random.uniform(0.01, 0.45))
    parts = zip(*(step_cues(block.power) for block in spectrogram(samples, RATE)), strict=True)
    inputs = detector_inputs(*map(np.concatenate, parts))
    labels = np.concatenate(labels)[:: round(RATE / STEP_RATE)][: len(inputs)]
    is_near_edge = np.convolve(np.diff(labels, prepend=labels[0]) != 0, np.ones(17))[8:][: len(labels)] > 0
    chances = (labels != EITHER) * (1 + 2 * is_near_edge)
    taken = random.choice(len(labels), min(STEPS_TAKEN, len(labels) // 2 + 1), p=chances / chances.sum())
    return inputs[taken], labels[taken]


def damaged_piece(speech, sounds, seed):
    """The meter's inputs, and the amount of each damage. A sound counts from 30 dB under the speech, and fully at 0."""
    random, amounts = np.random.default_rng([1, seed]), dict.fromkeys(METERED, 0.0)
    samples = piece_of(speech[random.integers(len(speech))], np.exp(random.uniform(0.8, 2.8)), random)
    if random.random() < 0.3:
        samples = soxr.resample(samples, RATE, RATE * random.uniform(0.85, 1.2))
    if random.random() < 0.22:
        seconds, direct_db = random.uniform(0.2, 1), random.uniform(-5, 15)
        samples, amounts["echo"] = (
            damage.in_room(samples, RATE, seconds, direct_db, random),
            seconds**0.5 * (15 - direct_db) / 20,
        )
    if random.random() < 0.35:
        kind, ratio_db = random.random(), random.uniform(0, 28)
        if kind < 0.55:
            sound = sum(
                np.resize(piece_of(speech[random.integers(len(speech))], 16, random), len(samples))
                for _ in range(random.choice([1, 1, 1, 3]))
            )
        elif kind < 0.85:
            sound = piece_of(sounds[0], 16, random)
        else:
            sound = damage.tone(
                len(samples), RATE, np.exp(random.uniform(4, 8)), random.random(random.integers(1, 16)) ** 2
            )
        sound = damage.coloured(sound, RATE, random.normal(0, 4, 9))
        samples, amounts["background"] = damage.mixed(samples, sound, ratio_db), 1 - ratio_db / 30
    if random.random() < 0.3:
        noise, ratio_db = damage.noise(len(samples), RATE, damage.noise_colour(random), random), random.uniform(0, 30)
        samples, amounts["noise"] = damage.mixed(samples, noise, ratio_db), 1 - ratio_db / 30
    if random.random() < 0.3:
        samples = damage.coloured(samples, RATE, random.normal(0, 4, 9))
    if random.random() < 0.2:
        amounts["clipping"] = random.uniform(0.05, 1)
        samples = damage.clipped(samples, amounts["clipping"] ** 2 / 2)
    if random.random() < 0.25:
        samples = damage.band_limited(samples, RATE, random.uniform(50, 350), random.uniform(3000, 3900))
    signal = Signal(samples, RATE)
    return meter_inputs(Survey.of(signal), signal.whole)[None], [list(amounts.values())]


def train(model, example, count, epochs, path):
    """On examples of each seed, with a falling learning rate. The inputs' scaling goes into the first layer."""
    inputs, targets = map(np.concatenate, zip(*process_map(example, range(count), "examples"), strict=True))
    mean, deviation = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
    inputs = ((inputs - mean) / deviation).astype(np.float32)
    model.set_params(random_state=np.random.RandomState(0), learning_rate_init=2e-3)
    for _ in range(epochs):
        model.partial_fit(inputs, targets, **({"classes": [SPEECH, OTHER]} if targets.ndim == 1 else {}))
        model._optimizer.learning_rate_init *= 0.03 ** (1 / epochs)
    print(f"{path.name}: loss {model.loss_:.4f}")
    model.coefs_[0] /= deviation[:, None]
    model.intercepts_[0] -= mean @ model.coefs_[0]
    layers = {"weights": model.coefs_, "biases": model.intercepts_}
    arrays = {
        f"{name}{layer}": np.ascontiguousarray(each) for name, own in layers.items() for layer, each in enumerate(own)
    }
    path.write_bytes(safetensors.numpy.save(arrays))


@click.command(help=__doc__)
@click.argument("sounds", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("speech", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["detector", "meter"]))
def main(sounds, speech, only):
    with use_cores():
        sounds = read_folder(sounds, 10 * MOST_FILES)
        sounds = [[each for each in sounds if (len(each) > 20 * RATE) == is_music] for is_music in (True, False)]
        synthetic = list(synthetic_calls(["m", "f"] * 20, SyntheticSettings(recordings=2), np.random.default_rng(9)))
        speech = [read_folder(folder, MOST_FILES) for folder in speech] * 3 + [synthetic]
        if only != "meter":
            train(
                MLPClassifier((96, 48), alpha=0.02, batch_size=512),
                partial(scene, speech, sounds),
                SCENES,
                14,
                SPEECH_DETECTOR,
            )
        if only != "detector":
            train(
                MLPRegressor(hidden_layer_sizes=(128, 64), alpha=0.03, batch_size=128),
                partial(damaged_piece, speech, sounds),
                PIECES,
                120,
                DAMAGE_METER,
            )


if __name__ == "__main__":
    main()
