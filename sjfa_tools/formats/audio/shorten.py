"""Shorten, the lossless code inside many SPHERE files: blocks of samples, each a prediction plus a Rice-coded error."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sjfa_tools.compiled.kernels import inlined, kernel
from sjfa_tools.compiled.numba_internals import leading_zeros
from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.recording import MAX_SAMPLES, require_within_limit

_PCM_TYPES, _MU_LAW_TYPE = (3, 5), 8  # signed 16 bits in either byte order; mu-law with its negative zero
_QUIT, _BLOCK_SIZE, _BIT_SHIFT, _LPC, _SILENCE, _VERBATIM = range(
    4, 10
)  # commands 0 to 3 are differences of that order
_MOST_CHANNELS, _MOST_BLOCK, _MOST_ORDER, _MOST_SHIFT, _MOST_WIDTH = 256, 65_535, 1024, 12, 31
_LPC_BITS = 5
_DAMAGED, _TRUNCATED = -1, -2
_PADDING = b"\xff" * 16  # ends any run of zeros


class _Header(NamedTuple):
    channels: int
    block: int
    history: int  # samples that a prediction can look back
    means: int  # earlier blocks whose means are averaged
    is_mu_law: bool


def unshortened(data: bytes, expected: int) -> tuple[np.ndarray, bool]:
    """The int16 samples (count, channels), of which `expected` are likely in all, and whether they are mu-law codes."""
    words = np.frombuffer(data[5:] + _PADDING, ">u4", (len(data) - 5) // 4 + 4).astype(np.uint32)
    header, start = _header(data[4:5], words, end := 8 * (len(data) - 5))
    samples = np.empty(max(expected, 0), np.int16)
    while (count := _decode(words, start, end, header, _mu_law_codes(), samples)) > len(samples):
        require_within_limit(count)
        samples = np.empty(count, np.int16)
    if count < 0:
        raise _fault("is truncated" if count == _TRUNCATED else "is damaged")
    return samples[:count].reshape(-1, header.channels), header.is_mu_law


def _fault(cause: str) -> SjfaError:
    return SjfaError(f"its shorten data {cause}; copy it again, or convert it to WAV")


def _header(version: bytes, words: np.ndarray, end: int) -> tuple[_Header, int]:
    if version != b"\2":
        raise _fault("is not of version 2" if version else "is truncated")
    (kind, channels, block, order, means, skipped), start = _header_numbers(words, end)
    if start >= end:
        raise _fault("is truncated")
    if kind not in (*_PCM_TYPES, _MU_LAW_TYPE):
        raise _fault(f"has samples of type {kind}, and only 16-bit PCM and mu-law are implemented")
    if not (0 < channels <= _MOST_CHANNELS and 0 < block <= _MOST_BLOCK) or max(order, means) > _MOST_ORDER or skipped:
        raise _fault("is damaged")
    return _Header(channels, block, max(order, 3), means, kind == _MU_LAW_TYPE), start


@cache
def _mu_law_codes() -> np.ndarray:
    """(shifts, 256): the code of each value from -128 on.

    Values count the codes outwards from the two zeros. With a shift, they skip the codes that lie closer than its step.
    """
    ranks = np.arange(128)
    levels = ((16 + ranks % 16) << (ranks // 16)) - 16
    reached = np.searchsorted(levels, ranks << np.arange(_MOST_SHIFT + 1)[:, None], "right") - 1
    positive = 255 - np.minimum(np.maximum.accumulate(reached - ranks, axis=1) + ranks, 127)
    return np.hstack([positive[:, ::-1] - 128, positive]).astype(np.int16)


@inlined
def _window(words: np.ndarray, position: Any) -> np.uint64:
    """At least 33 bits from a position on, at the top."""
    word = np.uint64(position >> 5)
    return (np.uint64(words[word]) << np.uint64(32) | words[word + np.uint64(1)]) << np.uint64(position & 31)


@inlined
def _number(words: np.ndarray, position: int, end: int, width: int) -> tuple[Any, Any]:
    """A run of zeros that counts the high part, a one, and `width` low bits. Then the next position, at most `end`."""
    bits = _window(words, position)
    high = np.int64(leading_zeros(bits))
    if high + width < 33:
        bits <<= np.uint64(high)
    else:
        high = np.int64(0)
        while _window(words, position + high) >> np.uint64(63) == 0:
            high += 1
        bits = _window(words, position + high)
    return np.int64(bits >> np.uint64(63 - width)) + ((high - 1) << width), min(position + high + 1 + width, end)


@inlined
def _signed(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


@inlined
def _long_number(words: np.ndarray, position: int, end: int) -> tuple[int, int]:
    width, position = _number(words, position, end, 2)
    return _number(words, position, end, min(width, _MOST_WIDTH))


@inlined
def _quotient(total: int, count: int) -> int:
    """Rounded towards 0, as in C."""
    return total // count if total >= 0 else -(-total // count)


@kernel
def _header_numbers(words: np.ndarray, end: int) -> tuple[np.ndarray, int]:
    numbers, position = np.empty(6, np.int64), 0 * end  # a literal 0 would be a type of its own
    for place in range(6):
        numbers[place], position = _long_number(words, position, end)
    return numbers, position


@inlined
def _predict(values: np.ndarray, first: int, size: int, order: int) -> None:
    """Turn the errors of differences of an order from 1 to 3 into samples, which go on from those before `first`."""
    value = values[first - 1]
    slope = value - values[first - 2] if order > 1 else 0
    bend = slope - (values[first - 2] - values[first - 3]) if order > 2 else 0
    for i in range(np.uint64(first), np.uint64(first + size)):
        bend = values[i] + (bend if order > 2 else 0)
        slope = bend + (slope if order > 1 else 0)
        value += slope
        values[i] = value


@inlined
def _predict_linearly(values: np.ndarray, first: int, size: int, weights: np.ndarray, mean: int) -> None:
    for i in range(first - len(weights), first):
        values[i] -= mean
    for i in range(first, first + size):
        total = 1 << _LPC_BITS
        for lag in range(len(weights)):
            total += weights[lag] * values[i - lag - 1]
        values[i] += total >> _LPC_BITS
    for i in range(first, first + size):
        values[i] += mean


@kernel
def _decode(words: np.ndarray, position: int, end: int, header: _Header, codes: np.ndarray, samples: np.ndarray) -> int:
    """Fill as many of the samples as fit. The result is their number in all, or else a fault."""
    channels, block, first, mean_count, is_mu_law = header
    buffers, means = np.zeros((channels, first + block), np.int64), np.zeros((channels, mean_count), np.int64)
    weights, count, channel, shift = np.empty(first, np.int64), 0, 0, 0
    while count <= MAX_SAMPLES:
        if position >= end:
            return _TRUNCATED
        command, position = _number(words, position, end, 2)
        if command == _QUIT:
            return _DAMAGED if channel else count
        if command == _BLOCK_SIZE:
            block, position = _long_number(words, position, end)
        elif command == _BIT_SHIFT:
            shift, position = _number(words, position, end, 2)
        elif command == _VERBATIM:
            length, position = _number(words, position, end, 5)
            for _ in range(min(length, end - position)):
                position = _number(words, position, end, 8)[1]
        is_resized_midway = command == _BLOCK_SIZE and channel > 0
        is_shift_wrong = shift > (_MOST_SHIFT if is_mu_law else _MOST_WIDTH)
        if command > _VERBATIM or not 0 < block <= header.block or is_resized_midway or is_shift_wrong:
            return _DAMAGED
        if command in (_BLOCK_SIZE, _BIT_SHIFT, _VERBATIM):
            continue

        values, width, order = buffers[channel], 0, 0
        if command != _SILENCE:
            width, position = _number(words, position, end, 3)
        if command == _LPC:
            order, position = _number(words, position, end, 2)
        if width >= _MOST_WIDTH or order > first:
            return _DAMAGED
        for lag in range(order):
            number, position = _number(words, position, end, _LPC_BITS + 1)
            weights[lag] = _signed(number)
        mean = 0
        if mean_count:
            mean = _quotient(means[channel].sum() + mean_count // 2, mean_count) >> shift
        if command == _SILENCE:
            values[first:] = 0
        else:
            offset = mean if command == 0 else 0
            for i in range(np.uint64(first), np.uint64(first + block)):
                number, position = _number(words, position, end, width + 1)
                values[i] = _signed(number) + offset
        if command == _LPC:
            _predict_linearly(values, first, block, weights[:order], mean)
        elif 0 < command < _QUIT:
            _predict(values, first, block, command)

        own = values[first : first + block]
        if mean_count:
            for age in range(mean_count - 1):
                means[channel, age] = means[channel, age + 1]
            means[channel, -1] = _quotient(own.sum() + block // 2, block) << shift
        if count + block * channels <= len(samples):
            target, table = samples[count + channel :], codes[min(shift, _MOST_SHIFT)]
            for i in range(np.uint64(block)):
                value = table[np.uint8(own[i] + 128)] if is_mu_law else own[i] << shift
                target[i * np.uint64(channels)] = value
        for i in range(first):
            values[i] = values[block + i]
        channel = (channel + 1) % channels
        count += 0 if channel else block * channels
    return count
