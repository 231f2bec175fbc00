"""The parts of recordings in which one speaker talks, from a diariser's RTTM or other labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sjfa_tools.api.audio import Audio, Excerpt, as_excerpt, recording_of
from sjfa_tools.errors import FileError, some
from sjfa_tools.formats.audio.labels import LabelSource
from sjfa_tools.formats.audio.listing import recording_id
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.audio.rttm import ANY_SPEAKER
from sjfa_tools.formats.audio.streams import STANDARD_INPUT, is_stream

_SHIFT = 0.01  # seconds between the frames that ALIZE's labels name


def labelled(audio: Audio, labels: str | os.PathLike[str], label: str = ANY_SPEAKER) -> Excerpt:
    """Return the parts of a recording where only `label` talks. `labels` is what the option --labels takes."""
    return with_labels([audio], Path(labels), [label])[0]


def _place(audio: Audio) -> Recording:
    """Return the recording's path. Bytes and samples have none, and are treated like standard input."""
    recording, given = recording_of(audio), as_excerpt(audio).audio
    has_name = isinstance(given, str | os.PathLike) or isinstance(getattr(given, "name", None), str)
    return recording if has_name else recording._replace(path=STANDARD_INPUT)


def with_labels(recordings: Sequence[Audio], labels: Path, wanted: Sequence[str], every: bool = True) -> list[Excerpt]:
    """Each recording, cut to its `wanted` label. Unless `every` one must be labelled, the others stay whole."""
    excerpts, places = list(map(as_excerpt, recordings)), list(map(_place, recordings))
    names = list(map(recording_id, places))
    try:
        source = LabelSource(labels, len({place.path for place in places}), _SHIFT, places)
    except OSError as error:
        raise FileError(labels, f"{error.strerror}; check the path") from None
    covered = [index for index, place in enumerate(places) if every or source.covers(names[index], place)]
    for index in covered:
        excerpts[index] = replace(excerpts[index], regions=source.regions(names[index], wanted[index], places[index]))
    if not covered:
        match [index for index, place in enumerate(places) if is_stream(place.path)]:
            case [index]:  # it has no name by which the labels could know it
                excerpts[index] = labelled(recordings[index], labels, wanted[index])
            case _:
                raise FileError(labels, f"names none of {some(names)}; name the recordings as their files are named")
    return excerpts
