"""A small corpus of synthetic voices: enough to try every command, and no guide to accuracy on speech."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.data_folder import DataFolder, Trial

RATE = 8000
_HOP = 512  # samples between the windows in which a sound is shaped
_FREQUENCIES = np.fft.rfftfreq(2 * _HOP, 1 / RATE)
_VOWELS = np.array(
    [
        *([280, 2250, 2900, 3500], [400, 1950, 2550, 3400], [550, 1800, 2500, 3350], [690, 1650, 2450, 3300]),
        *([710, 1100, 2500, 3400], [590, 880, 2450, 3300], [450, 1030, 2350, 3250], [310, 870, 2250, 3200]),
    ]
)  # formants in Hz
_BANDWIDTHS = np.array([110, 140, 200, 260])


@dataclass(frozen=True, kw_only=True)
class SyntheticSettings(Settings):
    speakers: int = setting(
        60, "Number of speakers in background/, or in total with --audio-only.", low=2, high=100_000
    )
    trial_speakers: int = setting(20, "Number of speakers in each of dev/ and eval/.", low=4, high=1000)
    recordings: int = setting(6, "Number of recordings of each speaker.", low=2, high=1000)
    seconds: float = setting(5.0, "Length of each recording in seconds.", low=1, high=600)
    seed: int = setting(0, "Random seed for the voices.")
    audio_only: bool = setting(False, "Write speaker/session/call.wav and spk2gender, for 'prepare folder'.")


def synthetic_sets(settings: SyntheticSettings) -> Iterator[tuple[str, DataFolder, Iterator[np.ndarray]]]:
    """For background, dev and eval: the set's name, its lists, and the samples of each recording in their order.

    With `audio_only` there is one set, named '.', whose only list is of genders.
    """
    if settings.audio_only:
        genders = {f"speaker{speaker + 1:02d}": "mf"[speaker % 2] for speaker in range(settings.speakers)}
        paths = [f"{speaker}/session{take + 1}/call.wav" for speaker in genders for take in range(settings.recordings)]
        calls = synthetic_calls(list(genders.values()), settings, np.random.default_rng([settings.seed, 3]))
        yield ".", DataFolder({path: path for path in paths}, {}, genders), calls
        return
    for number, name in enumerate(["background", "dev", "eval"]):
        count = settings.trial_speakers if number else settings.speakers
        genders = {f"{name[0]}{speaker:03d}": "mf"[speaker % 2] for speaker in range(count)}
        speakers = {f"{speaker}-{take}": speaker for speaker in genders for take in range(settings.recordings)}
        enrolment = {speaker: [f"{speaker}-0"] for speaker in genders if number}
        trials: list[Trial] = [
            (model, test, model == speaker)
            for test, speaker in speakers.items()
            for model in enrolment
            if genders[model] == genders[speaker] and test not in enrolment[speaker]
        ]
        audio = {test: f"audio/{test}.wav" for test in speakers}
        yield (
            name,
            DataFolder(audio, speakers, genders, enrolment, {"trials": trials}),
            synthetic_calls(list(genders.values()), settings, np.random.default_rng([settings.seed, number])),
        )


def synthetic_calls(
    genders: list[str], settings: SyntheticSettings, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each gender a new voice, and its recordings one after another."""
    for gender in genders:
        pitch, tract = {"m": (115.0, 0.97), "f": (200.0, 1.08)}[gender]
        pitch *= random.lognormal(0, 0.08)
        formants = _VOWELS * tract * random.lognormal(0, 0.025) * random.lognormal(0, 0.035, _VOWELS.shape)
        for _ in range(settings.recordings):
            yield _call(pitch * random.lognormal(0, 0.04), formants, settings.seconds, random)


def _call(pitch: float, formants: np.ndarray, seconds: float, random: np.random.Generator) -> np.ndarray:
    """Vowels and pauses from a source and filter, through a random microphone, in noise."""
    windows = int(seconds * RATE / _HOP)
    length, sounds = (windows + 1) * _HOP, windows // 2 + 1
    melody = np.interp(np.arange(length), np.linspace(0, length, sounds), pitch * random.lognormal(0, 0.08, sounds))
    source = np.diff(np.floor(np.cumsum(melody) / RATE), prepend=0) + random.normal(0, 0.03, length)

    spoken = formants[random.integers(len(formants), size=sounds)] * random.lognormal(0, 0.025, (sounds, 4))
    resonances = 1 / np.abs(1 + 2j * (_FREQUENCIES[:, None, None] - spoken) / _BANDWIDTHS)
    loudness = random.lognormal(0, 0.3, sounds) * (random.random(sounds) > 0.15)
    loudness[sounds // 2] = 1
    envelopes = (resonances @ np.array([1, 0.6, 0.35, 0.2]) * loudness).T.repeat(2, axis=0)[:windows]
    microphone = np.exp(np.interp(_FREQUENCIES, np.linspace(0, RATE / 2, 8), random.normal(0, 0.5, 8)))

    pieces = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP] * np.hanning(2 * _HOP)
    shaped = np.fft.irfft(np.fft.rfft(pieces) * envelopes * microphone)
    speech = np.pad(shaped[:, :_HOP].ravel(), (0, _HOP)) + np.pad(shaped[:, _HOP:].ravel(), (_HOP, 0))
    call = speech + random.normal(0, speech.std() * 10 ** -random.uniform(0.6, 1.5), length)
    return 0.5 * call / np.abs(call).max()
