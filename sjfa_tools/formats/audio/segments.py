"""Kaldi's `segments`, which cuts the recordings of a wav.scp into utterances."""

from pathlib import Path

from sjfa_tools.errors import FileError, suggestion
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.formats.text.words import read_words, times_in

_LAYOUT = "'utterance recording start end [channel]', with times in seconds"
_CHANNELS = dict(zip("01234567", "abcdefgh", strict=True))


def read_segments(path: Path, recordings: dict[str, Recording]) -> dict[str, Recording]:
    """The utterances, by id."""
    table, utterances = read_words(path), {}
    if not table.rows:
        raise FileError(path, f"is empty; remove it, or fill it with lines of {_LAYOUT}")
    for row, words in enumerate(table.rows):
        start, end = times_in(table, row, 2, _LAYOUT)
        name, source, _, _, *channel = words
        if end <= start and end != -1:
            raise table.error(row, f"the end, {words[3]}, must be after the start, or -1 for the end of the recording")
        if source not in recordings:
            raise table.error(row, f"'{source}' is not in wav.scp{suggestion(source, list(recordings)[:20000])}")
        recording = recordings[source]._replace(segment=(start, end))
        if channel and " ".join(channel) not in (["0"] if recording.channel else _CHANNELS):
            known = (
                "0, since wav.scp has already chosen the channel"
                if recording.channel
                else "a number, with 0 for the first"
            )
            raise table.error(row, f"after the end may come only a channel, which must be {known}")
        utterances[name] = recording._replace(channel=recording.channel or _CHANNELS.get("".join(channel), ""))
    table.require_unique(table.column(0), "utterance")
    return utterances
