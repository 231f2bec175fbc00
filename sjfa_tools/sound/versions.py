"""The shortened and damaged versions of recordings on which a calibration is fitted.

A version's kind and colour are the same for every recording, so that two strangers can share its damage.
"""

import numpy as np
import soxr

from sjfa_tools.sound import damage
from sjfa_tools.sound.signal import Signal

# Each kind is there for several versions, which differ in colour.
KINDS = (
    *("whole", "short", "noise", "clipping", "room", "talk", "band", "music", "noise"),
    *("clipping", "hum", "noise", "band", "room", "short", "clipping", "noise"),
)
_SHORT_SECONDS = 1.5, 12.0
_SHORTENED = 0.35  # the share of damaged versions that are cut too
_LONGEST = 120  # seconds of a damaged version
_TELEPHONE_RATE = 8000


def version_of(signal: Signal, version: int, seed: int, talk: Signal) -> Signal:
    """`seed` is the recording's own. `talk` is any speech, which is played backwards as a radio in the room."""
    if (kind := KINDS[version]) == "whole":
        return signal
    common, own = np.random.default_rng(version), np.random.default_rng([version, seed])
    is_cut = kind == "short" or own.random() < _SHORTENED
    seconds = min(np.exp(own.uniform(*np.log(_SHORT_SECONDS))) if is_cut else _LONGEST, signal.seconds)
    start = own.uniform(0, signal.seconds - seconds)
    samples, rate = signal.stretch(start, start + seconds), signal.rate
    match kind:
        case "noise":
            colour = damage.noise_colour(common) * (version != KINDS.index(kind))  # the first is white
            samples = damage.mixed(samples, damage.noise(len(samples), rate, colour, own), own.uniform(0, 18))
        case "clipping":
            samples = damage.clipped(samples, own.uniform(0.07, 0.7) ** 2)
        case "room":
            samples = damage.in_room(samples, rate, common.uniform(0.3, 0.9), own.uniform(-5, 8), common)
        case "talk":
            radio = soxr.resample(talk.stretch(0, _LONGEST)[::-1], talk.rate * 0.85, rate)
            samples = damage.mixed(samples, np.roll(radio, own.integers(len(radio))), own.uniform(5, 22))
        case "music":
            music = np.roll(damage.tune(len(samples), rate, common), own.integers(len(samples)))
            samples = damage.mixed(samples, music, own.uniform(5, 22))
        case "hum":
            samples = damage.mixed(
                samples, damage.tone(len(samples), rate, 100, common.random(16) ** 3), own.uniform(8, 25)
            )
        case "band" if rate > _TELEPHONE_RATE and version == KINDS.index(kind):
            samples, rate = soxr.resample(samples, rate, _TELEPHONE_RATE), _TELEPHONE_RATE
        case "band":
            samples = damage.band_limited(samples, rate, own.uniform(200, 450), own.uniform(2400, 3600))
    return Signal(samples, rate)
