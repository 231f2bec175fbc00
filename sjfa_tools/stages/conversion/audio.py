"""Audio to 16-bit WAV."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.audio.decoding import decode
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.audio.plain import write_wav
from sjfa_tools.formats.reading import finite, head
from sjfa_tools.formats.writing import prepare_output
from sjfa_tools.stages.conversion.request import Request, Writers


def _to_wav(request: Request) -> None:
    """Write every channel as WAV, unless one is chosen."""
    recording, *others = list_recordings(request.source).values()
    if others:
        raise FileError(request.source, "names several recordings; convert each on its own")
    prepare_output(request.target, "a WAV file", lambda path: head(path, 12)[8:] == b"WAVE", [recording.path])
    with located(recording.path):
        count = len((sound := decode(recording.source)).channels)
        channels = [recording.channel] if recording.channel else [chr(ord("a") + index) for index in range(count)]
        parts = [_in_16_bits(sound.take(recording._replace(channel=each))[0], recording.path) for each in channels]
    write_wav(request.target, np.stack(parts, 1), sound.rate)


def _in_16_bits(samples: np.ndarray, path: Path) -> np.ndarray:
    return np.rint(finite(samples, path, "mend the recording").clip(-1, 1 - 2**-15) * 2**15).astype(np.int16)


AUDIO: Writers = {"wav": _to_wav}
