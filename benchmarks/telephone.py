"""From two-channel telephone calls to features. Kaldi gets each side as a ready WAV file, and decodes nothing."""

import io
from collections.abc import Iterator

import numpy as np
import soundfile

from benchmarks.harness import Bench, Row
from benchmarks.inputs import Inputs

RATE, CALL_SAMPLES, CALLS = 8000, 5 * 60 * 8000, 120
PEER_SHARE = 10  # python_speech_features is timed on every tenth side, and scaled
SHORTEN_BLOCK = 256
KALDI = """compute-{}-feats --sample-frequency=8000 --use-energy=true --dither=0 {} scp:sides.scp ark:- |
    add-deltas ark:- ark:- | apply-cmvn-sliding --norm-vars=true --center=true --cmn-window=300 ark:- ark:out.ark"""


def telephone(bench: Bench, inputs: Inputs) -> Iterator[Row]:
    sides = _make_calls(inputs)

    def ours(command: str, scp: str, *options: str) -> float:
        return bench.ours(command, scp, "out", *options, output="out")

    kaldi = {"Kaldi": bench.kaldi(KALDI.format("plp", "--frame-length=30 --num-ceps=16 --lpc-order=15"))}
    yield Row("the sides as WAV to warped PLP", from_wav := ours("extract-plp", "sides.scp"), kaldi)
    yield Row(
        "the same from shortened calls", ours("extract-plp", "shortened.scp"), kaldi | {"ours from WAV": from_wav}
    )
    yield Row("the same with the ETSI detector", ours("extract-plp", "shortened.scp", "--vad", "etsi"), kaldi)
    kaldi = {"Kaldi's MFCC": bench.kaldi(KALDI.format("mfcc", "--frame-length=20 --num-mel-bins=24 --num-ceps=20"))}
    yield Row("mu-law calls to normalised LFCC", ours("extract-lfcc", "calls.scp"), kaldi)
    peers = {
        "Kaldi": bench.kaldi(KALDI.format("mfcc", "--num-mel-bins=26")),
        "python_speech_features": PEER_SHARE * bench.python_peer("", "psf_mfcc.py", *sides[::PEER_SHARE])[0],
    }
    yield Row("mu-law calls to normalised MFCC", ours("extract-mfcc", "calls.scp"), peers)


def _make_calls(inputs: Inputs) -> list[str]:
    """Each side is five minutes of the corpus, with no pauses for the other to speak in. Returns their WAV files."""
    (inputs.work / "calls").mkdir(exist_ok=True)
    calls = [f"calls/{index:03d}" for index in range(CALLS)]
    if not (inputs.work / f"{calls[-1]}.shn.sph").exists():
        speech = [soundfile.read(inputs.work / line.split()[1], dtype="int16")[0] for line in inputs.wavs]
        for call, both in zip(calls, np.resize(np.concatenate(speech), (CALLS, 2, CALL_SAMPLES)), strict=True):
            codes = io.BytesIO()
            soundfile.write(codes, both.T, RATE, "ULAW", format="RAW")
            (inputs.work / f"{call}.sph").write_bytes(_sphere(codes.getvalue(), shorten=False))
            for side, samples in zip(
                "AB", soundfile.read(inputs.work / f"{call}.sph", dtype="int16")[0].T, strict=True
            ):
                soundfile.write(inputs.work / f"{call}-{side}.wav", samples, RATE)
            (inputs.work / f"{call}.shn.sph").write_bytes(_sphere(codes.getvalue(), shorten=True))
    for scp, ending in ("calls.scp", ".sph:{}"), ("shortened.scp", ".shn.sph:{}"), ("sides.scp", "-{}.wav"):
        inputs.listing(scp, [f"{call[-3:]}-{side} {call}{ending.format(side)}" for call in calls for side in "AB"])
    return [f"{call}-{side}.wav" for call in calls for side in "AB"]


def _sphere(body: bytes, shorten: bool) -> bytes:
    codes, coding = np.frombuffer(body, np.uint8), "ulaw" + ",embedded-shorten-v2.00" * shorten
    header = (
        f"NIST_1A\n   1024\nsample_rate -i {RATE}\nchannel_count -i 2\nsample_count -i {len(codes) // 2}\n"
        f"sample_n_bytes -i 1\nsample_coding -s{len(coding)} {coding}\n"
        f"sample_checksum -i {codes.sum(dtype=np.uint16)}\nend_head\n"
    )
    return header.encode().ljust(1024) + (_shortened(codes) if shorten else body)


def _shortened(codes: np.ndarray) -> bytes:
    """Interleaved mu-law codes as shorten 2, with first differences in every block. All its numbers are Rice codes."""
    ranks = np.where(codes < 128, codes.astype(int) - 128, 255 - codes).reshape(-1, 2)
    steps = np.diff(ranks, axis=0, prepend=0).reshape(-1, SHORTEN_BLOCK, 2).swapaxes(1, 2).reshape(-1, SHORTEN_BLOCK)
    folded = np.where(steps < 0, -2 * steps - 1, 2 * steps)
    bits = np.log2(np.maximum(folded.mean(axis=1, keepdims=True), 2)).astype(int)
    values = np.hstack([np.ones_like(bits), bits - 1, folded]).ravel()
    widths = np.hstack([np.full_like(bits, 2), np.full_like(bits, 3), bits.repeat(SHORTEN_BLOCK, axis=1)]).ravel()
    # First the sample type, channels, block size and three unused settings, each after its width; last the end mark.
    values = np.concatenate([[9, 8, 9, 2, 9, SHORTEN_BLOCK, 9, 0, 9, 0, 9, 0], values, [4]])
    widths = np.concatenate([[2, 9] * 6, widths, [2]])
    ends = np.cumsum((values >> widths) + 1 + widths)
    stream = np.zeros(-(-ends[-1] // 32) * 32, np.uint8)
    stream[ends - 1 - widths] = 1
    for bit in range(widths.max()):
        stream[(ends - 1 - bit)[(widths > bit) & (values >> bit & 1 == 1)]] = 1
    return b"ajkg\2" + np.packbits(stream).tobytes()
