"""What happens to real recordings, simulated so that a calibration can meet it."""

from collections.abc import Callable

import numpy as np

type Damage = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]  # of float samples and their rate

_KNOTS = np.array([0, 100, 200, 400, 800, 1500, 2500, 4000, 8000])  # Hz


def mixed(speech: np.ndarray, sound: np.ndarray, ratio_db: float) -> np.ndarray:
    """With the sound, repeated as needed, that far under the speech."""
    sound = np.resize(sound, len(speech))
    return speech + sound * np.float32(speech.std() / (sound.std() + 1e-12) * 10 ** (-ratio_db / 20))


def filtered(samples: np.ndarray, rate: int, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """By a gain for each frequency in Hz."""
    size = 1 << len(samples).bit_length()
    spectrum = np.fft.rfft(samples, size, norm="ortho")
    spectrum *= gain(np.fft.rfftfreq(size, 1 / rate).astype(np.float32))
    return np.fft.irfft(spectrum, norm="ortho")[: len(samples)]


def coloured(samples: np.ndarray, rate: int, gains_db: np.ndarray) -> np.ndarray:
    """By a gain at each of nine frequencies, about an octave apart."""
    return filtered(samples, rate, lambda hertz: np.interp(hertz, _KNOTS, 10 ** (gains_db / 20)))


def band_limited(samples: np.ndarray, rate: int, low: float, high: float) -> np.ndarray:
    return filtered(
        samples, rate, lambda hertz: (1 - 1 / (1 + (hertz / low) ** 4)) / (1 + np.minimum(hertz / high, 9) ** 24)
    )


def clipped(samples: np.ndarray, share: float) -> np.ndarray:
    """So that this share of the samples is at the limit."""
    limit = np.quantile(np.abs(samples[::7]), 1 - share)
    return np.clip(samples, -limit, limit) if limit else samples


def in_room(
    samples: np.ndarray, rate: int, seconds: float, direct_db: float, random: np.random.Generator
) -> np.ndarray:
    """With an echo that takes so many `seconds` to fall by 60 dB."""
    response = random.standard_normal(length := round(seconds * rate)) * 1e-3 ** np.linspace(0, 1, length)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return filtered(samples, rate, lambda hertz: np.fft.rfft(response.astype(np.float32), 2 * len(hertz) - 2))


def noise_colour(random: np.random.Generator) -> np.ndarray:
    """From white to brown, with bumps."""
    return random.normal(0, random.uniform(0, 4), len(_KNOTS)) - random.uniform(-1, 5) * np.arange(len(_KNOTS))


def noise(length: int, rate: int, colour: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return coloured(random.standard_normal(length, np.float32), rate, colour)


def tone(length: int, rate: int, hertz: float | np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """With an amplitude for each harmonic."""
    phases = (2 * np.pi * (np.cumsum(np.broadcast_to(hertz, length)) / rate % 1)).astype(np.float32)
    audible = enumerate(amplitudes[: int(rate / 2 / np.max(hertz))].tolist(), 1)
    return sum((amplitude * np.sin(number * phases) for number, amplitude in audible), np.zeros(length, np.float32))


def tune(length: int, rate: int, random: np.random.Generator) -> np.ndarray:
    """Three parts of random notes, on an instrument of a random timbre."""
    music, beat, decay = np.zeros(length, np.float32), round(rate * random.uniform(0.15, 0.5)), random.uniform(0, 6)
    timbre = random.random(8) * random.uniform(0.3, 0.9) ** np.arange(8)
    for lowest, beats in (110, 4), (220, 2), (330, 1):
        fading = np.exp(-decay / rate * np.arange(beat * beats), dtype=np.float32)
        notes = np.array(
            [tone(len(fading), rate, lowest * 2 ** (step / 12), timbre) * fading for step in (0, 2, 4, 7, 9, 12)]
        )
        music += random.choice(notes, length // len(fading) + 1).ravel()[:length]
    return music
