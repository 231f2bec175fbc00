"""Our shorten decoder against FFmpeg and, for mu-law, desphere, on random streams that use every command."""

import io

import av
import numpy as np
import pytest
from desphere_native import shorten_to_pcm

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.shorten import unshortened
from sjfa_tools.formats.audio.sphere import _expanded

PCM, MU_LAW, QUIT = 5, 8, "01" + "00"


def rice(value, width):
    return "0" * (value >> width) + format(1 << width | value & ((1 << width) - 1), "b")


def signed(values, width):
    return "".join(rice(-2 * value - 1 if value < 0 else 2 * value, width + 1) for value in map(int, values))


def long(value):
    return rice(value.bit_length(), 2) + rice(value, value.bit_length())


def stream(bits, kind=PCM, channels=1, block=16, order=0, means=0):
    bits = "".join(map(long, [kind, channels, block, order, means, 0])) + bits
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


def random_blocks(random, channels, order):
    """A channel is silenced after differences of a high order, so that its samples stay within 16 bits."""
    bits, block = "", 16
    for turn in range(12):
        if turn == 9:
            bits += rice(9, 2) + rice(2, 5) + rice(200, 8) + rice(7, 8) + rice(5, 2) + long(block := 5)
        for _ in range(channels):
            command = 8 if turn % 3 == 2 else int(random.choice([0, 1, 7] if turn % 3 == 0 else [0, 1, 2, 3, 7]))
            bits += rice(6, 2) + rice(int(random.integers(2)), 2) + rice(command, 2)
            if command != 8:
                bits += rice(width := int(random.integers(4)), 3)
                if command == 7:
                    bits += rice(order, 2) + signed(random.integers(-6, 7, order), 5)
                bits += signed(random.integers(-3, 4, block) if command > 1 else random.integers(-40, 60, block), width)
    return bits + QUIT


def by_ffmpeg(data, channels):
    header = f"NIST_1A\n   1024\nsample_rate -i 8000\nchannel_count -i {channels}\nsample_n_bytes -i 2\n"
    header += "sample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    with av.open(io.BytesIO(header.encode().ljust(1024) + data)) as file:
        return np.hstack([frame.to_ndarray() for frame in file.decode()]).T


@pytest.mark.parametrize("seed", range(12))
def test_every_command_gives_the_samples_of_another_decoder(seed):
    random = np.random.default_rng(seed)
    channels, order, means = 1 + seed % 3, 1 + seed % 5, seed % 4 * 2
    data = stream(random_blocks(random, channels, order), PCM, channels, 16, order, means)
    expected = by_ffmpeg(data, channels)
    assert expected.std() > 10
    for guess in -1, 7, expected.size, 10_000:
        np.testing.assert_array_equal(unshortened(data, guess)[0], expected)


@pytest.mark.parametrize("shift", range(13))
def test_mu_law_codes_under_every_shift_are_those_of_another_decoder(shift):
    data = stream(
        rice(6, 2) + rice(shift, 2) + rice(0, 2) + rice(5, 3) + signed(range(-128, 128), 5) + QUIT, MU_LAW, 1, 256
    )
    codes, is_mu_law = unshortened(data, 256)
    assert is_mu_law
    assert _expanded(codes.astype(np.uint8).tobytes(), "ULAW").tobytes() == shorten_to_pcm(data)[2]


def test_a_stream_that_is_cut_anywhere_is_refused(random):
    data = stream(random_blocks(random, 2, 2), PCM, 2, 16, 2, 4)
    for length in range(4, len(data) - 4):
        with pytest.raises(SjfaError, match=r"its shorten data is (truncated|damaged)"):
            unshortened(data[:length], 0)


def test_endless_silence_is_refused_before_it_is_stored():
    with pytest.raises(SjfaError, match="the limit"):
        unshortened(stream(rice(8, 2) * 40_000 + QUIT, block=65_535), 0)
