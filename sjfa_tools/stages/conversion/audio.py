"""Audio to 16-bit WAV."""

import numpy as np

from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.audio import audio_summary, list_recordings, read_audio, write_wav
from sjfa_tools.formats.writing import head, prepare_output
from sjfa_tools.stages.conversion.request import Request, Writers


def _to_wav(request: Request) -> None:
    """Every channel, unless one is chosen."""
    recording, *others = list_recordings(request.source).values()
    if others:
        raise FileError(request.source, "names several recordings; convert each on its own")
    prepare_output(request.target, "a WAV file", lambda path: head(path, 12)[8:] == b"WAVE", [recording.path])
    with located(recording.path):
        count = int(str((audio_summary(recording.path) or {}).get("channels", 1)))
        channels = [recording.channel] if recording.channel else [chr(ord("a") + index) for index in range(count)]
        parts, rates = zip(*(read_audio(recording._replace(channel=channel)) for channel in channels), strict=True)
    samples = np.stack([np.clip(np.rint(part * 2**15), -(2**15), 2**15 - 1).astype(np.int16) for part in parts], 1)
    write_wav(request.target, samples, rates[0])


AUDIO: Writers = {"wav": _to_wav}
