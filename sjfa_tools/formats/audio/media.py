"""Compressed audio and the sound of videos, decoded by FFmpeg through PyAV."""

import math
import traceback
from collections.abc import Iterator
from types import SimpleNamespace
from typing import IO, Any, NoReturn

import av
import numpy as np
import soxr
from av.container import InputContainer
from av.stream import Discard

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.recording import require_within_limit
from sjfa_tools.formats.audio.sound import Decoded, Sound, in_sequence, side_by_side

# FFmpeg's containers that hold their own audio. Its others include playlists, which open what they name.
_CONTAINERS = "mov,matroska,ogg,mp3,aac,loas,amr,asf,wav,w64,flac,aiff,au,caf,avi,flv,mpeg,mpegts,ac3,eac3,wv,ape,dss"
_BLOCK = 1 << 16  # samples a channel
_SLACK = 0.3  # seconds by which a whole file may fall short of the length that it states
_MAX_LOST_SHARE = 0.02  # of a track's packets
_MIN_RUN_SECONDS = 0.1  # a shorter run of another format is junk that passed for a frame


def decode_media(file: IO[bytes], seconds: float = 0, max_rate: int = 0, ignore_length: bool = False) -> Decoded:
    """The first `seconds` of all sound tracks, or all of them. Audio above `max_rate` is resampled block by block."""
    file.seek(0)
    unnamed: Any = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)  # or FFmpeg would go by the ending
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": ""} | (
        {"ignore_length": "1"} if ignore_length else {}
    )
    try:
        with av.open(unnamed, "r", container_options=options, io_open=_refuse_link) as container:
            return _decode_tracks(container, seconds or math.inf, max_rate)
    except SjfaError as error:
        traceback.clear_frames(error.__traceback__)  # soxr complains of resamplers that are still there at the exit
        raise
    except av.FFmpegError, OSError:
        cause = "it is of no format that sjfa reads, or is truncated or damaged"
        raise SjfaError(f"cannot be read as audio: {cause}; check the path, or copy it again") from None


def _refuse_link(*_: object) -> NoReturn:
    raise SjfaError("points at other files or URLs; give the recordings themselves")


def _decode_tracks(container: InputContainer, seconds: float, max_rate: int) -> Decoded:
    name = container.format.name.partition(",")[0]
    name = {"mov": "MP4"}.get(name, name.upper())
    streams = [stream for stream in container.streams.audio if stream.cctx]
    if not streams:
        cause = "its sound has a coding that FFmpeg does not know" if container.streams.audio else "has no sound track"
        raise SjfaError(f"{cause}; give another recording")
    tracks = {stream.index: _Track(stream, name, max_rate) for stream in streams}

    # MP4 states each track's length, so its pictures need not be read. Other containers state the longest stream's.
    timed: list[Any] = streams if name == "MP4" else list(container.streams)
    for stream in container.streams:
        if stream not in timed:
            stream.discard = Discard.all
    stated = _stated_seconds(container, streams, name)
    require_within_limit(min(stated, seconds) * sum(track.samples_a_second for track in tracks.values()))

    last = {}
    for packet in _packets(container, timed):
        last[index := packet.stream_index] = packet
        if (track := tracks.get(index)) and track.decode(packet, seconds) and all(t.is_full for t in tracks.values()):
            break
    else:
        ends = [float((end.pts + (end.duration or 0)) * end.time_base) for end in last.values() if end.pts is not None]
        if (end := max(ends, default=0.0)) < stated - _SLACK:
            if not last:
                raise SjfaError("holds none of its sound; it is truncated, or points at other files")
            raise SjfaError(f"is truncated: it breaks off after {end:.1f} of {stated:.1f} s; copy it again")
    if not (decoded := [sound for track in tracks.values() if (sound := track.finish())]):
        raise SjfaError("holds no sound that can be decoded; copy it again")
    return side_by_side(decoded)


def _stated_seconds(container: InputContainer, streams: list[av.AudioStream], name: str) -> float:
    """The length that the header gives; 0 where FFmpeg only estimates one."""
    if name == "MP4":
        return max(float((stream.duration or 0) * stream.time_base) for stream in streams)
    if container.duration_estimation_method != "stream" or name in ("WAV", "W64", "AVI"):  # told by their sizes
        return 0
    return (container.duration or 0) / av.time_base


def _packets(container: InputContainer, streams: list[Any]) -> Iterator[av.Packet[Any]]:
    return (packet for packet in container.demux(*streams) if packet.size)


class _Track:
    """The decoder of one stream. Its rate or channels may change on the way, so it holds a run for each format."""

    def __init__(self, stream: av.AudioStream, container: str, max_rate: int) -> None:
        self._decoder, self._container, self._max_rate = stream.cctx, container, max_rate
        self._decoder.thread_count = 1
        self._runs: list[_Run] = []
        self._packets = self._lost = 0
        self.samples_a_second = self._decoder.channels * min(self._decoder.rate, max_rate or math.inf)
        self.is_full = False

    def decode(self, packet: av.Packet[Any] | None, seconds: float = math.inf) -> bool:
        """Return whether the track now holds that many seconds."""
        self._packets += 1
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            self._lose(packet)
            return False
        for frame in frames:
            if not (self._runs and self._runs[-1].accepts(frame)):
                self._runs.append(_Run(frame, self._max_rate))
        self.is_full = seconds < math.inf and sum(run.seconds for run in self._runs) >= seconds
        return self.is_full

    def finish(self) -> Decoded | None:
        self.decode(None)
        if not self._runs:
            return None
        if self._lost > 1 + _MAX_LOST_SHARE * self._packets:
            raise SjfaError(f"is damaged: {self._lost:,} of {self._packets:,} packets cannot be decoded; copy it again")
        runs = [run for run in self._runs if run.seconds >= _MIN_RUN_SECONDS] or self._runs
        coding = self._decoder.codec.canonical_name.upper()
        return in_sequence([Decoded(run.finish(), self._container, coding, run.rate, run.seconds) for run in runs])

    def _lose(self, packet: av.Packet[Any] | None) -> None:
        """Silence keeps the times of what follows."""
        self._lost += 1
        if packet is not None and self._runs:
            self._runs[-1].add_silence(min(float((packet.duration or 0) * packet.time_base), 1))


class _Run:
    """Frames of one format. FFmpeg gathers them into blocks, since a call of NumPy for each would cost too much."""

    def __init__(self, first: av.AudioFrame, max_rate: int) -> None:
        self.rate = first.sample_rate
        self._new_rate = min(self.rate, max_rate or self.rate)
        self._pending, self._to_float = av.AudioFifo(), av.AudioResampler("fltp")
        self._channels = [bytearray() for _ in range(first.layout.nb_channels)]  # these grow without a copy
        self._resamplers = [
            soxr.ResampleStream(self.rate, self._new_rate, 1) for _ in self._channels if self._new_rate < self.rate
        ]
        self._silent = 0
        self.accepts(first)

    @property
    def seconds(self) -> float:
        return (self._pending.samples_written + self._silent) / self.rate

    def accepts(self, frame: av.AudioFrame) -> bool:
        """Add the frame, unless its format is another."""
        frame.pts = None
        try:
            self._pending.write(frame)
        except ValueError:
            return False
        if self._pending.samples >= _BLOCK:
            self._flush()
        return True

    def add_silence(self, seconds: float) -> None:
        self._flush()
        self._silent += (count := round(seconds * self.rate))
        self._store([np.zeros(count, np.float32)] * len(self._channels))

    def finish(self) -> Sound:
        self._flush()
        self._store([np.zeros(0, np.float32)] * len(self._channels), is_last=True)
        return Sound([np.frombuffer(channel, np.float32) for channel in self._channels], self._new_rate)

    def _flush(self) -> None:
        if gathered := self._pending.read():
            for block in self._to_float.resample(gathered):
                self._store([np.frombuffer(plane, np.float32, block.samples) for plane in block.planes])

    def _store(self, block: list[np.ndarray], is_last: bool = False) -> None:
        for index, samples in enumerate(block):
            kept = self._resamplers[index].resample_chunk(samples, is_last) if self._resamplers else samples
            self._channels[index] += kept.data
        require_within_limit(sum(map(len, self._channels)) // 4)
