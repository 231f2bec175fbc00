"""The first step: when anyone talks, and the pieces in which one person talks alone."""

from collections.abc import Callable
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import NoSpeech
from sjfa_tools.frontend import voicing
from sjfa_tools.frontend.fbank import FbankSettings
from sjfa_tools.frontend.features import static_features
from sjfa_tools.frontend.voice import near_frames
from sjfa_tools.parallel import blocks, even_blocks, ordered_map
from sjfa_tools.sound.signal import Signal
from sjfa_tools.sound.spans import bridged, runs

type Segmenter = Callable[[np.ndarray], np.ndarray]  # windows (B, 1, samples) to log-posteriors (B, frames, 7)

# Those of pyannote's segmentation-3.0. Its classes are nobody, each of three local speakers, and each pair of them.
RATE, WINDOW_SAMPLES, WINDOW_FRAMES, _SHIFT, _RECEPTIVE_FIELD = 16_000, 160_000, 589, 270, 991
CLASSES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)
_STEP = 296  # frames between windows, so that each frame is heard twice
_WINDOWS_AT_ONCE = 4

_DETECTOR = FbankSettings(sample_rate=voicing.RATE, filters=24)
_DETECTOR_SECONDS = 60  # of audio that share a threshold
_NEAR_A_VOWEL = 0.4  # seconds
_LONGEST_PAUSE = 0.25  # seconds; a longer one ends a piece
_SHORTEST_PIECE, _LONGEST_PIECE = 0.3, 2.5
_CUT_MARGIN = 0.5  # seconds that a cut leaves on each side
_QUIET_SECONDS = 0.15  # a cut falls in the quietest stretch of this length


class Activity(NamedTuple):
    """Who talks in each frame (T, tracks). A track keeps to one speaker for some seconds only."""

    tracks: np.ndarray
    frame_rate: float
    start: float  # of the first frame, in seconds

    def times(self, frames: np.ndarray) -> np.ndarray:
        return self.start + frames / self.frame_rate


class Pieces(NamedTuple):
    frames: np.ndarray  # (P, 2): the first and the one after the last, in order of time
    tracks: np.ndarray  # (P,)


def network_activity(signal: Signal, segmenter: Segmenter) -> Activity:
    """The mean of overlapping windows, each with its local speakers in the order that best continues the tracks."""
    frame_rate, taper = RATE / _SHIFT, np.hamming(WINDOW_FRAMES).astype(np.float32)[:, None]
    last = max(int(np.ceil(signal.seconds * frame_rate - WINDOW_SAMPLES / _SHIFT)), 0)
    firsts = [*range(0, last, _STEP), last]

    def posteriors(batch: slice) -> np.ndarray:
        windows = np.zeros((batch.stop - batch.start, 1, WINDOW_SAMPLES), np.float32)
        for window, start in zip(windows, np.divide(firsts[batch], frame_rate), strict=True):
            own = signal.stretch(start, start + WINDOW_SAMPLES / RATE, RATE)[:WINDOW_SAMPLES]
            window[0, : len(own)] = own
        return np.exp(segmenter(windows))

    tracks, counts = np.zeros((2, last + WINDOW_FRAMES, 3), np.float32)
    batches = ordered_map(posteriors, blocks(len(firsts), _WINDOWS_AT_ONCE), "segmenting")
    for first, classes in zip(firsts, (window for batch in batches for window in batch), strict=True):
        frames, local = slice(first, first + WINDOW_FRAMES), taper * classes @ CLASSES
        agreement = tracks[frames].T @ local
        tracks[frames] += local[:, max(permutations(range(3)), key=lambda order: agreement[:, order].trace())]
        counts[frames] += taper * classes @ (CLASSES.sum(axis=1)[:, None] == range(3))
    half = counts.sum(axis=1) / 2
    talking = (counts[:, 0] < half).astype(np.int8) + (counts[:, 2] > half)
    ranks = (tracks[:, None, :] > tracks[:, :, None]).sum(axis=2, dtype=np.int8)
    start = (_RECEPTIVE_FIELD - _SHIFT) / 2 / RATE
    return Activity((ranks < talking[:, None])[: max(int((signal.seconds - start) * frame_rate), 0)], frame_rate, start)


def detected_activity(signal: Signal) -> Activity:
    """One track: the frames that the energy detector keeps, and that are near a vowel."""
    frame_rate = _DETECTOR.frame_rate
    speech = np.zeros(int(signal.seconds * frame_rate), bool)
    for block in even_blocks(len(speech), round(_DETECTOR_SECONDS * frame_rate)):
        with suppress(NoSpeech):
            samples = signal.stretch(block.start / frame_rate, block.stop / frame_rate, _DETECTOR.sample_rate)
            loud = static_features(samples, _DETECTOR.sample_rate, _DETECTOR)[1]
            vowels = np.rint(voicing.voiced_times(samples) * frame_rate)
            speech[block][loud] = near_frames(vowels, round(_NEAR_A_VOWEL * frame_rate), block.stop - block.start)[loud]
    return Activity(bridged(speech, _LONGEST_PAUSE * frame_rate)[:, None], frame_rate, 0.0)


def pieces_of(activity: Activity, signal: Signal) -> Pieces:
    """Long stretches are cut where they are quietest, since a change of speaker may have gone unnoticed there."""
    talking, rate, found = activity.tracks.sum(axis=1, dtype=np.int8), activity.frame_rate, []
    margin, longest = round(_CUT_MARGIN * rate), round(_LONGEST_PIECE * rate)
    for track, own in enumerate(activity.tracks.T):
        alone = bridged(own, _LONGEST_PAUSE * rate) & (talking == own)
        for first, last in runs(alone).tolist():
            while last - first > longest:
                candidates = np.arange(first + margin, min(first + longest, last - margin))
                cut = candidates[_loudness(signal, activity.times(candidates)).argmin()]
                found.append((first, first := cut, track))
            if last - first >= _SHORTEST_PIECE * rate:
                found.append((first, last, track))
    table = np.array(sorted(found), int).reshape(-1, 3)
    return Pieces(table[:, :2], table[:, 2])


def _loudness(signal: Signal, times: np.ndarray) -> np.ndarray:
    """The energy around each of some times that lie close together."""
    energy = np.cumsum(signal.stretch(times[0] - _QUIET_SECONDS / 2, times[-1] + _QUIET_SECONDS) ** 2, dtype=float)
    starts = ((times - times[0]) * signal.rate).astype(int)
    return energy[starts + int(_QUIET_SECONDS * signal.rate)] - energy[starts]
