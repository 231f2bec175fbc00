"""Compressed audio and video, made for a test."""

import io
from types import SimpleNamespace

import av
import numpy as np
import soxr


def voice(seconds, rate, pitch=120):
    """A buzz that swells and fades, as syllables do, and whose pitch rises, so that no part is like another."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * pitch * (time + 0.03 * time**2)
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    return (0.2 * buzz * (np.sin(4 * np.pi * time + pitch) ** 2 + 0.02)).astype(np.float32)


def encoded(tracks, rate, container, codec, *, video=0, streamed=False, bit_rate=None, codec_options=None, **options):
    """The bytes of a file with a track for each array of samples, and `video` seconds of pictures.

    A `streamed` file is written as to a pipe, so its header gives no length.
    """
    data = io.BytesIO()
    with av.open(
        SimpleNamespace(write=data.write) if streamed else data, "w", container, container_options=options
    ) as file:
        tracks = [np.atleast_2d(np.transpose(track)) for track in (tracks if isinstance(tracks, list) else [tracks])]
        layouts = ["mono" if len(track) == 1 else "stereo" for track in tracks]
        streams = [file.add_stream(codec, rate, codec_options, layout=layout) for layout in layouts]
        if video:
            pictures = file.add_stream("libvpx" if container == "webm" else "mpeg4", 5, width=32, height=32)
        for stream in streams if bit_rate else ():
            stream.cctx.bit_rate = bit_rate
        for number in range(5 * video):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number % 256, np.uint8), "rgb24")
            file.mux(pictures.encode(picture))
        for stream, track, layout in zip(streams, tracks, layouts, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track, np.float32), "fltp", layout)
            frame.rate, frame.pts = rate, 0
            file.mux(stream.encode(frame) + stream.encode())
        if video:
            file.mux(pictures.encode())
    return data.getvalue()


def likeness(samples, rate, original, original_rate):
    """The correlation of two sounds at their best lag, since coders add delay."""
    first, second = soxr.resample(samples, rate, 8000), soxr.resample(original, original_rate, 8000)
    size = len(first) + len(second)
    products = np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size).conj())
    return products.max() / np.linalg.norm(first) / np.linalg.norm(second)
