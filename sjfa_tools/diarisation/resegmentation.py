"""The last step: from the pieces' speakers to everybody's turns, short and overlapping speech included."""

import numpy as np

from sjfa_tools.diarisation.segmentation import Activity, Pieces
from sjfa_tools.sound.spans import bridged, runs

_TRACK_SECONDS = 10  # for about this long, a track keeps to its speaker
_PAUSE_IN_A_TURN = 0.5  # seconds
_SHORTEST_TURN = 0.1
_LEAST_OVERLAP = 1.0  # that shows a second speaker who never talks alone


def resegment(activity: Activity, pieces: Pieces, labels: np.ndarray, may_add: bool = True) -> list[np.ndarray]:
    """The starts and ends (N, 2) of each speaker's turns, in seconds.

    A frame of a track goes to the speaker of that track's nearest piece. If two tracks then have one speaker, the
    second goes to the nearest of the others. If there is no other, it `may_add` one.
    """
    speakers, rate = range(labels.max(initial=0) + 1), activity.frame_rate
    talking = np.full(activity.tracks.shape, -1, np.int16)
    for track, own in enumerate(activity.tracks.T):
        frames = np.flatnonzero(own)
        nearest = _nearest(frames, pieces, labels, np.ones(len(labels), bool))
        in_track = _nearest(frames, pieces, labels, pieces.tracks == track)
        talking[frames, track] = np.where(in_track[0] <= nearest[0] + _TRACK_SECONDS * rate, in_track[1], nearest[1])
        if len(twice := frames[(talking[frames, :track] == talking[frames, track, None]).any(axis=1)]):
            distances = np.array([_nearest(twice, pieces, labels, labels == speaker)[0] for speaker in speakers])
            distances[talking[twice, track], range(len(twice))] = np.inf
            talking[twice, track] = distances.argmin(axis=0) if len(speakers) > 1 else 1
    if may_add and len(speakers) == 1 and np.count_nonzero(talking == 1) >= _LEAST_OVERLAP * rate:
        speakers = range(2)
    turns = (runs(bridged((talking == speaker).any(axis=1), _PAUSE_IN_A_TURN * rate)) for speaker in speakers)
    return [activity.times(own[own[:, 1] - own[:, 0] >= _SHORTEST_TURN * rate]) for own in turns]


def _nearest(
    frames: np.ndarray, pieces: Pieces, labels: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's distance from the nearest of the chosen pieces, and that piece's speaker."""
    if not chosen.any():
        return np.full(len(frames), np.inf), np.zeros(len(frames), int)
    firsts, ends = pieces.frames[chosen].T
    nearest = np.searchsorted((ends[:-1] + firsts[1:]) / 2, frames, "right")
    distances = np.maximum(np.maximum(firsts[nearest] - frames, frames + 1 - ends[nearest]), 0)
    return distances.astype(float), labels[chosen][nearest]
