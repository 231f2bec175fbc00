"""Finding a stretch of sound that two recordings both hold, from the peaks of their spectrograms.

Pairs of nearby peaks make keys, which suggest how far apart the two copies lie. From there, the peaks of one recording
are looked up in the other, for as long as more of them are found than chance explains. Gain and codecs move few peaks.
"""

from typing import NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.simd import LANES, at_least, largest, load, lowest_bit, maximum, splat, store
from sjfa_tools.sound.spans import covers, union
from sjfa_tools.sound.spectrogram import BINS, CONTEXT, FRAME_RATE

_LOWEST, _HIGHEST = 12, 220  # bins, of the telephone band
_FRAMES_AROUND, _BINS_AROUND = 6, 8  # a peak is the highest within these
_FAINTEST = np.float32(1e-4)  # of the highest power at about that time
_PARTNERS, _MOST_FRAMES_APART, _MOST_BINS_APART = 3, 32, 63
_COMMONEST = 1024  # matches of one key; more tell nothing, and take time
_SEED_FRAMES = 64
_FOUND, _MISSED = 2.0, -0.8  # the evidence of a peak, in nats
_COPIED = 0.8
_GIVE_UP, _CONVINCING = 40.0, 45.0


class Landmarks(NamedTuple):
    peaks: np.ndarray  # uint32, in order: frame x 256 + bin
    keys: np.ndarray  # int64, in order: key x 2^32 + frame

    @classmethod
    def of(cls, peaks: np.ndarray) -> Landmarks:
        peaks = np.array(peaks, np.uint32)
        return cls(peaks, np.sort(_keys(peaks)))


def peak_times(peaks: np.ndarray) -> np.ndarray:
    return (peaks >> 8) / FRAME_RATE


def shared_stretches(first: Landmarks, second: Landmarks) -> np.ndarray:
    """(2, N, 2): for each recording, the start and end in seconds of each stretch. They may overlap."""
    if is_swapped := (len(first.peaks), first.peaks.tobytes()) > (len(second.peaks), second.peaks.tobytes()):
        first, second = second, first  # so that the order changes nothing
    matches = np.sort(_matches(first.keys, second.keys))
    seeds = matches[1:-1][matches[2:] - matches[:-2] <= _SEED_FRAMES]  # three keys agree on the shift, close together
    if not len(seeds):
        return np.empty((2, 0, 2))
    found = np.empty((2, len(seeds), 2))
    found = found[:, : _stretches(first.peaks, second.peaks, seeds, np.full(len(first.peaks), -(1 << 32)), found)]
    return (found[::-1] if is_swapped else found) / FRAME_RATE


def are_copies(first: Landmarks, second: Landmarks) -> bool:
    """Whether nearly all of one is in the other."""
    sides = zip(shared_stretches(first, second), (first, second), strict=True)
    return any(covers(union(spans), peak_times(own.peaks)).sum() > _COPIED * len(own.peaks) for spans, own in sides)


@kernel
def block_peaks(power: np.ndarray, first: int) -> np.ndarray:
    """Those of the own frames of a spectrogram's block."""
    peaks, count = np.empty(len(power) * BINS // _BINS_AROUND, np.uint32), 0
    highest = np.empty(BINS, np.float32)
    for frame in range(CONTEXT, len(power) - CONTEXT):
        loudest, last = splat(1e-30), -BINS
        for i in range(0, BINS, LANES):
            own = splat(0)
            for other in range(frame - _FRAMES_AROUND, frame + _FRAMES_AROUND + 1):
                own = maximum(own, load(power, (other, i)))
            store(highest, (i,), own)
            loudest = maximum(loudest, own)
        floor = splat(_FAINTEST * largest(loudest))
        for i in range(_LOWEST, _HIGHEST, LANES):
            around = floor
            for near in range(i - _BINS_AROUND, i + _BINS_AROUND + 1):
                around = maximum(around, load(highest, (near,)))
            lanes = at_least(load(power, (frame, i)), around)
            while lanes:
                bin_ = i + lowest_bit(lanes)
                if bin_ > last + _BINS_AROUND:
                    peaks[count], count, last = (first + frame - CONTEXT) * 256 + bin_, count + 1, bin_
                lanes &= lanes - 1
    return peaks[:count].copy()


@kernel
def _keys(peaks: np.ndarray) -> np.ndarray:
    keys, count = np.empty(_PARTNERS * len(peaks), np.int64), 0
    for own in range(len(peaks)):
        frame, bin_, partners = np.int64(peaks[own] >> 8), np.int64(peaks[own] & 255), 0
        for other in range(own + 1, len(peaks)):
            later, higher = np.int64(peaks[other] >> 8) - frame, np.int64(peaks[other] & 255) - bin_
            if later >= _MOST_FRAMES_APART or partners == _PARTNERS:
                break
            if later > 2 and abs(higher) <= _MOST_BINS_APART:
                key = (bin_ * 128 + higher + _MOST_BINS_APART) * _MOST_FRAMES_APART + later
                keys[count], count, partners = (key << 32) + frame, count + 1, partners + 1
    return keys[:count]


@kernel
def _matches(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each two equal keys: how many frames later theirs is x 2^32, plus our frame."""
    found, count, i, j = np.empty(_COMMONEST, np.int64), 0, 0, 0
    while i < len(ours) and j < len(theirs):
        key, their_key = ours[i] >> 32, theirs[j] >> 32
        if key != their_key:
            i, j = i + (key < their_key), j + (key > their_key)
            continue
        our_first, their_first = i, j
        while i < len(ours) and ours[i] >> 32 == key:
            i += 1
        while j < len(theirs) and theirs[j] >> 32 == key:
            j += 1
        if (i - our_first) * (j - their_first) <= _COMMONEST:
            if count + (i - our_first) * (j - their_first) > len(found):
                found = np.concatenate((found, found))
            for own in range(our_first, i):
                for other in range(their_first, j):
                    found[count], count = ((theirs[other] - ours[own]) << 32) + (ours[own] & 0xFFFFFFFF), count + 1
    return found[:count]


@kernel
def _stretches(ours: np.ndarray, theirs: np.ndarray, seeds: np.ndarray, tried: np.ndarray, found: np.ndarray) -> int:
    """Fill `found` with frames, and count them. `tried` has the last shift at which each of our peaks was covered."""
    count = 0
    for seed in seeds:
        shift, start = seed >> 32, _first_from(ours, seed & 0xFFFFFFFF)
        if abs(tried[start] - shift) <= 1:
            continue
        first, before = _follow(ours, theirs, shift, start, np.int64(-1))
        last, after = _follow(ours, theirs, shift, start + 1, np.int64(1))
        if before + after >= _CONVINCING:
            for side in range(2):
                found[side, count, 0] = (ours[first] >> 8) + side * shift
                found[side, count, 1] = (ours[last] >> 8) + side * shift
            for own in range(first, last + 1):
                tried[own] = shift
            count += 1
    return count


@inlined
def _follow(ours: np.ndarray, theirs: np.ndarray, shift: int, start: int, direction: int) -> tuple[int, float]:
    """The peak up to which the evidence is greatest, and that evidence."""
    best, most, evidence, own = start - (direction > 0), 0.0, 0.0, start
    while 0 <= own < len(ours) and evidence > most - _GIVE_UP:
        frame, bin_, is_found = np.int64(ours[own] >> 8) + shift, np.int64(ours[own] & 255), False
        other = _first_from(theirs, frame - 1)
        while other < len(theirs) and np.int64(theirs[other] >> 8) <= frame + 1:
            is_found = is_found or bool(abs(np.int64(theirs[other] & 255) - bin_) <= 1)
            other += 1
        evidence += _FOUND if is_found else _MISSED
        if evidence > most:
            best, most = own, evidence
        own += direction
    return best, most


@inlined
def _first_from(peaks: np.ndarray, frame: int) -> int:
    return np.searchsorted(peaks, frame * 256)  # type: ignore[return-value]
