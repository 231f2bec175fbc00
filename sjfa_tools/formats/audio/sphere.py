"""NIST SPHERE: a text header, then PCM, mu-law or A-law samples, perhaps compressed with shorten."""

import io
import re
from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.recording import require_within_limit
from sjfa_tools.parallel import blocks

MAGIC = b"NIST_1A"
_SHORTEN_MAGIC = b"ajkg"
_START = re.compile(rb"NIST_1A\s+(\d{1,9})\s")
_FIELD = re.compile(r"^(\w+)[ \t]+-(?:i|r|s\d+)[ \t](.*)", re.MULTILINE)
_LAWS = {"ulaw": "ULAW", "mu-law": "ULAW", "mulaw": "ULAW", "u-law": "ULAW", "alaw": "ALAW", "a-law": "ALAW"}
_PCM = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}
_BYTE_ORDERS = {"01": "LITTLE", "012": "LITTLE", "0123": "LITTLE", "10": "BIG", "210": "BIG", "3210": "BIG"}
_MAX_CHANNELS, _HIGHEST_RATE = 256, 10**7
_CACHED_PAIRS = 1 << 15
_USUAL_EXPANSION = 64  # samples a byte of shorten, beyond which a header is not believed


class SphereHeader(NamedTuple):
    size: int
    rate: int
    channels: int
    length: int  # samples a channel; -1 if it is not given
    coding: str  # by libsndfile's name
    width: int  # bytes a sample
    byte_order: str
    checksum: int  # 0 if it is not given
    shortened: bool


def sphere_header(data: bytes) -> SphereHeader:
    """The header at the start of the bytes."""
    if not (start := _START.match(data)):
        raise SjfaError("its SPHERE header does not give its own size, so it is damaged; copy it again")
    size = int(start[1])
    if len(data) < size:
        raise SjfaError(f"is truncated: it has {len(data):,} bytes, and its header alone has {size:,}; copy it again")
    text, ended, _ = data[:size].decode("latin-1").partition("\nend_head")
    if not ended:
        raise SjfaError(f"its SPHERE header has no end_head in its {size:,} bytes, so it is damaged; copy it again")
    fields = {name: value.strip().lower() for name, value in _FIELD.findall(text)}

    rate, channels = _number(fields, "sample_rate"), _number(fields, "channel_count")
    count = _number(fields, "sample_count", -1)
    if not (0 < rate <= _HIGHEST_RATE and 0 < channels <= _MAX_CHANNELS):
        raise SjfaError(f"its header gives {channels} channels at {rate} Hz, so it is damaged; copy it again")
    require_within_limit(count * channels)
    if channels > 1 and fields.get("channels_interleaved") == "false":
        raise SjfaError("its channels are not interleaved, which is not implemented; convert it to WAV")
    shortened = data.startswith(_SHORTEN_MAGIC, size)  # headers are not always right about it
    coding, width, byte_order = _coding(fields, shortened)
    checksum = _number(fields, "sample_checksum", 0)
    return SphereHeader(size, rate, channels, count, coding, width, byte_order, checksum, shortened)


def decode_sphere(data: bytes) -> tuple[np.ndarray, SphereHeader]:
    """The samples (count, channels) of a whole file, as int16 or, if they are wider, as float32."""
    header = sphere_header(data)
    body = data[header.size :]
    return _unshortened(body, header) if header.shortened else _plain(body, header), header


def companded(samples: np.ndarray, law: str) -> np.ndarray:
    """One channel after a trip through ULAW or ALAW, as int16."""
    return _expanded(_codes(samples, law), law)


def _number(fields: dict[str, str], name: str, default: int | None = None) -> int:
    if name not in fields:
        if default is None:
            raise SjfaError(f"its SPHERE header has no {name}; add it")
        return default
    if not (whole := re.fullmatch(r"\+?([0-9]{1,30})(?:\.0*)?", fields[name])):
        raise SjfaError(f"its header's {name} is {fields[name][:40]!r}, which is not a count; copy it again")
    return int(whole[1])


def _coding(fields: dict[str, str], shortened: bool) -> tuple[str, int, str]:
    """The coding, the bytes in a sample, and their order."""
    given, order = fields.get("sample_coding", ""), fields.get("sample_byte_format", "")
    base, _, compression = given.partition(",")
    if order.startswith("shortpack") or (compression and "shorten" not in compression):
        raise SjfaError(f"its compression, {compression or order}, is not implemented; undo it with NIST's w_decode")
    width = _number(fields, "sample_n_bytes", 1 if base in _LAWS else 2)
    base = base or ("ulaw" if width == 1 else "pcm")
    if base != "pcm" and base not in _LAWS:
        raise SjfaError(f"its sample_coding, {given[:40]!r}, is not implemented; convert it to WAV")
    if width not in (_PCM if base == "pcm" else [1]):
        raise SjfaError(f"its header gives {base} samples of {width} bytes, which is impossible; copy it again")
    if width > 1 and not shortened and order not in _BYTE_ORDERS:
        raise SjfaError("its header does not give the byte order; sample_byte_format must be 01 or 10")
    return _LAWS.get(base) or _PCM[width], width, _BYTE_ORDERS.get(order, "LITTLE")


def _plain(body: bytes, header: SphereHeader) -> np.ndarray:
    _require_length(len(body), header.width, header, "bytes of samples")
    if header.coding in _LAWS.values():
        samples = _expanded(body, header.coding).reshape(-1, header.channels)
    else:
        samples = _raw_samples(body, header.channels, header.coding, header.byte_order)
    if header.checksum and header.coding in ("PCM_16", "ULAW", "ALAW"):
        _require_checksum(samples if header.width == 2 else np.frombuffer(body, np.uint8), header)
    return samples


def _unshortened(body: bytes, header: SphereHeader) -> np.ndarray:
    from sjfa_tools.formats.audio.shorten import unshortened  # loads numba

    stored, is_mu_law = unshortened(body, min(header.length * header.channels, _USUAL_EXPANSION * len(body)))
    channels, coding = stored.shape[1], "ULAW" if is_mu_law else "PCM_16"
    if (channels, coding) != (header.channels, header.coding):
        found = f"{header.channels} channels of {header.coding}, but its shorten data {channels} of {coding}"
        raise SjfaError(f"its header gives {found}; copy it again")
    _require_length(stored.size, 1, header, "samples")
    if header.checksum:  # some encoders merge the two mu-law codes for zero, which are 128 apart
        _require_checksum(stored, header, modulus=128 if is_mu_law else 1 << 16)
    return _expanded(stored.astype(np.uint8).tobytes(), coding).reshape(stored.shape) if is_mu_law else stored


def _require_length(found: int, width: int, header: SphereHeader, unit: str) -> None:
    step = header.channels * width
    expected = header.length * step if header.length >= 0 else -(-found // step) * step
    # The first release of Switchboard-1 counts the samples of both channels.
    is_switchboard = (header.channels, header.coding, header.length) == (2, "ULAW", found) and found % 2 == 0
    if found < expected and not is_switchboard:
        raise SjfaError(f"is truncated: it has {found:,} of {expected:,} {unit}; copy it again")
    if found > expected:
        raise SjfaError(
            f"has {found:,} {unit} where its header gives {expected:,}; copy it again, or correct sample_count"
        )
    require_within_limit(found / width)


def _require_checksum(values: np.ndarray, header: SphereHeader, modulus: int = 1 << 16) -> None:
    if (int(values.sum(dtype=np.uint16)) - header.checksum) % modulus:
        raise SjfaError("its samples do not add up to its sample_checksum, so it is damaged or cut; copy it again")


def _expanded(body: bytes, law: str) -> np.ndarray:
    """G.711 codes as int16. Looking up two at a time is four times as fast as libsndfile."""
    pairs = np.frombuffer(body + b"\0" if len(body) % 2 else body, np.uint16)
    samples = np.empty(len(pairs), np.uint32)
    for block in blocks(len(pairs), _CACHED_PAIRS):
        _pair_table(law).take(pairs[block], out=samples[block], mode="wrap")
    return samples.view(np.int16)[: len(body)]


@cache
def _pair_table(law: str) -> np.ndarray:
    return _raw_samples(np.arange(1 << 16, dtype=np.uint16).tobytes(), 1, law).ravel().view(np.uint32)


def _raw_samples(body: bytes, channels: int, coding: str, byte_order: str = "LITTLE") -> np.ndarray:
    stored = "float32" if coding in ("PCM_24", "PCM_32") else "int16"
    layout = {"format": "RAW", "samplerate": 1, "channels": channels, "subtype": coding, "endian": byte_order}
    return soundfile.read(io.BytesIO(body), dtype=stored, always_2d=True, **layout)[0]


def _codes(samples: np.ndarray, law: str) -> bytes:
    codes = io.BytesIO()
    soundfile.write(codes, samples, 1, law, format="RAW")
    return codes.getvalue()
